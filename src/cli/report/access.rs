//! `lineage report access`: who may select each classified column, as a table or as PostgreSQL grants.

use std::fmt::Write;

use anyhow::{Context, anyhow, bail};
use clap::Args;
use lineage_model::{AssetName, into_set, quoted, same_without_case};

use self::classified::{AssetKind, ClassifiedClassificationsNodesAsset as Asset};
use self::columns::ColumnsAssetColumnsNodes as Column;
use super::classified::{Standing, why};
use crate::cli::client::Client;
use crate::cli::graphql::{GONE, all_pages, operation, page};
use crate::cli::output::{Format, Table, tell};
use crate::cli::{Status, print};

operation!(Classified, "src/cli/report/access.graphql");
operation!(Columns, "src/cli/report/access.graphql", extern_enums("Standing"));
operation!(Known, "src/cli/report/access.graphql");

const RELATIONS: [AssetKind; 5] = [
    AssetKind::Table,
    AssetKind::View,
    AssetKind::MaterializedView,
    AssetKind::FeatureTable,
    AssetKind::InferenceTable,
];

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
        let found = all_pages(|after| {
            let variables = classified::Variables { pattern: self.pattern.clone(), after };
            Ok(page!(client.run::<Classified>(variables)?.classifications))
        })?;
        let mut assets: Vec<_> = found.into_iter().map(|it| it.asset).filter(|it| it.dropped_at.is_none()).collect();
        assets.dedup();
        match &self.grants {
            Some(catalog) => print(&self.script(client, catalog, &assets)?),
            None => print_restricted(client, &assets, format),
        }
    }

    fn script(&self, client: &Client, catalog: &str, assets: &[Asset]) -> anyhow::Result<String> {
        let known = client.run::<Known>(known::Variables)?;
        if !known.catalogs.iter().any(|it| same_without_case(&it.name, catalog)) {
            bail!("there is no catalog {}", quoted(catalog));
        }
        let groups = known.classes.iter().flat_map(|class| class.groups.iter().flatten()).map(String::as_str);
        let roles = into_set(groups.filter(|group| *group != "*").chain(self.roles.iter().map(String::as_str)));
        let mut script = String::from("BEGIN;\n");
        for asset in assets.iter().filter(|asset| RELATIONS.contains(&asset.kind)) {
            let name = AssetName::parse(&asset.name).map_err(|why| anyhow!(why))?;
            let parts = name.parts();
            if same_without_case(&parts.catalog, catalog) {
                let relation = format!("{}.{}", identifier(&parts.schema), identifier(&parts.object));
                script += &grants(&relation, &columns(client, asset)?, &roles)?;
            }
        }
        Ok(script + "\nCOMMIT;\n")
    }
}

fn columns(client: &Client, asset: &Asset) -> anyhow::Result<Vec<Column>> {
    all_pages(|after| {
        let found = client.run::<Columns>(columns::Variables { name: asset.name.clone(), after })?;
        Ok(page!(found.asset.context(GONE)?.columns))
    })
}

fn print_restricted(client: &Client, assets: &[Asset], format: Format) -> anyhow::Result<Status> {
    let mut table = Table::new(&["column", "groups", "restrictions"]);
    let mut restricted = Vec::new();
    for asset in assets {
        restricted.extend(columns(client, asset)?.into_iter().filter(|column| column.access.groups.is_some()));
    }
    for column in &restricted {
        let mut reasons = Vec::new();
        for it in column.access.restrictions.iter().map(|restriction| &restriction.classification) {
            let source = it.source.as_ref().map(|it| it.column.as_ref().map_or(&it.asset.name, |it| &it.full_name));
            let why = why(it.standing, it.author.as_ref().zip(it.reason.as_ref()), source);
            reasons.push(format!("{} ({why})", it.class));
        }
        let groups = column.access.groups.as_deref().unwrap_or_default();
        let groups = if groups.is_empty() { "no one group".into() } else { groups.join(", ") };
        table.push(vec![column.full_name.clone(), groups, reasons.join("; ")]);
    }
    if restricted.is_empty() {
        tell("note", "no column is restricted; a [[class]] with `groups` restricts those that have it");
    }
    table.print_or_json(format, &restricted)
}

/// Revoking on the table also revokes on its columns, so the script can be run again after any change.
fn grants(relation: &str, columns: &[Column], roles: &[&str]) -> anyhow::Result<String> {
    let everyone: Vec<_> = ["PUBLIC".to_owned()].into_iter().chain(roles.iter().map(|role| identifier(role))).collect();
    let mut script = format!("\nREVOKE SELECT ON {relation} FROM {};\n", everyone.join(", "));
    // A struct's fields are listed as `column.field`, and PostgreSQL grants only whole columns.
    let is_field_of = |field: &Column, column: &Column| {
        field.name.strip_prefix(&column.name).is_some_and(|rest| rest.starts_with('.'))
    };
    let fields: Vec<_> = columns.iter().filter(|it| it.name.contains('.')).collect();
    let whole =
        columns.iter().filter(|it| !(fields.contains(it) && columns.iter().any(|other| is_field_of(it, other))));
    for role in roles {
        let admits = |column: &Column| {
            column.access.groups.as_ref().is_none_or(|groups| groups.iter().any(|group| group == role))
        };
        let is_open = |it: &&Column| admits(it) && fields.iter().all(|field| !is_field_of(field, it) || admits(field));
        let open: Vec<_> = whole.clone().filter(is_open).map(|column| identifier(&column.name)).collect();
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
