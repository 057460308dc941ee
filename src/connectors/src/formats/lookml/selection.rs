//! The `fields` of an explore or a join, which say what it offers of its views.

use rustc_hash::FxHashSet;

use super::explore::Explore;
use super::model::Model;
use super::parser::Item;

/// Each is `alias.field`, `alias.*` or `*`.
type Names = FxHashSet<String>;

#[derive(Default)]
pub struct Selection {
    taken: Names,
    left_out: Names,
}

impl Selection {
    /// `alias` is the view that a bare name is of. A set that is not known may hold anything, and so takes nothing away.
    pub fn of(item: &Item, alias: &str, explore: &Explore, model: &Model<'_>) -> Self {
        let mut selection = Self::default();
        if item.child("fields").is_none() {
            selection.taken.insert("*".into());
        }
        let mut seen = FxHashSet::default();
        let mut open: Vec<_> = item.list("fields").map(|entry| (entry, alias, false)).collect();
        while let Some(state @ (entry, alias, is_left_out)) = open.pop() {
            let is_left_out = is_left_out || entry.starts_with('-');
            let entry = entry.trim_start_matches('-');
            let (alias, name) = entry.split_once('.').unwrap_or((alias, entry));
            let names = if is_left_out { &mut selection.left_out } else { &mut selection.taken };
            let Some(set) = name.strip_suffix('*') else {
                names.insert(format!("{alias}.{name}"));
                continue;
            };
            let view = explore.join(alias).and_then(|join| model.views.get(&join.view));
            match view.and_then(|view| view.definition.item.all("set").find(|own| own.value == set)) {
                Some(set) if seen.insert(state) => open.extend(set.list("fields").map(|it| (it, alias, is_left_out))),
                Some(_) => {}
                None if entry == "ALL_FIELDS*" => _ = names.insert("*".into()),
                None if set == "ALL_FIELDS" => _ = names.insert(format!("{alias}.*")),
                None if explore.join(set).is_some() => _ = names.insert(format!("{set}.*")),
                None if is_left_out => {}
                None => _ = names.insert(format!("{alias}.*")),
            }
        }
        selection
    }

    /// A dimension group may be named as a whole.
    pub fn takes(&self, alias: &str, name: &str, block: &Item) -> bool {
        let holds = |names: &Names| {
            let has = |name: &&str| names.contains(&format!("{alias}.{name}"));
            !names.is_empty() && (names.contains("*") || [name, &block.value, "*"].iter().any(has))
        };
        holds(&self.taken) && !holds(&self.left_out)
    }
}
