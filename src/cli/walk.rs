//! `lineage upstream`, `downstream` and `path`

use clap::Args;
use lineage_model::{Direction, FullName, counted};
use serde_json::{Value, json};

use super::client::{Capability, Client, items, text};
use super::output::{Drawing, Edge, Format, Node, print_json, tell, words};
use super::{Options, Status};

const PAGE_INFO: &str = "pageInfo { hasNextPage endCursor }";

/// How assets and columns differ in the API.
struct Level {
    root: &'static str,
    reached: &'static str,
    edges: &'static str,
    node_fields: &'static str,
    edge_fields: &'static str,
}

const ASSETS: Level = Level {
    root: "asset",
    reached: "assets",
    edges: "assetEdges",
    node_fields: "name kind title object",
    edge_fields: "from { name } to { name } throughHidden assumed flows(first: 5) { nodes { task { name } reason } }",
};

const COLUMNS: Level = Level {
    root: "column",
    reached: "columns",
    edges: "columnEdges",
    node_fields: "name: fullName dataType",
    edge_fields: "from { name: fullName } to { name: fullName } throughHidden kind transform expression task { name }",
};

impl Level {
    /// The level of a name, and the asset or column that bears it.
    fn find(client: &Client, name: &str, as_of: Option<&str>) -> anyhow::Result<(&'static Self, Value)> {
        let Ok(parsed) = FullName::parse(name) else { return Err(client.not_found("asset or column", name)) };
        let level = if parsed.column.is_some() { &COLUMNS } else { &ASSETS };
        let document = format!(
            "query($name: String!, $asOf: Moment) {{ found: {}(name: $name, asOf: $asOf) {{ {} }} }}",
            level.root, level.node_fields
        );
        match client.call(&document, json!({ "name": name, "asOf": as_of }))?["found"].take() {
            Value::Null => Err(client.not_found_at(level.root, name, as_of)),
            found => Ok((level, found)),
        }
    }
}

pub(super) fn node(value: &Value, depth: u64) -> Node {
    let [kind, data_type] = ["kind", "dataType"].map(|field| value[field].as_str().map(String::from));
    let remark = kind.as_ref().filter(|kind| *kind != "TABLE").map(|_| words(&value["kind"])).or(data_type.clone());
    let title = value["title"].as_str().filter(|_| value["title"] != value["object"]).map(String::from);
    Node { name: text(&value["name"]).into(), kind, data_type, remark, title, depth }
}

pub(super) fn edge(value: &Value) -> Edge {
    let flows = || items(&value["flows"]["nodes"]);
    let tasks = flows().map(|flow| &flow["task"]).chain([&value["task"]]).filter_map(|task| task["name"].as_str());
    Edge {
        from: text(&value["from"]["name"]).into(),
        to: text(&value["to"]["name"]).into(),
        tasks: lineage_model::into_set(tasks.map(String::from)),
        kind: value["kind"].as_str().map(String::from),
        transform: value["transform"].as_str().map(String::from),
        expression: value["expression"].as_str().map(String::from),
        reason: flows().find_map(|flow| flow["reason"].as_str()).map(String::from),
        assumed: value["assumed"] == true,
        through_hidden: value["throughHidden"] == true,
    }
}

#[derive(Args)]
pub struct Walk {
    /// An asset (catalog.schema.object) or a column (catalog.schema.object.column)
    name: String,
    /// The most hops to follow [default: all]
    #[arg(long, value_name = "N")]
    depth: Option<u16>,
    /// For a column, also follow filters, joins and conditions
    #[arg(long)]
    indirect: bool,
    /// Read the graph as it was at this time or revision, or this long ago
    #[arg(long, value_name = "MOMENT", value_parser = super::moment)]
    as_of: Option<String>,
}

impl Walk {
    pub fn run(self, options: &Options, direction: Direction) -> anyhow::Result<Status> {
        let client = Client::connect(options, Capability::Data)?;
        let (level, start) = Level::find(&client, &self.name, self.as_of.as_deref())?;
        let way = lineage_model::in_words(direction);
        let indirect = if self.indirect && level.root == COLUMNS.root { ", indirect: true" } else { "" };
        let document = |variables: &str, selection: &str| {
            format!(
                "query($name: String!, $asOf: Moment, $depth: Int{variables}) {{ start: {}(name: $name, asOf: $asOf) {{ walk: {way}(depth: $depth{indirect}) {{ {selection} }} }} }}",
                level.root
            )
        };
        let variables = json!({ "name": self.name, "depth": self.depth, "asOf": self.as_of });
        let all = |list: &str, member: &str, fields: &str| {
            let selection =
                format!("list: {list}(first: 5000, after: $after) {{ {member} {{ {fields} }} {PAGE_INFO} }}");
            client.all(&document(", $after: String", &selection), variables.clone(), "/start/walk/list", member)
        };

        let reached = all(level.reached, "edges", &format!("depth node {{ {} }}", level.node_fields))?;
        let reached = reached.iter().map(|item| node(&item["node"], item["depth"].as_u64().unwrap_or_default()));
        let drawing = Drawing {
            nodes: std::iter::once(node(&start, 0)).chain(reached).collect(),
            edges: all(level.edges, "nodes", level.edge_fields)?.iter().map(edge).collect(),
        };
        let rest = "truncated reachesHidden gaps { totalCount nodes { code message line task { name } } }";
        let rest = client.call(&document("", rest), variables)?["start"]["walk"].take();

        if options.format == Format::Json {
            let Drawing { nodes, edges } = &drawing;
            let truncated = &rest["truncated"];
            let hidden = &rest["reachesHidden"];
            let gaps = &rest["gaps"]["nodes"];
            return print_json(&json!({
                "start": nodes[0].name, "direction": way, level.reached: nodes[1..], "edges": edges,
                "truncated": truncated, "reachesHidden": hidden, "gaps": gaps,
            }));
        }
        drawing.print(options.format, direction)?;
        tell("note", &format!("{} {way}", counted(drawing.nodes.len() - 1, level.root)));
        tell_unknowns(&rest);
        Ok(Status::Done)
    }
}

/// Says what an answer does not know, from its `truncated`, `reachesHidden` and `gaps`.
pub(super) fn tell_unknowns(answer: &Value) {
    const MAX_GAPS: usize = 10;
    if answer["truncated"] == true {
        tell("note", "there is more beyond this depth");
    }
    if answer["reachesHidden"] == true {
        tell("note", "it also reaches what you may not see");
    }
    for gap in items(&answer["gaps"]["nodes"]).take(MAX_GAPS) {
        tell("gap", &super::output::located(gap));
    }
    if let Some(more) = answer["gaps"]["totalCount"]
        .as_u64()
        .and_then(|total| total.checked_sub(MAX_GAPS as u64))
        .filter(|more| *more > 0)
    {
        tell("gap", &format!("and {more} more"));
    }
}

#[derive(Args)]
pub struct Route {
    /// The asset or column that the data comes from
    from: String,
    /// The asset or column that it reaches
    to: String,
    /// Read the graph as it was at this time or revision, or this long ago
    #[arg(long, value_name = "MOMENT", value_parser = super::moment)]
    as_of: Option<String>,
}

impl Route {
    pub fn run(self, options: &Options) -> anyhow::Result<Status> {
        let client = Client::connect(options, Capability::Data)?;
        let (level, start) = Level::find(&client, &self.from, self.as_of.as_deref())?;
        Level::find(&client, &self.to, self.as_of.as_deref())?;
        let edges = level.edges;
        let edge_fields = level.edge_fields;
        let node_fields = level.node_fields;
        let document = format!(
            "query($from: String!, $to: String!, $asOf: Moment) {{ path(from: $from, to: $to, asOf: $asOf) {{ hops: {edges} {{ {edge_fields} end: to {{ {node_fields} }} }} }} }}"
        );
        let path =
            client.call(&document, json!({ "from": self.from, "to": self.to, "asOf": self.as_of }))?["path"].take();
        if path.is_null() {
            let flows_back = !client
                .call(&document, json!({ "from": self.to, "to": self.from, "asOf": self.as_of }))?["path"]
                .is_null();
            tell(
                "note",
                if flows_back {
                    "there is no route this way, but there is one the other way round"
                } else {
                    "there is no route"
                },
            );
            return if options.format == Format::Json { print_json(&Value::Null) } else { Ok(Status::Done) };
        }
        let ends = items(&path["hops"]).zip(1..).map(|(hop, depth)| node(&hop["end"], depth));
        let drawing = Drawing {
            nodes: std::iter::once(node(&start, 0)).chain(ends).collect(),
            edges: items(&path["hops"]).map(edge).collect(),
        };
        drawing.print(options.format, Direction::Downstream)
    }
}
