//! Statements that act on the session: transactions, search paths and prepared statements.

use lineage_model::{Dialect, Sym, fold};
use sqlparser::ast::Ident;

use super::Body;
use super::lexer::Lexer;
use super::pattern::{Run, Tokens};
use super::token::{Token, source_of};
use crate::dialect::semantics::Semantics;
use crate::dialect::syntax::Syntax;

/// Savepoints and prepared statements are named in lower case.
#[derive(Clone, Debug, PartialEq)]
pub enum Command {
    Transaction(Transaction),
    Autocommit(bool),
    /// USE and its like. It sets what it gives.
    Use {
        catalog: Option<Sym>,
        schema: Option<Sym>,
    },
    /// None is the session's first path. A local one ends with its transaction.
    SearchPath {
        schemas: Option<Vec<Sym>>,
        is_local: bool,
    },
    /// None is the user who logged in.
    Role(Option<Sym>),
    CreateSchema(Sym),
    DiscardAll,
    DiscardTemporary,
    Prepare {
        name: Sym,
        sql: String,
    },
    /// `prefix` is what stands before EXECUTE, such as `CREATE TABLE t AS `.
    Execute {
        name: Sym,
        prefix: String,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub enum Transaction {
    Begin,
    /// `AND CHAIN` begins the next.
    Commit {
        chains: bool,
    },
    Rollback {
        chains: bool,
    },
    Savepoint(Sym),
    Release(Sym),
    RollbackTo(Sym),
    /// The first phase of two.
    Prepare,
    RollbackPrepared,
}

/// What the first statement does to its session, if it is such a statement.
pub fn session_command(sql: &str, dialect: Dialect) -> Option<Command> {
    let mut lexer = Lexer::new(sql, Syntax::of(dialect), 1);
    let tokens = lexer.chunk(false).0;
    let step = if tokens.opens("END WORK|TRANSACTION? AND|<end>") {
        Some(Transaction::Commit { chains: tokens.find("AND CHAIN").is_some() })
    } else {
        transaction(tokens)
    };
    step.map(Command::Transaction)
        .or_else(|| defaults(tokens, sql, dialect))
        .or_else(|| search_path(tokens))
        .or_else(|| prepared(tokens, sql, dialect))
        .or_else(|| other(tokens))
}

fn lower_name(tokens: Tokens) -> Option<Sym> {
    tokens.first().filter(|name| name.is_name()).map(|name| Sym::new(&fold(&name.value())))
}

pub(super) fn transaction(tokens: Tokens) -> Option<Transaction> {
    const BEGIN: &str = "BEGIN <end>|TRAN|TRANSACTION|WORK|ISOLATION|READ|NAME|DEFERRABLE|NOT";
    let chains = || tokens.find("AND CHAIN").is_some();
    if (tokens.opens(BEGIN) && !tokens.opens("BEGIN NOT ATOMIC")) || tokens.opens("START TRANSACTION") {
        Some(Transaction::Begin)
    } else if let Some(name) = tokens.after("ROLLBACK WORK|TRANSACTION? TO SAVEPOINT?") {
        lower_name(name).map(Transaction::RollbackTo)
    } else if tokens.opens("ROLLBACK PREPARED") {
        Some(Transaction::RollbackPrepared)
    } else if tokens.opens("ROLLBACK|ABORT") {
        Some(Transaction::Rollback { chains: chains() })
    } else if tokens.opens("COMMIT") && !tokens.opens("COMMIT PREPARED") {
        Some(Transaction::Commit { chains: chains() })
    } else if let Some(name) = tokens.after("SAVEPOINT") {
        lower_name(name).map(Transaction::Savepoint)
    } else if let Some(name) = tokens.after("RELEASE SAVEPOINT?") {
        lower_name(name).map(Transaction::Release)
    } else {
        tokens.opens("PREPARE TRANSACTION <string>").then_some(Transaction::Prepare)
    }
}

fn defaults(tokens: Tokens, sql: &str, dialect: Dialect) -> Option<Command> {
    let value = |pattern| tokens.after(pattern)?.first().filter(|it| it.is_string()).map(|it| Sym::new(&it.value()));
    if let Some(dataset) = value("SET @@dataset_id =") {
        return Some(Command::Use { catalog: None, schema: Some(dataset) });
    }
    if let Some(project) = value("SET @@dataset_project_id =") {
        return Some(Command::Use { catalog: Some(project), schema: None });
    }
    if !["USE|DATABASE", "SET CATALOG", "ALTER SESSION SET CURRENT_SCHEMA"].iter().any(|start| tokens.opens(start)) {
        return None;
    }
    let name = |ident: &Ident| Sym::new(&ident.value);
    let mut command = None;
    super::read(sql, tokens, Syntax::of(dialect), &mut |unit| {
        let (catalog, schema) = match &unit.body {
            Body::Use { catalog, schema } => (catalog.as_ref(), schema.as_ref()),
            Body::UseDatabase(schema) if Semantics::of(dialect).use_names_schema => (None, Some(schema)),
            Body::UseDatabase(catalog) => (Some(catalog), None),
            _ => return,
        };
        command = Some(Command::Use { catalog: catalog.map(name), schema: schema.map(name) });
    });
    command
}

fn search_path(tokens: Tokens) -> Option<Command> {
    let listed = |text: &Token| {
        let names = text.text.split(',').map(|name| name.trim().replace('"', ""));
        Some(names.filter(|name| !name.is_empty()).map(|name| Sym::new(&name)).collect())
    };
    let (schemas, is_local) =
        if tokens.opens("RESET search_path|ALL") || tokens.opens("ALTER SESSION UNSET search_path") {
            (None, false)
        } else if let Some([text, ..]) =
            tokens.after("ALTER SESSION SET").and_then(|rest| Some(rest.around("search_path =")?.1))
        {
            (listed(text), false)
        } else if let Some(arguments) = tokens.after("SELECT pg_catalog? .? set_config (") {
            let [name, _, text, _, is_local, ..] = arguments else { return None };
            if !(name.text.eq_ignore_ascii_case("search_path") && text.is_string()) {
                return None;
            }
            (listed(text), is_local.is("true"))
        } else {
            let setting = tokens.after("SET SESSION|LOCAL?")?;
            let path = setting.after("search_path TO|=").or(setting.after("CURRENT? SCHEMA =?"))?;
            let names = path.items().map(|item| Sym::new(&item[0].value())).filter(|name| !name.is_empty());
            ((!path.opens("DEFAULT")).then(|| names.collect()), tokens.opens("SET LOCAL"))
        };
    Some(Command::SearchPath { schemas, is_local })
}

fn prepared(tokens: Tokens, sql: &str, dialect: Dialect) -> Option<Command> {
    if !matches!(dialect, Dialect::Postgres | Dialect::Redshift | Dialect::Duckdb | Dialect::Generic) {
        return None;
    }
    if let Some(body) = tokens.after("PREPARE <word> ()? AS") {
        return Some(Command::Prepare { name: lower_name(&tokens[1..])?, sql: source_of(body, sql)?.into() });
    }
    let at = tokens.find("EXECUTE <word> ()? WITH|<end>")?;
    let may_run_it = at == 0 || tokens.opens("EXPLAIN") || (tokens.opens("CREATE") && tokens[at - 1].is("AS"));
    let name = lower_name(&tokens[at + 1..]).filter(|_| may_run_it)?;
    Some(Command::Execute { name, prefix: sql[..tokens[at].start].into() })
}

fn other(tokens: Tokens) -> Option<Command> {
    if let Some(name) = tokens.after("CREATE SCHEMA IF? NOT? EXISTS? AUTHORIZATION?") {
        lower_name(name).map(Command::CreateSchema)
    } else if let Some(role) = tokens.after("SET SESSION? ROLE|AUTHORIZATION TO|=?") {
        Some(Command::Role(lower_name(role).filter(|_| !role.opens("NONE|DEFAULT"))))
    } else if tokens.opens("RESET SESSION? ROLE|AUTHORIZATION") {
        Some(Command::Role(None))
    } else if tokens.opens("DISCARD ALL") {
        Some(Command::DiscardAll)
    } else if tokens.opens("DISCARD TEMP|TEMPORARY") {
        Some(Command::DiscardTemporary)
    } else if tokens.opens("ALTER SESSION UNSET autocommit") {
        Some(Command::Autocommit(true))
    } else {
        let (_, value) = tokens.after("ALTER SESSION SET")?.around("autocommit =")?;
        value.opens("TRUE|FALSE").then(|| Command::Autocommit(value.opens("TRUE")))
    }
}
