//! SQL files, each one task named by its path.

use std::collections::HashMap;

use anyhow::bail;
use lineage_model::Role;
use lineage_sql::{Analysis, Effect, Flow, NOT_UNDERSTOOD};
use serde::Deserialize;

use crate::input::Input;
use crate::items::Task;
use crate::runner::{Cause, Connector, Coverage, Emitter, Evidence, Format};
use crate::source::Identity;
use crate::support::{SqlSettings, is_unreadable};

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

    fn outputs_of(&self, input: &Input) -> Vec<String> {
        let analysis = self.sql.analyze(&self.sql.read_script(input, |_| ()).unwrap_or_default());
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
        for input in inputs {
            let Some(script) = self.read_script(input, emitter) else { continue };
            // An export that failed leaves an empty file, which must not erase what its task had.
            if script.trim().is_empty() {
                emitter.warn(EMPTY_FILE, format!("{} is empty, so its task is left as it was", input.shown()));
                emitter.pass_over(input.shown(), "the file is empty");
                emitter.leave_task(input);
                continue;
            }
            for (part, text) in parts(&script).enumerate() {
                let name = if part == 0 { input.name.clone() } else { format!("{}#{}", input.name, part + 1) };
                let task = Task {
                    sql: Some(self.sql.for_file(&input.name).script(text.into())),
                    ..Task::named(emitter.origin(), &name)
                };
                emitter.add(name, usize::from(part == 0), task);
                emitter.flush()?;
            }
        }
        Ok(Coverage::Complete)
    }
}

impl SqlFiles {
    /// None for a file in which nothing is understood: sending it would only erase what its task had before.
    fn read_script(&self, input: &Input, emitter: &mut Emitter<'_>) -> Option<String> {
        let script = self.sql.read_script(input, |count| emitter.count_read(count));
        let script = script.map_err(|error| emitter.skip_task(input, input.shown(), error)).ok()?;
        let analysis = self.sql.analyze(&script);
        if let Some(why) = why_no_lineage(&script, &analysis) {
            emitter.explain_lack_of_lineage(why);
        }
        let Some(error) = analysis.diagnostics.iter().find(|diagnostic| *diagnostic.code == *NOT_UNDERSTOOD) else {
            return Some(script);
        };
        if is_unreadable(&analysis) {
            emitter.skip_task(input, format!("{}:{}", input.shown(), error.line.unwrap_or(1)), &error.message);
            return None;
        }
        emitter.note_gap();
        Some(script)
    }
}

/// What a script's author most likely has to do about it, if it gives no edge.
fn why_no_lineage(script: &str, analysis: &Analysis) -> Option<&'static str> {
    let is_query = |flow: &Flow| flow.output.is_none() && !flow.inputs.is_empty();
    if ["ref(", "source("].iter().any(|call| script.contains(call)) && script.contains("{{") {
        Some("its files are dbt models; run `dbt compile`, and then `lineage import dbt target`")
    } else if script.contains("{{") || script.contains("${") {
        Some("its tables' names hold placeholders; give their values with --var NAME=VALUE")
    } else if analysis.flows.iter().any(is_query) {
        Some("its queries fill no table; an edge needs INSERT, MERGE, UPDATE, CREATE TABLE … AS or CREATE VIEW")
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
