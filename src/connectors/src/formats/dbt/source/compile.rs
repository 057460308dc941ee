//! The second rendering: each node's SQL, upstream first, with its ephemeral models in it and its gaps named.

use std::collections::BTreeSet;

use serde_json::{Value as Json, json};

use super::context::Context;
use super::workspace::{Node, Workspace};
use super::{NO_VALUE, config, holes};
use crate::formats::dbt::rows::STAND_INS;
use crate::support::yaml::word;
use crate::template::{Doubt, Failure, Rendered, Text, render_all};

/// Of a model with the ephemeral models that it uses.
const MAX_LENGTH: usize = 8 << 20;

impl Workspace<'_> {
    pub fn compile(&mut self) {
        let order = self.with_ancestors(0..self.nodes.len(), |_| true);
        let total = order.len();
        // An ephemeral model's own text, which goes into the models that use it.
        let mut bodies = vec![None; total];
        for (done, place) in order.into_iter().enumerate() {
            let node = &self.nodes[place];
            let context = Context::of_node(self, node, true);
            let outcome = node
                .template
                .as_ref()
                .map(|it| it.as_ref().map_err(Clone::clone).and_then(|it| render_all(it, &context)));
            let (code, config) = rendered_hooks(node, &context);
            let references = context.references.into_inner();
            self.add_parents(place, &references);
            self.nodes[place].config = config;
            if let Some((code, stand_ins)) = code {
                self.nodes[place].rendered = Some(Rendered { stand_ins, ..Rendered::plain(code) });
            }
            if let Some(outcome) = outcome {
                let node = &self.nodes[place];
                bodies[place] = outcome.as_ref().ok().filter(|_| node.is_ephemeral()).cloned();
                let rendered = outcome.and_then(|rendered| self.with_ephemerals(node, rendered, &bodies));
                let rendered = rendered.map_or_else(|it| self.failed(node, &it), |it| self.with_gaps(node, it));
                self.nodes[place].rendered = Some(rendered);
            }
            self.progress.worked("models rendered", done + 1, total);
        }
    }

    /// These nodes, each after the ancestors that it reaches through nodes that pass.
    fn with_ancestors(
        &self,
        nodes: impl DoubleEndedIterator<Item = usize>,
        passes: impl Fn(&Node) -> bool,
    ) -> Vec<usize> {
        let mut order = Vec::new();
        let mut seen = BTreeSet::new();
        let mut stack: Vec<_> = nodes.rev().map(|place| (place, false)).collect();
        while let Some((place, is_ready)) = stack.pop() {
            if is_ready {
                order.push(place);
            } else if passes(&self.nodes[place]) && seen.insert(place) {
                stack.push((place, true));
                stack.extend(self.nodes[place].parents.iter().rev().map(|parent| (*parent, false)));
            }
        }
        order
    }

    /// As CTEs in front of the query's own. Their lines count as the one that first uses an ephemeral model.
    fn with_ephemerals(
        &self,
        node: &Node,
        mut rendered: Rendered,
        bodies: &[Option<Rendered>],
    ) -> Result<Rendered, Failure> {
        let Some(first) = rendered.texts.first() else { return Ok(rendered) };
        let line = first.line_at(first.sql.find("__dbt__cte__").unwrap_or(0));
        let mut ctes = Vec::new();
        let mut length = 0;
        for place in self.with_ancestors(node.parents.iter().copied(), Node::is_ephemeral) {
            let ephemeral = &self.nodes[place];
            let body = match &bodies[place] {
                Some(body) => {
                    rendered.doubts.extend(body.doubts.iter().map(|doubt| Doubt { line, ..doubt.clone() }));
                    rendered.stand_ins.extend(body.stand_ins.iter().map(|it| format!("{}: {it}", ephemeral.name)));
                    body.texts[0].sql.trim_end().trim_end_matches(';').to_owned()
                }
                None => {
                    let why = format!("the ephemeral model in {} cannot be rendered", ephemeral.file.name);
                    self.unknown(&ephemeral.name, why).to_string()
                }
            };
            length += body.len();
            if length > MAX_LENGTH {
                let message = format!("its ephemeral models are longer than the limit of {} MiB", MAX_LENGTH >> 20);
                return Err(Failure { line, message });
            }
            ctes.push(format!("{} as (\n{body}\n)", ephemeral.relation));
        }
        for text in rendered.texts.iter_mut().filter(|_| !ctes.is_empty()) {
            match holes::end_of_with(&text.sql, self.target.dialect) {
                Some(offset) => text.insert(offset, &format!(" {},\n", ctes.join(", ")), line),
                None => text.insert(0, &format!("with {}\n", ctes.join(", ")), line),
            }
        }
        Ok(rendered)
    }

    /// It keeps its references, and whatever lineage the graph has for it.
    fn failed(&self, node: &Node, failure: &Failure) -> Rendered {
        let place = format!("{}:{}", node.file.shown(), failure.line);
        self.report.borrow_mut().failed.push((place, failure.to_string()));
        let mut rendered = Rendered::plain(format!("-- {} could not be rendered", node.name));
        rendered.add_gap(failure.line, failure.to_string());
        rendered
    }

    fn with_gaps(&self, node: &Node, mut rendered: Rendered) -> Rendered {
        let dialect = self.target.dialect;
        rendered.texts.retain(|text| !text.sql.trim().is_empty());
        if rendered.texts.is_empty() {
            rendered.texts.push(Text::as_written(format!("-- {} prints no SQL", node.name), 1));
            if rendered.doubts.is_empty() {
                rendered.add_gap(1, "the model has no SQL".into());
            }
        }
        let mut unknown: Vec<_> = rendered.doubts.iter().map(|doubt| (doubt.line, doubt.name.clone(), false)).collect();
        for text in rendered.texts.iter().filter(|text| text.sql.contains("{{")) {
            let mut seen = BTreeSet::new();
            let found = holes::find(&text.sql, dialect).into_iter();
            let found = found.filter(|it| seen.insert((it.name.clone(), it.is_in_string)));
            unknown.extend(found.map(|it| (text.line_at(it.offset), it.name, it.is_in_string)));
        }
        let mut report = self.report.borrow_mut();
        let missing: BTreeSet<_> = unknown.iter().filter(|(.., is_in_string)| !is_in_string).map(|it| &it.1).collect();
        for (line, name, is_in_string) in &unknown {
            match (self.reason(name), is_in_string) {
                (why, false) => rendered.add_gap(*line, why.unwrap_or_else(|| format!("`{name}` is not known"))),
                (Some(why), true) if !missing.contains(name) => {
                    report.warnings.push((NO_VALUE, format!("{}:{line}: {why}", node.file.name)));
                }
                (_, true) => {}
            }
        }
        for name in &missing {
            // A table's columns are missing for the same reason as any other's.
            let name = if name.to_lowercase().starts_with("columns_of.") { "the columns of sources" } else { name };
            *report.missing.entry(name.into()).or_default() += 1;
        }
        if !missing.is_empty() {
            // A branch that was only guessed at may be one that never gives SQL.
            let filled = rendered.texts.iter().map(|text| (holes::fill(&text.sql, dialect), text.lines.clone()));
            let (whole, broken): (Vec<_>, Vec<_>) = filled.partition(|((_, is_understood), _)| *is_understood);
            let kept = if whole.is_empty() { broken.into_iter().take(1).collect() } else { whole };
            rendered.texts = kept.into_iter().map(|((sql, _), lines)| Text { sql, lines }).collect();
        }
        rendered
    }
}

/// An operation's SQL, and the node's settings with the SQL of its hooks. One that fails stays a template.
fn rendered_hooks(node: &Node, context: &Context<'_>) -> (Option<(String, Vec<String>)>, Json) {
    let render = |template: String| {
        context.with_stand_ins(&template).map_or((template, Vec::new()), |(sql, lines)| (word(&sql), lines))
    };
    let mut config = node.config.clone();
    for phase in config::HOOKS {
        for hook in config.get_mut(phase).and_then(Json::as_array_mut).into_iter().flatten() {
            let (sql, stand_ins) = render(word(hook.get("sql").unwrap_or(hook)));
            *hook = json!({ "sql": sql, STAND_INS: stand_ins });
        }
    }
    if let Some(header) = config.get_mut("sql_header") {
        let (sql, stand_ins) = render(word(header));
        *header = [vec![sql], stand_ins].concat().into();
    }
    ((node.kind == "operation").then(|| render(node.code.clone())), config)
}
