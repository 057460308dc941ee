//! `lineage why`

use clap::Args;
use lineage_model::{FullName, counted};

use self::causes::{CausesAsset as Asset, CausesAssetRootCauses as Cause, Health, Variables};
use super::client::{Capability, Client};
use super::graphql::operation;
use super::output::{Document, Format, Table, print_json, to_the_second, wire_name};
use super::{Options, Status};

operation!(Causes, "src/cli/why.graphql");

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
        let variables = Variables {
            name: name.to_string(),
            since: self.since,
            first: self.limit.into(),
            as_of: self.as_of.clone(),
        };
        let asset = client.run::<Causes>(variables)?.asset;
        let asset = asset.ok_or_else(|| client.not_found_at("asset", name.as_str(), self.as_of.as_deref()))?;
        match options.format {
            Format::Json => print_json(&asset),
            Format::Csv => table(&asset).print(Format::Csv),
            format => report(&asset, format).print(),
        }
    }
}

/// `a → b → … → c`, where `…` is hidden.
fn route(cause: &Cause) -> String {
    let hops = cause.path.as_ref().map_or(&[][..], |path| &path.asset_edges);
    let mut names = Vec::from_iter(hops.first().map(|hop| hop.from.name.as_str()));
    for hop in hops {
        names.extend(hop.through_hidden.then_some("…"));
        names.push(&hop.to.name);
    }
    names.join(" → ")
}

fn table(asset: &Asset) -> Table {
    let mut table = Table::new(&["kind", "at", "asset", "summary", "author", "route"]);
    for cause in &asset.root_causes {
        table.push(vec![
            wire_name(&cause.kind),
            cause.at.clone(),
            cause.asset.as_ref().map(|asset| asset.name.clone()).unwrap_or_default(),
            cause.summary.clone(),
            cause.author.clone().unwrap_or_default(),
            route(cause),
        ]);
    }
    table
}

fn report(asset: &Asset, format: Format) -> Document {
    let mut document = Document::new(format);
    let state = match asset.health {
        Health::Ok => "is healthy",
        Health::Failed => "has failed",
        Health::Stale => "is stale",
        _ => "has no known trouble, but no run or check of it is known either",
    };
    document.line(&format!("{} {state}.", asset.name));
    for (number, cause) in (1..).zip(&asset.root_causes) {
        let effect = if cause.is_effect { " (may follow from a cause above)" } else { "" };
        let error = cause.run.as_ref().and_then(|run| run.error.as_ref()?.lines().next());
        let details = [
            ("at", to_the_second(&cause.at)),
            ("by", cause.author.clone().unwrap_or_default()),
            ("error", error.unwrap_or_default().to_owned()),
            ("owners", cause.asset.as_ref().map(|asset| asset.owners.join(", ")).unwrap_or_default()),
            ("route", route(cause)),
        ];
        document.item(number, &format!("{}{effect}", cause.summary), &details);
    }
    if asset.root_causes.is_empty() {
        document.line(match asset.health {
            Health::Failed | Health::Stale => "The cause lies in what you may not see.",
            _ => "Nothing has failed or changed lately.",
        });
    }
    let trust = &asset.upstream_trust;
    if trust.asset_count > 0 {
        document.line(&format!(
            "Upstream: {}, {} certified; {} ok, {} failed, {} stale, {} unknown{}.",
            counted(trust.asset_count as usize, "asset"),
            trust.certified_count,
            trust.health.ok,
            trust.health.failed,
            trust.health.stale,
            trust.health.unknown,
            if trust.reaches_hidden { "; and more that you may not see" } else { "" },
        ));
    }
    document
}
