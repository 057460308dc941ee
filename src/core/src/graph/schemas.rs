//! Groups assets by catalog, schema and workspace, so that a walk can judge a whole group once.

use std::sync::Arc;

use lineage_model::{Asset, AssetId, DenseId, Field, Sym};
use rustc_hash::FxHashMap;

use super::Graph;
use super::chunked::Table;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct SchemaId(u32);

impl SchemaId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct SchemaKey {
    pub catalog: Sym,
    pub schema: Sym,
    pub workspace: Option<Sym>,
    /// Its members have other names too, which may lie anywhere.
    pub aliased: bool,
}

#[derive(Clone, Default)]
pub(super) struct Schemas {
    of_asset: Table<SchemaId, 1024>,
    keys: Table<SchemaKey, 16>,
    ids: Arc<FxHashMap<SchemaKey, SchemaId>>,
}

impl Schemas {
    pub(super) fn assign(&mut self, id: AssetId, asset: &Asset) {
        let parts = asset.name.parts();
        let key = SchemaKey {
            catalog: Sym::new(&parts.catalog),
            schema: Sym::new(&parts.schema),
            workspace: asset.facts.text(Field::Workspace).cloned(),
            aliased: !asset.extras().aliases.is_empty() || asset.merged_into().is_some(),
        };
        let schema = self.ids.get(&key).copied().unwrap_or_else(|| {
            let new = SchemaId(self.keys.len() as u32);
            self.keys.set(new.index(), key.clone());
            Arc::make_mut(&mut self.ids).insert(key, new);
            new
        });
        if self.of_asset.get(id.index()) != Some(&schema) {
            self.of_asset.set(id.index(), schema);
        }
    }
}

impl Graph {
    #[inline]
    pub fn schema_of(&self, asset: AssetId) -> SchemaId {
        self.schemas.of_asset.get(asset.index()).copied().unwrap_or_default()
    }

    /// Of every record, whether or not its asset exists.
    pub fn schema_keys(&self) -> impl Iterator<Item = &SchemaKey> {
        self.schemas.ids.keys()
    }

    pub fn schema_key(&self, id: SchemaId) -> &SchemaKey {
        self.schemas.keys.get(id.index()).expect("every schema id has a key")
    }
}
