//! Metrics as YAML abbreviates them, spelled out as a manifest has them.

use rustc_hash::FxHashMap;
use serde_json::{Value as Json, json};

use super::workspace::{Node, Reference};
use crate::support::json::members;
use crate::support::yaml::{word, words};

const MEASURES: [&str; 3] = ["measure", "base_measure", "conversion_measure"];
const METRICS: [&str; 6] = ["metrics", "metric", "numerator", "denominator", "base_metric", "conversion_metric"];

/// The metrics that a semantic model's measures ask for with `create_metric`.
pub fn of_measures(model: &Json) -> Vec<Json> {
    let asking = members(&model["measures"]).iter().filter(|measure| measure["create_metric"] == true);
    let metric = |measure: &Json| {
        json!({
            "name": measure["name"], "label": measure.get("label").unwrap_or(&measure["name"]), "type": "simple",
            "description": measure["description"], "type_params": { "measure": measure["name"] },
        })
    };
    asking.map(metric).collect()
}

/// Spells out each metric, and makes it refer to the metrics and semantic models that it is made of.
pub fn link(nodes: &mut [Node]) {
    let models = nodes.iter().filter(|node| node.kind == "semantic_model");
    let measures = models.flat_map(|model| {
        members(&model.properties["measures"]).iter().map(|measure| (word(&measure["name"]), model.name.clone()))
    });
    let model_of: FxHashMap<_, _> = measures.collect();
    for node in nodes.iter_mut().filter(|node| node.kind == "metric") {
        let mut inputs = Vec::new();
        spell_out(&mut node.properties, &mut inputs);
        node.references.extend(inputs.into_iter().filter_map(|(key, name)| {
            Some(match MEASURES.contains(&key.as_str()) {
                true => Reference::Other { kind: "semantic_model", name: model_of.get(&name)?.clone() },
                false => Reference::Other { kind: "metric", name },
            })
        }));
    }
}

/// Also gathers each input's name, with the key that it stands under.
fn spell_out(value: &mut Json, inputs: &mut Vec<(String, String)>) {
    let Some(entries) = value.as_object_mut() else { return };
    for (key, value) in entries.iter_mut().filter(|(key, _)| !matches!(key.as_str(), "meta" | "config")) {
        match key.as_str() {
            "filter" => {
                let filters = words(value).into_iter().map(|template| json!({ "where_sql_template": template }));
                *value = json!({ "where_filters": filters.collect::<Json>() });
            }
            "window" | "offset_window" => {
                if let Some((count, unit)) = word(value).split_once(' ') {
                    *value = json!({ "count": count.parse::<u64>().ok(), "granularity": unit.trim_end_matches('s') });
                }
            }
            name if MEASURES.contains(&name) || METRICS.contains(&name) => {
                let each = match value {
                    Json::Array(items) => items.as_mut_slice(),
                    one => std::slice::from_mut(one),
                };
                for input in each {
                    if input.is_string() {
                        *input = json!({ "name": input });
                    }
                    inputs.push((key.clone(), word(&input["name"])));
                    spell_out(input, inputs);
                }
            }
            _ => spell_out(value, inputs),
        }
    }
}
