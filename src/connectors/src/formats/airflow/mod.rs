//! Airflow's DAG files. Each task is named `dag_id.task_id`, as in OpenLineage's events, so that its runs join it.
//!
//! `python` follows a file without running it, `dags` notes the DAGs and operators that it makes, and `tasks` renders
//! each operator's SQL with its `params`.

mod dags;
mod python;
mod tasks;
mod transfers;

use std::collections::{BTreeMap, HashSet};
use std::sync::LazyLock;

use lineage_model::{Role, TaskKind, holds_placeholder, quoted};
use regex::Regex;
use serde::Deserialize;

use self::dags::Operator;
use self::python::{Files, Interpreter, is_known, member, text};
use self::tasks::{Reader, each};
use crate::input::Input;
use crate::items::{Task, TaskRef};
use crate::runner::{Cause, Connector, Coverage, Discovery, Emitter, Evidence, Format, Stage};
use crate::source::Identity;
use crate::support::{ConnectionSetting, SqlSettings};
use crate::template::Value;

/// OpenLineage's own default.
const DEFAULT_NAMESPACE: &str = "default";
const INVALID_PYTHON: Cause = Cause {
    what: "a DAG file is not valid Python, so some of its tasks may be missing",
    fix: "if a template makes the file, import the folder as it is deployed",
};
const UNKNOWN_ID: Cause = Cause {
    what: "the id of a DAG or a task is only known when it runs, so it is left out",
    fix: "give the variable that it is made from with --var NAME=VALUE",
};

#[derive(Deserialize)]
pub struct Airflow {
    #[serde(flatten)]
    pub sql: SqlSettings,
    pub namespace: Option<String>,
    /// By connection id.
    #[serde(default)]
    pub connections: BTreeMap<String, ConnectionSetting>,
}

/// As Airflow itself tells a DAG file.
fn may_hold_dag(input: &Input) -> bool {
    input.starts_with_words(&["airflow", "dag"]) && !input.is_test()
}

impl Connector for Airflow {
    const FORMAT: Format = Format {
        name: "airflow",
        description: "A folder of DAG files, with the SQL that they run",
        record: "task",
        role: Role::Defines,
        identity: Identity::Sheet,
        without_lineage: "no task in it runs SQL that fills one table from another",
        extensions: &["py"],
        url_schemes: &[],
        signatures: &[(Evidence::OwnFields, &["from airflow", "dag"])],
    };

    const DISCOVERY: Option<Discovery> = Some(Discovery { stage: Stage::Warehouse, recognizes: may_hold_dag });

    fn read(&self, inputs: &[&Input], emitter: &mut Emitter<'_>) -> anyhow::Result<Coverage> {
        let inputs: Vec<_> = inputs.iter().filter(|input| input.was_named || may_hold_dag(input)).collect();
        let Some(first) = inputs.first() else { return Ok(Coverage::Complete) };
        let files = Files::around(first);
        let namespace = self.namespace.clone().or_else(|| configured_namespace(first));
        let namespace = namespace.unwrap_or_else(|| DEFAULT_NAMESPACE.into());
        let mut tasks = Tasks { airflow: self, namespace: &namespace, seen: HashSet::new(), is_whole: true };
        for input in inputs {
            emitter.count_read(input.size().unwrap_or(0) as usize);
            let variables = self.sql.for_file(&input.name).vars.clone();
            let mut python = Interpreter::new(input, &files, &variables);
            match python.run(input) {
                Ok(fault) => {
                    if let Some(line) = fault {
                        tasks.warn(
                            emitter,
                            INVALID_PYTHON,
                            format!("{}:{line}: this is not valid Python", input.shown()),
                        );
                    }
                    tasks.add_file(input, &python, emitter);
                }
                Err(failure) => {
                    emitter.skip_known(format!("{}:{}", python.place.file.shown(), failure.line), failure.message);
                    tasks.is_whole = false;
                }
            }
            emitter.flush()?;
        }
        if !tasks.seen.is_empty() {
            emitter.note(format!(
                "Its tasks are in the namespace {}; --namespace gives that of its events",
                quoted(&namespace)
            ));
        }
        Ok(if tasks.is_whole { Coverage::Complete } else { Coverage::Partial("not every task is known") })
    }
}

/// As the files that deploy Airflow set it for OpenLineage.
fn configured_namespace(dag: &Input) -> Option<String> {
    static SETTING: LazyLock<Regex> = LazyLock::new(|| {
        let variable = r"(?:AIRFLOW__OPENLINEAGE__|OPENLINEAGE_)NAMESPACE *[=:]";
        let key = r"\[openlineage\][^\[]*?^namespace *=";
        Regex::new(&format!(r#"(?m)^[^#\n]*(?:{variable}|{key}) *["']?([\w.:/-]+)"#)).expect("it is valid")
    });
    let names = ["airflow.cfg", "config/airflow.cfg", "docker-compose.yml", "docker-compose.yaml", "Dockerfile"];
    names
        .into_iter()
        .find_map(|name| Some(SETTING.captures(&dag.in_ancestors(name)?.read_text(|_| ()).ok()?)?[1].into()))
}

struct Tasks<'a> {
    airflow: &'a Airflow,
    namespace: &'a str,
    /// A DAG that one file imports from another is found twice.
    seen: HashSet<String>,
    is_whole: bool,
}

/// The known texts among one value or several. Airflow's owners are one text with commas.
fn names(value: Option<Value>) -> Vec<String> {
    let texts: Vec<_> = value.iter().flat_map(each).filter_map(|value| value.as_str().map(String::from)).collect();
    let names = texts.iter().flat_map(|text| text.split(',')).map(str::trim);
    names.filter(|name| !holds_placeholder(name)).map(String::from).collect()
}

/// `airflow` is the owner of what has none.
fn owners(value: Option<Value>) -> Vec<String> {
    names(value).into_iter().filter(|owner| !owner.eq_ignore_ascii_case("airflow")).collect()
}

impl Tasks<'_> {
    fn warn(&mut self, emitter: &mut Emitter<'_>, cause: Cause, message: String) {
        emitter.warn(cause, message);
        emitter.note_gap();
        self.is_whole = false;
    }

    fn add_file(&mut self, file: &Input, python: &Interpreter<'_>, emitter: &mut Emitter<'_>) {
        let id_of = |dag: &Value| text(&member(dag, "dag_id").unwrap_or_default());
        for dag in &python.found.dags {
            let id = id_of(dag);
            if !id.is_empty() && !holds_placeholder(&id) && self.seen.insert(id.clone()) {
                let workflow = Task {
                    kind: Some(TaskKind::Workflow),
                    description: Some(
                        member(dag, "description").filter(is_known).map(|it| text(&it)).unwrap_or_default(),
                    ),
                    owners: Some(owners(member(dag, "default_args").and_then(|defaults| member(&defaults, "owner")))),
                    tags: Some(names(member(dag, "tags"))),
                    file: Some(file.name.clone()),
                    ..Task::named(self.namespace, &id)
                };
                emitter.add(&file.name, 0, workflow);
            }
        }
        for operator in &python.found.tasks {
            let only = python.found.dags.first().filter(|_| python.found.dags.len() == 1);
            if operator.dag.is_none() && python.found.dags.is_empty() {
                continue;
            }
            let dag = operator.dag.as_ref().or(only).map(id_of).unwrap_or_default();
            let name = format!("{dag}.{}", operator.id);
            if holds_placeholder(&name) || dag.is_empty() {
                let place = format!("{}:{}", operator.place.file.shown(), operator.place.line);
                self.warn(emitter, UNKNOWN_ID, format!("{place}: the task {} is left out", quoted(&name)));
            } else if self.seen.insert(name.clone()) {
                let reader =
                    Reader { airflow: self.airflow, python, operator, file, used: Vec::new(), stand_ins: Vec::new() };
                self.add_task(&name, dag, reader, emitter);
            }
        }
    }

    fn add_task(&self, name: &str, dag: String, mut reader: Reader<'_>, emitter: &mut Emitter<'_>) {
        let Operator { place, .. } = reader.operator;
        let shown = format!("{}:{}", place.file.shown(), place.line);
        let task = Task::named(self.namespace, name);
        let sql = reader.sql();
        for file in &reader.used {
            emitter.claim(file);
        }
        let (sql, file) = match sql {
            Ok(sql) => sql.unzip(),
            Err(fault) => {
                let (place, why) = *fault;
                emitter.skip_known(format!("{}:{}", place.file.shown(), place.line), why);
                return emitter.add(shown, 0, task.reference());
            }
        };
        let (flows, unknown) = transfers::flows(&reader);
        for why in unknown {
            emitter.warn(Cause::PLACEHOLDER, format!("{shown}: {why}"));
        }
        let task = Task {
            kind: Some(TaskKind::WorkflowTask),
            owners: Some(owners(reader.argument("owner"))),
            parent: Some(TaskRef { namespace: self.namespace.into(), name: dag }),
            file: Some(file.unwrap_or_else(|| place.file.name.clone())),
            settings: (sql.is_some() || !flows.is_empty()).then(|| reader.task_settings()).flatten(),
            flows: Some(flows),
            sql,
            ..task
        };
        emitter.add(shown, 1, task);
    }
}
