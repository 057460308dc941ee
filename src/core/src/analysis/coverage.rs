//! Where data starts, what it reaches, and which tables are probably one.

use lineage_model::{AssetId, AssetKind, DenseId, Direction, Field, fold, same_without_case};
use rustc_hash::FxHashMap;

use crate::graph::{Graph, Records};

/// The tag by which people say that data starts here.
const SOURCE_TAG: &str = "source";

/// Catalogs that stand in for one that the producer did not give.
const VAGUE_CATALOGS: [&str; 6] = ["default", "hive", "hive_metastore", "spark_catalog", "postgres", "glue"];

pub fn is_table(kind: AssetKind) -> bool {
    use AssetKind::{FeatureTable, InferenceTable, MaterializedView, Table, View};
    matches!(kind, Table | View | MaterializedView | FeatureTable | InferenceTable)
}

pub fn is_root(graph: &Graph, id: AssetId) -> bool {
    graph.next_assets(id, Direction::Upstream).iter().all(|from| *from == id)
}

pub fn is_tagged_source(graph: &Graph, id: AssetId) -> bool {
    graph.asset(id).facts.lists(Field::Tags, SOURCE_TAG)
}

/// Tagged so; or with nothing upstream: a file, a topic, a table that a task loads, or one of dbt's sources.
fn is_source(graph: &Graph, id: AssetId) -> bool {
    let asset = graph.asset(id);
    let is_loaded = || !graph.producers(id).is_empty() || asset.facts.origins().any(|origin| origin.is_manifest());
    let starts_data = || match asset.kind() {
        AssetKind::File | AssetKind::Topic | AssetKind::Api => true,
        kind => is_table(kind) && is_loaded(),
    };
    is_tagged_source(graph, id) || (is_root(graph, id) && starts_data())
}

/// By index: whether the asset is a source or lies downstream of one.
pub fn fed_by_a_source(graph: &Graph) -> Vec<bool> {
    let mut is_fed = vec![false; graph.asset_count()];
    let mut open: Vec<_> = graph.existing_assets().filter(|id| is_source(graph, *id)).collect();
    while let Some(id) = open.pop() {
        if !std::mem::replace(&mut is_fed[id.index()], true) {
            open.extend(graph.next_assets(id, Direction::Downstream));
        }
    }
    is_fed
}

/// Pairs of tables that no edge joins, whose names agree but for parts that the first leaves vague.
pub fn namesakes(graph: &Graph, tables: impl Iterator<Item = AssetId> + Clone) -> Vec<(AssetId, AssetId)> {
    let parts = |id| graph.asset(id).name.parts();
    let is_vague = |catalog: &str| VAGUE_CATALOGS.iter().any(|vague| same_without_case(vague, catalog));
    let mut vague = FxHashMap::<_, Vec<_>>::default();
    for id in tables.clone() {
        let name = parts(id);
        if is_vague(&name.catalog) || name.catalog.contains('/') || name.schema == "default" {
            vague.entry(fold(&name.object).into_owned()).or_default().push(id);
        }
    }
    let stands_for = |one: AssetId, other: AssetId| {
        let ours = parts(one);
        let theirs = parts(other);
        let plain = ours.catalog.rsplit('/').next().unwrap_or_default();
        let is_linked = |direction| graph.next_assets(one, direction).contains(&other);
        one != other
            && (same_without_case(plain, &theirs.catalog)
                || (is_vague(plain) && (!is_vague(&theirs.catalog) || plain == "default")))
            && (ours.schema == "default" || same_without_case(&ours.schema, &theirs.schema))
            && !(is_linked(Direction::Upstream) || is_linked(Direction::Downstream))
    };
    let candidates = tables
        .flat_map(|other| vague.get(&*fold(&parts(other).object)).into_iter().flatten().map(move |one| (*one, other)));
    candidates.filter(|(one, other)| stands_for(*one, *other)).collect()
}
