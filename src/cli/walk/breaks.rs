//! Why `lineage path` finds no route.

use self::breaks::{BreaksPathBreaks as Break, PathBreakKind};
use crate::cli::client::Client;
use crate::cli::graphql::operation;
use crate::cli::output::tell;

operation!(Breaks, "src/cli/walk/breaks.graphql");

fn ask(client: &Client, ends: [&str; 2], as_of: Option<&str>) -> anyhow::Result<Vec<Break>> {
    let [from, to] = ends.map(String::from);
    Ok(client.run::<Breaks>(breaks::Variables { from, to, as_of: as_of.map(String::from) })?.path_breaks)
}

pub fn explain(client: &Client, ends: [&str; 2], as_of: Option<&str>) -> anyhow::Result<()> {
    let breaks = ask(client, ends, as_of)?;
    match breaks.first() {
        None => tell("note", "there is no route, and no known break lies between them"),
        Some(first) if first.kind == PathBreakKind::Reversed => {
            tell("note", "there is no route this way, but there is one the other way round");
        }
        Some(first) if first.completes_route => {
            tell("note", "there is no route; mending this would give one");
            tell_all(&breaks);
        }
        Some(_) => {
            tell("note", "there is no route, and no one fix is known to give one; the likeliest break comes first");
            tell_all(&breaks);
        }
    }
    Ok(())
}

/// A break can be why an end is not in the graph at all. The caller has an error of its own to report.
pub fn explain_missing_end(client: &Client, ends: [&str; 2], as_of: Option<&str>) {
    tell_all(&ask(client, ends, as_of).unwrap_or_default());
}

/// Breaks that have one fix are followed by it once.
fn tell_all(breaks: &[Break]) {
    for group in breaks.chunk_by(|a, b| (&a.fix, &a.command) == (&b.fix, &b.command)) {
        for it in group {
            tell("break", &it.message);
        }
        tell("fix", &group[0].fix);
        if let Some(command) = &group[0].command {
            tell("run", command);
        }
    }
}
