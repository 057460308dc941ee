//! `lineage why`

use anyhow::ensure;
use clap::Args;
use lineage_model::{FullName, counted};
use serde_json::{Value, json};

use super::client::{Capability, Client, items, joined, text};
use super::output::{Document, Format, Table, print_json, route, to_the_second, words};
use super::{Options, Status};

const WHY: &str = "query($name: String!, $since: DateTime, $first: Int!, $asOf: Moment) {
  asset(name: $name, asOf: $asOf) {
    name health
    upstreamTrust { assetCount certifiedCount health { ok failed stale unknown } reachesHidden }
    rootCauses(since: $since, first: $first) {
      kind summary at author isEffect
      asset { name owners }
      task { namespace name }
      run { runId error }
      path { assetEdges { from { name } to { name } throughHidden } }
    }
  }
}";

#[derive(Args)]
pub struct Why {
    /// An asset; a column stands for its asset
    name: String,
    /// Count changes since this time, or since this long ago, such as 30d [default: 7d]
    #[arg(long, value_name = "TIME", value_parser = super::time_or_ago)]
    since: Option<String>,
    /// The most causes to show
    #[arg(long, value_name = "N", default_value_t = 10)]
    limit: u16,
    /// Read the graph as it was at this time or revision, or this long ago
    #[arg(long, value_name = "MOMENT", value_parser = super::moment)]
    as_of: Option<String>,
}

impl Why {
    pub fn run(self, options: &Options) -> anyhow::Result<Status> {
        options.format.require(&[Format::Table, Format::Json, Format::Csv, Format::Markdown])?;
        let client = Client::connect(options, Capability::Data)?;
        let name = FullName::parse(&self.name).map_err(|_| client.not_found("asset", &self.name))?.asset;
        let variables = json!({ "name": name.as_str(), "since": self.since, "first": self.limit, "asOf": self.as_of });
        let asset = client.call(WHY, variables)?["asset"].take();
        ensure!(!asset.is_null(), client.not_found_at("asset", name.as_str(), self.as_of.as_deref()));
        match options.format {
            Format::Json => print_json(&asset),
            Format::Csv => causes(&asset).print(Format::Csv),
            format => report(&asset, format).print(),
        }
    }
}

fn causes(asset: &Value) -> Table {
    let mut table = Table::new(&["kind", "at", "asset", "summary", "author", "route"]);
    for cause in items(&asset["rootCauses"]) {
        let fields = [&cause["kind"], &cause["at"], &cause["asset"]["name"], &cause["summary"], &cause["author"]];
        table.push(fields.into_iter().map(|field| text(field).to_owned()).chain([route(&cause["path"])]).collect());
    }
    table
}

fn report(asset: &Value, format: Format) -> Document {
    let mut document = Document::new(format);
    let trust = &asset["upstreamTrust"];
    let state = match text(&asset["health"]) {
        "OK" => "is healthy",
        "FAILED" => "has failed",
        "STALE" => "is stale",
        _ => "has no known trouble, but no run or check of it is known either",
    };
    document.line(&format!("{} {state}.", text(&asset["name"])));
    for (number, cause) in (1..).zip(items(&asset["rootCauses"])) {
        let effect = if cause["isEffect"] == true { " (may follow from a cause above)" } else { "" };
        let details = [
            ("at", to_the_second(&cause["at"])),
            ("by", text(&cause["author"]).to_owned()),
            ("error", text(&cause["run"]["error"]).lines().next().unwrap_or_default().to_owned()),
            ("owners", joined(&cause["asset"]["owners"])),
            ("route", route(&cause["path"])),
        ];
        document.item(number, &format!("{}{effect}", text(&cause["summary"])), &details);
    }
    if items(&asset["rootCauses"]).next().is_none() {
        let is_unwell = matches!(words(&asset["health"]).as_str(), "failed" | "stale");
        document.line(if is_unwell {
            "The cause lies in what you may not see."
        } else {
            "Nothing has failed or changed lately."
        });
    }
    let count = trust["assetCount"].as_u64().unwrap_or_default() as usize;
    let health = &trust["health"];
    if count > 0 {
        document.line(&format!(
            "Upstream: {}, {} certified; {} ok, {} failed, {} stale, {} unknown{}.",
            counted(count, "asset"),
            trust["certifiedCount"],
            health["ok"],
            health["failed"],
            health["stale"],
            health["unknown"],
            if trust["reachesHidden"] == true { "; and more that you may not see" } else { "" },
        ));
    }
    document
}
