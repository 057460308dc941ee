//! `lineage report popular` and `unused`

use clap::Args;
use lineage_model::{Timestamp, duration_in_words};
use serde_json::{Value, json};

use super::scope::Scope;
use crate::cli::Status;
use crate::cli::client::{Client, items, joined, text};
use crate::cli::output::{Format, Table, tell, to_the_second};

#[derive(Args)]
pub struct Usage {
    /// List columns, not assets
    #[arg(long)]
    columns: bool,
    /// Count reads since this time, or since this long ago, such as 30d [default: all on record]
    #[arg(long, value_name = "TIME", value_parser = crate::cli::time_or_ago)]
    since: Option<String>,
    #[command(flatten)]
    scope: Scope,
}

impl Usage {
    /// `list` is `popular` or `unused`. Also says how long usage has been observed.
    fn ask(&self, client: &Client, list: &str, usage: &str) -> anyhow::Result<Value> {
        let (level, naming) =
            if self.columns { ("Columns", "name: fullName asset { owners }") } else { ("Assets", "name owners") };
        let document = format!(
            "query($filter: AssetFilter, $since: DateTime, $first: Int!) {{
              usageObserved {{ from to }}
              list: {list}{level}(filter: $filter, since: $since, first: $first) {{ totalCount nodes {{ {naming} {usage} }} }}
            }}"
        );
        let mut data = client.call(
            &document,
            json!({ "filter": self.scope.filter(), "since": self.since, "first": self.scope.limit }),
        )?;
        tell("note", &observed(&data["usageObserved"]));
        Ok(data["list"].take())
    }

    pub fn popular(&self, client: &Client, format: Format) -> anyhow::Result<Status> {
        let usage = "usage(since: $since) { reads userCount lastReadAt readers(first: 3) { user reads } }";
        let list = self.ask(client, "popular", usage)?;
        let mut table = Table::new(&["name", "reads", "users", "last_read", "most_by"]);
        for (name, usage) in items(&list["nodes"]).map(|node| (text(&node["name"]), &node["usage"])) {
            let count = |of: &Value| of["reads"].as_f64().unwrap_or_default().to_string();
            let reader =
                |reader: &Value| format!("{} ({})", reader["user"].as_str().unwrap_or("unknown"), count(reader));
            let readers = items(&usage["readers"]).map(reader).collect::<Vec<_>>().join(", ");
            table.push(vec![
                name.into(),
                count(usage),
                usage["userCount"].to_string(),
                to_the_second(&usage["lastReadAt"]),
                readers,
            ]);
        }
        table.print_or_json(format, &list["nodes"])?;
        self.scope.tell_total(&list, "nothing was read");
        Ok(Status::Done)
    }

    pub fn unused(&self, client: &Client, format: Format) -> anyhow::Result<Status> {
        let list = self.ask(client, "unused", "usage { lastReadAt }")?;
        let mut table = Table::new(&["name", "owners", "last_read"]);
        for node in items(&list["nodes"]) {
            let owners = joined(&node.get("asset").unwrap_or(node)["owners"]);
            table.push(vec![text(&node["name"]).into(), owners, to_the_second(&node["usage"]["lastReadAt"])]);
        }
        table.print_or_json(format, &list["nodes"])?;
        self.scope.tell_total(&list, "nothing is known to be unused");
        Ok(Status::Done)
    }
}

fn observed(span: &Value) -> String {
    match [&span["from"], &span["to"]].map(|time| Timestamp::parse(text(time))) {
        [Ok(from), Ok(to)] => format!(
            "usage has been observed for {}, from {} to {}",
            duration_in_words(to.since(from)),
            to_the_second(&span["from"]),
            to_the_second(&span["to"])
        ),
        _ => "no usage has been observed; `lineage import query-log` loads some".into(),
    }
}
