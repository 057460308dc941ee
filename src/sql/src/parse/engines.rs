//! ClickHouse's tables and dictionaries whose rows are another table's, a query's or a file's.

use lineage_model::quoted;

use super::columns::is_constraint;
use super::define::{column_list, plain, query_start};
use super::misread::push_name_in_string;
use super::pattern::{Run, Tokens, build};
use super::token::Token;
use super::{Body, Content, Definition, Outcome, Reader, tokens_of};

impl<'a> Reader<'a, '_> {
    /// None for a table that keeps rows of its own. `rest` is all that follows the name.
    pub(super) fn over_other_rows(&mut self, definition: &mut Definition, rest: Tokens<'_, 'a>) -> Option<Outcome> {
        let (_, call) = rest.around("ENGINE =?").or(rest.around("SOURCE (")).filter(|_| query_start(rest).is_none())?;
        let (engine, (settings, _)) = (call.first()?, call[1..].group().unwrap_or_default());
        let arguments: Vec<_> = settings.items().collect();
        let setting = |name| settings.around(name).and_then(|(_, value)| value.get(..1));
        let place = |at: usize| arguments.get(at).copied();
        let (database, table) = match engine {
            _ if setting("TABLE").is_some() => (setting("DB"), setting("TABLE")),
            _ if engine.is("Distributed|MySQL|PostgreSQL|MaterializedPostgreSQL|MongoDB") => (place(1), place(2)),
            _ if engine.is("Buffer") => (place(0), place(1)),
            _ if engine.is("Dictionary") => (None, place(0)),
            _ => (None, None),
        };
        let list = column_list(rest);
        let file = setting("PATH|URL").or(place(0).filter(|_| engine.is("S3|S3Queue|URL|HDFS|Iceberg|DeltaLake|Hudi")));
        let mut own = |this: &Self| Definition {
            columns: this.columns(list),
            ..std::mem::replace(definition, plain(definition.name.clone(), definition.kind))
        };
        if let Some(table) = table {
            let names = list.items().filter(|item| !is_constraint(item)).flat_map(|item| build(", $0", &[&item[..1]]));
            let names: Vec<_> = names.skip(1).collect();
            let template = if names.is_empty() { "SELECT * FROM $1" } else { "SELECT $0 FROM $1" };
            let definition = own(self);
            let wrap = |query| Body::Define(Box::new(Definition { content: Content::Query(query), ..definition }));
            Some(self.emit_query(&build(template, &[&names, &table_name(database, table)]), wrap))
        } else if let Some([query]) = setting("QUERY") {
            Some(self.over_query(own(self), query))
        } else if let Some([path]) = file.filter(|file| file.opens("<string>")) {
            let content = Content::Files(vec![path.value().into()]);
            self.emit(Body::Define(Box::new(Definition { content, ..own(self) })));
            Some(Ok(()))
        } else {
            if engine.is("Merge|Kafka|RabbitMQ|NATS|JDBC|ODBC|Executable") {
                self.emit(Body::NotFollowed(format!(
                    "the rows behind the engine {} are not known",
                    quoted(engine.text)
                )));
            }
            None
        }
    }

    fn over_query(&mut self, definition: Definition, query: &Token) -> Outcome {
        let source = query.value();
        let tokens = tokens_of(&source, self.syntax, query.line);
        let mut reader = Reader { source: &source, syntax: self.syntax, visit: self.visit, line: self.line };
        let wrap = |query| Body::Define(Box::new(Definition { content: Content::Query(query), ..definition }));
        super::limits::within(&tokens, || reader.emit_query(&tokens, wrap))
    }
}

/// Each part is a name or a string. `currentDatabase()` and `''` are the session's.
pub fn table_name<'a>(database: Option<Tokens<'_, 'a>>, table: Tokens<'_, 'a>) -> Vec<Token<'a>> {
    let mut name = Vec::new();
    let database = database.filter(|part| part.len() == 1 && !part[0].text.is_empty());
    for part in database.into_iter().chain([table]) {
        name.extend((!name.is_empty()).then(|| Token::made(".", &part[0])));
        match part {
            [string] if string.is_string() => push_name_in_string(*string, &mut name),
            _ => name.extend_from_slice(part),
        }
    }
    name
}
