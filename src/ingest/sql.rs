//! SQL as reports: completes its names, tells the analyser what is known, and translates the result.

mod reading;

use std::sync::Arc;

use rustc_hash::FxHashMap;

pub use self::reading::{Made, Output, Reading};
use super::datasets;
use crate::access::{KnownColumns, Rights, View};
use crate::model::{
    AnalysisReport, Asset, AssetName, AssetReport, ColumnReport, Diagnostic, Dialect, Field, Lifecycle, LineageReport,
    LinkReport, ListStamp, PairingReport, Report, Reported, Script, Step, Sym, TaskReport, Timestamp, Value,
    fingerprint, fold, holds_placeholder, into_set, quoted, same_without_case,
};
use crate::sql::{self, Effect, Flow, Relation, STAR};

fn unanalysed<'a>(view: &View, task: &'a TaskReport) -> Option<(&'a str, &'a Script)> {
    let script = task.lineage.as_ref().filter(|lineage| lineage.analysis.is_none())?.script.as_ref()?;
    // A run mostly repeats the last one's SQL, and takes its analysis over. If not, the engine finds it out of date.
    (!(script.explains_only && view.has_seen_code(&task.name, script.code))).then_some((task.code.as_ref()?, script))
}

pub fn awaits_analysis(view: &View, report: &Report) -> bool {
    report.steps.iter().any(|step| matches!(step, Step::Task(task) if unanalysed(view, task).is_some()))
}

/// Analyses each task's SQL, knowing the columns that the steps before it give.
pub fn analyse_report(view: &View, report: &mut Report) {
    let (mut analyser, now) = (Analyser::new(view.clone()), Timestamp::now());
    let mut aliases = FxHashMap::default();
    for step in &mut report.steps {
        match step {
            Step::Asset(asset) => {
                analyser.learn(asset, ListStamp { at: asset.at.unwrap_or(now), stated: true, source: 0 });
                aliases.insert(asset.name.clone(), asset.aliases.clone());
            }
            Step::Task(task) => {
                let (Some((code, script)), Some(lineage)) = (unanalysed(view, task), &task.lineage) else { continue };
                let datasets = script.explains_only.then(|| Datasets::of(lineage, &aliases));
                let analysis = analyser.analyse(code, script, task.at.unwrap_or(now), datasets.as_ref());
                if let Some(lineage) = &mut task.lineage {
                    lineage.analysis = Some(analysis);
                }
            }
            _ => {}
        }
    }
}

/// The datasets of an event, which are all that its SQL may speak of.
struct Datasets {
    /// Each with all its names.
    all: Vec<(Reported, Vec<AssetName>)>,
    outputs: Vec<Reported>,
    /// It has outputs that no facet explains.
    needs_sql: bool,
}

impl Datasets {
    fn of(lineage: &LineageReport, aliases: &FxHashMap<Reported, Vec<Reported>>) -> Self {
        let paired = lineage.pairings.iter().flat_map(|pairing| pairing.inputs.iter().chain(&pairing.output));
        let names = |dataset: &Reported| {
            aliases.get(dataset).into_iter().flatten().chain([dataset]).map(|name| name.name.clone()).collect()
        };
        let is_stated =
            |output: &Reported| lineage.pairings.iter().any(|pairing| pairing.output.as_ref() == Some(output));
        Self {
            all: into_set(lineage.reads.iter().chain(&lineage.writes).chain(paired))
                .into_iter()
                .map(|dataset| (dataset.clone(), names(dataset)))
                .collect(),
            outputs: into_set(lineage.writes.iter().cloned()),
            needs_sql: !lineage.reads.is_empty() && !lineage.writes.iter().all(is_stated),
        }
    }

    fn of_records(all: &[&Asset], outputs: &[&Asset]) -> Self {
        Self {
            all: all.iter().map(|asset| (asset.name.clone().into(), asset.names().cloned().collect())).collect(),
            outputs: outputs.iter().map(|asset| asset.name.clone().into()).collect(),
            needs_sql: true,
        }
    }

    /// The only dataset whose name ends as the SQL's does.
    fn find(&self, relation: &Relation) -> Option<&Reported> {
        let fits = |own: &AssetName| match relation {
            Relation::Location(location) => datasets::location(location).is_ok_and(|found| found.name == *own),
            Relation::Table { catalog, schema, name } => {
                let own = own.parts();
                let fits =
                    |part: &Option<Sym>, own: &str| part.as_ref().is_none_or(|part| same_without_case(part, own));
                same_without_case(name, &own.object)
                    && fits(schema, &own.schema)
                    && fits(catalog, own.catalog.rsplit('/').next().unwrap_or_default())
            }
        };
        let mut found = self.all.iter().filter(|(_, names)| names.iter().any(fits)).map(|(dataset, _)| dataset);
        let first = found.next()?;
        found.all(|other| same_without_case(other.name.as_str(), first.name.as_str())).then_some(first)
    }
}

/// Analyses scripts one after another, against the columns that one viewer may read.
pub struct Analyser {
    view: View,
    /// What earlier scripts and steps will have changed, by lower-case name.
    learned: FxHashMap<String, KnownColumns>,
}

impl Analyser {
    pub fn new(view: View) -> Self {
        Self { view, learned: FxHashMap::default() }
    }

    pub fn rights(&self) -> &Arc<Rights> {
        self.view.rights()
    }

    fn known(&self, table: &AssetName) -> KnownColumns {
        self.learned.get(&*fold(table.as_str())).cloned().unwrap_or_else(|| self.view.known_columns(table))
    }

    fn learn(&mut self, asset: &AssetReport, stamp: ListStamp) {
        let table = &asset.name.name;
        if asset.columns_complete
            && self.known(table).stamp.is_none_or(|known| (stamp.at, stamp.stated) >= (known.at, known.stated))
        {
            let names: Vec<_> = asset.columns.iter().map(|column| column.name.clone()).collect();
            let known = KnownColumns {
                fingerprint: fingerprint(names.iter().map(Sym::as_str)),
                names: Some(names),
                stamp: Some(stamp),
            };
            self.learned.insert(fold(table.as_str()).into_owned(), known);
        }
    }

    /// For SQL that is already in the graph, with the datasets and outputs that its claim names.
    pub fn analyse_again(
        &mut self,
        code: &str,
        script: &Script,
        at: Timestamp,
        all: &[&Asset],
        outputs: &[&Asset],
    ) -> AnalysisReport {
        let datasets = script.explains_only.then(|| Datasets::of_records(all, outputs));
        self.analyse(code, script, at, datasets.as_ref())
    }

    fn analyse(&mut self, code: &str, script: &Script, at: Timestamp, datasets: Option<&Datasets>) -> AnalysisReport {
        let mut names = Names { analyser: self, script, datasets, tables: FxHashMap::default(), gaps: Vec::new() };
        let analysis = sql::analyze(code, options(script), &mut names);
        let mut report = names.translate(&analysis);
        if let Some(datasets) = datasets {
            report.tables.extend(
                datasets.all.iter().map(|(dataset, _)| (dataset.clone(), Some(self.known(&dataset.name).fingerprint))),
            );
            if !datasets.needs_sql {
                (report.pairings, report.gaps) = (Vec::new(), Vec::new());
            }
        }
        report.effects.iter().for_each(|effect| self.learn(effect, ListStamp { at, stated: false, source: 0 }));
        report
    }
}

fn options(script: &Script) -> sql::Options<'_> {
    sql::Options { dialect: script.dialect, catalog: script.catalog.as_deref(), schema: script.schema.as_deref() }
}

/// What a dialect takes for a name's missing catalog and schema.
pub fn dialect_defaults(dialect: Dialect) -> (Option<&'static str>, Option<&'static str>) {
    match dialect {
        Dialect::Postgres | Dialect::Redshift | Dialect::Snowflake => (None, Some("public")),
        Dialect::Mssql => (None, Some("dbo")),
        Dialect::Duckdb => (None, Some("main")),
        Dialect::Sqlite => (Some("sqlite"), Some("main")),
        Dialect::Mysql => (Some("mysql"), None),
        Dialect::Clickhouse => (Some("clickhouse"), Some("default")),
        Dialect::Hive | Dialect::Spark => (Some("hive"), Some("default")),
        Dialect::Databricks => (None, Some("default")),
        Dialect::Generic | Dialect::Bigquery | Dialect::Trino | Dialect::Oracle => (None, None),
    }
}

/// One script's relations as the graph names them.
struct Names<'a> {
    analyser: &'a Analyser,
    script: &'a Script,
    datasets: Option<&'a Datasets>,
    /// None for a relation that has no valid name.
    tables: FxHashMap<Relation, Option<Table>>,
    gaps: Vec<Diagnostic>,
}

struct Table {
    name: Reported,
    /// False for a table that an event's SQL names and the event does not.
    counts: bool,
    fingerprint: Option<u64>,
}

impl sql::Schemas for Names<'_> {
    fn columns(&mut self, relation: &Relation) -> Option<Vec<Sym>> {
        let name = self.name(relation)?;
        let known = self.analyser.known(&name.name);
        self.tables.get_mut(relation)?.as_mut()?.fingerprint = Some(known.fingerprint);
        known.names
    }
}

impl Names<'_> {
    fn name(&mut self, relation: &Relation) -> Option<Reported> {
        if !self.tables.contains_key(relation) {
            let found = self.datasets.and_then(|datasets| datasets.find(relation)).cloned();
            let counts = found.is_some() || self.datasets.is_none();
            let table = found.or_else(|| self.complete(relation)).map(|name| Table { name, counts, fingerprint: None });
            self.tables.insert(relation.clone(), table);
        }
        self.tables[relation].as_ref().filter(|table| table.counts).map(|table| table.name.clone())
    }

    fn complete(&mut self, relation: &Relation) -> Option<Reported> {
        let (name, is_guess) = match relation {
            Relation::Location(location) => (datasets::location(location), false),
            Relation::Table { catalog, schema, name } => {
                let (usual_catalog, usual_schema) = dialect_defaults(self.script.dialect);
                let of_event =
                    self.datasets.and_then(|datasets| datasets.all.first()).map(|(dataset, _)| dataset.name.parts());
                let catalog = catalog
                    .as_deref()
                    .or(self.script.catalog.as_deref())
                    .or(of_event.as_ref().map(|parts| &*parts.catalog))
                    .or(usual_catalog);
                let schema = schema.as_deref().or(self.script.schema.as_deref()).or(usual_schema);
                let name = AssetName::new(catalog.unwrap_or("default"), schema.unwrap_or("default"), name);
                (name.map(Reported::from), catalog.is_none() || schema.is_none())
            }
        };
        let mut gap =
            |code, message: String| self.gaps.extend(self.datasets.is_none().then(|| Diagnostic::new(code, message)));
        match name {
            Err(why) => gap("INVALID_NAME", format!("a table is left out, because {why}")),
            Ok(name) if holds_placeholder(name.name.as_str()) => {
                gap(
                    "PLACEHOLDER",
                    format!(
                        "{} still holds a placeholder, so it is left out; give its value with --var",
                        quoted(name.name.as_str())
                    ),
                );
            }
            Ok(name) => {
                if is_guess {
                    gap("DEFAULT_NAME", "a table's catalog or schema is not known, so it is named `default`; give them with --catalog and --schema".into());
                }
                return Some(name);
            }
        }
        None
    }

    fn translate(mut self, analysis: &sql::Analysis) -> AnalysisReport {
        let mut report = AnalysisReport { opaque: !analysis.is_whole(), ..AnalysisReport::default() };
        let filled = match self.datasets.map(|datasets| datasets.outputs.as_slice()) {
            Some([only]) => Some(only.clone()).filter(|_| analysis.flows.iter().all(|flow| flow.output.is_none())),
            Some(_) => None,
            None => self.script.output.clone().map(Reported::from),
        };
        let last_query = analysis.flows.iter().rposition(|flow| flow.output.is_none());
        for (place, flow) in analysis.flows.iter().enumerate() {
            let output = match &flow.output {
                Some(relation) => self.name(relation),
                None => filled.clone().filter(|_| Some(place) == last_query),
            };
            let pairing = self.pairing(flow, output.clone());
            match (self.datasets, &flow.output, output) {
                (Some(datasets), _, Some(output))
                    if datasets.outputs.contains(&output) && !pairing.inputs.is_empty() =>
                {
                    report.pairings.push(pairing)
                }
                (Some(_), ..) => {}
                (None, None, Some(output)) => {
                    let columns = flow.columns.iter().map(|column| (column.name.clone(), None)).collect::<Vec<_>>();
                    report.effects.push(defined(
                        output,
                        Some(&columns).filter(|_| columns.iter().all(|(name, _)| **name != *STAR)),
                    ));
                    report.pairings.push(pairing);
                }
                // With its output left out, the statement still reads its inputs.
                (None, ..) => report.pairings.push(pairing),
            }
        }
        for effect in &analysis.effects {
            let effect = self.effect(effect);
            report.effects.extend(effect.filter(|_| self.datasets.is_none()));
        }
        analysis.uses.iter().for_each(|used| _ = self.name(&used.table));
        report.tables = into_set(self.tables.into_values().flatten().map(|table| (table.name, table.fingerprint)));
        report.gaps = into_set(analysis.diagnostics.iter().cloned().chain(self.gaps));
        report
    }

    fn pairing(&mut self, flow: &Flow, output: Option<Reported>) -> PairingReport {
        let mut pairing = PairingReport::new(output, self.datasets.is_none());
        let mut places = FxHashMap::default();
        for relation in &flow.inputs {
            if let Some(input) = self.name(relation) {
                places.insert(relation, pairing.inputs.len());
                pairing.inputs.push(input);
            }
        }
        let of_columns = flow
            .columns
            .iter()
            .flat_map(|column| column.sources.iter().map(move |source| (Some(&column.name), source)));
        for (to, source) in of_columns.chain(flow.rows.iter().map(|source| (None, source))) {
            if let Some(&input) = places.get(&source.table)
                && *source.column != *STAR
                && to.is_none_or(|to| **to != *STAR)
            {
                let (kind, transform, expression) = (source.kind, source.transform, source.expression.clone());
                pairing.links.push(LinkReport {
                    input,
                    from: source.column.clone(),
                    to: to.cloned(),
                    kind,
                    transform,
                    expression,
                });
            }
        }
        pairing
    }

    fn effect(&mut self, effect: &Effect) -> Option<AssetReport> {
        Some(match effect {
            Effect::Dropped(table) => {
                AssetReport { lifecycle: Some(Lifecycle::Dropped), ..AssetReport::new(self.name(table)?, None) }
            }
            Effect::Defined { table, kind, columns, declared } => {
                let mut report = AssetReport { declared: *declared, ..defined(self.name(table)?, columns.as_ref()) };
                report.facts.extend(kind.map(|kind| (Field::Kind, Value::AssetKind(kind))));
                let platform =
                    Some(self.script.dialect).filter(|dialect| *dialect != Dialect::Generic && kind.is_some());
                report.facts.extend(platform.map(|dialect| (Field::Platform, Value::text(dialect.name()))));
                report
            }
        })
    }
}

fn defined(table: Reported, columns: Option<&Vec<(Sym, Option<Sym>)>>) -> AssetReport {
    let column = |(name, data_type): &(Sym, Option<Sym>)| ColumnReport {
        name: name.clone(),
        data_type: data_type.clone(),
        facts: Vec::new(),
    };
    AssetReport {
        columns: columns.into_iter().flatten().map(column).collect(),
        columns_complete: columns.is_some(),
        lifecycle: Some(Lifecycle::Created),
        ..AssetReport::new(table, None)
    }
}
