//! The YAML files of an export. They are told apart by their keys, since the folders differ between bundles.

use serde_json::Value;

use super::objects::{Object, Objects};
use crate::support::json::text;

const FOLDERS: [&str; 4] = ["databases", "datasets", "charts", "dashboards"];

impl Objects {
    /// A file that describes no database, dataset, chart or dashboard adds nothing.
    pub fn add_file(&mut self, place: &str, yaml: &str) -> Result<(), String> {
        self.read_file(place, yaml).inspect_err(|_| self.is_damaged = true)
    }

    fn read_file(&mut self, place: &str, yaml: &str) -> Result<(), String> {
        // To Superset `y` and `n` are names. A snippet in a message could show a password.
        let fields: Value = serde_saphyr::from_str_with_options(yaml, serde_saphyr::options! { strict_booleans: true })
            .map_err(|error| format!("it is not YAML: {}", error.without_snippet()))?;
        let lacks = |key: &str| format!("it has no {key}, so it may be cut off");
        let base = |key: &str| text(&fields[key]).map(|uuid| vec![uuid.to_owned()]).ok_or_else(|| lacks(key));
        let has = |key: &str| fields.get(key).is_some();
        let (objects, bases) = match () {
            () if fields.is_null() => return Err("it is empty".into()),
            // It follows the layout, which may rightly be empty.
            () if has("dashboard_title") && !has("version") => return Err(lacks("version")),
            () if has("dashboard_title") => (&mut self.dashboards, charts(&fields["position"])),
            () if has("slice_name") || has("dataset_uuid") => (&mut self.charts, base("dataset_uuid")?),
            () if has("table_name") || has("database_uuid") => (&mut self.datasets, base("database_uuid")?),
            () if has("database_name") => (&mut self.databases, Vec::new()),
            () if !has("uuid") && place.rsplit('/').skip(1).take(2).any(|folder| FOLDERS.contains(&folder)) => {
                return Err(lacks("uuid"));
            }
            () => return Ok(()),
        };
        let uuid = base("uuid")?.concat();
        objects.insert(uuid, Object { place: place.into(), fields, bases, url: None });
        Ok(())
    }
}

fn charts(layout: &Value) -> Vec<String> {
    let cells = layout.as_object().into_iter().flat_map(|cells| cells.values()).filter(|cell| cell["type"] == "CHART");
    cells.filter_map(|cell| text(&cell["meta"]["uuid"])).map(String::from).collect()
}
