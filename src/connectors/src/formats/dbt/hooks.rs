//! Hooks that write a table, as tasks of their own: a node's under that node's task, and the project's by themselves.

use lineage_model::defaults::identifier;
use lineage_model::{AssetName, TaskKind, quoted, same_without_case};
use lineage_sql::{self as sql, Effect, NoSchemas, Relation};

use super::artifacts::Node;
use super::project::Project;
use super::rows::STAND_INS;
use super::template::{Call, render};
use crate::items::{Sql, Task};
use crate::runner::{Cause, Emitter};
use crate::support::task_settings;
use crate::support::yaml::{word, words};

const NOT_READ: Cause = Cause {
    what: "a hook could not be read, so any table that it writes has no lineage from it",
    fix: "if it writes one, import the database's query log too",
};

/// A task of hooks, with the id of the node whose results say that it ran.
pub type Hook<'a> = (&'a str, String);

impl<'a> Project<'a> {
    /// Adds the tasks for a node's `pre-hook` and `post-hook`.
    pub(super) fn add_hooks(
        &self,
        id: &'a str,
        node: &'a Node,
        table: &AssetName,
        emitter: &mut Emitter<'_>,
    ) -> Vec<Hook<'a>> {
        let mut added = Vec::new();
        for (phase, hooks) in [("pre-hook", &node.config.pre_hook), ("post-hook", &node.config.post_hook)] {
            let name = format!("{id}.{phase}");
            let mut statements = Vec::new();
            for template in hooks.iter().filter_map(|hook| hook.get("sql").unwrap_or(hook).as_str()) {
                match self.render_hook(template, node, Some(table)) {
                    Some(text) => statements.push(text),
                    None => {
                        emitter.warn(NOT_READ, format!("dbt keeps no SQL for the hook {}", quoted(template.trim())))
                    }
                }
            }
            if let Some(task) = self.hook_task(&name, node, statements, Some(table), emitter) {
                let parent = Some(Task::named(&self.origin, id).reference());
                let kept = hooks.iter().filter(|it| task.sql.iter().any(|sql| sql.text.contains(&word(&it["sql"]))));
                let settings = task_settings(kept.flat_map(|hook| words(&hook[STAND_INS])), self.vars);
                emitter.add(&name, 0, Task { parent, settings, ..task });
                added.push((id, name));
            }
        }
        added
    }

    /// Adds the task for one `on-run-start` or `on-run-end`.
    pub(super) fn add_operation(&self, id: &'a str, node: &'a Node, emitter: &mut Emitter<'_>) -> Option<Hook<'a>> {
        let compiled = node.sql().map(String::from).or_else(|| node.compiled.then(String::new));
        let Some(text) = compiled.or_else(|| self.render_hook(&node.raw_code, node, None)) else {
            emitter.keep(id);
            emitter.pass_over(id, "the hook was not compiled");
            return None;
        };
        let Some(task) = self.hook_task(id, node, vec![text], None, emitter) else {
            emitter.pass_over(id, "the hook writes no table");
            return None;
        };
        emitter.add(id, 1, Task { settings: task_settings(self.stand_ins(id), self.vars), ..task });
        Some((id, id.to_owned()))
    }

    /// None unless the statements write something. Those that only look after `this` are left out: a hook that drops
    /// or empties it before the model runs says nothing of how it is afterwards.
    fn hook_task(
        &self,
        name: &str,
        node: &Node,
        mut statements: Vec<String>,
        this: Option<&AssetName>,
        emitter: &mut Emitter<'_>,
    ) -> Option<Task> {
        let catalog = self.catalog_of(node);
        // As in the node's own SQL, which may read what a hook has made.
        let schema = Some(node.schema.as_str()).filter(|schema| !schema.is_empty());
        let options = sql::Options { dialect: self.dialect, catalog: Some(catalog), schema };
        let is_other = |relation: &Relation| this.is_none_or(|this| !is_table(relation, this));
        let writes =
            |flow: &sql::Flow| flow.output.as_ref().is_some_and(|it| is_other(it) || flow.inputs.iter().any(is_other));

        statements.retain(|text| {
            let analysis = sql::analyze_alone(text, options, &mut NoSchemas);
            let changes_other = |effect: &Effect| match effect {
                Effect::Defined { table, .. } | Effect::Dropped(table) => is_other(table),
            };
            let counts = analysis.flows.iter().any(writes) || analysis.effects.iter().any(changes_other);
            if !counts && !analysis.is_whole() {
                emitter.warn(NOT_READ, format!("{name}: the SQL {} is not understood", quoted(text.trim())));
            }
            counts
        });
        let text = Some(statements.join("\n;\n")).filter(|text| !text.is_empty())?;
        if !sql::analyze(&text, options, &mut NoSchemas).flows.iter().any(writes) {
            return None;
        }
        let catalog = Some(catalog.into());
        let sql =
            Sql { text, dialect: Some(self.dialect), catalog, schema: schema.map(String::from), ..Sql::default() };
        Some(Task { kind: Some(TaskKind::Sql), sql: Some(sql), at: self.at, ..Task::named(&self.origin, name) })
    }

    /// dbt keeps a node's hooks only as templates.
    fn render_hook(&self, template: &str, node: &'a Node, this: Option<&AssetName>) -> Option<String> {
        render(template, |call, before| {
            let is_in_text = before.matches('\'').count() % 2 == 1;
            let known = match call.name {
                "this" => this.map(|this| self.in_sql(this)),
                "this.name" | "this.identifier" | "this.table" => this.map(|this| this.parts().object.into()),
                "this.schema" => this.map(|this| this.parts().schema.into()),
                "this.database" => this.map(|this| this.parts().catalog.into()),
                "target.schema" | "target.dataset" => self.target_schema.map(String::from),
                _ if call.rest.is_empty() => self.referred(node, call).and_then(|node| self.relation_in_sql(node)),
                _ => None,
            };
            // A value, such as `'{{ invocation_id }}'`, makes no difference to lineage.
            known.or_else(|| is_in_text.then(|| "…".to_owned()))
        })
    }

    /// The node that a `ref` or a `source` in this node's code stands for. None if there could be several.
    pub(super) fn referred(&self, node: &'a Node, call: &Call<'_>) -> Option<&'a Node> {
        let is_meant = |parent: &&Node| match (call.name, &call.texts[..]) {
            ("source", [source, table]) => parent.source_name == *source && parent.name == *table,
            _ if parent.resource_type == "source" => false,
            ("ref", [name]) => parent.name == *name,
            ("ref", [package, name]) => parent.package_name == *package && parent.name == *name,
            _ => false,
        };
        let mut meant = self.parents(node).map(|(_, parent)| parent).filter(is_meant);
        let first = meant.next()?;
        meant.all(|other| std::ptr::eq(other, first)).then_some(first)
    }

    pub(super) fn relation_in_sql(&self, node: &Node) -> Option<String> {
        Some(self.in_sql(&self.asset_name(node)?.ok()?))
    }

    fn in_sql(&self, table: &AssetName) -> String {
        let parts = table.parts();
        [parts.catalog, parts.schema, parts.object].map(|part| identifier(&part, self.dialect)).join(".")
    }
}

fn is_table(relation: &Relation, table: &AssetName) -> bool {
    let parts = table.parts();
    matches!(relation, Relation::Table { schema, name, .. }
        if same_without_case(name, &parts.object) && schema.as_ref().is_none_or(|it| same_without_case(it, &parts.schema)))
}
