//! Matching the tables in an event's SQL with the datasets that the event names.

use lineage_model::{
    Asset, AssetName, LineageReport, Reported, Sym, datasets, into_set, same_without_case, usual_name,
};
use lineage_sql::Relation;
use rustc_hash::FxHashMap;

use crate::graph::plain_name;

/// The datasets of an event, which are all that its SQL may speak of.
pub struct Datasets {
    /// Each with all its names.
    pub all: Vec<(Reported, Vec<AssetName>)>,
    pub outputs: Vec<Reported>,
    /// It has outputs that no facet explains.
    pub needs_sql: bool,
}

impl Datasets {
    pub fn of(lineage: &LineageReport, aliases: &FxHashMap<Reported, Vec<Reported>>) -> Self {
        let paired = lineage.pairings.iter().flat_map(|pairing| pairing.inputs.iter().chain(&pairing.output));
        let names = |dataset: &Reported| {
            aliases.get(dataset).into_iter().flatten().chain([dataset]).map(|name| name.name.clone()).collect()
        };
        let is_stated =
            |output: &Reported| lineage.pairings.iter().any(|pairing| pairing.output.as_ref() == Some(output));
        Self {
            all: into_set(lineage.reads.iter().chain(&lineage.writes).chain(paired))
                .into_iter()
                .map(|dataset| (dataset.clone(), names(dataset)))
                .collect(),
            outputs: into_set(lineage.writes.iter().cloned()),
            needs_sql: !lineage.reads.is_empty() && !lineage.writes.iter().all(is_stated),
        }
    }

    pub fn of_records(all: &[&Asset], outputs: &[&Asset]) -> Self {
        Self {
            all: all.iter().map(|asset| (asset.name.clone().into(), asset.names().cloned().collect())).collect(),
            outputs: outputs.iter().map(|asset| asset.name.clone().into()).collect(),
            needs_sql: true,
        }
    }

    /// The only dataset whose name ends as the SQL's does.
    pub fn find(&self, relation: &Relation) -> Option<&Reported> {
        let wanted = match relation {
            Relation::Location(location) => datasets::location(location).ok()?.name,
            Relation::Table { catalog, schema, name } => {
                let part = |part: &Option<Sym>| part.clone().unwrap_or_else(|| "default".into());
                AssetName::new(&part(catalog), &part(schema), name).ok()?
            }
        };
        let usual = usual_name(&wanted);
        let parts = usual.parts();
        let fits = |own: &AssetName| match relation {
            Relation::Location(_) => usual_name(own) == usual,
            Relation::Table { catalog, schema, .. } => {
                let own = plain_name(own);
                let own = own.parts();
                same_without_case(&parts.object, &own.object)
                    && (schema.is_none() || same_without_case(&parts.schema, &own.schema))
                    && (catalog.is_none() || same_without_case(&parts.catalog, &own.catalog))
            }
        };
        let mut found = self.all.iter().filter(|(_, names)| names.iter().any(fits)).map(|(dataset, _)| dataset);
        let first = found.next()?;
        let whole = usual_name(&first.name);
        found.all(|other| same_without_case(usual_name(&other.name).as_str(), whole.as_str())).then_some(first)
    }
}
