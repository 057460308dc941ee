//! Exports of Unity Catalog's `system.access.table_lineage` and `column_lineage`.
//!
//! A row is one event, so edges repeat. Each notebook, job, pipeline, query and dashboard is one task, whose flows are
//! the union of its rows.

use std::collections::{BTreeMap, BTreeSet};

use lineage_model::defaults::Defaults;
use lineage_model::{
    AssetKind, AssetName, Role, TaskKind, Timestamp, datasets, is_system, usual_name, without_secrets,
};
use serde::Deserialize;

use crate::input::Input;
use crate::items::{Asset, ColumnEdge, Flow, Task, Time};
use crate::runner::{Connector, Coverage, Emitter, Evidence, Format};
use crate::source::Identity;
use crate::support::rows::{Layout, RowOutcome, read_rows};
use crate::support::tabular::{DateOrder, Header, Row, read_time};

#[derive(Deserialize)]
pub struct UnityCatalog {
    pub dates: Option<DateOrder>,
}

impl Connector for UnityCatalog {
    const FORMAT: Format = Format {
        name: "unity-catalog",
        description: "Exports of system.access.table_lineage and column_lineage",
        record: "row",
        role: Role::Observes,
        identity: Identity::System,
        without_lineage: "no row has both a source and a target",
        extensions: &["csv", "tsv", "xlsx", "json", "jsonl", "ndjson"],
        url_schemes: &[],
        signatures: &[(Evidence::OwnFields, &["source_table_full_name"])],
    };

    fn read(&self, inputs: &[&Input], emitter: &mut Emitter<'_>) -> anyhow::Result<Coverage> {
        let mut lineage = Lineage::default();
        for input in inputs {
            read_rows(input, &LAYOUT, emitter, |place, row| lineage.add(place, row, self.dates));
        }
        lineage.emit(emitter);
        Ok(Coverage::Complete)
    }
}

const LAYOUT: Layout = Layout { is_header, needs: Some("source_table_full_name and target_table_full_name") };

fn is_header(header: &Header) -> bool {
    let has_source = header.has_any(&["source_table_full_name", "source_table_name", "source_path"]);
    let has_target = header.has_any(&["target_table_full_name", "target_table_name", "target_path"]);
    // In JSON a side that is null may be left out.
    (has_source && has_target) || ((has_source || has_target) && header.has("metastore_id"))
}

#[derive(Default)]
struct Inputs {
    /// Each with whether it was ever named itself, rather than reached through a view.
    assets: BTreeMap<AssetName, bool>,
    /// The input, its column, and the output's column.
    columns: BTreeSet<(AssetName, String, String)>,
}

struct Entity {
    kind: TaskKind,
    place: String,
    rows: usize,
    last_seen: Timestamp,
    /// By output. None holds what is only read.
    flows: BTreeMap<Option<AssetName>, Inputs>,
}

#[derive(Default)]
struct Lineage {
    entities: BTreeMap<String, Entity>,
    /// Each with the time of the row that describes it.
    assets: BTreeMap<AssetName, (Timestamp, Asset)>,
    /// The paths that rows name without a table.
    paths: BTreeSet<AssetName>,
}

impl Lineage {
    fn add(&mut self, place: &str, row: &Row, dates: Option<DateOrder>) -> Result<RowOutcome, String> {
        let at = row.any(&["event_time", "event_date"]).map(|time| read_time(time, dates)).transpose()?;
        let at = at.unwrap_or(Timestamp::NEVER);
        let source = self.side(row, "source", at)?;
        let reads_system = source.as_ref().is_some_and(|name| is_system("databricks", &name.parts()));
        let source = source.filter(|_| !reads_system);
        let mut target = self.side(row, "target", at)?;
        let mut target_column = row.get("target_column_name");
        let (name, kind) = match (entity(row), &source, &target) {
            (_, None, None) if reads_system => return Ok(RowOutcome::PassedOver("a read of a system table")),
            (_, None, None) => return Err("it names neither a source nor a target".into()),
            (Some((TaskKind::Bi, word, id)), _, None) => {
                (target, target_column) = (Some(self.dashboard(row, id, at)?), row.get("source_column_name"));
                (format!("{word}/{id}"), TaskKind::Bi)
            }
            (Some((kind, word, id)), ..) => (format!("{word}/{id}"), kind),
            (None, _, Some(target)) => (format!("statements/{target}"), TaskKind::Sql),
            (None, _, None) => return Ok(RowOutcome::PassedOver("a read by no notebook, job, query or dashboard")),
        };
        let new = || Entity { kind, place: place.into(), rows: 0, last_seen: at, flows: BTreeMap::new() };
        let entity = self.entities.entry(name).or_insert_with(new);
        entity.rows += 1;
        entity.last_seen.raise(at);
        let inputs = entity.flows.entry(target).or_default();
        if let Some(source) = source {
            let is_direct = !row.get("direct_access").is_some_and(|flag| flag.eq_ignore_ascii_case("false"));
            *inputs.assets.entry(source.clone()).or_default() |= is_direct;
            let columns = row.get("source_column_name").zip(target_column);
            inputs.columns.extend(columns.map(|(from, to)| (source, from.into(), to.into())));
        }
        Ok(RowOutcome::Used)
    }

    /// The row's source or target, which is described on the way.
    fn side(&mut self, row: &Row, side: &str, at: Timestamp) -> Result<Option<AssetName>, String> {
        let get = |part: &str| row.get(&format!("{side}_{part}"));
        let name = match (get("table_catalog"), get("table_schema"), get("table_name"), get("table_full_name")) {
            (Some(catalog), Some(schema), Some(table), _) => AssetName::new(catalog, schema, table)?,
            (.., Some(name)) => Defaults::default().complete(name)?.asset,
            _ => {
                let path = get("path").map(datasets::location).transpose()?.map(|path| path.name);
                self.paths.extend(path.iter().map(|path| usual_name(path).into_owned()));
                return Ok(path);
            }
        };
        let kind = get("type").and_then(|kind| match kind.to_ascii_uppercase().as_str() {
            "VIEW" | "METRIC_VIEW" => Some(AssetKind::View),
            "MATERIALIZED_VIEW" => Some(AssetKind::MaterializedView),
            "TABLE" | "STREAMING_TABLE" => Some(AssetKind::Table),
            _ => None,
        });
        let location = get("path").map(|path| without_secrets(path).into_owned());
        self.describe(&name, at, Asset { kind, location, ..Asset::default() });
        Ok(Some(name))
    }

    fn dashboard(&mut self, row: &Row, id: &str, at: Timestamp) -> Result<AssetName, String> {
        let name = AssetName::new("databricks", "dashboard", id)?;
        let title = row.get("entity_name").map(String::from);
        let workspace = row.get("workspace_id").map(String::from);
        self.describe(&name, at, Asset { kind: Some(AssetKind::Dashboard), title, workspace, ..Asset::default() });
        Ok(name)
    }

    /// Of each detail, the newest row that gives one counts.
    fn describe(&mut self, name: &AssetName, at: Timestamp, asset: Asset) {
        let (known_at, known) = self.assets.remove(name).unwrap_or_default();
        let (newer, older) = if at >= known_at { (asset, known) } else { (known, asset) };
        let kind = newer.kind.or(older.kind);
        let location = newer.location.or(older.location);
        let title = newer.title.or(older.title);
        self.assets.insert(name.clone(), (at.max(known_at), Asset { kind, location, title, ..newer }));
    }

    fn emit(self, emitter: &mut Emitter<'_>) {
        let behind_views = self.behind_views();
        emitter.set_as_of(self.entities.values().filter_map(|entity| entity.last_seen.known()).max().map(Time));
        for (name, (_, asset)) in self.assets.iter().filter(|(name, _)| !is_system("databricks", &name.parts())) {
            let name = name.to_string();
            // An external table can be read and written by its path too.
            let path = asset.location.as_ref().and_then(|location| datasets::location(location).ok());
            let path = path.filter(|path| self.paths.contains(&*usual_name(&path.name)));
            let asset = Asset { aliases: path.map(|path| vec![path.name.to_string()]), ..asset.clone() };
            let platform = Some("databricks".into());
            emitter.add(&name, 0, Asset { name: name.clone(), platform, declared: Some(false), ..asset });
        }
        for (name, entity) in &self.entities {
            let flows = entity.flows.iter().map(|(output, inputs)| flow(output.as_ref(), inputs, &behind_views));
            let task = Task {
                kind: Some(entity.kind),
                at: entity.last_seen.known().map(Time),
                flows: Some(flows.collect()),
                ..Task::named(emitter.origin(), name)
            };
            emitter.add(&entity.place, entity.rows, task);
        }
    }

    /// What each view is made from.
    fn behind_views(&self) -> BTreeMap<&AssetName, BTreeSet<&AssetName>> {
        let is_view = |name| self.assets.get(name).is_some_and(|(_, asset)| asset.kind == Some(AssetKind::View));
        let mut behind = BTreeMap::<_, BTreeSet<_>>::new();
        for (output, inputs) in self.entities.values().flat_map(|entity| &entity.flows) {
            if let Some(view) = output.as_ref().filter(|output| is_view(*output)) {
                behind.entry(view).or_default().extend(inputs.assets.keys());
            }
        }
        behind
    }
}

/// The kind of task, the word for it, and its id.
fn entity(row: &Row) -> Option<(TaskKind, String, &str)> {
    let written = row.get("entity_type")?.to_ascii_lowercase();
    let id = row.get("entity_id")?;
    // A data frame writes whole numbers so when their column has gaps.
    let id = id.strip_suffix(".0").unwrap_or(id);
    let (kind, word) = match written.as_str() {
        "notebook" => (TaskKind::Notebook, "notebook"),
        "job" | "pipeline" => (TaskKind::Workflow, written.as_str()),
        "dashboard_v3" | "dbsql_dashboard" => (TaskKind::Bi, "dashboard"),
        "dbsql_query" => (TaskKind::Sql, "query"),
        other => (TaskKind::Other, other),
    };
    Some((kind, word.to_owned(), id))
}

/// A table that was reached through a view is left out, where the view's own edge already leads to it.
fn flow(output: Option<&AssetName>, inputs: &Inputs, behind: &BTreeMap<&AssetName, BTreeSet<&AssetName>>) -> Flow {
    let through_views: BTreeSet<_> = inputs.assets.keys().filter_map(|input| behind.get(input)).flatten().collect();
    let counts = |input: &AssetName| inputs.assets[input] || !through_views.contains(&input);
    let edge = |(input, from, to): &(AssetName, String, String)| ColumnEdge {
        from: input.column(from),
        to: to.clone(),
        ..ColumnEdge::default()
    };
    Flow {
        inputs: inputs.assets.keys().filter(|input| counts(input)).map(AssetName::to_string).collect(),
        output: output.map(AssetName::to_string),
        column_edges: output.map(|_| inputs.columns.iter().filter(|(input, ..)| counts(input)).map(edge).collect()),
    }
}
