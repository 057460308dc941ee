//! The fields that a field names outside its SQL: in its `html`, its links and actions, and its drill menu.

use std::sync::LazyLock;

use lineage_model::{Transform, quoted};
use regex::Regex;
use rustc_hash::FxHashSet;

use super::parser::Item;
use super::sql::Scope;
use super::view::View;
use crate::support::bi::{Formula, Trace};

static TAG: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?s)\{\{.*?\}\}|\{%.*?%\}").expect("it is valid"));
/// Its groups are a field whose value is used, in two spellings, and one that is only asked about, in two.
static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?x-u) \b ([a-zA-Z]\w*(?:\.\w+)?) \._(?:(?:rendered_|linked_|filterable_)?value|link)\b
        | \b row\[['"] ([\w.]+) ['"]\]
        | \b ([a-zA-Z]\w*(?:\.\w+)?) \._(?:in_query|is_selected|is_filtered|parameter_value)\b
        | \b _filters\[['"] ([\w.]+) ['"]\]"#;
    Regex::new(pattern).expect("it is valid")
});

/// The texts of a field in which Liquid may stand.
fn templates(field: &Item) -> Vec<&Item> {
    let mut all: Vec<_> = ["html", "label"].into_iter().filter_map(|key| field.child(key)).collect();
    let mut open: Vec<_> = field.all("link").chain(field.all("action")).collect();
    while let Some(item) = open.pop() {
        all.push(item);
        open.extend(&item.children);
    }
    all
}

impl<'a> Scope<'a> {
    /// Looker adds a field to the query if its value is shown with this one's. The others need only be there.
    pub(super) fn mentions(&self, field: &'a Item) -> Vec<Formula> {
        let mut shown = Trace::default();
        let mut missing: Trace =
            self.lacking(field.list("required_fields")).into_iter().map(|(view, name)| view.trace_of(name)).collect();
        let tags = templates(field).into_iter().flat_map(|template| TAG.find_iter(&template.value));
        for found in tags.flat_map(|tag| VARIABLE.captures_iter(tag.as_str())) {
            let Some((group, name)) = (1..=4).find_map(|group| Some((group, found.get(group)?.as_str()))) else {
                continue;
            };
            let Some((view, name)) = self.holder(name) else { continue };
            match view.field(name) {
                Some((_, block)) if group <= 2 && !std::ptr::eq(&raw const **block, field) => {
                    shown.add(view.trace_of(name));
                }
                None if lacks(view, name) => missing.add(view.trace_of(name)),
                _ => {}
            }
        }
        let named = [("shown with it", shown), ("named by it", missing)].into_iter();
        let named = named.filter(|(_, trace)| !trace.is_empty());
        named.map(|(text, trace)| Formula::new(text, trace.used_in(Transform::Conditional))).collect()
    }

    /// A drill menu or a list of suggestions has no part in any value, and queries run even if it names a field in
    /// vain. So each such name is one gap of the view.
    pub(super) fn stale_menus(&self, view: &'a Item) -> Trace {
        let names = view.children.iter().map(AsRef::as_ref).chain([view]).flat_map(|block: &Item| {
            // With an explore of its own, the dimension is of that one.
            let suggested = block.get("suggest_dimension").filter(|_| block.child("suggest_explore").is_none());
            block.list("drill_fields").chain(suggested)
        });
        let gap = |(view, name): (&View, &str)| {
            let name = quoted(&format!("{}.{name}", view.id));
            Trace::unknown_source(format!("there is no field {name}, which it drills into or takes suggestions from"))
        };
        self.lacking(names).into_iter().map(gap).collect()
    }

    /// Those of these fields, and of the members of these sets, that are not there.
    fn lacking(&self, entries: impl Iterator<Item = &'a str>) -> Vec<(&'a View, &'a str)> {
        let Some((own, _)) = self.view else { return Vec::new() };
        let mut open: Vec<_> = entries.map(|entry| (own, entry)).collect();
        let mut seen = FxHashSet::default();
        let mut missing = Vec::new();
        while let Some((home, entry)) = open.pop() {
            let found = if entry.contains('.') { self.holder(entry) } else { Some((home, entry)) };
            let Some((view, name)) = found.filter(|_| !entry.starts_with('-')) else { continue };
            match name.strip_suffix('*') {
                None => missing.extend(lacks(view, name).then_some((view, name))),
                Some(set) if seen.insert((&view.id, set)) => {
                    let sets = view.definition.item.all("set").filter(|own| own.value == set);
                    open.extend(sets.flat_map(|set| set.list("fields")).map(|entry| (view, entry)));
                }
                Some(_) => {}
            }
        }
        missing
    }
}

fn lacks(view: &View, name: &str) -> bool {
    let is_named = |block: &Item| block.value == name || block.list("alias").any(|alias| alias == name);
    view.field(name).is_none()
        && view.definition.lack.is_none()
        && !view.fields.iter().any(|(_, block)| is_named(block))
}
