//! `lineage fork`

use clap::Args;
use lineage_model::into_set;
use serde_json::{Value, json};

use super::client::{Capability, Client, items, text};
use super::output::{Format, Table, located, markdown_text, plain, print_json, tell, words};
use super::{Options, Status, print};

const FORK: &str = "query($left: String!, $right: String!, $asOf: Moment) {
  fork(left: $left, right: $right, asOf: $asOf) { reachesHidden points { fullName } left { ...branch } right { ...branch } }
}
fragment branch on Branch {
  column { fullName }
  upstream { gaps { nodes { message line task { name } } } }
  steps {
    asset { name } column { name } sources { name fullName } transform expression shared
    task { name } taskVersion { number author at }
  }
}";

/// A longer line of a branch is wrapped, so that the two fit side by side.
const WIDTH: usize = 58;

#[derive(Args)]
pub struct Fork {
    /// A column's full name
    #[arg(value_name = "A")]
    left: String,
    /// Another column's full name
    #[arg(value_name = "B")]
    right: String,
    /// Read the graph as it was at this time or revision, or this long ago
    #[arg(long, value_name = "MOMENT", value_parser = super::moment)]
    as_of: Option<String>,
}

impl Fork {
    pub fn run(self, options: &Options) -> anyhow::Result<Status> {
        let client = Client::connect(options, Capability::Data)?;
        let fork =
            client.call(FORK, json!({ "left": self.left, "right": self.right, "asOf": self.as_of }))?["fork"].take();
        let branches = [&fork["left"], &fork["right"]];
        match options.format {
            Format::Json => print_json(&fork),
            Format::Table => print(&format!("{}\n\n{}", plain(&headline(&fork)), side_by_side(branches))),
            Format::Markdown => print(&format!("{}\n\n{}", markdown_text(&headline(&fork)), rows(branches).markdown())),
            format => rows(branches).print(format),
        }?;
        let gaps = branches.iter().flat_map(|branch| items(&branch["upstream"]["gaps"]["nodes"]));
        for gap in into_set(gaps.map(located)).iter() {
            tell("warning", gap);
        }
        if fork["reachesHidden"] == true {
            tell("note", "part of their lineage is hidden from you");
        }
        Ok(Status::Done)
    }
}

fn names(columns: &Value, field: &str) -> String {
    items(columns).map(|column| text(&column[field])).collect::<Vec<_>>().join(", ")
}

fn headline(fork: &Value) -> String {
    match names(&fork["points"], "fullName") {
        points if points.is_empty() => "They have no source in common.".into(),
        points => format!("They part after {points}."),
    }
}

/// `revenue = sum(amount)` or `filter: status <> 'refunded'`
fn action(step: &Value) -> String {
    let sources = names(&step["sources"], "name");
    let transform = words(&step["transform"]);
    match (step["column"]["name"].as_str(), step["expression"].as_str()) {
        (Some(column), Some(expression)) => format!("{column} = {expression}"),
        (Some(column), None) if sources.is_empty() => format!("{column} starts here"),
        (Some(column), None) if transform == "identity" => format!("{column} = {sources}"),
        (Some(column), None) => format!("{column} from {sources}"),
        (None, expression) => format!("{transform}: {}", expression.unwrap_or(&sources)),
    }
}

/// `orders.sql v2, by ana, 2025-03-01`
fn history(step: &Value) -> String {
    let task = text(&step["task"]["name"]);
    let since = &step["taskVersion"];
    let Some(number) = since["number"].as_u64() else { return task.into() };
    let author = since["author"].as_str().map(|author| format!(", by {author}")).unwrap_or_default();
    format!("{task} v{number}{author}, {}", text(&since["at"]).get(..10).unwrap_or_default())
}

fn rows(branches: [&Value; 2]) -> Table {
    let mut table = Table::new(&["branch", "asset", "step", "in_both", "since"]);
    for (side, branch) in ["A", "B"].into_iter().zip(branches) {
        for step in items(&branch["steps"]) {
            let shared = if step["shared"] == true { "yes" } else { "no" };
            table.push(vec![
                side.into(),
                text(&step["asset"]["name"]).into(),
                action(step),
                shared.into(),
                history(step),
            ]);
        }
    }
    table
}

/// Each asset with its steps. Those that the other branch lacks are marked.
fn lines(branch: &Value) -> Vec<String> {
    let name = text(&branch["column"]["fullName"]);
    let mut lines = wrapped("", name);
    let steps = items(&branch["steps"]).collect::<Vec<_>>();
    lines.push("─".repeat(WIDTH));
    for in_asset in steps.chunk_by(|a, b| a["asset"] == b["asset"]) {
        lines.extend(wrapped("", text(&in_asset[0]["asset"]["name"])));
        for of_version in in_asset.chunk_by(|a, b| history(a) == history(b)) {
            for step in of_version {
                lines.extend(wrapped(if step["shared"] == true { "    " } else { "  * " }, &action(step)));
            }
            lines.extend(wrapped("      ", &history(of_version[0])));
        }
    }
    lines
}

fn wrapped(prefix: &str, text: &str) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in plain(text).split_whitespace() {
        match lines.last_mut() {
            Some(line) if line.chars().count() + word.chars().count() < WIDTH => *line += &format!(" {word}"),
            Some(_) => lines.push(format!("{:indent$}{word}", "", indent = prefix.len() + 2)),
            None => lines.push(format!("{prefix}{word}")),
        }
    }
    lines
}

fn side_by_side(branches: [&Value; 2]) -> String {
    let [left, right] = branches.map(lines);
    let row = |place: usize| {
        let [left, right] = [&left, &right].map(|lines| lines.get(place).map_or("", String::as_str));
        format!("{left:WIDTH$}   {right}").trim_end().to_owned() + "\n"
    };
    (0..left.len().max(right.len())).map(row).collect::<String>() + "\n* only in this branch\n"
}
