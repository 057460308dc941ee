//! `lineage search`

use clap::Args;

use self::find::FindSearchNodes as Hit;
use super::client::{Capability, Client};
use super::graphql::operation;
use super::output::{Table, tell, words};
use super::{Options, Status};

operation!(Find, "src/cli/search.graphql");

#[derive(Args)]
pub struct Search {
    /// Words of a name or a title; typing errors are forgiven
    #[arg(required = true)]
    text: Vec<String>,
    /// The most results to show
    #[arg(long, value_name = "N", default_value_t = 20)]
    limit: u16,
}

impl Search {
    pub fn run(self, options: &Options) -> anyhow::Result<Status> {
        let client = Client::connect(options, Capability::Data)?;
        let found = client.run::<Find>(find::Variables { text: self.text.join(" "), first: self.limit.into() })?.search;
        let mut table = Table::new(&["name", "kind", "about"]);
        for row in found.nodes.iter().filter_map(row) {
            table.push(row);
        }
        table.print_or_json(options.format, &found.nodes)?;
        match found.total_count {
            0 => tell("note", "nothing matches"),
            total if total > self.limit.into() => tell("note", &format!("{total} match; --limit shows more")),
            _ => {}
        }
        Ok(Status::Done)
    }
}

fn row(hit: &Hit) -> Option<Vec<String>> {
    let (name, kind, detail, description) = match hit {
        Hit::Asset(it) => {
            (&it.name, words(&it.kind), Some(&it.title).filter(|_| it.title != it.object), &it.description)
        }
        Hit::Column(it) => (&it.name, "column".into(), it.data_type.as_ref(), &it.description),
        Hit::Task(it) => (&it.name, "task".into(), Some(&it.namespace), &it.description),
        Hit::Model | Hit::Run => return None,
    };
    let about = [detail.map(String::as_str), description.as_deref().and_then(|text| text.lines().next())];
    let about: Vec<_> = about.into_iter().flatten().filter(|part| !part.is_empty()).collect();
    Some(vec![name.clone(), kind, about.join(": ")])
}
