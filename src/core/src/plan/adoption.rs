//! A source takes over what another origin said for it: a folder that was first imported in parts, or imported
//! before sources were recorded. Without this, importing it again would state everything twice.

use std::sync::Arc;

use lineage_model::{
    Adoption, AssetId, Diagnostic, Facts, Field, Origin, Role, Shape, Task, TaskId, TaskName, TaskReport, format_of,
};

use super::draft::Draft;
use crate::graph::Records;

impl<'a> Draft<'a> {
    pub fn adoptions(&self) -> &'a [Adoption] {
        self.import.map_or(&[], |import| &import.options.adoptions)
    }

    /// The tasks that may be this one under its earlier origins.
    pub fn earlier_tasks(&self, name: &TaskName) -> Vec<(TaskId, &'a Adoption)> {
        let adoptions = if name.namespace == self.origin.name { self.adoptions() } else { &[] };
        let found = adoptions.iter().filter_map(|adoption| {
            let short = name.name.strip_prefix(adoption.prefix.as_str())?;
            let earlier = format!("{}{short}", adoption.earlier_prefix);
            let id = self.find_task(&TaskName { namespace: adoption.origin.clone(), name: earlier.into() })?;
            let task = self.task(id);
            let is_newer = adoption.before.is_some_and(|before| task.seen_at > before);
            (task.exists() && !is_newer).then_some((id, adoption))
        });
        found.collect()
    }

    /// The task keeps its id, its runs and its versions of code.
    pub fn adopt_task(&mut self, report: &TaskReport) {
        for (id, adoption) in self.earlier_tasks(&report.name) {
            let is_taken = self.task(id).name.namespace != adoption.origin || !self.task(id).exists();
            if is_taken
                || (adoption.is_shared && !self.is_same_work(self.task(id), report))
                || self.require_write_on_outputs(id, |_| true).is_err()
            {
                continue;
            }
            let old = earlier_origin(adoption);
            if self.find_task(&report.name).is_some() {
                self.withdraw_task(id, &old, self.context.now, false);
                continue;
            }
            self.rename_task(id, &report.name);
            let origin = self.origin;
            let task = self.task_mut(id);
            let claimed = task.claims.iter_mut().map(|claim| &mut claim.origin);
            for own in claimed.chain(task.flows.iter_mut().map(|flow| &mut flow.origin)).filter(|own| **own == old) {
                *own = origin.clone();
            }
            task.flows.sort_by(|a, b| (&a.origin, a.output).cmp(&(&b.origin, b.output)));
            let facts = task.facts.clone();
            for (_, field, at) in facts.live().filter(|(own, ..)| **own == old) {
                task.facts.forget(&old, field);
                if let Some(value) = facts.stated_by(&old, field) {
                    task.facts.set(origin, field, at, value);
                }
            }
        }
    }

    /// A folder that has moved is a new source, and its old tasks would stay beside the new ones unnoticed.
    pub fn note_twin(&mut self, id: TaskId, shape: &Shape) {
        let file = |task: &Task| task.name.name.rsplit('/').next().map(String::from);
        let own = self.task(id);
        let is_twin = |other: &&Task| {
            let namespace = &other.name.namespace;
            other.exists()
                && *namespace != own.name.namespace
                && format_of(namespace) == format_of(&self.origin.name)
                && file(other) == file(own)
        };
        let outputs = shape.all_pairings().filter_map(|pairing| pairing.output);
        let readable =
            outputs.filter(|output| self.base.try_asset(*output).is_some_and(|asset| self.authority.may_read(asset)));
        let twin = readable.flat_map(|output| self.base.producers(output)).map(|other| self.task(*other)).find(is_twin);
        // Sheets name their tasks after their targets, and may well share one.
        if let Some(twin) = twin.filter(|_| shape.script.is_some()) {
            let message = format!("{} has a task of that name too, which makes the same table", twin.name.namespace);
            self.note(None, Some(id), Diagnostic::new(Diagnostic::IN_TWO_SOURCES, message));
        }
    }

    /// Two folders may each have a `load.sql`. It is the same one if it makes the same table, or one of the two makes
    /// none and they name the same.
    fn is_same_work(&self, task: &Task, report: &TaskReport) -> bool {
        let Some(lineage) = &report.lineage else { return true };
        let named = self.reported_lineage(lineage);
        let outputs = task.outputs();
        if !outputs.is_empty() && !named.outputs.is_empty() {
            return outputs.iter().any(|output| named.outputs.contains(&Some(*output)));
        }
        let assets = self.assets_named_by(task);
        assets.is_empty() || named.assets.is_empty() || assets.iter().any(|asset| named.assets.contains(&Some(*asset)))
    }

    /// The source now speaks of these fields itself.
    pub fn adopt_facts(&self, facts: &mut Facts, fields: impl Iterator<Item = Field> + Clone) {
        for adoption in self.adoptions() {
            let old = earlier_origin(adoption);
            for field in fields.clone() {
                if adoption.before.is_none_or(|before| facts.stated_at(&old, field) <= Some(before)) {
                    facts.forget(&old, field);
                }
            }
        }
    }

    pub fn has_earlier_facts(&self, facts: &Facts) -> bool {
        self.adoptions().iter().any(|adoption| facts.origins().any(|origin| origin.name == adoption.origin))
    }

    pub fn adopt_usage(&mut self, id: AssetId) {
        let origin = self.origin;
        for old in self.adoptions().iter().filter(|adoption| adoption.before.is_none()).map(earlier_origin) {
            if self.asset(id).extras().usage.as_ref().is_some_and(|usage| usage.has_origin(&old))
                && let Some(usage) = &mut self.asset_mut(id).extras_mut().usage
            {
                Arc::make_mut(usage).transfer(&old, origin);
            }
        }
    }
}

/// Origins compare by name alone.
pub(super) fn earlier_origin(adoption: &Adoption) -> Origin {
    Origin { name: adoption.origin.clone(), role: Role::default() }
}
