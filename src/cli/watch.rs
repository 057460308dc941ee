//! `lineage watch`

use std::io::{BufRead, BufReader};
use std::time::{Duration, Instant};

use anyhow::bail;
use clap::Args;
use serde_json::{Value, json};

use super::change_filter::ChangeFilter;
use super::client::{Capability, Client, check_errors, items, text};
use super::output::{Format, csv_line, plain, tell};
use super::{Options, Status, print_while_read};

const CHANGES: &str = "subscription($after: String, $filter: ChangeFilter, $owner: String, $owned: Boolean!) {
  lineageChanged(after: $after, filter: $filter) {
    cursor revision at actor kind summary assetName fromName taskName
    affectedAssets(owner: $owner, first: 5) @include(if: $owned) { totalCount nodes { name } }
  }
}";
const CSV_HEADER: [&str; 8] = ["cursor", "at", "actor", "kind", "summary", "asset", "from", "task"];
const CSV_FIELDS: [&str; 8] = ["cursor", "at", "actor", "kind", "summary", "assetName", "fromName", "taskName"];
/// How long a server may be away before the command gives up.
const TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Args)]
pub struct Watch {
    /// Start just after this change's cursor, or this revision; 0 is the beginning [default: now]
    #[arg(long, value_name = "CURSOR")]
    after: Option<String>,
    #[command(flatten)]
    filter: ChangeFilter,
}

impl Watch {
    pub fn run(self, options: &Options) -> anyhow::Result<Status> {
        options.format.require(&[Format::Table, Format::Json, Format::Csv])?;
        let mut client = Client::connect(options, Capability::Server)?;
        let mut after = match self.after {
            Some(after) => after,
            None => text(&client.call("{ revision }", json!({}))?["revision"]).to_owned(),
        };
        let filter = self.filter.to_input();
        let owner = self.filter.upstream_of_owner;
        if options.format == Format::Csv {
            print_while_read(&csv_line(CSV_HEADER))?;
        }
        let mut lost_at = None::<Instant>;
        loop {
            let variables = json!({ "after": after, "filter": filter, "owner": owner, "owned": owner.is_some() });
            let request = json!({ "query": CHANGES, "variables": variables });
            match client.send("/graphql", &request.to_string(), "text/event-stream") {
                Ok(response) if response.status().is_success() => {
                    follow(BufReader::new(response.into_body().into_reader()), options.format, &mut after)?;
                    tell("note", "the connection ended; going on from the last change");
                    lost_at = Some(Instant::now());
                }
                Ok(response) => {
                    check_errors(&client.read_json(response)?)?;
                    bail!("the server refused the subscription");
                }
                Err(error) if lost_at.is_none_or(|lost_at| lost_at.elapsed() > TIMEOUT) => return Err(error),
                Err(_) => {}
            }
            std::thread::sleep(Duration::from_millis(500));
            // A restarted server may listen elsewhere.
            client = Client::connect(options, Capability::Server).unwrap_or(client);
        }
    }
}

/// Prints server-sent events until the connection ends.
fn follow(events: impl BufRead, format: Format, after: &mut String) -> anyhow::Result<()> {
    for line in events.lines().map_while(Result::ok) {
        let Some(Ok(event)) = line.strip_prefix("data:").map(serde_json::from_str::<Value>) else { continue };
        // Reconnecting signs a new token, or else says that the given one has expired.
        if event["errors"][0]["extensions"]["code"] == "UNAUTHENTICATED" {
            break;
        }
        check_errors(&event)?;
        let change = &event["data"]["lineageChanged"];
        let field = |name: &str| text(&change[name]);
        print_while_read(&match format {
            Format::Json => format!("{change}\n"),
            Format::Csv => csv_line(CSV_FIELDS.map(field)),
            _ => {
                let time = field("at").get(..19).unwrap_or_default();
                format!(
                    "{time}Z  {:20}  {}{}  [{}, {}]\n",
                    field("kind"),
                    plain(field("summary")),
                    affected(&change["affectedAssets"]),
                    plain(field("actor")),
                    field("cursor")
                )
            }
        })?;
        *after = field("cursor").to_owned();
    }
    Ok(())
}

/// `; affects a, b and 3 more`, or nothing.
fn affected(assets: &Value) -> String {
    let names: Vec<_> = items(&assets["nodes"]).map(|asset| plain(text(&asset["name"]))).collect();
    match assets["totalCount"].as_u64().unwrap_or_default().saturating_sub(names.len() as u64) {
        _ if names.is_empty() => String::new(),
        0 => format!("; affects {}", names.join(", ")),
        more => format!("; affects {} and {more} more", names.join(", ")),
    }
}
