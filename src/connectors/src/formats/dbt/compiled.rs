//! Makes each node's compiled SQL the query that fills its table, the same whichever command wrote the manifest.

use std::io;
use std::path::{Component, Path, PathBuf};

use lineage_model::dbt::{NO_ROWS, is_empty_run, without_filters};
use serde_json::Value;

use super::artifacts::{Artifacts, Node, NodeResult};
use crate::input;
use crate::runner::Emitter;

/// `folder` is the manifest's.
pub fn complete(artifacts: &mut Artifacts, folder: Option<&Path>, emitter: &Emitter<'_>) {
    let Artifacts { manifest, results, .. } = artifacts;
    // Files of other invocations stay in the folder, and may be of other code or another target.
    let is_same_invocation = manifest.metadata.invocation_id == results.metadata.invocation_id;
    for result in results.results.iter().filter(|_| is_same_invocation) {
        if let Some(node) = manifest.nodes.get_mut(&result.unique_id).filter(|node| node.sql().is_none())
            && let Some(path) = folder.zip(batch_file(node, result)).map(|(folder, file)| folder.join(file))
            // Without the file, it is reported with the other models that have no SQL.
            && let Ok(sql) = read(path, emitter)
        {
            node.compiled_code = without_filters(&sql, |condition| condition == NO_ROWS || is_time_span(condition));
        }
    }
    let is_sample = is_same_invocation && !results.args.sample.is_null();
    for node in manifest.nodes.values_mut().filter(|node| node.resource_type != "test") {
        if let Some(sql) = node.sql().filter(|sql| is_sample || is_empty_run(sql)) {
            node.compiled_code = without_filters(sql, |it| it == NO_ROWS || (is_sample && is_time_span(it)));
        }
        if let Some(sql) = node.sql().filter(|_| node.resource_type == "snapshot") {
            node.compiled_code = snapshot(node, sql);
        }
    }
}

fn read(path: PathBuf, emitter: &Emitter<'_>) -> anyhow::Result<String> {
    let inputs = input::find(&[path], &[])?;
    Ok(emitter.read_text(inputs.first().ok_or(io::Error::from(io::ErrorKind::NotFound))?)?)
}

/// As in `sent_at >= '2025-03-01 00:00:00+00:00' and sent_at < '2025-03-02 00:00:00+00:00'`. Adapters add casts.
fn is_time_span(condition: &str) -> bool {
    condition.contains(" >= ") && condition.contains(" < ") && condition.matches("+00:00'").count() == 2
}

/// A run leaves a microbatch model's SQL out of the manifest, and writes a file for each batch instead:
/// `compiled/shop/models/daily/daily_2025-03-01.sql`.
fn batch_file(node: &Node, result: &NodeResult) -> Option<PathBuf> {
    let batches = ["successful", "failed"].iter().filter_map(|outcome| result.batch_results[outcome].as_array());
    let start = batches.flatten().filter_map(|batch| batch[0].as_str()).max()?;
    let pattern = match node.config.batch_size.as_str()? {
        "year" => "2025",
        "month" => "2025-03",
        "day" => "2025-03-01",
        _ => "2025-03-01T08",
    };
    let model = PathBuf::from(node.original_file_path.as_ref()?.replace('\\', "/")).with_extension("");
    let name = format!("{}_{}.sql", model.file_name()?.to_str()?, start.get(..pattern.len())?);
    let path = Path::new("compiled").join(&node.package_name).join(&model).join(name);
    path.components().all(|part| matches!(part, Component::Normal(_))).then_some(path)
}

/// Adds the columns that dbt keeps a row's history in, as its macro `build_snapshot_table` does. The query's lines
/// keep their numbers.
pub fn snapshot(node: &Node, query: &str) -> String {
    let config = &node.config;
    let changed = config.updated_at.as_str().unwrap_or("current_timestamp");
    let keys = match &config.unique_key {
        Value::Array(keys) => keys.iter().filter_map(Value::as_str).collect(),
        key => Vec::from_iter(key.as_str()),
    };
    let mut columns = vec![
        ("dbt_scd_id", format!("md5(concat({}))", [&keys[..], &[changed]].concat().join(", "))),
        ("dbt_updated_at", changed.to_owned()),
        ("dbt_valid_from", changed.to_owned()),
        ("dbt_valid_to", format!("nullif({changed}, {changed})")),
    ];
    if config.hard_deletes == "new_record" {
        columns.push(("dbt_is_deleted", "'False'".to_owned()));
    }
    let column = |(name, value): &(&str, String)| {
        format!("{value} as {}", config.snapshot_meta_column_names[name].as_str().unwrap_or(name))
    };
    let columns: Vec<_> = columns.iter().map(column).collect();
    format!("select *, {} from ({}\n) sbq", columns.join(", "), query.trim_end().trim_end_matches(';'))
}
