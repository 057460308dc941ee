//! An operator as a task: its SQL, rendered as Airflow would, and what it moves without any.

use std::collections::HashMap;

use lineage_model::defaults::{dialect_defaults, identifier, is_location};
use lineage_model::{Dialect, holds_placeholder, quoted};
use minijinja::value::ValueKind;

use super::dags::{Operator, Step};
use super::python::{Instance, Interpreter, Place, is_known, member, text};
use super::{Airflow, transfers};
use crate::input::Input;
use crate::items::Sql;
use crate::support::{SqlSettings, task_settings};
use crate::template::{Dict, Failure, Rendered, ScriptHost, Text, Unknown, Value, shown, variable_value};

const SQL_ARGUMENTS: [&str; 4] = ["sql", "bql", "hql", "query"];
const DESTINATIONS: [&str; 2] = ["destination_dataset_table", "destination_table"];
/// The arguments that decide which rows a table has afterwards, and the same in a BigQuery job's `configuration`.
const DECIDE_ROWS: [&str; 22] = [
    "write_disposition",
    "writeDisposition",
    "parameters",
    "query_params",
    "queryParameters",
    "hiveconfs",
    "method",
    "upsert_keys",
    "truncate_table",
    "replace",
    "if_exists",
    "copy_options",
    "preoperator",
    "postoperator",
    "skip_leading_rows",
    "skipLeadingRows",
    "field_delimiter",
    "fieldDelimiter",
    "max_bad_records",
    "maxBadRecords",
    "null_marker",
    "nullMarker",
];

/// Where a task's SQL cannot be read, and why.
type Fault = Box<(Place, String)>;

/// Reads one operator.
pub struct Reader<'a> {
    pub airflow: &'a Airflow,
    pub python: &'a Interpreter<'a>,
    pub operator: &'a Operator,
    /// The DAG's own file.
    pub file: &'a Input,
    /// The SQL files that it has used.
    pub used: Vec<Input>,
    /// Those of its SQL, once that has been rendered.
    pub stand_ins: Vec<String>,
}

/// Those of the DAG, of its `default_args` and of the task, the later counting first.
pub fn params(operator: &Operator) -> Vec<(Value, Value)> {
    let defaults = operator.dag.as_ref().and_then(|dag| member(dag, "default_args"));
    let owners = [operator.dag.as_ref(), defaults.as_ref(), Some(&operator.given)].into_iter().flatten();
    owners.filter_map(|owner| member(owner, "params")).flat_map(|params| Dict::pairs(&params)).collect()
}

/// One value or a list of them.
pub fn each(value: &Value) -> Vec<Value> {
    let is_list = value.kind() == ValueKind::Seq;
    value.try_iter().ok().filter(|_| is_list).map_or_else(|| vec![value.clone()], Iterator::collect)
}

/// By a word such as `Snowflake` in a class's name, or `postgres` in a connection's id.
fn dialect_in(name: &str) -> Option<Dialect> {
    const WORDS: [&str; 16] = [
        "bigquery",
        "snowflake",
        "redshift",
        "postgres",
        "mysql",
        "mssql",
        "oracle",
        "sqlite",
        "databricks",
        "hive",
        "trino",
        "presto",
        "athena",
        "clickhouse",
        "duckdb",
        "sparksql",
    ];
    let name = name.to_lowercase().replace("psycopg", "postgres");
    let found = WORDS.iter().filter_map(|word| Some((name.find(word)?, word))).min()?;
    Dialect::parse(found.1).ok()
}

impl Reader<'_> {
    /// The task's own, or else that of its DAG's `default_args`.
    pub fn argument(&self, name: &str) -> Option<Value> {
        let default = || member(&member(self.operator.dag.as_ref()?, "default_args")?, name);
        member(&self.operator.given, name).or_else(default)
    }

    /// What the DAG says counts first, then the connection's setting, then the source's. A connection's dialect beats a guess.
    pub fn settings(&self, client: Option<&Value>) -> SqlSettings {
        let own = |name: &str| client.and_then(|client| member(client, name)).or_else(|| self.argument(name));
        let defaults = self.operator.dag.as_ref().and_then(|dag| member(dag, "default_args")).unwrap_or_default();
        let given =
            client.into_iter().chain([&self.operator.given]).filter_map(Instance::of).flat_map(Instance::members);
        let mut ids = given.chain(Dict::pairs(&defaults)).filter(|(name, _)| name.to_string().ends_with("conn_id"));
        let id = ids.next().map(|(_, id)| id).or(client.and_then(|client| member(client, "uri"))).map(|id| text(&id));
        let connection = id.as_ref().and_then(|id| self.airflow.connections.get(id));
        let class = client.and_then(Instance::of).map_or("", |client| &client.class);
        let named = |keys: &[&str]| {
            let value = self.rendered_text(&keys.iter().find_map(|key| own(key))?);
            Some(value).filter(|value| !value.is_empty() && !holds_placeholder(value))
        };
        let mut settings = self.airflow.sql.for_file(&self.file.name).into_owned();
        let by_name = [class, &self.operator.class, id.as_deref().unwrap_or_default()].into_iter().find_map(dialect_in);
        settings.dialect = connection.and_then(|it| it.dialect).or(by_name).or(settings.dialect);
        let has_no_catalogs =
            dialect_defaults(settings.dialect()).0.is_some() || self.operator.class.contains("Athena");
        let (catalog, schema) = match has_no_catalogs {
            true => (None, named(&["database", "schema"])),
            false => (named(&["database", "catalog", "project_id", "project"]), named(&["schema"])),
        };
        let names = &mut settings.names;
        names.catalog = catalog.or(connection.and_then(|it| it.parts.first().cloned())).or(names.catalog.take());
        names.schema = schema.or(connection.and_then(|it| it.parts.get(1).cloned())).or(names.schema.take());
        settings
    }

    fn steps(&self) -> Vec<Step> {
        let job = self.argument("configuration").and_then(|configuration| member(&configuration, "query"));
        let own = SQL_ARGUMENTS.iter().find_map(|name| member(&self.operator.given, name));
        // Other operators have a `query` too, for a search engine or an API.
        let runs_sql = member(&self.operator.given, "query").is_none()
            || self.operator.class.to_lowercase().contains("sql")
            || dialect_in(&self.operator.class).is_some();
        let sql = job.as_ref().and_then(|job| member(job, "query")).or(own.filter(|_| runs_sql));
        let destination = job.and_then(|job| transfers::bigquery_table(&member(&job, "destinationTable")?));
        let destination =
            destination.or_else(|| DESTINATIONS.iter().find_map(|name| member(&self.operator.given, name)));
        let own = sql.map(|sql| Step { destination: destination.or_else(|| transfers::export(self)), ..Step::of(sql) });
        let all = own.iter().chain(&self.operator.steps).flat_map(|step| {
            let (destination, params, client) = (&step.destination, &step.params, &step.client);
            each(&step.sql).into_iter().map(|sql| Step {
                sql,
                destination: destination.clone(),
                params: params.clone(),
                client: client.clone(),
                options: Vec::new(),
            })
        });
        all.collect()
    }

    /// Beside the DAG, in its `template_searchpath`, or in a folder above it.
    fn find_template(&self, name: &str) -> Option<Input> {
        let paths = self.operator.dag.as_ref().and_then(|dag| member(dag, "template_searchpath"));
        let in_path = |folder: &Value| self.python.files.find(self.file, &format!("{}/{name}", text(folder)));
        let beside = self.file.neighbour(name.trim_start_matches('/'));
        beside
            .or_else(|| paths.iter().flat_map(each).find_map(|folder| in_path(&folder)))
            .or_else(|| self.python.files.find(self.file, name))
    }

    fn render(&self, template: String, first_line: u32, params: Option<&Value>) -> Result<Rendered, Failure> {
        let settings = self.airflow.sql.for_file(&self.file.name);
        let find = |name: &str| self.find_template(name);
        let mut host = ScriptHost::new(&settings.vars, &find);
        let dag = self.operator.dag.clone().unwrap_or_default();
        let params = params.map_or_else(|| self::params(self.operator), Dict::pairs);
        let params = params.into_iter().map(|(name, value)| (format!("params.{name}"), value));
        let macros = member(&dag, "user_defined_macros").map(|macros| Dict::pairs(&macros)).unwrap_or_default();
        let known = params.chain(macros.into_iter().map(|(name, value)| (name.to_string(), value)));
        let is_plain = |value: &Value| value.kind() != ValueKind::Plain || Unknown::of(value).is_some();
        host.known = known.filter(|(_, value)| is_plain(value)).collect::<HashMap<_, _>>();
        host.known.extend(member(&dag, "dag_id").map(|id| ("dag.dag_id".to_owned(), id)));
        for (name, value) in &settings.vars {
            host.known.insert(format!("var.value.{name}"), value.into());
            host.known.insert(format!("var.json.{name}"), variable_value(value));
        }
        host.known.insert("task.task_id".into(), self.operator.id.as_str().into());
        host.render(settings.fill_in(&template), first_line)
    }

    /// An argument that may be a template itself, such as a table's name.
    pub fn rendered_text(&self, value: &Value) -> String {
        let rendered = self.render(text(value), 1, None).ok().and_then(|rendered| rendered.texts.into_iter().next());
        rendered.map_or_else(|| text(value), |rendered| rendered.sql.trim().to_owned())
    }

    /// With the file that its lines are in.
    fn render_step(&mut self, step: &Step) -> Result<(Rendered, Input), Fault> {
        let here = self.operator.place.clone();
        let written = text(&step.sql);
        let gap = |message| {
            let mut rendered =
                Rendered { texts: vec![Text::as_written("-- not known".into(), here.line)], ..Rendered::default() };
            rendered.add_gap(here.line, message);
            Ok((rendered, here.file.clone()))
        };
        let is_path =
            [".sql", ".hql"].iter().any(|end| written.trim_end().ends_with(end)) && !written.trim().contains('\n');
        let (template, place) = if is_path {
            let Some(file) = self.find_template(written.trim()) else {
                return gap(format!("the file {} is not found", quoted(written.trim())));
            };
            let place = Place { file, line: 1 };
            (place.file.read_text(|_| ()).map_err(|error| Box::new((place.clone(), error.to_string())))?, place)
        } else if !is_known(&step.sql) || step.sql.as_str().is_none() {
            return gap(format!(
                "its SQL is {}, which is only known when it runs",
                quoted(written.trim_matches(['{', '}', ' ']))
            ));
        } else {
            let place = self.python.places.get(&*written).unwrap_or(&here).clone();
            (written, place)
        };
        if !place.file.has_extension(&["py"]) {
            self.used.push(place.file.clone());
        }
        let rendered = self.render(template, place.line, step.params.as_ref());
        rendered
            .map(|it| (it, place.file.clone()))
            .map_err(|it| Box::new((Place { line: it.line, ..place }, it.to_string())))
    }

    /// What decides its rows and is not in its SQL.
    pub fn task_settings(&self) -> Option<Vec<String>> {
        let configuration = self.argument("configuration").unwrap_or_default();
        let jobs = ["query", "load", "copy"].iter().filter_map(|kind| member(&configuration, kind));
        let owners: Vec<_> = jobs.chain(self.operator.steps.iter().flat_map(|step| step.options.clone())).collect();
        let lines = DECIDE_ROWS.iter().flat_map(|name| {
            let values = self.argument(name).into_iter().chain(owners.iter().filter_map(|owner| member(owner, name)));
            values.map(move |value| format!("{name} = {}", shown(&value)))
        });
        task_settings(lines.chain(self.stand_ins.iter().cloned()), &self.airflow.sql.for_file(&self.file.name).vars)
    }

    /// All its statements as one script, with the file that the lines are in. None if it runs no SQL.
    pub fn sql(&mut self) -> Result<Option<(Sql, String)>, Fault> {
        let steps = self.steps();
        let settings = self.settings(steps.iter().find_map(|step| step.client.as_ref()));
        let mut parts = Vec::new();
        let mut output = None;
        for step in &steps {
            let (mut rendered, file) = self.render_step(step)?;
            if let Some(destination) = step.destination.as_ref().map(|it| self.rendered_text(it)) {
                output = transfers::asset(&destination, &settings).filter(|_| steps.len() == 1);
                if output.is_none() && !is_location(&destination) {
                    let table = destination.replace(':', ".");
                    let table = if settings.dialect() == Dialect::Bigquery {
                        identifier(&table, Dialect::Bigquery)
                    } else {
                        table
                    };
                    for text in &mut rendered.texts {
                        text.insert(0, &format!("CREATE OR REPLACE TABLE {table} AS "), 1);
                    }
                }
            }
            parts.push((rendered, file));
        }
        let Some((_, first)) = parts.first() else { return Ok(None) };
        // The lines of several files cannot be told apart, so then they all count as the operator's.
        let is_one_file = parts.iter().all(|(_, file)| file.name == first.name);
        let here = &self.operator.place;
        let file = if is_one_file { first.name.clone() } else { here.file.name.clone() };
        let script = Rendered::joined(parts.into_iter().map(|(part, _)| part), (!is_one_file).then_some(here.line));
        self.stand_ins.clone_from(&script.stand_ins);
        Ok(Some((Sql { output, ..settings.rendered_script(&script) }, file)))
    }
}
