//! What the manifest and the catalog say of a node's asset.

use lineage_model::{AssetKind, AssetName, Dialect, Tier, in_words, same_without_case};
use serde_json::Value;

use super::artifacts::{Documented, Node, Relation};
use super::project::Project;
use crate::items::{Asset, Column, Time};
use crate::runner::Emitter;
use crate::support::kind_of_table;

/// One name or several; of a person with a name and an address, the name.
fn names(value: &Value) -> Vec<String> {
    match value {
        Value::String(name) => vec![name.clone()],
        Value::Array(items) => items.iter().flat_map(names).collect(),
        Value::Object(_) => {
            ["name", "email"].iter().map(|key| names(&value[key])).find(|names| !names.is_empty()).unwrap_or_default()
        }
        _ => Vec::new(),
    }
}

impl Project<'_> {
    pub(super) fn describe(&self, id: &str, node: &Node, name: &AssetName, emitter: &mut Emitter<'_>) {
        let catalog = &self.artifacts.catalog;
        // The catalog stays in the folder when a later command writes the manifest of another target.
        let is_ours = |built: &&Relation| {
            let is_same =
                |listed: &str, own: &str| listed.is_empty() || own.is_empty() || same_without_case(listed, bare(own));
            is_same(&built.metadata.schema, &node.schema) && is_same(&built.metadata.database, &node.database)
        };
        let built = catalog.nodes.get(id).or_else(|| catalog.sources.get(id)).filter(is_ours);
        if let Some(built) = built.filter(|built| !built.columns.is_empty()) {
            // A snapshot keeps the columns that its SQL no longer gives, so there the catalog outranks a later manifest.
            let not_before = self.at.filter(|_| node.resource_type == "snapshot").map(|at| at.0);
            let at = catalog.metadata.time().max(not_before).map(Time);
            let columns = Some(listed_columns(built, node));
            emitter.add(id, 0, Asset { columns, columns_complete: true, at, ..Asset::named(name) });
        }
        // Documentation may be of columns that are gone. SQL, where there is some, settles that by itself.
        let is_there = |column: &&Documented| {
            let is_listed =
                |built: &Relation| built.columns.keys().any(|own| same_without_case(own, bare(&column.name)));
            node.sql().is_some() || built.is_none_or(is_listed)
        };
        let columns = node.columns.values().filter(is_there).map(|column| documented_column(column, built));
        let comment = built.map(|built| &built.metadata.comment).filter(|_| node.description.is_empty());
        let is_tier = |tier: &Tier| {
            node.meta("tier").and_then(Value::as_str).is_some_and(|said| same_without_case(said, &in_words(tier)))
        };
        let asset = Asset {
            kind: kind(node, built),
            title: (!node.is_relation()).then(|| node.label.clone()),
            platform: Some(self.platform(node)),
            description: Some(comment.unwrap_or(&node.description).clone()),
            owners: Some(self.owners(node)),
            tags: Some(node.tags.clone()),
            tier: [Tier::Core, Tier::Standard, Tier::Edge].into_iter().find(is_tier),
            url: (node.resource_type == "exposure").then(|| node.url.clone()),
            columns: Some(columns.collect()),
            // A model goes with its task when it is pruned. A source has none.
            declared: Some(node.resource_type == "source"),
            at: self.at,
            ..Asset::named(name)
        };
        emitter.add(id, usize::from(node.resource_type == "source"), asset);
    }

    fn platform(&self, node: &Node) -> String {
        match self.dialect {
            _ if !node.is_relation() => "dbt".into(),
            Dialect::Generic => self.manifest.metadata.adapter_type.clone(),
            dialect => dialect.name().into(),
        }
    }

    /// Its own, else those of its group.
    pub(super) fn owners(&self, node: &Node) -> Vec<String> {
        let group = self.manifest.groups.values().find(|group| group.name == node.group);
        let said = [node.meta("owners"), node.meta("owner"), Some(&node.owner), group.map(|group| &group.owner)];
        said.into_iter().flatten().map(names).find(|owners| !owners.is_empty()).unwrap_or_default()
    }
}

fn kind(node: &Node, built: Option<&Relation>) -> Option<AssetKind> {
    Some(match (&*node.resource_type, &*node.config.materialized) {
        ("metric", _) => AssetKind::Metric,
        ("exposure", _) if matches!(&*node.kind, "application" | "ml") => AssetKind::Api,
        ("exposure", _) => AssetKind::Dashboard,
        ("source", _) => return kind_of_table(&built?.metadata.kind),
        (_, "view") => AssetKind::View,
        (_, "materialized_view" | "dynamic_table") => AssetKind::MaterializedView,
        _ => AssetKind::Table,
    })
}

fn bare(name: &str) -> &str {
    name.trim_matches(['"', '`'])
}

fn listed_columns(built: &Relation, node: &Node) -> Vec<Column> {
    let mut columns: Vec<_> = built.columns.values().collect();
    columns.sort_by(|a, b| a.index.total_cmp(&b.index));
    let is_documented = |name: &str| node.columns.keys().any(|own| same_without_case(bare(own), name));
    let columns = columns.into_iter().map(|column| Column {
        data_type: Some(column.data_type.clone()).filter(|data_type| !data_type.is_empty()),
        description: Some(column.comment.clone()).filter(|comment| !comment.is_empty() && !is_documented(&column.name)),
        ..Column::named(&column.name)
    });
    columns.collect()
}

fn documented_column(column: &Documented, built: Option<&Relation>) -> Column {
    Column {
        data_type: Some(column.data_type.clone()).filter(|_| built.is_none()),
        description: Some(column.description.clone()),
        tags: Some(column.tags.iter().cloned().chain(names(&column.config.tags)).collect()),
        ..Column::named(bare(&column.name))
    }
}
