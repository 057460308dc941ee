//! The tables, custom SQL, joins and unions behind a data source.

use std::collections::BTreeMap;

use lineage_model::{Dialect, Presence, Transform, quoted};

use super::formula;
use super::xml::{Element, last_part, path};
use crate::support::ConnectionSettings;
use crate::support::bi::{Connection, Content, Formula, Query, Table, Trace, dialect_of_driver, with_result};

const INITIAL_SQL: &str = "Initial SQL";

enum Relation {
    Table(Table),
    Union(Vec<Relation>),
    /// The columns that it makes, and what the others come from.
    Pivot(BTreeMap<String, Trace>, Box<Relation>),
    Unknown(String),
}

impl Relation {
    fn column(&self, name: &str) -> Trace {
        match self {
            Self::Table(table) => Trace::column(table, name),
            // Tableau adds these to tell the parts apart.
            Self::Union(_) if matches!(name, "Sheet" | "Table Name" | "Path" | "File Paths") => Trace::default(),
            Self::Union(parts) => parts.iter().map(|part| part.column(name).at_most(Presence::Likely)).collect(),
            Self::Pivot(made, inner) => made.get(name).cloned().unwrap_or_else(|| inner.column(name)),
            Self::Unknown(why) => Trace::unknown_source(why),
        }
    }

    fn rows(&self) -> Trace {
        match self {
            Self::Table(table) => Trace::rows(table),
            Self::Union(parts) => parts.iter().map(Self::rows).collect(),
            Self::Pivot(_, inner) => inner.rows(),
            Self::Unknown(why) => Trace::unknown_source(why),
        }
    }
}

/// By the names that the data source gives them.
#[derive(Default)]
pub struct Relations {
    named: BTreeMap<String, Relation>,
    pub joins: Vec<Formula>,
    /// The initial SQL, without which no connection opens.
    initial: Trace,
}

impl Relations {
    pub fn column(&self, relation: &str, name: &str) -> Trace {
        match self.named.get(relation) {
            Some(relation) => relation.column(name),
            None if self.named.len() == 1 => self.column_of_any(name),
            None => Trace::unknown_source(format!("the data source has no table {}", quoted(relation))),
        }
    }

    /// For a file that does not say which table a field is of.
    pub fn column_of_any(&self, name: &str) -> Trace {
        let tables = self.named.values().filter_map(|relation| match relation {
            Relation::Table(table) => Some(table.clone()),
            _ => None,
        });
        match (self.named.values().next(), tables.collect::<Vec<_>>()) {
            (Some(only), _) if self.named.len() == 1 => only.column(name),
            (_, tables) if !tables.is_empty() && tables.len() == self.named.len() => Trace::column_of_any(tables, name),
            _ => Trace::unknown_source("the file does not say which table it is of"),
        }
    }

    pub fn rows(&self) -> Trace {
        self.named.values().map(Relation::rows).collect::<Trace>().and(self.initial.clone())
    }
}

pub struct RelationReader<'a, 'x> {
    pub settings: &'a ConnectionSettings,
    pub content: &'a mut Content,
    /// The schema of the data source's asset, and its object.
    pub owner: (&'a str, &'a str),
    /// The data source's own, which may hold named ones.
    pub connection: Element<'x>,
}

impl<'x> RelationReader<'_, 'x> {
    pub fn read(mut self) -> Relations {
        let mut relations = Relations { initial: self.initial_queries(), ..Relations::default() };
        let mut clauses = Vec::new();
        let mut open = Vec::from_iter(self.connection.child("relation"));
        while let Some(element) = open.pop() {
            if matches!(element.get("type"), Some("join" | "collection")) {
                clauses.extend(element.listed("clause", "expression"));
                open.extend(element.all("relation").collect::<Vec<_>>().into_iter().rev());
            } else {
                relations.named.insert(element.get("name").unwrap_or_default().into(), self.relation(element));
            }
        }
        let column = |path: &[String]| match path {
            [relation, name] => relations.column(relation, name),
            _ => relations.column_of_any(&path.concat()),
        };
        relations.joins = clauses.into_iter().rev().map(|clause| join_condition(clause, &column)).collect();
        relations
    }

    /// For each connection whose initial SQL is not the start of a custom query.
    fn initial_queries(&mut self) -> Trace {
        let customs =
            self.connection.descendants().filter(|it| it.tag() == "relation" && it.get("type") == Some("text"));
        let taken: Vec<_> = customs.filter_map(|custom| preparation(self.connection_of(custom))).collect();
        let named = self.connection.listed("named-connections", "named-connection");
        let mut tables = Trace::default();
        for connection in named.filter_map(|named| named.child("connection")).chain([self.connection]) {
            let Some(sql) = initial_sql(connection).filter(|sql| !taken.contains(sql)) else { continue };
            let (schema, object) = self.owner;
            let name = self.content.new_name(schema, &format!("{object}/{INITIAL_SQL}"));
            let database = self.database(connection);
            let query = Query::new(name, INITIAL_SQL, connection.place(), database, [with_result(&sql)], false);
            if !query.reads_nothing() {
                tables.add(Trace::rows(&self.content.add_query(query)));
            }
        }
        tables
    }

    fn relation(&mut self, element: Element<'x>) -> Relation {
        let name = element.get("name").unwrap_or_default();
        let connection = self.connection_of(element);
        match element.get("type").unwrap_or("table") {
            "table" => {
                let table = self.table(connection, &path(element.get("table").unwrap_or(name)));
                table.map_or_else(|| Relation::Unknown(format!("{} names no table", quoted(name))), Relation::Table)
            }
            "text" if file_of(connection).is_none() => {
                Relation::Table(self.query(element, custom_sql(&element.text())))
            }
            "stored-proc" => {
                let procedure = element.get("stored-proc").unwrap_or(name);
                Relation::Unknown(format!("it is a result of the stored procedure {}", quoted(procedure)))
            }
            "union" => Relation::Union(element.all("relation").map(|part| self.relation(part)).collect()),
            // The files that match a pattern are known by their folder.
            "batch-union" if let Some(file) = file_of(connection) => Relation::Union(vec![Relation::Table(file)]),
            "pivot" if let Some(inner) = element.child("relation") => {
                let inner = self.relation(inner);
                let labels = element.all("tag").map(|tag| (tag, Trace::default()));
                let values = element.listed("groups", "group").map(|group| {
                    let fields = group.all("field").filter_map(|field| field.get("name"));
                    (group, fields.map(|field| inner.column(&last_part(field))).collect())
                });
                let made = labels.chain(values).filter_map(|(made, trace)| Some((last_part(made.get("name")?), trace)));
                Relation::Pivot(made.collect(), Box::new(inner))
            }
            other => Relation::Unknown(format!("{} is a relation of the type {}", quoted(name), quoted(other))),
        }
    }

    fn connection_of(&self, relation: Element<'x>) -> Element<'x> {
        let mut named = self.connection.listed("named-connections", "named-connection");
        let wanted = relation.descendants().find_map(|part| part.get("connection"));
        let found = named.find(|named| wanted.is_none() || named.get("name") == wanted);
        found.and_then(|named| named.child("connection")).unwrap_or(self.connection)
    }

    fn table(&self, connection: Element<'x>, parts: &[String]) -> Option<Table> {
        if let Some(file) = file_of(connection) {
            let name = parts.last()?.trim_matches('\'');
            return Some(match connection.get("class")? {
                "textscan" | "csv" if connection.get("directory").is_some() => {
                    Table::at(&format!("{}/{}", connection.get("directory")?, name.replace('#', ".")))?
                }
                class if class.contains("excel") || class.contains("sheets") || class.contains("cloudfile") => {
                    file.part(name.trim_end_matches('$'))
                }
                _ if connection.descendants().filter(|it| it.get("type") == Some("table")).count() > 1 => {
                    file.part(name)
                }
                "hyper" | "dataengine" | "msaccess" if name != "Extract" => file.part(name),
                _ => file,
            });
        }
        let database = self.database(connection);
        // BigQuery's are written `[project.dataset].[table]`.
        let is_dotted = database.dialect == Some(Dialect::Bigquery);
        let parts: Vec<_> =
            parts.iter().flat_map(|part| part.split(move |c| is_dotted && matches!(c, '.' | ':'))).collect();
        database.table(&parts)
    }

    fn database(&self, element: Element<'x>) -> Connection {
        let get = |key| element.get(key).unwrap_or_default();
        let dialect = ["class", "odbc-driver", "odbc-dbms-name", "jdbcurl"]
            .into_iter()
            .find_map(|key| dialect_of_driver(get(key)));
        let host = match element.get("port").filter(|_| !get("server").is_empty()) {
            Some(port) => format!("{}:{port}", get("server")),
            None => get("server").to_owned(),
        };
        let database = match dialect {
            Some(Dialect::Bigquery) => element.get("CATALOG").or(element.get("project")),
            Some(Dialect::Oracle) => element.get("service"),
            _ => element.get("dbname"),
        };
        let connection = Connection::new(dialect, &host).labelled(get("server")).labelled(get("odbc-dsn"));
        connection.in_database(database.unwrap_or_default()).in_schema(get("schema")).with_settings(self.settings)
    }

    fn query(&mut self, element: Element<'x>, text: String) -> Table {
        let title = element.get("name").unwrap_or("Custom SQL Query");
        let (schema, object) = self.owner;
        let name = self.content.new_name(schema, &format!("{object}/{title}"));
        let connection = self.connection_of(element);
        let text = preparation(connection).map(|sql| format!("{sql}\n;\n")).unwrap_or_default() + &text;
        self.content.add_query(Query::new(name, title, element.place(), self.database(connection), [text], false))
    }
}

fn initial_sql(connection: Element<'_>) -> Option<String> {
    const PARAMETERS: [&str; 5] =
        ["[TableauServerUser]", "[TableauServerUserFull]", "[TableauApp]", "[TableauVersion]", "[WorkbookName]"];
    let sql = custom_sql(connection.get("one-time-sql").filter(|sql| !sql.trim().is_empty())?);
    Some(PARAMETERS.iter().fold(sql, |sql, parameter| sql.replace(parameter, "'tableau'")))
}

/// Initial SQL often fills the temporary tables that a custom query reads.
fn preparation(connection: Element<'_>) -> Option<String> {
    initial_sql(connection).filter(|sql| sql.to_lowercase().contains("create") || sql.contains('#'))
}

/// Where the data lies, for a connection that is not to a database.
fn file_of(connection: Element<'_>) -> Option<Table> {
    let is_extract = matches!(connection.get("class"), Some("hyper" | "dataengine"));
    let name = connection.get("dbname").filter(|_| is_extract);
    let name = name.or(connection.get("cloudFileName")).or(connection.get("filename"))?;
    Table::at(&connection.get("directory").map_or(name.into(), |folder| format!("{folder}/{name}")))
}

/// Tableau doubles `<` and `>`, since a single pair holds a parameter.
fn custom_sql(text: &str) -> String {
    let mut sql = String::new();
    let mut rest = text;
    while let Some((before, parameter)) = rest.split_once("<[Parameters].") {
        let Some((_, after)) = parameter.split_once("]>") else { break };
        sql.extend([&before.replace("<<", "<").replace(">>", ">"), "NULL"]);
        rest = after;
    }
    sql + &rest.replace("<<", "<").replace(">>", ">")
}

/// A tree of `expression`s, whose leaves are fields or whole formulas.
pub fn join_condition(expression: Element<'_>, field: &dyn Fn(&[String]) -> Trace) -> Formula {
    let leaves = expression.descendants().filter(|part| part.children().next().is_none());
    let trace = leaves.filter_map(|leaf| leaf.get("op")).map(|leaf| match formula::parse(leaf) {
        Ok(calculation) => calculation.mentions.iter().map(|mention| field(&mention.path)).collect(),
        Err(error) => Trace::not_understood(error.explain("a join")),
    });
    Formula::new(&written(expression), trace.collect::<Trace>().used_in(Transform::Join)).on_line(expression.line())
}

fn written(expression: Element<'_>) -> String {
    let operator = expression.get("op").unwrap_or_default();
    let operands: Vec<_> = expression.all("expression").map(written).collect();
    let is_function = operator.starts_with(char::is_alphabetic) && !matches!(operator, "AND" | "OR");
    match operands.len() {
        0 => operator.into(),
        1.. if is_function => format!("{operator}({})", operands.join(", ")),
        _ => operands.join(&format!(" {operator} ")),
    }
}
