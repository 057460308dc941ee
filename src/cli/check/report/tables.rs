//! The report's tables.

use std::collections::HashMap;

use lineage_model::into_set;

use super::{Report, some_of};
use crate::cli::check::found::Described;
use crate::cli::check::found::check_change::CheckChangeCheckBreaksNodes as Break;
use crate::cli::output::{Table, titled, words};

fn cells(asset: &Described) -> [String; 3] {
    [titled(&asset.name, &asset.title, &asset.object), words(&asset.kind), asset.owners.join(", ")]
}

impl Report<'_> {
    pub(super) fn reason(&self, broken: &Break) -> String {
        let readers: Vec<_> = broken.usage.readers.iter().filter_map(|reader| reader.user.as_ref()).collect();
        match broken.kind.as_str() {
            "READ" if !readers.is_empty() => format!("{}, by {}", broken.summary, some_of(&readers, 10)),
            _ => broken.summary.clone(),
        }
    }

    pub fn breaks(&self) -> Table {
        let mut table = Table::new(&["asset", "kind", "why", "task", "owners"]);
        for broken in &self.found.breaks.nodes {
            let [name, kind, owners] = broken.asset.as_ref().map(cells).unwrap_or_default();
            table.push(vec![name, kind, self.reason(broken), self.place(broken.task.as_ref(), broken.line), owners]);
        }
        table
    }

    pub(super) fn gaps(&self) -> Table {
        let mut table = Table::new(&["task", "gap"]);
        for gap in &self.found.gaps.nodes {
            table.push(vec![self.place(gap.task.as_ref(), gap.line), gap.message.clone()]);
        }
        table
    }

    pub(super) fn changed_assets(&self) -> Table {
        let mut columns = HashMap::<_, Vec<_>>::new();
        for column in &self.found.changed_columns.nodes {
            columns.entry(&column.asset.name).or_default().push(&column.name);
        }
        let mut table = Table::new(&["asset", "kind", "columns", "owners"]);
        for asset in self.found.changed_assets.nodes.iter().map(|it| &it.described) {
            let [name, kind, owners] = cells(asset);
            table.push(vec![
                name,
                kind,
                columns.get(&asset.name).map(|names| some_of(names, 6)).unwrap_or_default(),
                owners,
            ]);
        }
        table
    }

    /// Those that no diff shows.
    pub(super) fn other_effects(&self) -> Table {
        let mut table = Table::new(&["name", "change", "before", "after"]);
        for effect in
            self.found.effects.nodes.iter().filter(|effect| !["LOGIC", "ROWS"].contains(&effect.kind.as_str()))
        {
            let name = effect.column.as_ref().map_or(&effect.asset.name, |column| &column.full_name).clone();
            let before = effect.before.join(", ");
            let after = effect.after.join(", ");
            table.push(if effect.kind == "ACCESS" {
                let everyone = |groups: String| if groups == "*" { "everyone".into() } else { groups };
                vec![name, access(&effect.before, &effect.after), everyone(before), everyone(after)]
            } else {
                vec![name, words(&effect.kind), before, after]
            });
        }
        table
    }
}

/// Who gains and who loses the right to select.
fn access(before: &[String], after: &[String]) -> String {
    let only_in = |one: &[String], other: &[String]| {
        let groups = one.iter().filter(|group| !other.iter().any(|known| known == *group || known == "*"));
        let groups = into_set(groups).into_iter().map(|group| if group == "*" { "all others" } else { group });
        groups.collect::<Vec<_>>().join(", ")
    };
    let parts = [("gained", only_in(after, before)), ("lost", only_in(before, after))].into_iter();
    let parts = parts.filter(|(_, groups)| !groups.is_empty()).map(|(verb, groups)| format!("{verb} by {groups}"));
    format!("access {}", parts.collect::<Vec<_>>().join("; "))
}
