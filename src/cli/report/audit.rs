//! `lineage report audit`

use anyhow::ensure;
use clap::Args;
use serde_json::{Value, json};

use crate::cli::Status;
use crate::cli::client::{Client, items, joined, text};
use crate::cli::output::{Document, Format, Table, located, print_json, to_the_second, words};

const CLASSES: &str =
    "classifications { class standing author reason at } overrides { class standing author reason at }";

const OF_ASSET: &str =
    "asset { name classifications { class standing author reason at } overrides { class standing author reason at } }";

#[derive(Args)]
pub struct Audit {
    /// A column's full name: catalog.schema.object.column
    column: String,
    /// Read the graph as it was at this time or revision, or this long ago
    #[arg(long, value_name = "MOMENT", value_parser = crate::cli::moment)]
    as_of: Option<String>,
    /// The most runs to list for each task
    #[arg(long, value_name = "N", default_value_t = 10)]
    runs: u16,
}

impl Audit {
    pub fn run(self, client: &Client, format: Format) -> anyhow::Result<Status> {
        format.require(&[Format::Table, Format::Markdown, Format::Json])?;
        let audit = self.gather(client)?;
        if format == Format::Json {
            return print_json(&audit);
        }
        let mut document = Document::new(format);
        document.heading(1, &format!("Audit of {}", text(&audit["column"]["fullName"])));
        let moment = text(&audit["asOf"]);
        document.line(&format!(
            "As of {}{moment}. Owners: {}.",
            if moment.parse::<u64>().is_ok() { "revision " } else { "" },
            joined(&audit["column"]["asset"]["owners"])
        ));
        add_derivation(&mut document, &audit);
        add_classes(&mut document, &audit);
        document.heading(2, "Tasks");
        for task in items(&audit["tasks"]) {
            add_task(&mut document, task);
        }
        add_changes(&mut document, &audit);
        add_unknowns(&mut document, &audit);
        document.print()
    }

    /// Every request reads the same moment, so that the parts agree whatever is written meanwhile.
    fn gather(&self, client: &Client) -> anyhow::Result<Value> {
        let moment = match &self.as_of {
            Some(moment) => moment.clone(),
            None => text(&client.call("{ revision }", json!({}))?["revision"]).to_owned(),
        };
        let variables = json!({ "name": self.column, "asOf": moment });
        let document = |more: &str, selection: &str| {
            format!(
                "query($name: String!, $asOf: Moment{more}) {{ column(name: $name, asOf: $asOf) {{ {selection} }} }}"
            )
        };
        let about = format!(
            "fullName dataType description asset {{ owners }} {CLASSES} {OF_ASSET} audit {{ lineage {{ reachesHidden }} }}"
        );
        let column = client.call(&document("", &about), variables.clone())?["column"].take();
        ensure!(!column.is_null(), client.not_found_at("column", &self.column, self.as_of.as_deref()));

        let all = |path: &[&str], list: &str, fields: &str| {
            let page = format!(
                "list: {list}(first: 200, after: $after) {{ nodes {{ {fields} }} pageInfo {{ hasNextPage endCursor }} }}"
            );
            let selection = path.iter().rfold(page, |inner, field| format!("{field} {{ {inner} }}"));
            let pointer = format!("/column/{}/list", path.join("/"));
            client.all(&document(", $after: String", &selection), variables.clone(), &pointer, "nodes")
        };
        let lineage = ["audit", "lineage"];
        let runs = self.runs;
        let edge = "from { fullName } to { fullName } kind transform expression throughHidden task { name } flows { nodes { origin author reason } }";
        let task = format!(
            "namespace name owners versions(first: 100) {{ nodes {{ number at author code }} }} runs(first: {runs}) {{ totalCount nodes {{ runId state startedAt endedAt rowsWritten }} }}"
        );
        Ok(json!({
            "asOf": moment,
            "edges": all(&lineage, "columnEdges", edge)?,
            "sources": all(&lineage, "columns", &format!("fullName dataType {CLASSES} {OF_ASSET}"))?,
            "gaps": all(&lineage, "gaps", "code message line task { name }")?,
            "tasks": all(&["audit"], "tasks", &task)?,
            "changes": all(&["audit"], "changes", "revision at actor reason kind summary")?,
            "reachesHidden": column["audit"]["lineage"]["reachesHidden"],
            "column": column,
        }))
    }
}

fn cells<const N: usize>(values: [&Value; N]) -> impl Iterator<Item = String> {
    values.into_iter().map(|value| if value.is_number() { value.to_string() } else { text(value).to_owned() })
}

fn add_derivation(document: &mut Document, audit: &Value) {
    document.heading(2, "Derivation");
    let mut table = Table::new(&["column", "from", "how", "expression", "by"]);
    for edge in items(&audit["edges"]) {
        let by_hand = items(&edge["flows"]["nodes"]).find(|flow| !flow["author"].is_null());
        let by = match by_hand {
            _ if edge["throughHidden"] == true => "steps that you may not see".to_owned(),
            Some(flow) => format!("{}, by hand: {}", text(&flow["author"]), text(&flow["reason"])),
            None => text(&edge["task"]["name"]).to_owned(),
        };
        let how = [words(&edge["transform"]), text(&edge["expression"]).to_owned(), by];
        table.push(cells([&edge["to"]["fullName"], &edge["from"]["fullName"]]).chain(how).collect());
    }
    if table.is_empty() {
        document.line("No source of it is known.");
    }
    document.table(&table);
}

fn add_classes(document: &mut Document, audit: &Value) {
    let mut table = Table::new(&["column", "class", "standing", "at", "author", "reason"]);
    let columns = std::iter::once(&audit["column"]).chain(items(&audit["sources"]));
    // What is set or overridden on a whole asset covers its columns.
    let places = columns.flat_map(|it| [(&it["fullName"], it), (&it["asset"]["name"], &it["asset"])]);
    let mut shown = std::collections::HashSet::new();
    for (name, place) in places.filter(|(name, _)| shown.insert(text(name))) {
        for class in items(&place["classifications"]).chain(items(&place["overrides"])) {
            let what = cells([name, &class["class"]]).chain([words(&class["standing"]), to_the_second(&class["at"])]);
            table.push(what.chain(cells([&class["author"], &class["reason"]])).collect());
        }
    }
    document.heading(2, "Classes and overrides");
    if table.is_empty() {
        document.line("None.");
    }
    document.table(&table);
}

fn add_task(document: &mut Document, task: &Value) {
    document.heading(3, &format!("{} ({})", text(&task["name"]), text(&task["namespace"])));
    for version in items(&task["versions"]["nodes"]) {
        let author = version["author"].as_str().map(|author| format!(", by {author}")).unwrap_or_default();
        document.line(&format!("Version {}, from {}{author}:", version["number"], to_the_second(&version["at"])));
        document.code(version["code"].as_str().unwrap_or("(you may not read this code)"));
    }
    let mut runs = Table::new(&["run", "state", "started", "ended", "rows"]);
    for run in items(&task["runs"]["nodes"]) {
        let rows = run["rowsWritten"].as_f64().map(|rows| rows.to_string()).unwrap_or_default();
        let started = to_the_second(&run["startedAt"]);
        let ended = to_the_second(&run["endedAt"]);
        runs.push(vec![text(&run["runId"]).into(), words(&run["state"]), started, ended, rows]);
    }
    document.line(&format!("Runs on record: {}.", task["runs"]["totalCount"]));
    document.table(&runs);
}

fn add_changes(document: &mut Document, audit: &Value) {
    document.heading(2, "Changes");
    let mut table = Table::new(&["at", "revision", "actor", "change", "reason"]);
    for change in items(&audit["changes"]) {
        let rest = cells([&change["revision"], &change["actor"], &change["summary"], &change["reason"]]);
        table.push(std::iter::once(to_the_second(&change["at"])).chain(rest).collect());
    }
    document.table(&table);
}

fn add_unknowns(document: &mut Document, audit: &Value) {
    document.heading(2, "What this does not know");
    let hidden = (audit["reachesHidden"] == true).then(|| "It is also made from what you may not see.".to_owned());
    let unknowns: Vec<_> = hidden.into_iter().chain(items(&audit["gaps"]).map(located)).collect();
    if unknowns.is_empty() {
        document.line("No gap is known.");
    }
    for unknown in unknowns.iter() {
        document.line(unknown);
    }
}
