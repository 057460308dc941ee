//! The objects of Superset's REST API, which refer to each other by number where an export has UUIDs.

use std::collections::BTreeMap;

use lineage_model::quoted;
use serde_json::Value;

use super::objects::{Object, Objects};
use crate::runner::Emitter;
use crate::support::json::{members, text};

/// The `result` of each reply, by its id.
#[derive(Default)]
pub struct Replies {
    /// From `database/ID/connection`, which alone has the URI.
    pub databases: BTreeMap<u64, Value>,
    /// From `dataset/ID`, which alone has columns and metrics.
    pub datasets: BTreeMap<u64, Value>,
    pub charts: BTreeMap<u64, Value>,
    pub dashboards: BTreeMap<u64, Value>,
}

impl Replies {
    pub fn into_objects(self, url: &str, emitter: &mut Emitter<'_>) -> Objects {
        let mut charts_of = BTreeMap::<_, Vec<_>>::new();
        for chart in self.charts.values() {
            for dashboard in members(&chart["dashboards"]).iter().filter_map(|dashboard| dashboard["id"].as_u64()) {
                charts_of.entry(dashboard).or_default().extend(text(&chart["uuid"]).map(String::from));
            }
        }
        let uuid_in = |all: &BTreeMap<u64, Value>, id: &Value| {
            Vec::from_iter(id.as_u64().and_then(|id| text(&all.get(&id)?["uuid"])).map(String::from))
        };
        let mut objects = |kind: &str,
                           title: &str,
                           all: &BTreeMap<u64, Value>,
                           bases: &dyn Fn(u64, &Value) -> Vec<String>| {
            let mut objects = BTreeMap::new();
            for (id, fields) in all {
                let place = format!("{kind} {id} {}", quoted(text(&fields[title]).unwrap_or_default()));
                let Some(uuid) = text(&fields["uuid"]) else {
                    emitter.skip(place, "this Superset's API gives no UUID; import an export instead");
                    continue;
                };
                let url = text(&fields["url"]).map(|path| page(url, path));
                objects
                    .insert(uuid.to_owned(), Object { place, fields: fields.clone(), bases: bases(*id, fields), url });
            }
            objects
        };
        Objects {
            databases: objects("database", "database_name", &self.databases, &|_, _| Vec::new()),
            datasets: objects("dataset", "table_name", &self.datasets, &|_, dataset| {
                uuid_in(&self.databases, &dataset["database"]["id"])
            }),
            charts: objects("chart", "slice_name", &self.charts, &|_, chart| match text(&chart["datasource_type"]) {
                Some("table") => uuid_in(&self.datasets, &chart["datasource_id"]),
                _ => Vec::new(),
            }),
            dashboards: objects("dashboard", "dashboard_title", &self.dashboards, &|id, _| {
                charts_of.get(&id).cloned().unwrap_or_default()
            }),
            ..Objects::default()
        }
    }
}

/// Under a prefix such as `/analytics`, some paths already hold it and some do not.
fn page(url: &str, path: &str) -> String {
    let prefix = url.splitn(4, '/').nth(3).map(|prefix| format!("/{prefix}")).filter(|prefix| prefix != "/superset");
    format!("{url}{}", prefix.and_then(|prefix| path.strip_prefix(&prefix)).unwrap_or(path))
}
