//! `lineage report access`: who may select each classified column, as a table or as PostgreSQL grants.

use std::fmt::Write;

use anyhow::{anyhow, bail};
use clap::Args;
use lineage_model::{AssetName, into_set, quoted, same_without_case};
use serde_json::{Value, json};

use super::classified::why;
use crate::cli::client::{Client, items, text};
use crate::cli::output::{Format, Table, tell};
use crate::cli::{Status, print};

const CLASSIFIED: &str = "query($pattern: String, $after: String) {
  classifications(pattern: $pattern, overrides: true, first: 5000, after: $after) {
    pageInfo { hasNextPage endCursor }
    nodes { asset { name kind droppedAt } }
  }
}";
const COLUMNS: &str = "query($name: String!, $after: String) {
  asset(name: $name) {
    columns(first: 1000, after: $after) {
      pageInfo { hasNextPage endCursor }
      nodes {
        name fullName
        access { groups restrictions { classification { class standing author reason source { asset { name } column { fullName } } } } }
      }
    }
  }
}";
const RELATIONS: [&str; 5] = ["TABLE", "VIEW", "MATERIALIZED_VIEW", "FEATURE_TABLE", "INFERENCE_TABLE"];

#[derive(Args)]
pub struct Access {
    /// Only assets that match, such as 'shop.mart.*'
    #[arg(long)]
    pattern: Option<String>,
    /// Print PostgreSQL column grants for this catalog's classified tables; each group is a role
    #[arg(long, value_name = "CATALOG")]
    grants: Option<String>,
    /// A role that gets the open columns, besides the groups that [[class]] names; give it once for each
    #[arg(long = "role", value_name = "ROLE", requires = "grants")]
    roles: Vec<String>,
}

impl Access {
    pub fn run(self, client: &Client, format: Format) -> anyhow::Result<Status> {
        let found = client.all(CLASSIFIED, json!({ "pattern": self.pattern }), "/classifications", "nodes")?;
        let mut assets: Vec<_> = found.iter().map(|it| &it["asset"]).filter(|it| it["droppedAt"].is_null()).collect();
        assets.dedup();
        match &self.grants {
            Some(catalog) => print(&self.script(client, catalog, &assets)?),
            None => print_restricted(client, &assets, format),
        }
    }

    fn script(&self, client: &Client, catalog: &str, assets: &[&Value]) -> anyhow::Result<String> {
        let known = client.call("{ classes { groups } catalogs { name } }", json!({}))?;
        if !items(&known["catalogs"]).any(|it| same_without_case(text(&it["name"]), catalog)) {
            bail!("there is no catalog {}", quoted(catalog));
        }
        let groups = items(&known["classes"]).flat_map(|class| items(&class["groups"])).map(text);
        let roles = into_set(groups.filter(|group| *group != "*").chain(self.roles.iter().map(String::as_str)));
        let mut script = String::from("BEGIN;\n");
        for asset in assets.iter().filter(|asset| RELATIONS.contains(&text(&asset["kind"]))) {
            let name = AssetName::parse(text(&asset["name"])).map_err(|why| anyhow!(why))?;
            let parts = name.parts();
            if same_without_case(&parts.catalog, catalog) {
                let relation = format!("{}.{}", identifier(&parts.schema), identifier(&parts.object));
                script += &grants(&relation, &columns(client, asset)?, &roles)?;
            }
        }
        Ok(script + "\nCOMMIT;\n")
    }
}

fn columns(client: &Client, asset: &Value) -> anyhow::Result<Vec<Value>> {
    client.all(COLUMNS, json!({ "name": asset["name"] }), "/asset/columns", "nodes")
}

fn print_restricted(client: &Client, assets: &[&Value], format: Format) -> anyhow::Result<Status> {
    let mut table = Table::new(&["column", "groups", "restrictions"]);
    let mut restricted = Vec::new();
    for asset in assets {
        restricted.extend(columns(client, asset)?.into_iter().filter(|column| !column["access"]["groups"].is_null()));
    }
    for column in &restricted {
        let groups: Vec<_> = items(&column["access"]["groups"]).map(text).collect();
        let classes = items(&column["access"]["restrictions"]).map(|it| &it["classification"]);
        let reasons: Vec<_> = classes.map(|it| format!("{} ({})", text(&it["class"]), why(it))).collect();
        let groups = if groups.is_empty() { "no one group".into() } else { groups.join(", ") };
        table.push(vec![text(&column["fullName"]).into(), groups, reasons.join("; ")]);
    }
    if restricted.is_empty() {
        tell("note", "no column is restricted; a [[class]] with `groups` restricts those that have it");
    }
    table.print_or_json(format, &restricted)
}

/// Revoking on the table also revokes on its columns, so the script can be run again after any change.
fn grants(relation: &str, columns: &[Value], roles: &[&str]) -> anyhow::Result<String> {
    let everyone: Vec<_> = ["PUBLIC".to_owned()].into_iter().chain(roles.iter().map(|role| identifier(role))).collect();
    let mut script = format!("\nREVOKE SELECT ON {relation} FROM {};\n", everyone.join(", "));
    // A struct's fields are listed as `column.field`, and PostgreSQL grants only whole columns.
    let is_field_of = |field: &Value, column: &Value| {
        text(&field["name"]).strip_prefix(text(&column["name"])).is_some_and(|rest| rest.starts_with('.'))
    };
    let fields: Vec<_> = columns.iter().filter(|it| text(&it["name"]).contains('.')).collect();
    let whole =
        columns.iter().filter(|it| !(fields.contains(it) && columns.iter().any(|other| is_field_of(it, other))));
    for role in roles {
        let admits = |column: &Value| {
            column["access"]["groups"].as_array().is_none_or(|groups| groups.iter().any(|group| group == role))
        };
        let is_open = |it: &&Value| admits(it) && fields.iter().all(|field| !is_field_of(field, it) || admits(field));
        let open: Vec<_> = whole.clone().filter(is_open).map(|column| identifier(text(&column["name"]))).collect();
        if !open.is_empty() {
            writeln!(script, "GRANT SELECT ({}) ON {relation} TO {};", open.join(", "), identifier(role))?;
        }
    }
    Ok(script)
}

/// Always quoted. Control characters are escaped, so that a name cannot steer a terminal or start a line for psql.
fn identifier(name: &str) -> String {
    let name = name.replace('"', "\"\"");
    if !name.contains(char::is_control) {
        return format!("\"{name}\"");
    }
    let escape = |c: char| if c.is_control() || c == '\\' { format!("\\{:04x}", c as u32) } else { c.to_string() };
    format!("U&\"{}\"", name.chars().map(escape).collect::<String>())
}
