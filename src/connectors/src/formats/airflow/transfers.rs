//! The operators that copy data from one named place to another, and a task's `inlets` and `outlets`.

use lineage_model::defaults::{Defaults, dialect_defaults, is_location};
use lineage_model::{holds_placeholder, quoted};

use super::python::{member, text};
use super::tasks::{Reader, each};
use crate::items::Flow;
use crate::support::SqlSettings;
use crate::template::Value;

/// For a part of an operator's name, its source and its destination. `{name}` stands for an argument.
const TRANSFERS: [(&str, &str, &str); 12] = [
    ("GCSToBigQuery", "gs://{bucket}/{source_objects}", "{destination_project_dataset_table}"),
    ("GoogleCloudStorageToBigQuery", "gs://{bucket}/{source_objects}", "{destination_project_dataset_table}"),
    ("BigQueryToGCS", "{source_project_dataset_table}", "{destination_cloud_storage_uris}"),
    ("BigQueryToCloudStorage", "{source_project_dataset_table}", "{destination_cloud_storage_uris}"),
    ("BigQueryToBigQuery", "{source_project_dataset_tables}", "{destination_project_dataset_table}"),
    ("S3ToRedshift", "s3://{s3_bucket}/{s3_key}", "{schema}.{table}"),
    ("RedshiftToS3", "{schema}.{table}", "s3://{s3_bucket}/{s3_key}"),
    ("GCSToGCS", "gs://{source_bucket}/{source_object}", "gs://{destination_bucket}/{destination_object}"),
    ("S3CopyObject", "s3://{source_bucket_name}/{source_bucket_key}", "s3://{dest_bucket_name}/{dest_bucket_key}"),
    // These have a query for their source.
    ("SqlToS3", "", "s3://{s3_bucket}/{s3_key}"),
    ("SQLToGCS", "", "gs://{bucket}/{filename}"),
    ("PostgresToGCS", "", "gs://{bucket}/{filename}"),
];

/// A table or a file by its full name. None if that is not valid, or holds a placeholder.
pub fn asset(written: &str, settings: &SqlSettings) -> Option<String> {
    let usual = dialect_defaults(settings.dialect());
    let names = settings.names.as_defaults();
    let defaults =
        Defaults { catalog: names.catalog.or(usual.0).or(Some("default")), schema: names.schema.or(usual.1) };
    // BigQuery also writes `project:dataset.table`.
    let name = if is_location(written) { written.to_owned() } else { written.replace(':', ".") };
    Some(defaults.complete(&name).ok().filter(|_| !holds_placeholder(written))?.asset.to_string())
}

/// From `{"projectId": …, "datasetId": …, "tableId": …}`.
pub fn bigquery_table(table: &Value) -> Option<Value> {
    let parts = ["projectId", "datasetId", "tableId"].iter().filter_map(|key| member(table, key));
    Some(parts.map(|part| text(&part)).collect::<Vec<_>>().join(".")).filter(|name| !name.is_empty()).map(Value::from)
}

fn transfer<'a>(reader: &Reader<'_>) -> Option<(&'a str, &'a str)> {
    let class = reader.operator.class.to_lowercase();
    TRANSFERS.iter().find(|(name, ..)| class.contains(&name.to_lowercase())).map(|(_, from, to)| (*from, *to))
}

/// Where an operator puts the rows of its query.
pub fn export(reader: &Reader<'_>) -> Option<Value> {
    let (_, destination) = transfer(reader).filter(|(source, _)| source.is_empty())?;
    fill(reader, destination).pop().map(Value::from)
}

/// One name for each item of an argument that is a list. None at all if an argument is missing.
fn fill(reader: &Reader<'_>, pattern: &str) -> Vec<String> {
    const MAX_NAMES: usize = 1000;
    let mut names = vec![pattern.to_owned()];
    for key in pattern.split('{').skip(1).filter_map(|rest| Some(rest.split_once('}')?.0)) {
        let values: Vec<_> = reader.argument(key).iter().flat_map(each).map(|value| text(&value)).collect();
        let filled = names
            .iter()
            .flat_map(|name| values.iter().map(move |value| name.replacen(&format!("{{{key}}}"), value, 1)));
        names = filled.take(MAX_NAMES).collect();
    }
    names
}

/// With a message for each name that is not known.
pub fn flows(reader: &Reader<'_>) -> (Vec<Flow>, Vec<String>) {
    let settings = reader.settings(None);
    let mut unknown = Vec::new();
    let mut assets = |names: Vec<String>| {
        let names = names.into_iter().map(|name| reader.rendered_text(&name.into())).filter_map(|name| {
            asset(&name, &settings).or_else(|| {
                unknown.push(format!("{} is left out, as it is not known in full", quoted(&name)));
                None
            })
        });
        names.collect::<Vec<_>>()
    };
    // A dataset that is only a label for scheduling has no scheme.
    let declared = |key: &str| {
        let uris = member(&reader.operator.given, key)
            .iter()
            .flat_map(each)
            .filter_map(|it| member(&it, "uri"))
            .collect::<Vec<_>>();
        uris.iter().map(text).filter(|uri| uri.contains("://")).collect::<Vec<_>>()
    };
    let mut ends = vec![(declared("inlets"), declared("outlets"))];
    let copy = transfer(reader).filter(|(source, _)| !source.is_empty());
    ends.extend(copy.map(|(source, destination)| (fill(reader, source), fill(reader, destination))));
    let mut flows = Vec::new();
    for (sources, destinations) in ends {
        let inputs = assets(sources);
        let outputs: Vec<_> = assets(destinations).into_iter().map(Some).collect();
        let outputs = if outputs.is_empty() && !inputs.is_empty() { vec![None] } else { outputs };
        flows.extend(outputs.into_iter().map(|output| Flow { inputs: inputs.clone(), output, column_edges: None }));
    }
    (flows, unknown)
}
