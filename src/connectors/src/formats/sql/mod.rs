//! SQL files, each one task named by its path, with a task under it for each routine.

mod bare;
mod footprint;
mod included;
mod metadata;
mod naming;
mod routines;
mod table_name;

use std::collections::{BTreeMap, HashMap};

use anyhow::bail;
use lineage_model::Role;
use lineage_sql::{Analysis, Effect, Flow, NOT_UNDERSTOOD};
use serde::Deserialize;

use self::bare::Query;
use self::included::Included;
pub use self::table_name::TableName;
use crate::input::Input;
use crate::items::{Sql, Task, TaskRef};
use crate::runner::{Cause, Connector, Coverage, Discovery, Emitter, Evidence, Format, Stage};
use crate::source::Identity;
use crate::support::{PathPattern, SqlSettings, includes, is_unreadable};
use crate::template::{Failure, Rendered};

const EMPTY_FILE: Cause = Cause {
    what: "a file is empty, so its task is left as it was",
    fix: "export the file again; to end its task, delete the file and use --prune",
};

/// A longer script is cut between statements into several tasks, so that each fits in a request.
const MAX_SCRIPT_LENGTH: usize = 12 << 20;

#[derive(Deserialize)]
pub struct SqlFiles {
    #[serde(flatten)]
    pub sql: SqlSettings,
    /// The tables that bare SELECTs fill.
    #[serde(default)]
    pub table_names: BTreeMap<PathPattern, TableName>,
}

impl Connector for SqlFiles {
    const FORMAT: Format = Format {
        name: "sql",
        description: "Scripts; each file is one task",
        record: "file",
        role: Role::Defines,
        identity: Identity::Folder,
        without_lineage: "no statement in it fills one table from another",
        extensions: &["sql", "ddl", "hql", "psql", "pgsql", "tsql"],
        url_schemes: &[],
        signatures: &[(Evidence::CommonWords, &["select", "from"]), (Evidence::CommonWords, &["create table"])],
    };

    const DISCOVERY: Option<Discovery> = Some(Discovery {
        stage: Stage::Warehouse,
        recognizes: |input| !input.starts_with_words(&["-- databricks notebook source"]),
    });

    fn outputs_of(&self, input: &Input) -> Vec<String> {
        let script = self.sql.read_script(input, |_| ()).unwrap_or_default();
        let analysis = self.sql.for_file(&input.name).analyze_rendered(&script);
        let changed = analysis.effects.iter().map(|(Effect::Defined { table, .. } | Effect::Dropped(table))| table);
        analysis.flows.iter().filter_map(|flow| flow.output.as_ref()).chain(changed).map(ToString::to_string).collect()
    }

    fn read(&self, inputs: &[&Input], emitter: &mut Emitter<'_>) -> anyhow::Result<Coverage> {
        let mut names = HashMap::new();
        for input in inputs {
            if let Some(first) = names.insert(&input.name, input) {
                bail!(
                    "{} and {} would both be the task {}; import a folder that holds both, or give each its own --scope",
                    first.shown(),
                    input.shown(),
                    first.name
                );
            }
        }
        let mut evidence = naming::Evidence::default();
        let mut queries = Vec::new();
        let included = Included::among(inputs, &self.sql);
        for input in inputs {
            let task = TaskRef { namespace: emitter.origin().into(), name: input.name.clone() };
            let settings = self.sql.for_file(&input.name);
            if let Some(script) = included.fragments.get(&input.name) {
                let sql = settings.script(format!("-- is read as a part of {}", script.replace(['\n', '\r'], " ")));
                emitter.add(&input.name, 1, Task { sql: Some(sql), ..Task::named(&task.namespace, &task.name) });
                continue;
            }
            let takes_in = !included.only_call.contains(&input.name);
            let Some((script, analysis)) = self.read_script(input, takes_in, emitter) else { continue };
            evidence.add(&input.name, &analysis, &settings);
            if let Some(tasks) = routines::tasks(&task, &script, &analysis, &settings) {
                for (place, task) in tasks.into_iter().enumerate() {
                    emitter.add(task.name.clone(), usize::from(place == 0), task);
                }
                emitter.flush()?;
                continue;
            }
            if let Some(query) = Query::of(input, &script, &analysis, &settings) {
                queries.push(query);
                continue;
            }
            if let [table] = &naming::outputs(&analysis, &settings)[..]
                && metadata::is_described(input)
            {
                metadata::describe(table, input, emitter);
            }
            let whole = settings.rendered_script(&script);
            for (part, text) in parts(&whole.text).enumerate() {
                let name = if part == 0 { input.name.clone() } else { format!("{}#{}", input.name, part + 1) };
                let rendering = whole.rendering.clone().filter(|_| part == 0);
                let task = Task {
                    sql: Some(Sql { rendering, ..settings.script(text.into()) }),
                    settings: settings.stand_ins(&script),
                    file: Some(input.name.clone()).filter(|_| part == 0),
                    ..Task::named(emitter.origin(), &name)
                };
                emitter.add(name, usize::from(part == 0), task);
                emitter.flush()?;
            }
        }
        self.add_queries(queries, &evidence, emitter)?;
        Ok(Coverage::Complete)
    }
}

impl SqlFiles {
    /// For a file in which nothing is understood, its place and the reason.
    pub fn why_unreadable(&self, input: &Input) -> Option<String> {
        let script = match self.sql.read_script(input, |_| ()) {
            Ok(script) => script,
            Err(error) => return Some(format!("{}: {error}", input.shown())),
        };
        let analysis = self.sql.for_file(&input.name).analyze_rendered(&script);
        let fault =
            analysis.diagnostics.iter().find(|it| *it.code == *NOT_UNDERSTOOD).filter(|_| is_unreadable(&analysis))?;
        Some(format!("{}:{}: {}", input.shown(), fault.line.unwrap_or(1), fault.message))
    }

    /// None for a file in which nothing is understood: sending it would only erase what its task had before.
    fn read_script(&self, input: &Input, takes_in: bool, emitter: &mut Emitter<'_>) -> Option<(Rendered, Analysis)> {
        let mut script = match self.sql.read_alone(input, |count| emitter.count_read(count)) {
            Ok(script) => script,
            Err(error) => {
                let failure = error.get_ref().and_then(|cause| cause.downcast_ref::<Failure>());
                let line = failure.map(|failure| format!(":{}", failure.line)).unwrap_or_default();
                emitter.skip_task(input, input.shown() + &line, error);
                return None;
            }
        };
        if takes_in {
            includes::take_in(&mut script, input, &self.sql);
        } else {
            includes::leave_out(&mut script, input, &self.sql);
        }
        let text = script.sql();
        // An export that failed leaves an empty file, which must not erase what its task had.
        if text.trim().is_empty() {
            if input.read_text(|_| ()).is_ok_and(|written| written.contains("{%")) {
                emitter.pass_over(input.shown(), "the template prints nothing");
            } else {
                emitter.warn(EMPTY_FILE, format!("{} is empty, so its task is left as it was", input.shown()));
                emitter.pass_over(input.shown(), "the file is empty");
            }
            emitter.leave_task(input);
            return None;
        }
        let analysis = self.sql.for_file(&input.name).analyze_rendered(&script);
        if let Some(why) = why_no_lineage(&text, &analysis) {
            emitter.explain_lack_of_lineage(why);
        }
        if let Some(error) = analysis.diagnostics.iter().find(|diagnostic| *diagnostic.code == *NOT_UNDERSTOOD) {
            if is_unreadable(&analysis) {
                let (line, why) = script
                    .gaps
                    .first()
                    .map_or((error.line.unwrap_or(1), &*error.message), |gap| (gap.line, &gap.message));
                emitter.skip_task(input, format!("{}:{line}", input.shown()), why);
                return None;
            }
            emitter.note_gap();
        }
        Some((script, analysis))
    }
}

/// What a script's author most likely has to do about it, if it gives no edge.
fn why_no_lineage(script: &str, analysis: &Analysis) -> Option<&'static str> {
    let is_query = |flow: &Flow| flow.output.is_none() && !flow.inputs.is_empty();
    if ["{{ ref }}", "{{ source }}"].iter().any(|call| script.contains(call)) {
        Some("its files are dbt models; give their project's folder to `lineage scan` or `lineage import dbt`")
    } else if script.contains("{{") || script.contains("${") {
        Some("its tables' names hold placeholders; give their values with --var NAME=VALUE")
    } else if analysis.flows.iter().any(is_query) {
        Some(
            "its queries fill no table; an edge needs INSERT, MERGE, UPDATE, CREATE TABLE … AS, CREATE VIEW or --table-name",
        )
    } else {
        None
    }
}

/// The script whole, or if it is too long, cut after semicolons that end a line outside quotes and comments.
fn parts(script: &str) -> impl Iterator<Item = &str> {
    let mut rest = Some(script);
    std::iter::from_fn(move || {
        let script = rest.take()?;
        let mut at = 0;
        let mut cut = None;
        while script.len() > MAX_SCRIPT_LENGTH && at < script.len() && (at < MAX_SCRIPT_LENGTH || cut.is_none()) {
            let ahead = &script.as_bytes()[at..];
            let quote = [("'", "'"), ("\"", "\""), ("$$", "$$"), ("--", "\n"), ("/*", "*/")]
                .into_iter()
                .find(|(open, _)| ahead.starts_with(open.as_bytes()));
            cut = if ahead.starts_with(b";\n") { Some(at + 2) } else { cut };
            at += quote.map_or(1, |(open, close)| {
                script[at + open.len()..].find(close).map_or(ahead.len(), |end| open.len() + end + close.len())
            });
        }
        let (part, later) = script.split_at(cut.unwrap_or(script.len()));
        rest = Some(later).filter(|later| !later.trim().is_empty());
        Some(part)
    })
}
