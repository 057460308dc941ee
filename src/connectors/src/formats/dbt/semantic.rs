//! Finding what a metric names among the semantic models: measures, dimensions, entities, and the joins to them.

use rustc_hash::FxHashMap;
use serde_json::Value;

use super::artifacts::{Element, Node};
use super::project::Project;

/// MetricFlow joins no further either.
const MAX_HOPS: usize = 3;

pub struct SemanticLayer<'a> {
    pub project: &'a Project<'a>,
    metrics: FxHashMap<&'a str, &'a Node>,
    measures: FxHashMap<&'a str, (&'a Node, &'a Element)>,
}

/// An expression over one semantic model's table, with the join that it takes.
pub struct Reached {
    pub expression: String,
    pub join: Option<String>,
}

impl Element {
    pub fn expression(&self) -> String {
        text(&self.expr).unwrap_or_else(|| self.name.clone())
    }

    /// As a part of a larger expression.
    pub fn operand(&self) -> String {
        let expression = self.expression();
        let is_name = expression.chars().all(|letter| letter.is_alphanumeric() || letter == '_');
        if is_name { expression } else { format!("({expression})") }
    }

    fn identifies_rows(&self) -> bool {
        self.kind != "foreign"
    }
}

/// YAML makes a number of `expr: 1`.
pub fn text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.trim().to_owned()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

impl<'a> SemanticLayer<'a> {
    pub fn of(project: &'a Project<'a>) -> Self {
        let manifest = project.manifest;
        let metrics = manifest.metrics.values().map(|metric| (metric.name.as_str(), metric)).collect();
        let models = manifest.semantic_models.values();
        let measures = models.flat_map(|model| model.measures.iter().map(move |it| (it.name.as_str(), (model, it))));
        Self { project, metrics, measures: measures.collect() }
    }

    pub fn metric(&self, name: &str) -> Option<&'a Node> {
        self.metrics.get(name).copied()
    }

    pub fn measure(&self, name: &str) -> Option<(&'a Node, &'a Element)> {
        self.measures.get(name).copied()
    }

    pub fn model(&self, name: &str) -> Option<&'a Node> {
        self.project.manifest.semantic_models.values().find(|model| model.name == name)
    }

    /// Its table, as SQL names it.
    pub fn table(&self, model: &'a Node) -> Option<String> {
        self.project.relation_in_sql(self.project.parents(model).next()?.1)
    }

    /// The model's own dimension or entity.
    pub fn own(&self, model: &Node, name: &str) -> Option<String> {
        let mut elements = model.dimensions.0.iter().chain(&model.entities);
        elements.find(|element| element.name.eq_ignore_ascii_case(name)).map(Element::operand)
    }

    /// The dimension or entity `name`, by way of the entities in `path`: `order__customer__region` has two.
    pub fn reach(&self, model: &'a Node, path: &[&str], name: &str) -> Option<Reached> {
        let own = || Some(Reached { expression: self.own(model, name)?, join: None });
        let Some((entity, further)) = path.split_first() else { return own() };
        let key = |model: &'a Node| model.entities.iter().find(|own| own.name.eq_ignore_ascii_case(entity));
        let is_own =
            model.primary_entity.eq_ignore_ascii_case(entity) || key(model).is_some_and(Element::identifies_rows);
        if let Some(own) = own().filter(|_| is_own && further.is_empty()) {
            return Some(own);
        }
        let our_key = key(model).filter(|_| path.len() <= MAX_HOPS)?.operand();
        let mut others = self.project.manifest.semantic_models.values().filter(|other| !std::ptr::eq(*other, model));
        others.find_map(|other| {
            let their_key = key(other).filter(|key| key.identifies_rows())?.expression();
            let Reached { expression, join } = self.reach(other, further, name)?;
            let from = [self.table(other)?].into_iter().chain(join).collect::<Vec<_>>().join(" ");
            // The subquery's names are its own, so the unqualified names in the model's expressions stay clear.
            let alias = format!("{}__{name}", path.join("__"));
            let query = format!("select {their_key} as {alias}__key, {expression} as {alias} from {from}");
            let join = format!("left join ({query}) as {alias}__rows on {our_key} = {alias}__key");
            Some(Reached { expression: alias, join: Some(join) })
        })
    }
}
