//! Picks the reader for a statement by its first words, and passes over those that move no data.

use sqlparser::keywords::Keyword;

use super::command::transaction;
use super::pattern::{Run, Tokens, build};
use super::token::Token;
use super::{Body, Outcome, Reader};

/// Statements that neither read nor write a table's rows.
const INERT: &str = "ABORT|ADD|ADMINISTER|ANALYSE|ANALYZE|ASSOCIATE|ATTACH|AUDIT|BACKUP|BEGIN|BREAK|CANCEL|CHECK|CHECKPOINT|\
    CHECKSUM|CLEAR|CLOSE|CLUSTER|COMMENT|COMMIT|CONTINUE|CONVERT|DBCC|DEALLOCATE|DENY|DESC|DESCRIBE|DETACH|DISABLE|DISCARD|\
    DISCONNECT|ENABLE|EXISTS|EXPLAIN|FLUSH|FORCE|FSCK|GENERATE|GOTO|GRANT|HELP|INSTALL|INVALIDATE|ITERATE|KILL|\
    LEAVE|LIST|LISTEN|LOCK|LS|MOVE|MSCK|NOAUDIT|NOTIFY|OPTIMIZE|PRAGMA|PURGE|QUIT|REASSIGN|RECONFIGURE|REFRESH|REINDEX|\
    RELEASE|REMOVE|REORG|REPAIR|RESET|REVERT|REVOKE|RM|ROLLBACK|SAVE|SAVEPOINT|SECURITY|SETUSER|SHOW|\
    SHUTDOWN|SIGNAL|START|SYNC|SYSTEM|THROW|UNCACHE|UNLISTEN|UNLOCK|UNSET|VACUUM|WAITFOR|COMPUTE|CONNECT|\
    BT|ET|COLLECT|DIAGNOSTIC|LOCKING|OPEN|STOP|END|EXEC|EXECUTE|XA|UNDEFINE";

/// What can be prepared, or run by EXPLAIN ANALYZE.
const RUNNABLE: &str = "SELECT|WITH|INSERT|UPDATE|DELETE|MERGE|CREATE|VALUES|(";

/// The first words of the statements that are read here, beside the inert ones.
const VERBS: &str = "CREATE|ALTER|DROP|RENAME|TRUNCATE|USE|DATABASE|COPY|UNLOAD|LOAD|IMPORT|EXPORT|UNDROP|TABLE|VALUES|FROM|\
    FLASHBACK|RESTORE|SUMMARIZE|SELECT|INSERT|UPDATE|DELETE|MERGE";

/// Where a bare name may be a call, these are none.
pub fn is_known_statement(tokens: Tokens) -> bool {
    (tokens.opens(INERT) || tokens.opens(VERBS))
        && !tokens.opens("<word> .")
        && (!tokens.opens("<word> (") || tokens.opens("VALUES|SELECT|ANALYZE|VACUUM"))
}

impl<'a> Reader<'a, '_> {
    pub(super) fn statement(&mut self, tokens: Tokens<'_, 'a>) -> Outcome {
        let Some((first, rest)) = tokens.split_first() else { return Ok(()) };
        if tokens.last().is_some_and(|last| last.is("\\gexec")) {
            self.emit(Body::NotFollowed("\\gexec runs SQL that is known only when it runs".into()));
            return self.statement(&tokens[..tokens.len() - 1]);
        }
        match first.keyword {
            Keyword::UPDATE if rest.opens("STATISTICS|EXTENSIONS") => Ok(()),
            Keyword::REPLACE if rest.opens("RECURSIVE? TABLE|VIEW") || self.syntax.teradata_forms => {
                self.create(tokens)
            }
            Keyword::SELECT | Keyword::WITH | Keyword::INSERT | Keyword::UPDATE | Keyword::DELETE | Keyword::MERGE => {
                self.query_or_change(tokens)
            }
            Keyword::FROM | Keyword::VALUES | Keyword::REPLACE | Keyword::TABLE | Keyword::PIVOT | Keyword::UNPIVOT => {
                self.query_or_change(tokens)
            }
            Keyword::CREATE => self.create(tokens),
            Keyword::CACHE => self.cache(rest),
            Keyword::ALTER => self.alter(rest),
            Keyword::DROP => self.drop_tables(rest),
            Keyword::RENAME => self.rename_tables(rest),
            Keyword::TRUNCATE => self.truncate(rest),
            Keyword::USE => self.use_defaults(rest),
            Keyword::SET => self.set(rest),
            Keyword::DATABASE => self.use_defaults(rest),
            _ => self.rarer_statement(tokens),
        }
    }

    fn rarer_statement(&mut self, tokens: Tokens<'_, 'a>) -> Outcome {
        let first = &tokens[0];
        let rest = &tokens[1..];
        let call = tokens.past("EXEC|EXECUTE").past("<word> =");
        if let Some(step) = transaction(tokens) {
            self.emit(Body::Transaction(step));
            Ok(())
        } else if first.is("UNDROP") {
            self.undrop_table(rest)
        } else if first.is("FLASHBACK") {
            self.flashback(rest)
        } else if self.syntax.engines && first.is("ATTACH") && is_attached_with_definition(rest) {
            self.create(tokens)
        } else if first.is("UPSERT") || tokens.is_query() || tokens.opens("( FROM|VALUES|TABLE") {
            self.query_or_change(tokens)
        } else if call.until(call.past("<name>")).last().is_some_and(|it| it.text.eq_ignore_ascii_case("sp_rename")) {
            self.sp_rename(call.past("<name>"))
        } else if let Some(statement) = tokens.after("USING ()").or_else(|| past_qualifier(tokens)) {
            self.statement(statement)
        } else if self.syntax.teradata_forms && first.is("CT|CV") {
            self.create(&build(if first.is("CT") { "CREATE TABLE $0" } else { "CREATE VIEW $0" }, &[rest]))
        } else if first.is("RESTORE") {
            // Going back to a version of its own brings a table no rows from elsewhere.
            if rest.find("FROM").is_some() && !rest.opens("HEADERONLY|FILELISTONLY|VERIFYONLY|LABELONLY") {
                self.emit(Body::NotFollowed("the tables that a backup restores are not known".into()));
            }
            Ok(())
        } else if tokens.opens("LOAD|UNLOAD MODULE") {
            Ok(())
        } else if first.is("COPY|UNLOAD|LOAD|BULK|EXPORT|IMPORT|PUT|GET") {
            if first.is("LOAD") && tokens.cut("SET").1.iter().any(|token| token.keyword == Keyword::SELECT) {
                self.emit(Body::NotFollowed("a subquery in the SET of LOAD DATA is not followed".into()));
            }
            self.transfer(tokens)
        } else if let Some(statement) = explained_by_running(tokens).filter(|rest| rest.opens(RUNNABLE)) {
            self.statement(statement)
        } else if let Some(tables) = tokens.after("EXCHANGE TABLES|DICTIONARIES") {
            self.exchange_tables(tables)
        } else if let Some(changes) = tokens.after("APPLY CHANGES INTO").or(tokens.after("AUTO CDC INTO")) {
            self.apply_changes(changes)
        } else if let Some(source) = tokens.after("SUMMARIZE TABLE?") {
            self.read_query(&if source.is_query() { source.to_vec() } else { build("SELECT * FROM $0", &[source]) })
        } else if tokens.opens("RECEIVE") || tokens.opens("WAITFOR ( RECEIVE") {
            self.emit(Body::NotFollowed("what a queue's messages come from is not known".into()));
            Ok(())
        } else if first.is(INERT) || tokens.opens("SEND ON CONVERSATION") {
            Ok(())
        } else {
            Err(format!("no known statement starts with {}", first.quoted()))
        }
    }

    fn set(&mut self, tokens: Tokens<'_, 'a>) -> Outcome {
        if let Some(path) = tokens.after("SESSION|LOCAL? search_path TO|=").or(tokens.after("CURRENT? SCHEMA =?")) {
            return self.use_search_path(path);
        }
        if let Some([name]) =
            tokens.after("@@dataset_id|@@dataset_project_id =").filter(|value| value.opens("<string>"))
        {
            let is_dataset = tokens.opens("@@dataset_id");
            self.emit(Body::Use {
                catalog: (!is_dataset).then(|| name.ident()),
                schema: is_dataset.then(|| name.ident()),
            });
            return Ok(());
        }
        if tokens.opens("CATALOG <any> <end>") {
            return self.use_defaults(tokens);
        }
        match tokens.after("STATEMENT").and_then(|settings| settings.around("FOR")) {
            Some((_, statement)) => self.statement(statement),
            None if tokens.iter().any(|it| it.keyword == Keyword::SELECT) => Err("this form of SET is not read".into()),
            None => Ok(()),
        }
    }

    /// Its first schema is where tables are made.
    pub(super) fn use_search_path(&mut self, path: Tokens) -> Outcome {
        let names = path.iter().filter(|token| (token.is_name() || token.is_string()) && !token.is("DEFAULT"));
        let mut schemas =
            names.flat_map(|token| token.text.split(',').map(move |text| Token { text: text.trim(), ..*token }));
        if let Some(schema) =
            schemas.find(|schema| !["", "$user", "\"$user\"", "pg_catalog", "pg_temp"].contains(&schema.text))
        {
            self.emit(Body::Use { catalog: None, schema: Some(schema.ident()) });
        }
        Ok(())
    }

    fn use_defaults(&mut self, tokens: Tokens) -> Outcome {
        if tokens.opens("ROLE|WAREHOUSE|SECONDARY|MODULES <any>") {
            return Ok(());
        }
        let named = tokens.after("CATALOG|DATABASE|SCHEMA|NAMESPACE").filter(|rest| rest.opens("<word>|<string>"));
        let (name, _) = named.unwrap_or(tokens).name()?;
        let mut parts = name.0.iter().filter_map(|part| part.as_ident().cloned());
        self.emit(match (parts.next(), parts.next()) {
            (catalog, schema @ Some(_)) => Body::Use { catalog, schema },
            (catalog, _) if named.is_some() && tokens.opens("CATALOG") => Body::Use { catalog, schema: None },
            (schema, _) if named.is_some() && tokens.opens("SCHEMA|NAMESPACE") => Body::Use { catalog: None, schema },
            (name, _) => Body::UseDatabase(name.ok_or("a name is missing")?),
        });
        Ok(())
    }
}

/// ClickHouse's ATTACH is a CREATE where it says more than a name.
fn is_attached_with_definition(tokens: Tokens) -> bool {
    let options = tokens.after("MATERIALIZED? TABLE|VIEW|DICTIONARY IF? NOT? EXISTS? <name>").unwrap_or_default();
    options.find("(|AS").is_some() && options.find("AS NOT? REPLICATED <end>").is_none()
}

/// The statement after Teradata's `CURRENT VALIDTIME`, or Flink's `COMPILE PLAN 'file' FOR`.
fn past_qualifier<'t, 'a>(tokens: Tokens<'t, 'a>) -> Option<Tokens<'t, 'a>> {
    const QUALIFIERS: [&str; 3] = [
        "NONTEMPORAL",
        "CURRENT|SEQUENCED|NONSEQUENCED? VALIDTIME|TRANSACTIONTIME PERIOD? <string>? AND? CURRENT? TRANSACTIONTIME?",
        "COMPILE AND? EXECUTE? PLAN IF? NOT? EXISTS? <string> FOR",
    ];
    QUALIFIERS.iter().find_map(|qualifier| tokens.after(qualifier))
}

/// The statement after `EXPLAIN ANALYZE` or `EXPLAIN (ANALYZE, …)`.
fn explained_by_running<'t, 'a>(tokens: Tokens<'t, 'a>) -> Option<Tokens<'t, 'a>> {
    let rest = tokens.after("EXPLAIN")?;
    let runs = |option: Tokens| option.opens("ANALYZE|ANALYSE <end>|TRUE|ON");
    let with_options = rest.group().filter(|(options, _)| options.items().any(runs));
    rest.after("ANALYZE|ANALYSE VERBOSE?").or(with_options.map(|(_, statement)| statement))
}
