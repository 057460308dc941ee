//! What tells one environment of a project from another: where it builds its models.

use std::collections::BTreeMap;

use lineage_model::Target;

use super::artifacts::{Manifest, Node};
use super::project::Project;
use crate::source::{self, ProjectOutput};

/// So many nodes are enough to recognise an environment.
const SAMPLE: usize = 200;

impl Project<'_> {
    /// The target's `catalog.schema`, and the ids and tables of some nodes whose place depends on it.
    pub(super) fn environment(&self) -> source::Project {
        let own = self.manifest.nodes.iter().filter(|(_, node)| node.is_relation() && !self.is_built_elsewhere(node));
        let built: Vec<_> = own.filter_map(|(id, node)| Some((id, node, self.asset_name(node)?.ok()?))).collect();
        let telling = built.iter().map(|(_, node, _)| schema_rule(node)).min();
        let built: Vec<_> = built
            .into_iter()
            .filter(|(_, node, _)| schema_rule(node) <= telling.unwrap_or(SchemaRule::Fixed).max(SchemaRule::Derived))
            .collect();

        // The manifest does not name the target. Its schema is that of most nodes that ask for no other.
        let mut counts = BTreeMap::<_, usize>::new();
        for (.., table) in built.iter().filter(|(_, node, _)| Some(schema_rule(node)) == telling) {
            *counts.entry(Target::of(table)).or_default() += 1;
        }
        let target = counts.into_iter().rev().max_by_key(|(_, count)| *count);
        // A project that builds nothing is known by where its exposures lie.
        let target = target.map_or_else(|| format!("dbt.{}", self.name), |(target, _)| target.to_string());
        let step = built.len().div_ceil(SAMPLE).max(1);
        let sample = built.into_iter().step_by(step);
        let outputs = sample.map(|(id, _, table)| ProjectOutput { task: id.clone(), asset: table.to_string() });
        source::Project { name: self.name.into(), target, outputs: outputs.collect() }
    }

    /// A model of an upstream project, which has no file here, or one that `--defer` took from another environment.
    pub(super) fn is_built_elsewhere(&self, node: &Node) -> bool {
        let has_no_file = node.original_file_path.as_deref() == Some("");
        node.deferred || (node.resource_type == "model" && node.package_name != self.name && has_no_file)
    }

    /// The schema for exposures or metrics. They have no place in the warehouse, so their names hold the environment.
    pub(super) fn own_schema(&self, suffix: &str) -> String {
        let environment = self.origin.find('@').map_or("", |at| &self.origin[at..]);
        format!("{}{suffix}{environment}", self.name)
    }
}

impl Manifest {
    /// The schema of the nodes that ask for no other, if they agree on one.
    pub fn target_schema(&self) -> Option<&str> {
        let own = self.nodes.values().filter(|node| !node.deferred && node.original_file_path.as_deref() != Some(""));
        let own = own.filter(|node| node.is_relation() || node.resource_type == "operation");
        let mut schemas = own.filter(|node| schema_rule(node) == SchemaRule::Default).map(|node| node.schema.as_str());
        let first = schemas.next().filter(|schema| !schema.is_empty())?;
        schemas.all(|schema| schema == first).then_some(first)
    }
}

/// How a node comes by its schema, from the most telling to the least.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum SchemaRule {
    /// It is the target's.
    Default,
    /// A macro makes it of the target's and the node's own, as in `dbt_ann_marts`.
    Derived,
    /// It is just what the node asks for, as other environments' may be too.
    Custom,
    /// A snapshot's `target_schema`, which is the same in every environment.
    Fixed,
}

fn schema_rule(node: &Node) -> SchemaRule {
    match &*node.config.schema {
        _ if !node.config.target_schema.is_empty() => SchemaRule::Fixed,
        "" => SchemaRule::Default,
        custom if custom == node.schema => SchemaRule::Custom,
        _ => SchemaRule::Derived,
    }
}
