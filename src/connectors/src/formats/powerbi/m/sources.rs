//! Where a query starts: a database, a file or a service, and the way from there to one table.

use std::rc::Rc;

use lineage_model::{AssetName, Dialect, Sym, TableName, Transform, holds_placeholder, quoted};
use url::Url;

use super::eval::{Call, Evaluator, Script};
use super::frame::{Cell, Frame};
use super::kql;
use super::value::{UNKNOWN, Value};
use crate::support::bi::{Connection, Query, Table, Trace, dialect_of_driver};

const FILE_DETAILS: [&str; 7] =
    ["Name", "Extension", "Date accessed", "Date modified", "Date created", "Attributes", "Folder Path"];

#[derive(Clone)]
pub enum Source {
    /// With the names on the way that did not say what they are.
    Database(Connection, Vec<String>),
    /// Its tables are `catalog.schema.NAME`. With the last name on the way, and what is not known of its tables.
    Service { catalog: String, schema: String, item: Option<String>, doubt: Option<&'static str> },
    /// A workbook, or a folder that is walked by names.
    Container { table: Table, is_item: bool },
}

impl Source {
    pub fn has_item(&self) -> bool {
        match self {
            Self::Database(_, path) => !path.is_empty(),
            Self::Service { item, .. } => item.is_some(),
            Self::Container { is_item, .. } => *is_item,
        }
    }

    /// `source{key}`.
    pub fn navigate(&self, key: &Value) -> Value {
        let get =
            |keys: &[&str]| keys.iter().find_map(|name| key.get(name)).map(|value| value.text().unwrap_or(UNKNOWN));
        let name = get(&["Item", "Name", "entity", "Id", "Title", "EntitySetName", "ItemName"]);
        Value::Source(Rc::new(match self.clone() {
            Self::Database(mut connection, mut path) => {
                let kind = get(&["Kind"]).unwrap_or_default();
                let schema = get(&["Schema"]).or(name.filter(|_| kind == "Schema"));
                if let Some(database) = schema.and_then(|_| path.pop()) {
                    connection = connection.in_database(&database);
                }
                let is_database = matches!(kind, "Database" | "Catalog");
                let database = get(&["Catalog", "lakehouseId", "warehouseId"]).or(name.filter(|_| is_database));
                connection = connection.in_database(database.unwrap_or_default()).in_schema(schema.unwrap_or_default());
                path.extend(name.filter(|_| !is_database && kind != "Schema").map(String::from));
                Self::Database(connection, path)
            }
            Self::Service { catalog, schema, item, doubt } => {
                Self::Service { catalog, schema, item: name.map(String::from).or(item), doubt }
            }
            Self::Container { table, .. } => {
                let table = name.filter(|name| !holds_placeholder(name)).map_or(table.clone(), |name| table.part(name));
                Self::Container { table, is_item: true }
            }
        }))
    }

    pub fn frame(&self) -> Frame {
        let unknown =
            || Frame::made_from(Trace::unknown_source("its query does not say which table of its source it reads"));
        match self {
            Self::Database(connection, path) => {
                let parts: Vec<_> = path.iter().map(String::as_str).collect();
                connection.table(&parts).map_or_else(unknown, |table| Frame::of_table(&table))
            }
            Self::Service { catalog, schema, item, doubt } => {
                let item = item.as_ref().filter(|item| !holds_placeholder(item));
                let Some(name) = item.and_then(|item| AssetName::new(catalog, schema, item).ok()) else {
                    return unknown();
                };
                let mut frame = Frame::of_table(&Table::from(&name));
                frame.needs.add(doubt.map(Trace::unknown_source).unwrap_or_default());
                frame
            }
            Self::Container { table, is_item: true } => Frame::of_table(table),
            Self::Container { table, .. } => {
                listing(table, "Data", &["Name", "Item", "Kind", "Hidden"], Frame::of_table(table).into())
            }
        }
    }
}

/// A table of files or sheets, whose details are no columns of the data.
fn listing(of: &Table, content: &str, details: &[&str], value: Value) -> Frame {
    let mut frame = Frame::default();
    for detail in details {
        frame.set(Sym::new(detail), Trace::rows(of).into());
    }
    frame.set(content.into(), Cell::new(value, ""));
    frame
}

/// A storage account may list containers in place of files, each with its own list as `Data`.
fn files_in(folder: &Table, may_list_containers: bool) -> Frame {
    let mut files = listing(folder, "Content", &FILE_DETAILS, Value::File(folder.clone()));
    if may_list_containers {
        files.set("Data".into(), Cell::new(files.clone(), ""));
    }
    files
}

/// `table{key}`. In a list of files, a name picks the file.
pub fn row_of(frame: &Rc<Frame>, key: &Value) -> Value {
    match (key.get("Name").and_then(Value::name), frame.find("Content").map(|cell| cell.value)) {
        (Some(name), Some(Value::File(folder))) => {
            let file =
                key.get("Folder Path").and_then(Value::name).and_then(|path| Table::at(&format!("{path}{name}")));
            let file = file.unwrap_or_else(|| folder.part(&name));
            Value::Row(Rc::new(files_in(&file, frame.names().contains(&"Data".into()))))
        }
        _ => Value::Row(frame.clone()),
    }
}

/// A field within a column. In a database that has no structs, such a column is a link, named after the table that it
/// leads to: `Customer`, `Sales.Customer` or `Date(OrderDateKey)`.
pub fn nested_column(table: &Table, column: &str, field: &str) -> Trace {
    let platforms = ["mssql:", "postgres:", "oracle:", "mysql:"];
    if !table.server.as_ref().is_some_and(|server| platforms.iter().any(|platform| server.starts_with(platform))) {
        return Trace::column(table, &format!("{column}.{field}"));
    }
    let linked = column.split('(').next().unwrap_or(column);
    let (schema, name) = linked.split_once('.').map_or((None, linked), |(schema, name)| (Some(Sym::new(schema)), name));
    let name = TableName { schema: schema.or(table.name.schema.clone()), name: name.into(), ..table.name.clone() };
    Trace::column(&Table { name, ..table.clone() }, field)
}

fn service(catalog: &str, schema: &str, item: Option<String>, doubt: Option<&'static str>) -> Source {
    let schema = if schema.trim().is_empty() || holds_placeholder(schema) { "default" } else { schema };
    Source::Service { catalog: catalog.into(), schema: schema.into(), item, doubt }
}

/// A piece of an address that is known only at a refresh stands for any.
fn located(address: &str, query: &str) -> Option<Table> {
    // A template may leave all of it to a parameter. The query's name then stands in, as `default` does in a table's.
    let stand_in = || AssetName::new("file", "default", query).ok().map(|name| Table::from(&name));
    Table::at(&address.replace(UNKNOWN, "*")).filter(|_| address != UNKNOWN).or_else(stand_in)
}

impl Evaluator<'_> {
    pub(super) fn source(&mut self, call: &Call<'_>) -> Option<Value> {
        self.database(call)
            .or_else(|| self.other_server(call))
            .or_else(|| file(call, &format!("{}/{}", self.schema, call.script.name)))
    }

    fn database(&mut self, call: &Call<'_>) -> Option<Value> {
        let text = |position| call.argument(position).text().unwrap_or_default();
        let option = |name| call.arguments.iter().find_map(|argument| argument.get(name)?.text()).unwrap_or_default();
        let (driver, function) = call.name.split_once('.')?;
        let connection = match (driver, function) {
            ("Value", "NativeQuery") => {
                return Some(self.native_query(call.argument(0), call.argument(1), &call.script));
            }
            ("Odbc" | "OleDb" | "AdoDotNet", "DataSource" | "Query") => {
                let position = usize::from(driver == "AdoDotNet");
                match call.argument(position) {
                    Value::Record(items) => {
                        let pairs = items.names.iter().zip(&items.values);
                        let pairs = pairs.map(|(key, value)| format!("{key}={};", value.text().unwrap_or_default()));
                        Connection::from_text(&pairs.collect::<String>())
                    }
                    _ => Connection::from_text(text(position)),
                }
            }
            ("Sql", "Database" | "Databases") => Connection::new(Some(Dialect::Mssql), text(0)).in_database(text(1)),
            ("Lakehouse" | "Fabric", "Contents" | "Warehouse") => {
                Connection::new(Some(Dialect::Mssql), "").in_schema("dbo")
            }
            // `user/password@` may stand in front.
            ("Oracle", "Database") => match text(0).rsplit('@').next()?.trim_start_matches('/').split_once('/') {
                Some((host, service)) => Connection::new(Some(Dialect::Oracle), host).in_database(service),
                None => Connection::new(Some(Dialect::Oracle), "").labelled(text(0)),
            },
            (
                "Teradata" | "DB2" | "Sybase" | "Informix" | "SapHana" | "Vertica" | "Impala" | "Exasol" | "Netezza",
                "Database",
            ) => Connection::new(None, text(0)).in_database(text(1)),
            _ => match dialect_of_driver(driver)? {
                Dialect::Bigquery => Connection::new(Some(Dialect::Bigquery), ""),
                Dialect::Trino => Connection::new(Some(Dialect::Trino), "").labelled(text(0)),
                dialect @ (Dialect::Postgres | Dialect::Redshift | Dialect::Mysql) => {
                    Connection::new(Some(dialect), text(0)).in_database(text(1))
                }
                dialect => {
                    Connection::new(Some(dialect), text(0)).in_database(option("Catalog")).in_schema(option("Database"))
                }
            },
        };
        let source = Value::Source(Rc::new(Source::Database(connection.with_settings(self.settings), Vec::new())));
        let of_option = call.arguments.iter().find_map(|it| it.get("Query")).filter(|sql| !matches!(sql, Value::Null));
        let sql = of_option.or(call.arguments.iter().skip(1).rfind(|it| it.text().is_some() && function == "Query"));
        Some(match sql {
            Some(sql) => self.native_query(&source, sql, &call.script),
            None => source,
        })
    }

    fn native_query(&mut self, source: &Value, sql: &Value, script: &Script) -> Value {
        let unknown =
            |why: &str| Frame::made_from(Trace::unknown_source(format!("the query {} {why}", quoted(&script.name))));
        let (Value::Source(source), Some(text)) = (source, sql.text().filter(|text| *text != UNKNOWN)) else {
            return unknown("has SQL whose text or database is known only at a refresh").into();
        };
        let Source::Database(connection, path) = &**source else {
            return unknown("is in a language that is not read").into();
        };
        let connection = connection.clone().in_database(path.first().map_or("", String::as_str));
        let mut frame = self.sql(connection, text, script);
        frame.restrict("", sql.trace(), Transform::Filter);
        frame.into()
    }

    /// `connection` has its settings.
    pub fn sql(&mut self, connection: Connection, text: &str, script: &Script) -> Frame {
        let (table, columns) = self.queries.entry(format!("{connection:?}{text}")).or_insert_with(|| {
            let title = format!("{} (SQL)", script.name);
            let name = self.content.new_name(self.schema, &title);
            let query = Query::new(name, &title, script.place.clone(), connection, [text.to_owned()], false);
            let columns = query.columns();
            (self.content.add_query(query), columns)
        });
        let mut frame = Frame::of_table(table);
        if let Some(columns) = columns {
            let mut listed = frame.without_columns();
            for name in columns.iter() {
                listed.set(name.clone(), Trace::column(table, name).into());
            }
            // A column that the SQL does not give is the server's to report.
            listed.join(&frame);
            frame = listed;
        }
        frame
    }

    fn other_server(&mut self, call: &Call<'_>) -> Option<Value> {
        let text = |position| call.argument(position).text().unwrap_or_default();
        let source = match call.name {
            "AzureDataExplorer.Contents" | "Kusto.Contents" | "AzureDataExplorer.Databases" | "Kusto.Databases" => {
                let database = service("kusto", text(1), None, None);
                if let Some(query) = call.argument(2).text() {
                    return Some(kql::trace(query, &database, &call.script.name).into());
                }
                database
            }
            "AzureResourceGraph.Query" => {
                let graph = service("azureresourcegraph", "", None, None);
                return Some(kql::trace(call.argument(0).text()?, &graph, &call.script.name).into());
            }
            "AnalysisServices.Database" | "AnalysisServices.Databases" => match call.argument(2).get("Query") {
                Some(query) => {
                    // Only the views of a model's own metadata are read as tables.
                    let query = query.text().unwrap_or_default().trim();
                    let view = query.to_lowercase().strip_prefix("select * from $system.").map(str::to_uppercase);
                    service("analysisservices", text(1), view.filter(|view| !view.contains(char::is_whitespace)), None)
                }
                None => service(super::super::TOOL, text(1), None, None),
            },
            "PowerPlatform.Dataflows" | "PowerBI.Dataflows" => service(
                super::super::TOOL,
                "dataflow",
                None,
                Some("it reads a dataflow, whose own queries are not in the files"),
            ),
            _ => return None,
        };
        Some(Value::Source(Rc::new(source)))
    }

    /// A connector that is not known still names its tables in the usual way.
    pub(super) fn service(&mut self, connector: &str, call: &Call<'_>) -> Value {
        let first = call.argument(0);
        if matches!(first, Value::Table(_) | Value::Source(_) | Value::File(_) | Value::Row(_))
            || !Value::computed(call.arguments).trace().is_empty()
        {
            let inputs =
                call.arguments.iter().filter(|argument| matches!(argument, Value::Table(_) | Value::Source(_)));
            let mut frame = Frame::made_from(Trace::not_understood(call.failure("is not understood")));
            for input in inputs {
                frame.depend_on(&Frame::of(input));
            }
            return frame.into();
        }
        let url = first.text().and_then(|text| Url::parse(text).ok());
        let host = url.as_ref().and_then(Url::host_str).unwrap_or_default();
        let last = url.as_ref().and_then(|url| url.path_segments()?.rfind(|segment| !segment.is_empty()));
        let item = last.filter(|_| connector == "OData").map(String::from);
        Value::Source(Rc::new(service(&connector.to_lowercase(), host, item, None)))
    }

    /// The table of a Direct Lake or a DirectQuery partition, within the source that a shared query gives.
    pub fn entity(&mut self, source: &str, schema: Option<&str>, name: &str) -> Frame {
        let key = Value::record(
            [("Item", Some(name)), ("Schema", schema)]
                .into_iter()
                .filter_map(|(key, text)| Some((key.into(), text?.into()))),
        );
        let source = match self.shared(source) {
            Value::Source(source) => Source::clone(&source),
            // OneLake's address ends in the lakehouse's id.
            Value::Table(frame) if let Some(Value::File(folder)) = frame.find("Content").map(|cell| cell.value) => {
                let lakehouse = folder.name.name.rsplit('/').next().unwrap_or_default();
                let connection =
                    Connection::new(Some(Dialect::Mssql), "").in_database(lakehouse.trim_end_matches(".Lakehouse"));
                Source::Database(connection.with_settings(self.settings), Vec::new())
            }
            other => return Frame::of(&other),
        };
        Frame::of(&source.navigate(&key))
    }

    /// A data source of Analysis Services, which its queries name as they name each other.
    pub fn share_connection(&mut self, name: &str, connection: Connection) {
        self.share_value(name, Value::Source(Rc::new(Source::Database(connection, Vec::new()))));
    }
}

/// `query` is the model's name and the query's.
fn file(call: &Call<'_>, query: &str) -> Option<Value> {
    let first = call.argument(0);
    let address = || match (first.text(), call.argument(1).get("RelativePath")) {
        (Some(base), Some(path)) => {
            format!("{}/{}", base.trim_end_matches('/'), path.text().unwrap_or(UNKNOWN).trim_start_matches('/'))
        }
        (base, _) => base.unwrap_or(UNKNOWN).to_owned(),
    };
    let content = match first {
        Value::File(table) => Some(table),
        Value::Source(source) if let Source::Container { table, .. } = &**source => Some(table),
        _ => None,
    };
    Some(match call.name {
        "File.Contents"
        | "Web.Contents"
        | "Web.BrowserContents"
        | "AzureStorage.BlobContents"
        | "AzureStorage.DataLakeContents" => Value::File(located(&address(), query)?),
        "Folder.Files" | "SharePoint.Files" | "AzureStorage.Blobs" | "AzureStorage.DataLake" | "Hdfs.Files" => {
            files_in(&located(&address(), query)?, call.name == "AzureStorage.Blobs").into()
        }
        "Folder.Contents" | "SharePoint.Contents" | "GoogleSheets.Contents" => {
            let table = located(&address(), query)?;
            Value::Source(Rc::new(Source::Container { table, is_item: false }))
        }
        "Excel.Workbook" | "Access.Database" | "Pdf.Tables" | "Web.Page" | "Xml.Tables"
            if let Some(table) = content =>
        {
            Value::Source(Rc::new(Source::Container { table: table.clone(), is_item: false }))
        }
        "Csv.Document" | "Parquet.Document" | "Html.Table" if let Some(table) = content => {
            Frame::of_table(table).into()
        }
        "Json.Document" | "Lines.FromBinary" if let Some(table) = content => {
            Value::Row(Rc::new(Frame::of_table(table)))
        }
        "Csv.Document" | "Parquet.Document" | "Excel.Workbook" | "Xml.Tables" | "Web.Page" | "Html.Table" => {
            Frame::made_from(first.trace().used_in(Transform::Transformation)).into()
        }
        "DeltaLake.Table" => match Frame::of(first).find("Content")?.value {
            Value::File(folder) => Frame::of_table(&folder).into(),
            _ => return None,
        },
        _ => return None,
    })
}
