//! Notebooks, each one task named by its path.

use std::collections::HashSet;

use lineage_connectors::import::{Member, Sql, Task, Translation};
use lineage_connectors::notebook::Notebook;
use lineage_model::{TaskKind, quoted};

use super::summary::ImportSummary;
use super::{Input, Settings, sink};
use crate::cli::client::Client;
use crate::cli::sql::SqlOptions;

pub fn load(client: &Client, inputs: &[Input], settings: &Settings) -> anyhow::Result<ImportSummary> {
    let mut summary = ImportSummary::new("notebook", inputs);
    let mut translation = Translation::new(format!("notebook:{}", settings.scope));
    let mut names = HashSet::new();
    for input in inputs {
        let place = input.shown();
        let text = input.read_text(&summary.progress).map_err(|error| error.to_string());
        // An export that failed leaves an empty file, which must not pass for a notebook that does nothing.
        let is_blank = |text: &str| text.trim().is_empty() && !input.name.ends_with("__init__.py");
        let text = text.and_then(|text| if is_blank(&text) { Err("it is empty".into()) } else { Ok(text) });
        match text.and_then(|text| Notebook::parse(&input.name, &text)) {
            Err(why) => summary.skip(&place, why),
            Ok(None) => summary.pass_over(|| place, "not a notebook"),
            Ok(Some(_)) if !names.insert(&input.name) => {
                summary.skip(
                    &place,
                    format!("another is the task {} too; import a folder that holds both", quoted(&input.name)),
                );
            }
            Ok(Some(notebook)) => {
                let sql = script(&notebook, &place, &settings.sql, &mut summary);
                if sql.text.is_empty() && notebook.is_plain_python() {
                    summary.pass_over(|| place, "Python that reads and writes no table");
                    continue;
                }
                let kind = Some(Member(TaskKind::Notebook));
                let sql = Some(sql);
                translation.add(place, 1, Task { kind, sql, ..Task::named(&translation.origin, &input.name) });
            }
        }
    }
    sink::send(client, translation, settings.prune, &mut summary)?;
    Ok(summary)
}

fn script(notebook: &Notebook, file: &str, options: &SqlOptions, summary: &mut ImportSummary) -> Sql {
    let dialect = options.dialect.unwrap_or_else(|| notebook.dialect());
    let reading = notebook.read(dialect, &|text| options.fill_in(text));
    let options = SqlOptions { dialect: Some(dialect), ..options.clone() };
    if !reading.problems.is_empty() || !options.analyze(&reading.sql).is_whole() {
        summary.note_partial();
    }
    for (place, why) in reading.problems.iter() {
        summary.warn(format!("{file}:{place}: {why}"));
    }
    let catalog = options.catalog;
    let schema = options.schema;
    Sql { text: reading.sql, dialect: Some(Member(dialect)), catalog, schema, output: None }
}
