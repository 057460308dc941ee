//! The verdict, and the lines under it: what breaks, what changes, and whom to tell.

use lineage_model::{counted, into_set};

use super::{Report, some_of};
use crate::cli::check::found::Described;

/// What people look at, or what serves them.
fn is_product(asset: &Described) -> bool {
    ["DASHBOARD", "MODEL_VERSION", "API", "METRIC"].contains(&asset.kind.as_str())
}

/// Those that people know by name come first.
fn names<'a>(assets: impl Iterator<Item = &'a Described>) -> Vec<String> {
    let mut seen = std::collections::HashSet::new();
    let mut assets: Vec<_> = assets.filter(|asset| seen.insert(&asset.name)).collect();
    assets.sort_by_key(|asset| !is_product(asset));
    let name = |asset: &Described| match is_product(asset) {
        true => format!("the {} {}", asset.kind.to_lowercase().replace('_', " "), asset.title),
        false => asset.name.clone(),
    };
    assets.into_iter().map(name).collect()
}

impl Report<'_> {
    pub fn headline(&self) -> String {
        match self.found.verdict.as_str() {
            "SAFE" if self.found.changes_values() => "SAFE, BUT VALUES CHANGE".into(),
            verdict => verdict.into(),
        }
    }

    pub(super) fn summary(&self) -> [(&'static str, String); 3] {
        [("Breaks", self.what_breaks()), ("Changes", self.what_changes()), ("Tell", self.whom_to_tell())]
    }

    fn what_breaks(&self) -> String {
        let found = self.found;
        let direct = found.breaks.nodes.iter().filter(|it| it.asset.is_none()).filter_map(|it| it.task.as_ref());
        let mut broken = names(found.breaks.nodes.iter().filter_map(|it| it.asset.as_ref()));
        broken.extend(into_set(direct.map(|task| self.place(Some(task), None))));
        let totals = [
            (found.breaks.total_count, "break"),
            (found.violations.total_count, "new violation"),
            (found.gaps.total_count, "gap"),
        ];
        let counts =
            totals.into_iter().filter(|(total, _)| *total > 0).map(|(total, noun)| counted(total as usize, noun));
        let sentences = [
            some_of(&broken, 5),
            if found.verdict == "SAFE" { "Nothing that the graph knows of would break".into() } else { String::new() },
            if found.verdict == "UNKNOWN" {
                "None was found, but not everything could be checked".into()
            } else {
                String::new()
            },
            counts.collect::<Vec<_>>().join(", "),
            if found.reaches_hidden {
                "Some reasons lie in parts of the graph that you may not see".into()
            } else {
                String::new()
            },
        ];
        sentences.into_iter().filter(|sentence| !sentence.is_empty()).collect::<Vec<_>>().join(". ") + "."
    }

    fn what_changes(&self) -> String {
        let found = self.found;
        if !found.changes_values() {
            return if found.gaps.total_count > 0 {
                "No value is known to change."
            } else {
                "No value that stays changes."
            }
            .into();
        }
        let assets = counted(found.changed_assets.total_count as usize, "asset");
        let named = some_of(&names(found.changed_assets.nodes.iter().map(|it| &it.described)), 5);
        match found.changed_columns.total_count as usize {
            0 => format!("The values of {assets} may differ: {named}."),
            columns => format!("The values of {} in {assets} may differ: {named}.", counted(columns, "column")),
        }
    }

    fn whom_to_tell(&self) -> String {
        let readers = self.found.breaks.nodes.iter().flat_map(|it| &it.usage.readers).filter_map(|it| it.user.as_ref());
        let readers: Vec<_> = into_set(readers).into_iter().filter(|user| !self.found.owners.contains(user)).collect();
        match (some_of(&self.found.owners, 10), some_of(&readers, 10)) {
            (owners, readers) if owners.is_empty() && readers.is_empty() => "No owner or reader is known.".into(),
            (owners, readers) if readers.is_empty() => format!("{owners}."),
            (owners, readers) if owners.is_empty() => format!("{readers}, who read it in the last 30 days."),
            (owners, readers) => format!("{owners}; and {readers}, who read it in the last 30 days."),
        }
    }
}
