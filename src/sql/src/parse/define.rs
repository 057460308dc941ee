//! CREATE of tables, views and their like. Only the name, the columns and the content are read, so no storage
//! clause can get in the way.

use lineage_model::{AssetKind, quoted};
use sqlparser::ast::{Ident, ObjectName};

use super::columns::generated_columns;
use super::pattern::{Run, Tokens, build};
use super::transfer::{option, option_values};
use super::{Body, Content, Definition, Destination, Origin, Outcome, Reader, Transfer};

const OBJECTS: &str = "TABLE|VIEW|PROCEDURE|PROC|FUNCTION|TRIGGER|PACKAGE|TYPE|EVENT|TASK|PIPE|ALERT|RULE|MACRO|STAGE|STREAM|\
    DICTIONARY|MODEL|SYNONYM|INDEX|SCHEMA|DATABASE|ROLE|USER|POLICY|SEQUENCE|PUBLICATION|SERVICE|STATISTICS|SEMANTIC|LOG";

/// The place of the word that says what a CREATE or ALTER is about.
pub fn object_kind(tokens: Tokens) -> Option<usize> {
    const MAX_LOOKAHEAD: usize = 24;
    let head = &tokens[..tokens.len().min(MAX_LOOKAHEAD)];
    let at = head.outer().take_while(|&at| !head[at].is("AS|ON|FOR|FROM")).find(|&at| head[at].is(OBJECTS))?;
    Some(at + usize::from(head[at..].opens("EVENT TABLE")))
}

impl<'a> Reader<'a, '_> {
    pub(super) fn create(&mut self, tokens: Tokens<'_, 'a>) -> Outcome {
        let at = object_kind(tokens).unwrap_or(0);
        let modifiers = &tokens[..at];
        let object = &tokens[at];
        let rest = &tokens[at + 1..];
        let is = |words| modifiers.iter().any(|modifier| modifier.is(words));
        let named = rest.past("IF NOT EXISTS");
        let kind = match object {
            _ if object.is("TABLE|DICTIONARY") => AssetKind::Table,
            _ if object.is("VIEW") && rest.opens("LOG ON") => return Ok(()),
            _ if object.is("VIEW") && is("MATERIALIZED") => AssetKind::MaterializedView,
            _ if object.is("VIEW") => AssetKind::View,
            _ if object.is("SEMANTIC") => return self.semantic_view(rest.past("VIEW").past("IF NOT EXISTS")),
            _ if object.is("STAGE") => return self.create_stage(named, is("TEMP|TEMPORARY|VOLATILE")),
            _ if object.is("STREAM|SYNONYM") => return self.other_name(named),
            _ => return self.other_object(tokens),
        };
        let (name, rest) = named.name()?;
        let lasts = kind == AssetKind::Table && self.syntax.temporary_tables_last;
        let temporary = (is("TEMP|TEMPORARY|VOLATILE") && !lasts) || has_temporary_name(&name);
        let if_not_exists = named.len() < tokens.len() - at - 1;
        let definition = Definition { temporary, if_not_exists, ..plain(name, kind) };
        // ClickHouse's `MATERIALIZED VIEW v TO t` keeps no rows of its own.
        let (options, query) = rest.cut("AS");
        if let Some((_, target)) = options.around("TO").filter(|_| kind == AssetKind::MaterializedView) {
            let target = target.until(target.past("<name>"));
            return self.parse_and_emit(&build("INSERT INTO $0 BY NAME $1", &[target, query.past("AS")]));
        }
        if is("RECURSIVE") {
            let parts = [
                &named.until(rest)[named.len() - rest.len() - 1..],
                options.until(options.past("()")),
                query.past("AS"),
            ];
            return self.define(definition, &build("WITH RECURSIVE $0 $1 AS ( $2 ) SELECT * FROM $0", &parts), false);
        }
        if temporary && options.find("INHERITS (").or(options.find("PARTITION OF")).is_some() {
            self.emit(Body::NotFollowed("a temporary table's rows are not followed to its parent".into()));
        }
        let rest = past_teradata_options(rest);
        self.define(definition, rest, is("EXTERNAL|FOREIGN"))?;
        self.generated(named.until(named.past("<name>")), column_list(rest));
        Ok(())
    }

    /// It matters only for a table that does not last, so one that cannot be parsed is no error here.
    pub(super) fn generated(&mut self, table: Tokens<'_, 'a>, list: Tokens<'_, 'a>) {
        let columns = generated_columns(list);
        if let Some((name, _)) = table.name().ok().filter(|_| !columns.is_empty()) {
            _ = self.emit_query(&build("SELECT $0 FROM $1", &[&columns, table]), |query| Body::Generated(name, query));
        }
    }

    /// `rest` is all that follows the name.
    pub(super) fn define(&mut self, mut definition: Definition, rest: Tokens<'_, 'a>, is_external: bool) -> Outcome {
        if self.syntax.engines
            && let Some(outcome) = self.over_other_rows(&mut definition, rest)
        {
            return outcome;
        }
        // ClickHouse's `AS s3(…)` reads through a table function.
        if let Some((head, call)) = rest.around("AS").filter(|(head, call)| {
            call.opens("<word> () <end>") && !call.opens("SELECT|VALUES|FROM") && query_start(head).is_none()
        }) {
            return self.define(definition, &build("$0 SELECT * FROM $1", &[head, call]), false);
        }
        let (options, query) = rest.split_at(query_start(rest).unwrap_or(rest.len()));
        let list = column_list(options);
        definition.columns = self.columns(list);
        if !query.is_empty() {
            let (query, data) = query.cut("WITH NO? DATA <end>|AND|PRIMARY|UNIQUE|NO|ON|INDEX|PARTITION|DISTRIBUTED");
            let is_passing = definition.temporary && definition.kind == AssetKind::Table && !definition.if_not_exists;
            let emptied =
                (is_passing && (data.opens("WITH NO") || gives_no_rows(query))).then(|| definition.name.clone());
            self.emit_query(query, |query| {
                Body::Define(Box::new(Definition { content: Content::Query(query), ..definition }))
            })?;
            if let Some(table) = emptied {
                self.emit(Body::Truncate(table));
            }
            return Ok(());
        }
        let partitions = options.around("PARTITIONED BY").and_then(|(_, rest)| rest.group()).unwrap_or_default().0;
        let typed = partitions.items().filter(|item| item.opens("<word> <word>"));
        definition.columns.extend(typed.filter_map(|item| self.column(item)));
        definition.content = content(options, list, is_external)?;
        let has_stray_query = options.find("AS").is_some_and(|at| {
            !options[at.saturating_sub(1)..].opens("STORED|STORE|DEFINED") && !options[at..].opens("AS <name>")
        });
        if matches!(definition.content, Content::Empty) && (definition.kind != AssetKind::Table || has_stray_query) {
            return Err("its query is missing".into());
        }
        self.emit(Body::Define(Box::new(definition)));
        Ok(())
    }

    /// With a query, CACHE TABLE makes a temporary view.
    pub(super) fn cache(&mut self, tokens: Tokens<'_, 'a>) -> Outcome {
        let Some(table) = tokens.after("LAZY? TABLE") else { return Ok(()) };
        let (name, rest) = table.name()?;
        if query_start(rest).is_none() {
            return Ok(());
        }
        self.define(Definition { temporary: true, ..plain(name, AssetKind::View) }, rest, false)
    }

    fn create_stage(&mut self, tokens: Tokens, temporary: bool) -> Outcome {
        let (name, rest) = tokens.name()?;
        let parts: Vec<_> = name.0.iter().filter_map(|part| Some(part.as_ident()?.value.as_str())).collect();
        let stage = format!("@{}", parts.join("."));
        if temporary {
            let name = vec![Ident { quote_style: Some('@'), ..Ident::new(&stage) }].into();
            self.emit(Body::Define(Box::new(Definition { temporary, ..plain(name, AssetKind::File) })));
        }
        if let Some(url) = option(rest, "url") {
            let from = vec![Origin::Location(url.value().into())];
            self.emit(Body::Copy(Box::new(Transfer { from, to: Destination::Location(stage) })));
        }
        Ok(())
    }

    /// A stream or a synonym shows another table's rows, as a view does.
    fn other_name(&mut self, tokens: Tokens<'_, 'a>) -> Outcome {
        let (name, rest) = tokens.name()?;
        let Some((_, table)) = rest.around("ON EXTERNAL|DYNAMIC|EVENT? TABLE|VIEW").or(rest.around("FOR|CLONE")) else {
            return Ok(());
        };
        let query = build("SELECT * FROM $0", &[table.until(table.past("<name>"))]);
        self.define(plain(name, AssetKind::View), &query, false)
    }

    /// What is no table may still read one, as a model or a search service does.
    fn other_object(&mut self, tokens: Tokens<'_, 'a>) -> Outcome {
        if let Some((_, flow)) = tokens.around("AS").filter(|(_, flow)| flow.opens("INSERT|APPLY|AUTO")) {
            return self.statement(flow);
        }
        if tokens.find("CLONE").is_some() && tokens.opens("<word> OR? REPLACE? TRANSIENT? DATABASE|SCHEMA") {
            self.emit(Body::NotFollowed("the tables of a cloned database or schema are not known".into()));
        }
        if tokens.opens("CREATE SUBSCRIPTION") {
            self.emit(Body::NotFollowed("the tables that a subscription fills are not known".into()));
        }
        match tokens.around("AS").filter(|(_, query)| query.is_query()) {
            Some((head, _)) if object_kind(head).is_none() && !head.opens("CREATE <word> <word> <word>") => {
                Err(format!("{} is no known kind of object", quoted(head.get(1).map_or("", |word| word.text))))
            }
            Some((_, query)) => {
                let query = query.cut("UNIQUE? PRIMARY INDEX").0;
                self.read_query(query.group().filter(|it| !it.1.opens("UNION")).map_or(query, |it| it.0))
            }
            None => Ok(()),
        }
    }
}

pub fn plain(name: ObjectName, kind: AssetKind) -> Definition {
    Definition { name, kind, temporary: false, if_not_exists: false, columns: Vec::new(), content: Content::Empty }
}

fn has_temporary_name(name: &ObjectName) -> bool {
    name.0.last().and_then(|part| part.as_ident()).is_some_and(|last| last.value.starts_with(['#', '@']))
}

/// `… WHERE 1 = 0`, the usual way to copy only a table's columns. A query log has `0` for every number, so `TOP 0` and
/// `LIMIT 0` prove nothing.
pub fn gives_no_rows(query: Tokens) -> bool {
    let query = query.group().filter(|(_, rest)| rest.is_empty()).map_or(query, |(inside, _)| inside);
    let filter = query.cut("WHERE").1;
    let is_false =
        filter.opens("WHERE 1 = 0|2 <end>") || filter.opens("WHERE 0 = 1 <end>") || filter.opens("WHERE FALSE <end>");
    // An aggregate gives a row even then.
    is_false && query.find("UNION").is_none() && query.cut("FROM").0.find("COUNT|SUM|MIN|MAX|AVG (").is_none()
}

pub fn query_start(tokens: Tokens) -> Option<usize> {
    tokens.outer().find(|&at| {
        let rest = &tokens[at..];
        let follows_as = at > 0 && tokens[at - 1].is("AS") && !(at > 1 && tokens[at - 2].is("STORE"));
        let is_table = rest.opens("TABLE <name> <end>");
        rest.is_query() || is_table || (follows_as && rest.opens("(|VALUES|FROM|TABLE|WITH|PIVOT|UNPIVOT|EXECUTE"))
    })
}

/// `, NO FALLBACK, DATABLOCKSIZE = 4 KBYTES` between a name and its columns.
fn past_teradata_options<'t, 'a>(tokens: Tokens<'t, 'a>) -> Tokens<'t, 'a> {
    if tokens.opens(",") { tokens.cut("(|AS").1 } else { tokens }
}

/// The brackets after the name, or after the few clauses that may come between.
pub fn column_list<'t, 'a>(options: Tokens<'t, 'a>) -> Tokens<'t, 'a> {
    let clauses = [
        "UUID <string>",
        "ON CLUSTER <any>",
        "TO <name>",
        "COPY GRANTS",
        "CLUSTER BY LINEAR? ()",
        "SHARING = <word>",
        "USING fts3|fts4|fts5|rtree",
    ];
    clauses.iter().fold(options, |rest, clause| rest.past(clause)).group().unwrap_or_default().0
}

fn content(options: Tokens, list: Tokens, is_external: bool) -> Outcome<Content> {
    if let Some((_, table)) = options.around("CLONE").or(options.around("AS REPLICA OF")) {
        return Ok(Content::Clone(table.past("AS|OF").name()?.0));
    }
    if let Some((table, rest)) =
        options.after("AS").and_then(|rest| rest.name().ok()).filter(|it| it.1.opens("WITH NO? DATA"))
    {
        return Ok(if rest.opens("WITH NO") { Content::Like(table) } else { Content::Clone(table) });
    }
    if let Some(table) = options.after("COPY").filter(|rest| !rest.opens("GRANTS")) {
        return Ok(Content::Clone(table.name()?.0));
    }
    let like = options
        .around("LIKE TABLE?")
        .or(options.around("PARTITION OF"))
        .or(options.around("INHERITS ("))
        .map(|it| it.1);
    let same_as = options
        .past("ON CLUSTER <any>")
        .after("AS")
        .filter(|rest| rest.opens("<name> ENGINE|<end>") && !rest.opens("NODE|EDGE|FILETABLE"));
    if let Some(table) = like.or(same_as).or(list.items().find_map(|item| item.after("LIKE"))) {
        return Ok(Content::Like(table.name()?.0));
    }
    let clauses = options.past("()");
    let is_over_files = is_external || clauses.find("USING").is_some();
    let names: &[&str] = if is_over_files { &["location", "path", "uris", "filename"] } else { &["external_location"] };
    let mut files = names.iter().map(|name| option_values(clauses, name));
    Ok(files.find(|files| !files.is_empty()).map_or(Content::Empty, Content::Files))
}
