//! What a run learned from: the data behind the datasets that it logged.

use std::collections::BTreeSet;

use lineage_model::defaults::{Defaults, is_location};
use lineage_model::{AssetName, Dialect, FullName, Sym, datasets, quoted};
use lineage_sql::{self as sql, Relation};
use serde_json::Value;

use crate::support::json::{embedded, members, text};

/// Data logged in these contexts measured the model, and did not shape it.
const MEASURING: [&str; 5] = ["eval", "evaluation", "test", "testing", "holdout"];

#[derive(Default)]
pub struct Training {
    pub assets: BTreeSet<AssetName>,
    pub features: Vec<FullName>,
    pub warnings: Vec<String>,
    /// The logged models that it started from and that the registry lacks.
    pub unregistered: Vec<String>,
}

impl Training {
    /// `evaluates` is whether the run also tried out the model that it made.
    pub fn of(run: &Value, evaluates: bool, defaults: Defaults<'_>) -> Self {
        let mut training = Self::default();
        let inputs = members(&run["inputs"]["dataset_inputs"]);
        // `mlflow.evaluate` logs its data with no context, and names it in the metrics.
        let names_training = inputs.iter().any(|input| contexts(input).next().is_some() && !only_measures(input));
        let is_measured = |input: &Value| {
            let digest = &input["dataset"]["digest"];
            digest.is_string() && members(&run["data"]["metrics"]).iter().any(|it| it["dataset_digest"] == *digest)
        };
        let is_evaluated =
            |input: &Value| evaluates && contexts(input).next().is_none() && (names_training || is_measured(input));
        for input in inputs.iter().filter(|input| !only_measures(input) && !is_evaluated(input)) {
            if let Err(why) = training.add(&input["dataset"], defaults) {
                let name = quoted(text(&input["dataset"]["name"]).unwrap_or_default());
                training.warnings.push(format!("its dataset {name} is left out: {why}"));
            }
        }
        training
    }

    fn add(&mut self, dataset: &Value, defaults: Defaults<'_>) -> Result<(), String> {
        let source = embedded(&dataset["source"]);
        let any = |keys: &[&str]| keys.iter().find_map(|key| text(&source[key]));
        let in_spark =
            Defaults { catalog: defaults.catalog.or(Some("hive")), schema: defaults.schema.or(Some("default")) };
        if let Some(query) = any(&["sql"]) {
            self.assets.extend(read_by(query, in_spark)?);
            return Ok(());
        }
        let asset = match (any(&["delta_table_name", "table_name"]), any(&["uri", "url", "path"])) {
            (Some(table), _) => in_spark.complete(table)?.asset,
            (_, Some(path)) if dataset["source_type"] == "hugging_face" => {
                let (owner, name) = path.split_once('/').unwrap_or(("default", path));
                AssetName::new("huggingface", owner, name)?
            }
            (_, Some(path)) if is_location(path) => datasets::location(path)?.name,
            _ => named_table(dataset, defaults).ok_or("it has no source, and is not named catalog.schema.table")?,
        };
        let schema = embedded(&dataset["schema"]);
        for column in members(&schema["mlflow_colspec"]).iter().filter_map(|column| text(&column["name"])) {
            let feature = FullName { asset: asset.clone(), column: Some(column.into()) };
            if !self.features.contains(&feature) {
                self.features.push(feature);
            }
        }
        self.assets.insert(asset);
        Ok(())
    }

    /// For a copy of the version that was trained so. Features that share a name are renamed there, and left out.
    pub fn passed_on_by(self, original: &AssetName) -> Self {
        let is_unique = |own: &&FullName| self.features.iter().filter(|other| other.column == own.column).count() == 1;
        let features = self.features.iter().filter(is_unique);
        Self {
            assets: [original.clone()].into(),
            features: features.map(|own| FullName { asset: original.clone(), column: own.column.clone() }).collect(),
            ..Self::default()
        }
    }
}

fn contexts(input: &Value) -> impl Iterator<Item = &str> {
    let tags = members(&input["tags"]).iter().filter(|tag| tag["key"] == "mlflow.data.context");
    tags.filter_map(|tag| text(&tag["value"]))
}

fn only_measures(input: &Value) -> bool {
    contexts(input).any(|context| MEASURING.contains(&&*context.to_lowercase()))
}

/// A data frame's name is the only clue to its data. One word, such as the default `dataset`, or a file's name, is none.
fn named_table(dataset: &Value, defaults: Defaults<'_>) -> Option<AssetName> {
    let is_file = |name: &&str| [".csv", ".parquet", ".json", ".xlsx", ".gz"].iter().any(|end| name.ends_with(end));
    let name = text(&dataset["name"]).filter(|name| is_location(name) || !is_file(name))?;
    Defaults { schema: None, ..defaults }
        .complete(name)
        .ok()
        .filter(|name| name.column.is_none())
        .map(|name| name.asset)
}

fn read_by(query: &str, defaults: Defaults<'_>) -> Result<Vec<AssetName>, String> {
    let options = sql::Options { dialect: Dialect::Databricks, catalog: defaults.catalog, schema: defaults.schema };
    let analysis = sql::analyze(query, options, &mut sql::NoSchemas);
    if !analysis.is_whole() {
        return Err("its SQL was not understood".into());
    }
    let part = |part: &Option<Sym>| part.clone().unwrap_or_else(|| "default".into());
    let name = |relation: &Relation| match relation {
        Relation::Table { catalog, schema, name } => AssetName::new(&part(catalog), &part(schema), name),
        Relation::Location(location) => Ok(datasets::location(location)?.name),
    };
    analysis.flows.iter().flat_map(|flow| &flow.inputs).map(name).collect()
}
