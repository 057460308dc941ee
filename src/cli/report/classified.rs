//! `lineage report classified`

use clap::Args;
use lineage_model::{counted, quoted, same_without_case};
use serde::{Deserialize, Serialize};

use crate::cli::Status;
use crate::cli::client::Client;
use crate::cli::graphql::{all_pages, operation, page};
use crate::cli::output::{Format, Table, tell, words};

operation!(Classifications, "src/cli/report/classified.graphql", extern_enums("Standing"));
operation!(Tag, "src/cli/report/classified.graphql");

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Standing {
    Overridden,
    Set,
    Tagged,
    Inherited,
    Uncertain,
}

#[derive(Args)]
pub struct Classified {
    /// Only this class
    #[arg(long)]
    class: Option<String>,
    /// Only assets or columns that match, such as 'shop.mart.*'
    #[arg(long)]
    pattern: Option<String>,
    /// Read the graph as it was at this time or revision, or this long ago
    #[arg(long, value_name = "MOMENT", value_parser = crate::cli::moment)]
    as_of: Option<String>,
}

impl Classified {
    pub fn run(self, client: &Client, format: Format) -> anyhow::Result<Status> {
        let found = all_pages(|after| {
            let variables = classifications::Variables {
                class: self.class.clone(),
                pattern: self.pattern.clone(),
                as_of: self.as_of.clone(),
                after,
            };
            Ok(page!(client.run::<Classifications>(variables)?.classifications))
        })?;
        let mut table = Table::new(&["name", "class", "standing", "why"]);
        for it in &found {
            let name = it.column.as_ref().map_or(&it.asset.name, |column| &column.full_name);
            let source = it.source.as_ref().map(|it| it.column.as_ref().map_or(&it.asset.name, |it| &it.full_name));
            let why = why(it.standing, it.author.as_ref().zip(it.reason.as_ref()), source);
            table.push(vec![name.clone(), it.class.clone(), words(&it.standing), why]);
        }
        if let Some(warning) = self.lack_of_class(client, found.is_empty())? {
            tell("warning", &warning);
        } else if found.is_empty() && (self.class.is_some() || self.pattern.is_some()) {
            tell("note", "nothing that is classified matches");
        } else if found.is_empty() {
            tell("note", "nothing is classified; use `lineage classify`, or name a tag in a [[class]]");
        }
        table.print_or_json(format, &found)
    }

    /// What the report leaves out because no `[[class]]` has the name that was asked for.
    fn lack_of_class(&self, client: &Client, found_nothing: bool) -> anyhow::Result<Option<String>> {
        let Some(class) = self.class.as_deref().map(str::trim) else { return Ok(None) };
        let known = client.run::<Tag>(tag::Variables { tag: class.into(), as_of: self.as_of.clone() })?;
        if known.classes.iter().any(|it| same_without_case(&it.name, class)) {
            return Ok(None);
        }
        let name = quoted(class);
        Ok(match known.tag_count as usize {
            0 => found_nothing
                .then(|| format!("{name} is no [[class]], and nothing that matches is tagged or classified so")),
            count => Some(format!(
                "{name} is a tag in {}, but no [[class]], so this report does not follow it. Add to the configuration:\n\
                 [[class]]\nname = {class:?}",
                counted(count, "place")
            )),
        })
    }
}

/// `by_hand` is an author and their reason, and `source` the name of the place where the class is stated.
pub fn why(standing: Standing, by_hand: Option<(&String, &String)>, source: Option<&String>) -> String {
    match (standing, source) {
        (Standing::Set | Standing::Overridden, _) => {
            by_hand.map(|(author, reason)| format!("{author}: {reason}")).unwrap_or_default()
        }
        (Standing::Tagged, _) => "its tag".into(),
        (_, None) => "from something hidden".into(),
        (Standing::Uncertain, Some(source)) => format!("from {source}, across a hop without column lineage"),
        (Standing::Inherited, Some(source)) => format!("from {source}"),
    }
}
