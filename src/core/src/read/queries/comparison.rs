//! How two versions of a model differ in what they learned from, as far as a viewer may see.

use lineage_model::{AssetId, ColumnId, Direction};

use crate::graph::{Cancellation, Traversal, Visibility, bridged_neighbors};
use crate::read::view::{AssetTraversal, Authorized, Keyed, ReadError};

/// What only the second of two holds, and what only the first.
pub struct Exchange<T> {
    pub added: Vec<Authorized<T>>,
    pub removed: Vec<Authorized<T>>,
}

pub struct Comparison {
    pub training_data: Exchange<AssetId>,
    pub features: Exchange<ColumnId>,
    /// The second version's features that keep their name, but have another type or other sources.
    pub changed_features: Vec<Authorized<ColumnId>>,
    pub reaches_hidden: bool,
}

impl Authorized<AssetId> {
    pub fn compare_with(&self, next: &Self, cancellation: &Cancellation) -> Result<Comparison, ReadError> {
        let view = &self.view;
        let graph = self.graph();
        let traversal = AssetTraversal::new(view, Direction::Upstream, None);
        let inputs = |version: &Self| -> Result<Vec<AssetId>, ReadError> {
            let mut inputs: Vec<_> = bridged_neighbors(&traversal, version.item, cancellation)?
                .into_iter()
                .map(|(input, _)| input)
                .collect();
            inputs.sort_by(|a, b| a.key(graph).cmp(&b.key(graph)));
            Ok(inputs)
        };
        let before = inputs(self)?;
        let after = inputs(next)?;
        cancellation.check_size(before.len() + after.len())?;
        let only = |own: &[AssetId], other: &[AssetId]| {
            view.authorize_all(own.iter().copied().filter(|input| !other.contains(input)))
        };
        let training_data = Exchange { added: only(&after, &before), removed: only(&before, &after) };

        let definition = |feature: ColumnId| -> Result<_, ReadError> {
            let edges = view.column_edges_at(feature, Direction::Upstream, false, cancellation)?;
            let data_type = view.authorize(feature).and_then(|feature| feature.data_type().map(String::from));
            Ok((data_type, edges.into_iter().map(|edge| edge.from).collect::<Vec<_>>()))
        };
        let had = self.visible_columns();
        let has = next.visible_columns();
        cancellation.check_size(had.len() + has.len())?;
        let mut unmatched: rustc_hash::FxHashMap<_, _> = had.iter().map(|old| (&old.name, old.id)).collect();
        let mut added = Vec::new();
        let mut changed_features = Vec::new();
        for feature in has {
            match unmatched.remove(&feature.name) {
                None => added.extend(view.authorize(feature.id)),
                Some(old) if definition(old)? != definition(feature.id)? => {
                    changed_features.extend(view.authorize(feature.id))
                }
                Some(_) => {}
            }
        }
        let removed = view.authorize_all(had.iter().filter(|old| unmatched.contains_key(&old.name)).map(|old| old.id));
        let mut all_inputs =
            [self, next].into_iter().flat_map(|version| graph.next_assets(version.item, Direction::Upstream));
        let reaches_hidden = all_inputs.any(|input| traversal.visibility(*input) == Visibility::Hidden);
        Ok(Comparison { training_data, features: Exchange { added, removed }, changed_features, reaches_hidden })
    }
}
