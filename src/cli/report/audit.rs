//! `lineage report audit`

use std::collections::HashSet;

use anyhow::Context;
use clap::Args;
use serde::Serialize;

use self::sources::ClassAt;
use self::tasks::TasksColumnAuditTasksNodes as Task;
use crate::cli::Status;
use crate::cli::client::Client;
use crate::cli::graphql::{GONE, all_pages, operation, page};
use crate::cli::output::{Document, Format, Table, located, optional_time, print_json, to_the_second, words};

operation!(Sources, "src/cli/report/audit.graphql");
operation!(Edges, "src/cli/report/audit.graphql");
operation!(Gaps, "src/cli/report/audit.graphql");
operation!(Tasks, "src/cli/report/audit.graphql");
operation!(Changes, "src/cli/report/audit.graphql");

#[derive(Args)]
pub struct Audit {
    /// A column's full name: catalog.schema.object.column
    column: String,
    /// Read the graph as it was at this time or revision, or this long ago
    #[arg(long, value_name = "MOMENT", value_parser = crate::cli::moment)]
    as_of: Option<String>,
    /// The most runs to list for each task
    #[arg(long, value_name = "N", default_value_t = 10)]
    runs: u16,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Derivation {
    as_of: String,
    column: sources::SourcesStart,
    edges: Vec<edges::EdgesColumnAuditLineageColumnEdgesNodes>,
    sources: Vec<sources::SourcesColumnAuditLineageColumnsNodes>,
    gaps: Vec<gaps::GapsColumnAuditLineageGapsNodes>,
    tasks: Vec<Task>,
    changes: Vec<changes::ChangesColumnAuditChangesNodes>,
    reaches_hidden: bool,
}

impl Audit {
    pub fn run(self, client: &Client, format: Format) -> anyhow::Result<Status> {
        format.require(&[Format::Table, Format::Markdown, Format::Json])?;
        let audit = self.gather(client)?;
        if format == Format::Json {
            return print_json(&audit);
        }
        let mut document = Document::new(format);
        document.heading(1, &format!("Audit of {}", audit.column.full_name));
        let revision = if audit.as_of.parse::<u64>().is_ok() { "revision " } else { "" };
        document.line(&format!("As of {revision}{}. Owners: {}.", audit.as_of, audit.column.asset.owners.join(", ")));
        add_edges(&mut document, &audit);
        add_classes(&mut document, &audit);
        document.heading(2, "Tasks");
        for task in &audit.tasks {
            add_task(&mut document, task);
        }
        add_changes(&mut document, &audit);
        add_unknowns(&mut document, &audit);
        document.print()
    }

    /// Every request reads the same moment, so that the parts agree whatever is written meanwhile.
    fn gather(&self, client: &Client) -> anyhow::Result<Derivation> {
        let as_of = match &self.as_of {
            Some(moment) => moment.clone(),
            None => client.revision()?,
        };
        macro_rules! ask {
            ($operation:ident, $module:ident, $($more:ident),*) => {{
                let variables = $module::Variables { name: self.column.clone(), as_of: Some(as_of.clone()), $($more),* };
                client.run::<$operation>(variables)?
            }};
        }
        let mut column = None;
        let sources = all_pages(|after| {
            let found = ask!(Sources, sources, after);
            column = found.start;
            let found =
                found.column.ok_or_else(|| client.not_found_at("column", &self.column, self.as_of.as_deref()))?;
            Ok(page!(found.audit.lineage.columns))
        })?;
        let column = column.context(GONE)?;
        let runs = self.runs.into();
        Ok(Derivation {
            edges: all_pages(|after| {
                Ok(page!(ask!(Edges, edges, after).column.context(GONE)?.audit.lineage.column_edges))
            })?,
            gaps: all_pages(|after| Ok(page!(ask!(Gaps, gaps, after).column.context(GONE)?.audit.lineage.gaps)))?,
            tasks: all_pages(|after| Ok(page!(ask!(Tasks, tasks, after, runs).column.context(GONE)?.audit.tasks)))?,
            changes: all_pages(|after| Ok(page!(ask!(Changes, changes, after).column.context(GONE)?.audit.changes)))?,
            reaches_hidden: column.audit.lineage.reaches_hidden,
            column,
            sources,
            as_of,
        })
    }
}

fn add_edges(document: &mut Document, audit: &Derivation) {
    document.heading(2, "Derivation");
    let mut table = Table::new(&["column", "from", "how", "expression", "by"]);
    for edge in &audit.edges {
        let by_hand = edge.flows.nodes.iter().find_map(|flow| flow.author.as_ref().zip(flow.reason.as_ref()));
        let by = match by_hand {
            _ if edge.through_hidden => "steps that you may not see".to_owned(),
            Some((author, reason)) => format!("{author}, by hand: {reason}"),
            None => edge.task.as_ref().map(|task| task.name.clone()).unwrap_or_default(),
        };
        let expression = edge.expression.clone().unwrap_or_default();
        table.push(vec![
            edge.to.full_name.clone(),
            edge.from.full_name.clone(),
            words(&edge.transform),
            expression,
            by,
        ]);
    }
    if table.is_empty() {
        document.line("No source of it is known.");
    }
    document.table(&table);
}

fn add_classes(document: &mut Document, audit: &Derivation) {
    let mut table = Table::new(&["column", "class", "standing", "at", "author", "reason"]);
    let mut shown = HashSet::new();
    let mut add = |name: &String, classes: &[ClassAt], overrides: &[ClassAt]| {
        if !shown.insert(name.clone()) {
            return;
        }
        for it in classes.iter().chain(overrides) {
            table.push(vec![
                name.clone(),
                it.class.clone(),
                words(&it.standing),
                optional_time(it.at.as_ref()),
                it.author.clone().unwrap_or_default(),
                it.reason.clone().unwrap_or_default(),
            ]);
        }
    };
    // What is set or overridden on a whole asset covers its columns.
    let start = &audit.column;
    add(&start.full_name, &start.classifications, &start.overrides);
    add(&start.asset.name, &start.asset.classifications, &start.asset.overrides);
    for source in &audit.sources {
        add(&source.full_name, &source.classifications, &source.overrides);
        add(&source.asset.name, &source.asset.classifications, &source.asset.overrides);
    }
    document.heading(2, "Classes and overrides");
    if table.is_empty() {
        document.line("None.");
    }
    document.table(&table);
}

fn add_task(document: &mut Document, task: &Task) {
    document.heading(3, &format!("{} ({})", task.name, task.namespace));
    for version in &task.versions.nodes {
        let author = version.author.as_ref().map(|author| format!(", by {author}")).unwrap_or_default();
        document.line(&format!("Version {}, from {}{author}:", version.number, to_the_second(&version.at)));
        document.code(version.code.as_deref().unwrap_or("(you may not read this code)"));
    }
    let mut runs = Table::new(&["run", "state", "started", "ended", "rows"]);
    for run in &task.runs.nodes {
        runs.push(vec![
            run.run_id.clone(),
            words(&run.state),
            optional_time(run.started_at.as_ref()),
            optional_time(run.ended_at.as_ref()),
            run.rows_written.map(|rows| rows.to_string()).unwrap_or_default(),
        ]);
    }
    document.line(&format!("Runs on record: {}.", task.runs.total_count));
    document.table(&runs);
}

fn add_changes(document: &mut Document, audit: &Derivation) {
    document.heading(2, "Changes");
    let mut table = Table::new(&["at", "revision", "actor", "change", "reason"]);
    for change in audit.changes.iter().cloned() {
        let reason = change.reason.unwrap_or_default();
        table.push(vec![to_the_second(&change.at), change.revision, change.actor, change.summary, reason]);
    }
    document.table(&table);
}

fn add_unknowns(document: &mut Document, audit: &Derivation) {
    document.heading(2, "What this does not know");
    if audit.reaches_hidden {
        document.line("It is also made from what you may not see.");
    } else if audit.gaps.is_empty() {
        document.line("No gap is known.");
    }
    for gap in &audit.gaps {
        document.line(&located!(gap));
    }
}
