//! A check's result for people: as text, or as Markdown for a pull request.

use lineage_model::{counted, into_set};
use serde_json::Value;

use crate::cli::client::{items, joined, text};
use crate::cli::output::{Table, titled, words};
use crate::cli::report::classified::place;
use crate::cli::report::violations;

pub fn written(found: &Value, markdown: bool) -> String {
    let (title, heading) = if markdown { ("## Lineage check: ", "### ") } else { ("", "") };
    let mut written = format!("{title}{}\n\n{}\n", text(&found["verdict"]), headline(found));
    let sections = [
        ("breaks", "What breaks", breaks(found)),
        ("violations", "Classes that must not meet", violations::table(items(&found["violations"]["nodes"]))),
        ("gaps", "What could not be checked", gaps(found)),
        ("effects", "What changes", effects(found)),
    ];
    for (field, name, table) in sections.iter().filter(|(field, ..)| count(found, field) > 0) {
        let (gap, table) = if markdown { ("\n", table.markdown()) } else { ("", table.aligned()) };
        written += &format!("\n{heading}{name}\n{gap}{table}");
        let left_out = count(found, field) - items(&found[field]["nodes"]).count();
        if left_out > 0 {
            written += &format!("{gap}… and {left_out} more; --limit shows them.\n");
        }
    }
    written
}

fn count(found: &Value, field: &str) -> usize {
    found[field]["totalCount"].as_u64().unwrap_or_default() as usize
}

fn headline(found: &Value) -> String {
    let kinds = [("breaks", "break"), ("violations", "new violation"), ("gaps", "gap")].into_iter();
    let counts =
        kinds.filter(|(field, _)| count(found, field) > 0).map(|(field, noun)| counted(count(found, field), noun));
    let mut sentences = vec![counts.collect::<Vec<_>>().join(", ")];
    if found["verdict"] == "SAFE" {
        sentences.push("Nothing that the graph knows of would break".into());
    }
    if found["reachesHidden"] == true {
        sentences.push("Some reasons lie in parts of the graph that you may not see".into());
    }
    sentences.retain(|sentence| !sentence.is_empty());
    sentences.join(". ") + "."
}

fn task_and_line(found: &Value) -> String {
    text(&found["task"]["name"]).to_owned() + &found["line"].as_u64().map(|line| format!(":{line}")).unwrap_or_default()
}

pub fn breaks(found: &Value) -> Table {
    let mut table = Table::new(&["asset", "kind", "why", "task", "owners"]);
    for it in items(&found["breaks"]["nodes"]) {
        let asset = &it["asset"];
        table.push(vec![
            titled(asset),
            words(&asset["kind"]),
            text(&it["summary"]).into(),
            task_and_line(it),
            joined(&asset["owners"]),
        ]);
    }
    table
}

fn gaps(found: &Value) -> Table {
    let mut table = Table::new(&["task", "gap"]);
    for it in items(&found["gaps"]["nodes"]) {
        table.push(vec![task_and_line(it), text(&it["message"]).into()]);
    }
    table
}

fn effects(found: &Value) -> Table {
    let mut table = Table::new(&["name", "change", "before", "after"]);
    for it in items(&found["effects"]["nodes"]) {
        let [before, after] = [&it["before"], &it["after"]].map(joined);
        table.push(match text(&it["kind"]) {
            "ACCESS" => {
                let everyone = |groups: String| if groups == "*" { "everyone".into() } else { groups };
                vec![place(it).into(), access(&it["before"], &it["after"]), everyone(before), everyone(after)]
            }
            _ => vec![place(it).into(), words(&it["kind"]), before, after],
        });
    }
    table
}

/// Who gains and who loses the right to select.
fn access(before: &Value, after: &Value) -> String {
    let only_in = |one: &Value, other: &Value| {
        let [one, other] = [one, other].map(|groups| into_set(items(groups).map(text)));
        let groups = one.into_iter().filter(|group| !other.contains(group) && !other.contains(&"*"));
        groups.map(|group| if group == "*" { "all others" } else { group }).collect::<Vec<_>>().join(", ")
    };
    let parts = [("gained", only_in(after, before)), ("lost", only_in(before, after))].into_iter();
    let parts = parts.filter(|(_, groups)| !groups.is_empty()).map(|(verb, groups)| format!("{verb} by {groups}"));
    format!("access {}", parts.collect::<Vec<_>>().join("; "))
}
