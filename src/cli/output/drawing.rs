//! A piece of the graph as a tree, a list of edges or a diagram.

use std::collections::{HashMap, HashSet};
use std::fmt::Write;

use lineage_model::Direction;
use serde::Serialize;

use super::{Format, Table, plain, print_json, shortened, wire_name, words};
use crate::cli::{Status, print};

#[derive(Serialize)]
pub struct Drawing {
    /// The first is the root of a tree.
    pub nodes: Vec<Node>,
    pub edges: Vec<Edge>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Node {
    pub name: String,
    /// An asset's.
    pub kind: Option<String>,
    /// A column's.
    pub data_type: Option<String>,
    /// Shown in brackets after the name.
    #[serde(skip)]
    pub remark: Option<String>,
    pub title: Option<String>,
    pub depth: u64,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Edge {
    pub from: String,
    pub to: String,
    pub tasks: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub transform: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expression: Option<String>,
    /// Why it was added by hand.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    pub assumed: bool,
    pub through_hidden: bool,
}

impl Node {
    /// Its title is shown only where that says more than the last part of its name, `object`.
    pub fn asset(name: &str, kind: &impl Serialize, title: &str, object: &str, depth: u64) -> Self {
        let remark = Some(words(kind)).filter(|kind| kind != "table");
        let title = (title != object).then(|| title.into());
        Self { name: name.into(), kind: Some(wire_name(kind)), data_type: None, remark, title, depth }
    }

    pub fn column(name: &str, data_type: Option<String>, depth: u64) -> Self {
        Self { name: name.into(), remark: data_type.clone(), data_type, depth, ..Self::default() }
    }

    fn label(&self) -> String {
        let title = self.title.as_ref().map(|title| format!(" “{title}”")).unwrap_or_default();
        let remark = self.remark.as_ref().map(|remark| format!(" [{remark}]")).unwrap_or_default();
        plain(&format!("{}{title}{remark}", self.name))
    }
}

impl Edge {
    fn is_indirect(&self) -> bool {
        self.kind.as_deref() == Some("INDIRECT")
    }

    fn is_weak(&self) -> bool {
        self.assumed || self.through_hidden || self.is_indirect()
    }

    /// What there is to know besides its ends and its tasks.
    fn note(&self) -> String {
        let transform = self.transform.as_deref().unwrap_or_default().to_lowercase().replace('_', " ");
        let notes = [
            self.through_hidden.then(|| "through hidden assets".to_owned()),
            self.assumed.then(|| "assumed".to_owned()),
            self.is_indirect()
                .then(|| if transform == "unknown" { "indirect".to_owned() } else { format!("indirect: {transform}") }),
            self.reason.as_ref().map(|reason| format!("by hand: {reason}")),
            self.expression.clone(),
        ];
        notes.into_iter().flatten().collect::<Vec<_>>().join("; ")
    }

    /// Short enough for one line or one arrow.
    fn label(&self) -> String {
        const MAX_LENGTH: usize = 100;
        let tasks = (!self.tasks.is_empty() && self.kind.is_none()).then(|| format!("via {}", self.tasks.join(", ")));
        let label = plain(
            &tasks.into_iter().chain(Some(self.note()).filter(|note| !note.is_empty())).collect::<Vec<_>>().join("; "),
        );
        shortened(&label, MAX_LENGTH)
    }
}

impl Drawing {
    /// A tree grows from the first node in `direction`.
    pub fn print(&self, format: Format, direction: Direction) -> anyhow::Result<Status> {
        match format {
            Format::Table => print(&self.tree(direction)),
            Format::Json => print_json(self),
            Format::Mermaid => print(&self.mermaid()),
            Format::Dot => print(&self.dot()),
            Format::Csv | Format::Markdown | Format::Github => {
                let mut table = Table::new(&["source", "target", "task", "note"]);
                for edge in self.edges.iter() {
                    table.push(vec![edge.from.clone(), edge.to.clone(), edge.tasks.join("; "), edge.note()])
                }
                table.print(format)
            }
        }
    }

    /// Each node is opened once, where it is nearest to the root. Iterative, since a chain can be very long.
    fn tree(&self, direction: Direction) -> String {
        let nodes: HashMap<_, _> = self.nodes.iter().map(|node| (node.name.as_str(), node)).collect();
        let mut children = HashMap::<_, Vec<_>>::new();
        for edge in &self.edges {
            let (parent, child) =
                if direction == Direction::Upstream { (&edge.to, &edge.from) } else { (&edge.from, &edge.to) };
            children.entry(parent.as_str()).or_default().extend(nodes.get(child.as_str()).map(|child| (*child, edge)));
        }
        let Some(root) = self.nodes.first() else { return String::new() };
        let mut text = root.label() + "\n";
        let mut opened = HashSet::from([root.name.as_str()]);
        let below = |node: &Node| children.get(node.name.as_str()).map(Vec::as_slice).unwrap_or_default();
        let mut path = vec![(root, below(root))];
        while let Some((parent, rest)) = path.last_mut() {
            let Some(((node, edge), later)) = rest.split_first() else {
                path.pop();
                continue;
            };
            *rest = later;
            let opens = node.depth == parent.depth + 1 && opened.insert(&node.name);
            let mark = match () {
                () if opens || below(node).is_empty() => "",
                () if path.iter().any(|(above, _)| above.name == node.name) => " (cycle)",
                () if opened.contains(node.name.as_str()) => " (see above)",
                () => " (see below)",
            };
            text.extend(path[..path.len() - 1].iter().map(|(_, rest)| if rest.is_empty() { "   " } else { "│  " }));
            let line =
                format!("{} {}{mark}  {}", if later.is_empty() { "└─" } else { "├─" }, node.label(), edge.label());
            writeln!(text, "{}", line.trim_end()).ok();
            path.extend(opens.then(|| (*node, below(node))));
        }
        text
    }

    /// Nodes get ids of our own, so that no name is ever read as syntax.
    fn numbered_edges(&self) -> impl Iterator<Item = (usize, usize, &Edge)> {
        let numbers: HashMap<_, _> = self.nodes.iter().enumerate().map(|(number, node)| (&node.name, number)).collect();
        self.edges.iter().filter_map(move |edge| Some((*numbers.get(&edge.from)?, *numbers.get(&edge.to)?, edge)))
    }

    pub fn mermaid(&self) -> String {
        let is_harmless = |c: char| c.is_alphanumeric() || " ._-,()/+*='@“”…".contains(c);
        let escaped = |text: String| {
            text.chars()
                .map(|c| if is_harmless(c) { c.to_string() } else { format!("#{};", u32::from(c)) })
                .collect::<String>()
        };
        let mut text = String::from("flowchart LR\n");
        for (number, node) in self.nodes.iter().enumerate() {
            writeln!(text, "  n{number}[\"{}\"]", escaped(node.label())).ok();
        }
        for (from, to, edge) in self.numbered_edges() {
            let label =
                Some(edge.label()).filter(|label| !label.is_empty()).map(|label| format!("|\"{}\"|", escaped(label)));
            writeln!(
                text,
                "  n{from} {}{} n{to}",
                if edge.is_weak() { "-.->" } else { "-->" },
                label.unwrap_or_default()
            )
            .ok();
        }
        text
    }

    fn dot(&self) -> String {
        let escaped = |text: String| text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;");
        let mut text = String::from("digraph lineage {\n  rankdir=LR;\n  node [shape=box];\n");
        for (number, node) in self.nodes.iter().enumerate() {
            writeln!(text, "  n{number} [label=\"{}\"];", escaped(node.label())).ok();
        }
        for (from, to, edge) in self.numbered_edges() {
            writeln!(
                text,
                "  n{from} -> n{to} [label=\"{}\"{}];",
                escaped(edge.label()),
                if edge.is_weak() { ", style=dashed" } else { "" }
            )
            .ok();
        }
        text + "}\n"
    }
}
