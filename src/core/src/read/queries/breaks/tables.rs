//! Which visible tables are probably one, by their names and their visible columns.

use std::borrow::Cow;
use std::hash::BuildHasher;

use lineage_model::{AssetId, AssetKind, Direction, Parts, fold, into_set, same_without_case};
use rustc_hash::FxBuildHasher;

use crate::analysis::coverage::{is_table, is_unwritten};
use crate::graph::{Cancellation, Cancelled, Graph, Records, walk};
use crate::read::view::{AssetTraversal, View};

/// A name that more tables share says nothing of any two, and to compare them all would take quadratic time.
const MAX_NAMESAKES: usize = 32;
/// How many assets upstream of a table are searched for its namesake.
const MAX_ANCESTORS: usize = 256;
/// Catalogs that stand in for one that the producer did not give.
const VAGUE_CATALOGS: [&str; 6] = ["default", "hive", "hive_metastore", "spark_catalog", "postgres", "glue"];
/// Schemas that a dialect takes where none is given.
const USUAL_SCHEMAS: [&str; 3] = ["public", "dbo", "main"];

/// Some assets, by the last part of their names.
pub struct Tables<'a> {
    graph: &'a Graph,
    /// Sorted. A common name is also listed with its schema, and with its catalog.
    keys: Vec<(u64, AssetId)>,
}

fn key(object: &str, qualifier: Option<&str>) -> u64 {
    FxBuildHasher.hash_one((fold(object), qualifier.map(fold)))
}

/// For a path, its last folder or file.
pub fn short_name<'a>(parts: &'a Parts<'_>) -> &'a str {
    parts.object.rsplit('/').next().unwrap_or_default()
}

/// Without the server that a contested catalog is named after.
fn plain_catalog<'a>(parts: &'a Parts<'_>) -> &'a str {
    parts.catalog.rsplit('/').next().unwrap_or_default()
}

fn qualified_keys(parts: &Parts<'_>) -> [u64; 2] {
    [&*parts.schema, plain_catalog(parts)].map(|qualifier| key(short_name(parts), Some(qualifier)))
}

impl<'a> Tables<'a> {
    pub fn new(graph: &'a Graph, assets: &[AssetId]) -> Self {
        let parts = |id: AssetId| graph.asset(id).name.parts();
        let mut keys = into_set(assets.iter().map(|id| (key(short_name(&parts(*id)), None), *id)));
        let common = keys.chunk_by(|a, b| a.0 == b.0).filter(|group| group.len() > MAX_NAMESAKES).flatten();
        let more: Vec<_> = common.flat_map(|(_, id)| qualified_keys(&parts(*id)).map(|key| (key, *id))).collect();
        keys.extend(more);
        Self { graph, keys: into_set(keys) }
    }

    /// None if there are too many.
    fn under(&self, key: u64) -> Option<impl Iterator<Item = AssetId>> {
        let rest = &self.keys[self.keys.partition_point(|(own, _)| *own < key)..];
        let count = rest.iter().take(MAX_NAMESAKES + 1).take_while(|(own, _)| *own == key).count();
        (count <= MAX_NAMESAKES).then(|| rest[..count].iter().map(|(_, id)| *id))
    }

    /// Empty if there are too many.
    pub fn named(&self, object: &str) -> impl Iterator<Item = AssetId> {
        self.under(key(object, None)).into_iter().flatten()
    }

    /// The others of the same short name; if they are many, only those of its schema or its catalog. One may come twice.
    pub fn namesakes(&self, id: AssetId) -> Vec<AssetId> {
        let parts = self.graph.asset(id).name.parts();
        let mut found: Vec<_> = match self.under(key(short_name(&parts), None)) {
            Some(all) => all.collect(),
            None => qualified_keys(&parts).into_iter().filter_map(|key| self.under(key)).flatten().collect(),
        };
        found.retain(|other| *other != id);
        found
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Columns {
    Agree,
    /// Too few are known.
    Unknown,
    Differ,
}

/// Why one table is probably another.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Likeness {
    /// The names agree but for parts that the first leaves vague.
    Vague(Columns),
    /// Nobody writes the first, and the names differ only as a wrong default makes them.
    Unwritten(Columns),
}

fn is_vague(catalog: &str) -> bool {
    VAGUE_CATALOGS.iter().any(|vague| same_without_case(vague, catalog))
}

/// Whether the first name is the second with some parts left vague. Their objects are not compared.
pub fn stands_for(ours: &Parts<'_>, theirs: &Parts<'_>) -> bool {
    let plain = plain_catalog(ours);
    (is_vague(&ours.catalog) || ours.catalog.contains('/') || ours.schema == "default")
        && (same_without_case(plain, &theirs.catalog)
            || (is_vague(plain) && (!is_vague(&theirs.catalog) || plain == "default")))
        && (ours.schema == "default" || same_without_case(&ours.schema, &theirs.schema))
}

impl View {
    /// In lower case, sorted.
    pub(super) fn column_names(&self, asset: AssetId) -> Vec<Cow<'_, str>> {
        let visible = self.graph().asset(asset).columns.present().filter(|column| self.may_read_column(column.id));
        into_set(visible.map(|column| fold(&column.name)))
    }

    /// A list that is not complete may lack any column, so only a complete one can contradict another.
    pub(super) fn compare_columns(&self, one: AssetId, other: AssetId) -> Columns {
        let ours = self.column_names(one);
        let theirs = self.column_names(other);
        let shared = ours.iter().filter(|name| theirs.binary_search(name).is_ok()).count();
        let fewer = ours.len().min(theirs.len());
        let is_complete = |id| self.graph().asset(id).columns.list.is_some();
        // How many should be shared for the two to agree, and for them not to differ.
        let (all, needed) = match (is_complete(one), is_complete(other)) {
            (true, true) => (ours.len().max(theirs.len()), fewer),
            (true, false) => (theirs.len(), theirs.len()),
            (false, true) => (ours.len(), ours.len()),
            (false, false) => (fewer, 0),
        };
        if shared > 1 && 2 * shared > all {
            Columns::Agree
        } else if fewer > 0 && needed > 0 && 2 * shared <= needed {
            Columns::Differ
        } else {
            Columns::Unknown
        }
    }

    /// For two visible assets of one short name. None if they are not alike, or their columns differ.
    pub(in crate::read) fn likeness(
        &self,
        one: AssetId,
        other: AssetId,
        cancellation: &Cancellation,
    ) -> Result<Option<Likeness>, Cancelled> {
        let graph = self.graph();
        let kinds = [one, other].map(|id| graph.standing(id).kind);
        let are_tables = kinds.into_iter().all(is_table);
        let is_folder_of_table = kinds.contains(&AssetKind::File) && kinds.into_iter().any(is_table);
        let are_topics = kinds == [AssetKind::Topic; 2];
        let is_linked = |direction| graph.next_assets(one, direction).binary_search(&other).is_ok();
        if !(are_tables || are_topics || is_folder_of_table)
            || is_linked(Direction::Upstream)
            || is_linked(Direction::Downstream)
        {
            return Ok(None);
        }
        let ours = graph.asset(one).name.parts();
        let theirs = graph.asset(other).name.parts();
        let is_same_object = same_without_case(&ours.object, &theirs.object);
        let columns = || Some(self.compare_columns(one, other)).filter(|columns| *columns != Columns::Differ);
        if are_tables && is_same_object && stands_for(&ours, &theirs) {
            return Ok(columns().map(Likeness::Vague));
        }
        if !is_unwritten(graph, one) || (are_tables && stands_for(&theirs, &ours)) {
            return Ok(None);
        }
        let is_usual = |parts: &Parts<'_>| USUAL_SCHEMAS.iter().any(|usual| same_without_case(usual, &parts.schema));
        let is_near = are_topics
            || same_without_case(&ours.schema, &theirs.schema)
            || (same_without_case(&ours.catalog, &theirs.catalog) && (is_usual(&ours) || is_usual(&theirs)));
        let columns = if is_folder_of_table {
            columns().filter(|columns| *columns == Columns::Agree)
        } else {
            (is_same_object && is_near).then(columns).flatten()
        };
        let Some(columns) = columns else { return Ok(None) };
        // A copy often keeps its name and its columns, as from `bronze.sales.orders` to `gold.sales.orders`.
        let upstream = AssetTraversal::new(self, Direction::Upstream, None);
        let is_short = |levels: &[Vec<AssetId>]| levels.iter().map(Vec::len).sum::<usize>() < MAX_ANCESTORS;
        let is_copy = walk(&upstream, &[other], cancellation, is_short)?.nodes().any(|(_, id)| id == one);
        Ok((!is_copy).then_some(Likeness::Unwritten(columns)))
    }
}
