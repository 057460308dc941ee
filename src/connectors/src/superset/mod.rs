//! Superset's datasets, charts and dashboards, from an export or from its REST API.
//!
//! A physical dataset is its table. A virtual dataset, a chart and a dashboard are each an asset named by its UUID,
//! with one task. A chart's task is the query that its settings amount to, so that its columns are traced as any SQL's.

mod chart;
mod database;
pub mod export;
pub mod rest;

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use lineage_model::defaults::Defaults;
use lineage_model::{AssetKind, AssetName, Dialect, TaskKind, quoted};
use serde_json::{Value, json};

use self::chart::ChartQuery;
use self::database::{Database, Place};
use super::import::{Asset, Column, ColumnEdge, Flow, Member, Sql, Task, Translation};
use super::json::{embedded, members, text};

/// One object, with the keys that an export and the API share.
struct Object {
    place: String,
    fields: Value,
    /// The UUIDs of what it is built on: a dataset's database, a chart's dataset, a dashboard's charts.
    bases: Vec<String>,
    url: Option<String>,
}

/// Each kind of object by its UUID.
#[derive(Default)]
pub struct Objects {
    databases: BTreeMap<String, Object>,
    datasets: BTreeMap<String, Object>,
    charts: BTreeMap<String, Object>,
    dashboards: BTreeMap<String, Object>,
    /// A file of the export could not be read.
    is_damaged: bool,
    /// What the graph calls each database.
    catalogs: BTreeMap<Place, String>,
}

/// For what Superset does not say.
#[derive(Clone, Copy)]
pub struct Assumed<'a> {
    pub dialect: Option<Dialect>,
    pub names: Defaults<'a>,
    /// Puts values in the place of template variables.
    pub fill_in: &'a dyn Fn(&str) -> String,
}

/// A dataset as its charts read it.
struct Source<'a> {
    name: AssetName,
    database: Database,
    fields: &'a Value,
}

impl Objects {
    /// Keeps servers apart. `catalog_on` is given a server and a table, once for each database, and names its catalog.
    pub fn name_catalogs<E>(
        &mut self,
        assumed: Assumed<'_>,
        mut catalog_on: impl FnMut(&str, &AssetName) -> Result<String, E>,
    ) -> Result<(), E> {
        for dataset in self.datasets.values() {
            let Ok(database) = self.database(dataset, assumed) else { continue };
            let table = text(&dataset.fields["table_name"]).and_then(|name| database.table(name).ok());
            if let Some((place, table)) = database.place().zip(table)
                && let Entry::Vacant(entry) = self.catalogs.entry(place)
            {
                let catalog = catalog_on(&entry.key().0, &table)?;
                entry.insert(catalog);
            }
        }
        Ok(())
    }

    fn database(&self, dataset: &Object, assumed: Assumed<'_>) -> Result<Database, String> {
        let connection = dataset.bases.first().and_then(|uuid| self.databases.get(uuid));
        // Guessing would move its charts to other tables.
        if connection.is_none() && self.is_damaged {
            return Err("the dataset's database is missing".into());
        }
        Ok(Database::of(&dataset.fields, connection.map(|database| &database.fields), assumed))
    }

    pub fn translate(&self, assumed: Assumed<'_>, translation: &mut Translation) {
        let mut sources = BTreeMap::new();
        for (uuid, dataset) in &self.datasets {
            match self.dataset(uuid, dataset, assumed, translation) {
                Ok(source) => _ = sources.insert(uuid, source),
                Err(why) => translation.skip(&dataset.place, why),
            }
        }
        let mut fields = BTreeMap::new();
        for (uuid, chart) in &self.charts {
            let source = chart.bases.first().and_then(|dataset| sources.get(dataset));
            match add_chart(uuid, chart, source, assumed, translation) {
                Ok(shown) => _ = fields.insert(uuid, shown),
                Err(why) => translation.skip(&chart.place, why),
            }
        }
        for (uuid, dashboard) in &self.dashboards {
            let shown = dashboard.bases.iter().filter_map(|chart| fields.get(chart)).flatten();
            self.dashboard(uuid, dashboard, shown, translation)
                .unwrap_or_else(|why| translation.skip(&dashboard.place, why));
        }
    }

    fn dataset<'a>(
        &self,
        uuid: &str,
        dataset: &'a Object,
        assumed: Assumed<'_>,
        translation: &mut Translation,
    ) -> Result<Source<'a>, String> {
        let fields = &dataset.fields;
        let place = &dataset.place;
        let mut database = self.database(dataset, assumed)?;
        database.catalog = database.place().and_then(|place| self.catalogs.get(&place).cloned()).or(database.catalog);
        let Some(query) = text(&fields["sql"]) else {
            let name = database.table(text(&fields["table_name"]).ok_or("the dataset has no table_name")?)?;
            translation.warnings.extend(database.doubt());
            let platform = (database.dialect != Dialect::Generic).then(|| database.dialect.name().into());
            translation.add(place, 1, Asset { platform, declared: Some(false), ..Asset::named(&name) });
            return Ok(Source { name, database, fields });
        };
        let name = AssetName::new("superset", "dataset", uuid)?;
        let stored = members(&fields["columns"]).iter().filter(|column| text(&column["expression"]).is_none());
        let columns = Some(stored.filter_map(column).collect());
        translation.add(place, 0, Asset { columns, ..dataset.asset(&name, AssetKind::View, "table_name") });
        let task = Task { sql: Some(database.sql((assumed.fill_in)(query), &name)), ..task(&name, translation) };
        translation.add(place, 1, task);
        Ok(Source { name, database, fields })
    }

    /// It has no columns of its own: each field of its charts affects it as a whole.
    fn dashboard<'f>(
        &self,
        uuid: &str,
        dashboard: &Object,
        fields: impl Iterator<Item = &'f String>,
        translation: &mut Translation,
    ) -> Result<(), String> {
        let name = AssetName::new("superset", "dashboard", uuid)?;
        if let Some(missing) = dashboard.bases.iter().find(|chart| !self.charts.contains_key(*chart)) {
            translation.skip(&dashboard.place, format!("its chart {} is missing", quoted(missing)));
        }
        let charts = dashboard.bases.iter().map(|chart| Ok(AssetName::new("superset", "chart", chart)?.to_string()));
        let inputs = charts.collect::<Result<_, String>>()?;
        let edges = fields.map(|field| ColumnEdge { from: field.clone(), to: "*".into(), ..ColumnEdge::default() });
        let flows = Some(vec![Flow { inputs, output: Some(name.to_string()), column_edges: Some(edges.collect()) }]);
        translation.add(&dashboard.place, 0, dashboard.asset(&name, AssetKind::Dashboard, "dashboard_title"));
        let task = Task { flows, ..task(&name, translation) };
        translation.add(&dashboard.place, 1, task);
        Ok(())
    }
}

/// Gives the full names of its fields.
fn add_chart(
    uuid: &str,
    chart: &Object,
    source: Option<&Source<'_>>,
    assumed: Assumed<'_>,
    translation: &mut Translation,
) -> Result<Vec<String>, String> {
    let name = AssetName::new("superset", "chart", uuid)?;
    let properties = Some(json!({ "vizType": chart.fields["viz_type"] }));
    translation.add(&chart.place, 0, Asset { properties, ..chart.asset(&name, AssetKind::Chart, "slice_name") });
    let source = source.ok_or("the chart's dataset is missing")?;
    let query = ChartQuery::of(&embedded(&chart.fields["params"]), &chart.fields["viz_type"], source, assumed.fill_in);
    let lost =
        |expression: &String| format!("{}: {} was not understood, and is left out", chart.place, quoted(expression));
    translation.warnings.extend(query.not_understood.iter().map(lost));
    let mut task = task(&name, translation);
    match query.text() {
        Some(text) => task.sql = Some(source.database.sql(text, &name)),
        None => {
            let inputs = vec![source.name.to_string()];
            let output = Some(name.to_string());
            task.flows = Some(vec![Flow { inputs, output, column_edges: None }]);
        }
    }
    translation.add(&chart.place, 1, task);
    Ok(query.labels().map(|label| name.column(label)).collect())
}

fn task(output: &AssetName, translation: &Translation) -> Task {
    let parts = output.parts();
    let name = format!("{}/{}", parts.schema, parts.object);
    Task { kind: Some(Member(TaskKind::Bi)), ..Task::named(&translation.origin, name) }
}

impl Database {
    fn sql(&self, text: String, output: &AssetName) -> Sql {
        let catalog = self.catalog.clone();
        let schema = self.schema.clone();
        Sql { text, dialect: Some(Member(self.dialect)), catalog, schema, output: Some(output.to_string()) }
    }
}

fn column(column: &Value) -> Option<Column> {
    Some(Column {
        data_type: text(&column["type"]).map(String::from),
        description: text(&column["description"]).map(String::from),
        ..Column::named(text(&column["column_name"])?)
    })
}

impl Object {
    /// It is not declared, so that it goes when its task is pruned. An export has no owners, and leaves them be.
    fn asset(&self, name: &AssetName, kind: AssetKind, title_key: &str) -> Asset {
        let list = |key: &str, member: fn(&Value) -> Option<String>| {
            self.fields[key].as_array().map(|members| members.iter().filter_map(member).collect())
        };
        Asset {
            kind: Some(Member(kind)),
            title: text(&self.fields[title_key]).map(String::from),
            platform: Some("superset".into()),
            description: Some(text(&self.fields["description"]).unwrap_or_default().into()),
            certified: Some(text(&self.fields["certified_by"]).is_some()),
            owners: list("owners", owner),
            tags: list("tags", tag),
            url: self.url.clone(),
            declared: Some(false),
            ..Asset::named(name)
        }
    }
}

fn owner(user: &Value) -> Option<String> {
    let full_name = || Some(format!("{} {}", text(&user["first_name"])?, text(&user["last_name"])?));
    text(&user["email"]).map(String::from).or_else(full_name)
}

/// People's tags, and not those that Superset makes for types, owners and favourites.
fn tag(tag: &Value) -> Option<String> {
    let is_custom = tag["type"].is_null() || tag["type"] == 1 || tag["type"] == "custom";
    text(tag).or(text(&tag["name"])).filter(|_| is_custom).map(String::from)
}
