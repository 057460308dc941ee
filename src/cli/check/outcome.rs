//! A check's result for people: as text, or as Markdown for a pull request.

use lineage_model::{counted, into_set};

use super::check_change::CheckChangeCheck as Outcome;
use crate::cli::output::{Table, titled, words};
use crate::cli::report::violations::violations_table;

pub fn written(found: &Outcome, markdown: bool) -> String {
    let (title, heading) = if markdown { ("## Lineage check: ", "### ") } else { ("", "") };
    let mut written = format!("{title}{}\n\n{}\n", found.verdict, headline(found));
    let violations = violations_table!(&found.violations.nodes);
    let sections = [
        ("What breaks", breaks(found), found.breaks.nodes.len(), found.breaks.total_count),
        ("Classes that must not meet", violations, found.violations.nodes.len(), found.violations.total_count),
        ("What could not be checked", gaps(found), found.gaps.nodes.len(), found.gaps.total_count),
        ("What changes", effects(found), found.effects.nodes.len(), found.effects.total_count),
    ];
    for (name, table, shown, total) in sections.into_iter().filter(|(.., total)| *total > 0) {
        let (gap, table) = if markdown { ("\n", table.markdown()) } else { ("", table.aligned()) };
        written += &format!("\n{heading}{name}\n{gap}{table}");
        let left_out = total - shown as i64;
        if left_out > 0 {
            written += &format!("{gap}… and {left_out} more; --limit shows them.\n");
        }
    }
    written
}

fn headline(found: &Outcome) -> String {
    let totals = [
        (found.breaks.total_count, "break"),
        (found.violations.total_count, "new violation"),
        (found.gaps.total_count, "gap"),
    ];
    let counts = totals.into_iter().filter(|(total, _)| *total > 0).map(|(total, noun)| counted(total as usize, noun));
    let mut sentences = vec![counts.collect::<Vec<_>>().join(", ")];
    if found.verdict == "SAFE" {
        sentences.push("Nothing that the graph knows of would break".into());
    }
    if found.reaches_hidden {
        sentences.push("Some reasons lie in parts of the graph that you may not see".into());
    }
    sentences.retain(|sentence| !sentence.is_empty());
    sentences.join(". ") + "."
}

fn task_and_line(task: Option<&String>, line: Option<i64>) -> String {
    task.cloned().unwrap_or_default() + &line.map(|line| format!(":{line}")).unwrap_or_default()
}

pub fn breaks(found: &Outcome) -> Table {
    let mut table = Table::new(&["asset", "kind", "why", "task", "owners"]);
    for broken in &found.breaks.nodes {
        let [name, kind, owners] = broken.asset.as_ref().map_or_else(Default::default, |asset| {
            [titled(&asset.name, &asset.title, &asset.object), words(&asset.kind), asset.owners.join(", ")]
        });
        let task = task_and_line(broken.task.as_ref().map(|task| &task.name), broken.line);
        table.push(vec![name, kind, broken.summary.clone(), task, owners]);
    }
    table
}

fn gaps(found: &Outcome) -> Table {
    let mut table = Table::new(&["task", "gap"]);
    for gap in &found.gaps.nodes {
        table.push(vec![task_and_line(gap.task.as_ref().map(|task| &task.name), gap.line), gap.message.clone()]);
    }
    table
}

fn effects(found: &Outcome) -> Table {
    let mut table = Table::new(&["name", "change", "before", "after"]);
    for effect in &found.effects.nodes {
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
