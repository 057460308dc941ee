//! Power BI, Tableau and LookML: pieces of each language in, edges out.
//!
//! An edge is `column <- table.column`. `~` marks an indirect one, `?` one that counts only if the table has the column,
//! `|` a choice of tables, and `!` a gap. `*` stands for the rows.

mod fuzz;
mod lookml;
mod powerbi;
mod tableau;

use std::collections::{BTreeMap, BTreeSet};

use lineage_connectors::formats::Importer;
use lineage_connectors::input::Input;
use lineage_connectors::items::{Formulas, Item, Reference};
use lineage_connectors::runner::{NoProgress, Run, RunOptions, Summary};
use lineage_connectors::sink::ListSink;
use lineage_model::Presence;
use serde_json::{Value, json};

struct Found {
    items: Vec<Item>,
    summary: Summary,
}

fn import(format: &str, files: &[(&str, &str)]) -> Found {
    import_with(format, files, &json!({}))
}

fn import_with(format: &str, files: &[(&str, &str)], settings: &Value) -> Found {
    let inputs: Vec<_> = files.iter().map(|(name, text)| Input::text(name, (*text).to_owned())).collect();
    let mut sink = ListSink::default();
    let run = Run { inputs: &inputs, options: RunOptions::default(), sink: &mut sink, progress: &NoProgress };
    let summary = Importer::named(format).unwrap().import(settings, run).unwrap();
    Found { items: sink.into_items(), summary }
}

fn source(formulas: &Formulas, reference: &Reference) -> Option<String> {
    let tables = reference.tables.iter().map(|place| &formulas.tables[*place as usize]);
    let is_own = |catalog: &str| formulas.output.starts_with(&format!("{catalog}."));
    let tables =
        tables.map(|it| if it.catalog.as_deref().is_some_and(is_own) { it.name.to_string() } else { it.to_string() });
    let indirect = if reference.kind.is_some() { "~" } else { "" };
    let doubtful = if reference.presence == Some(Presence::Possible) { "?" } else { "" };
    Some(format!("{indirect}{doubtful}{}.{}", tables.collect::<Vec<_>>().join("|"), reference.column.as_ref()?))
}

impl Found {
    /// Into the asset whose name ends so, in the order of their columns' names, and then its gaps.
    fn edges(&self, asset: &str) -> Vec<String> {
        assert_eq!(self.summary.skipped, [""; 0]);
        let mut sources = BTreeMap::<_, BTreeSet<_>>::new();
        let mut gaps = Vec::new();
        for formulas in self.formulas().filter(|it| it.output.trim_end_matches('"').ends_with(asset)) {
            for formula in &formulas.formulas {
                let own = formula.references.iter().filter_map(|reference| source(formulas, reference));
                sources.entry(formula.to.clone().unwrap_or("(needs)".into())).or_default().extend(own);
            }
            gaps.extend(
                formulas.gaps.iter().flatten().map(|gap| format!("! {}", gap.message.split(" (in ").next().unwrap())),
            );
        }
        let edges = sources.into_iter().filter(|(_, sources)| !sources.is_empty());
        edges.map(|(to, sources)| format!("{to} <- {}", Vec::from_iter(sources).join(", "))).chain(gaps).collect()
    }

    fn formulas(&self) -> impl Iterator<Item = &Formulas> {
        self.items.iter().filter_map(|item| if let Item::Task(task) = item { task.formulas.as_ref() } else { None })
    }

    /// Each with its catalog and schema.
    fn sql(&self) -> Vec<String> {
        let all =
            self.items.iter().filter_map(|item| if let Item::Task(task) = item { task.sql.as_ref() } else { None });
        let words = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
        all.map(|sql| format!("{}: {}", sql.catalog.as_deref().unwrap_or("?"), words(&sql.text))).collect()
    }

    fn as_json(&self) -> String {
        json!(self.items).to_string()
    }
}

/// Reports all cases that fail, not only the first.
#[track_caller]
fn check_all<'a>(cases: impl IntoIterator<Item = (&'a str, Vec<String>, &'a str)>) {
    let wrong = cases.into_iter().filter(|(_, found, expected)| found.join("; ") != *expected);
    let wrong: Vec<_> = wrong
        .map(|(case, found, expected)| format!("{case}\n  expected: {expected}\n  found:    {}", found.join("; ")))
        .collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
