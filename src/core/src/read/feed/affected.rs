//! What lies downstream of a change, and who should hear of it.

use std::collections::BTreeSet;

use lineage_model::{AssetId, Change, Direction, Field, Sym, alphabetical, same_without_case};

use super::ChangeAt;
use crate::graph::{Cancellation, Records, Walk, walk};
use crate::read::view::{AssetTraversal, Authorized, Listing, Page, Paging, ReadError, View, VisibilityFilter};

impl Authorized<ChangeAt> {
    /// Nearest first, then by name. With an owner, only theirs.
    pub fn affected_assets(&self, owner: Option<&str>, paging: Paging<'_>) -> Result<Page<AssetId>, ReadError> {
        self.view.page(("affected assets", (self.cursor(), owner)), paging, |view| {
            let visibility = VisibilityFilter::new(view);
            let reached = view.downstream_of_change(self.change(), paging.cancellation)?;
            let is_listed = |asset: &AssetId| owner.is_none_or(|owner| visibility.shows_asset_of(owner, *asset));
            let levels = reached.levels.into_iter().map(|level| level.into_iter().filter(is_listed).collect());
            Ok(Listing::from_levels((0..).zip(levels)))
        })
    }

    /// The owners of the change's task, of the affected assets, and of the tasks that read those.
    pub fn affected_owners(&self, cancellation: &Cancellation) -> Result<Vec<Sym>, ReadError> {
        let graph = self.graph();
        let visibility = VisibilityFilter::new(&self.view);
        let mut owners: BTreeSet<_> = self.task().iter().flat_map(|task| task.facts().list(Field::Owners)).collect();
        for (iteration, (_, asset)) in self.view.downstream_of_change(self.change(), cancellation)?.nodes().enumerate()
        {
            cancellation.check_at(iteration).and(cancellation.check_size(graph.consumers(asset).len()))?;
            owners.extend(graph.asset(asset).facts.list(Field::Owners));
            owners.extend(visibility.consumers(asset).flat_map(|task| graph.task(task).facts.list(Field::Owners)));
        }
        let mut owners = Vec::from_iter(owners);
        owners.sort_by(|a, b| alphabetical(a, b));
        owners.dedup_by(|a, b| same_without_case(a, b));
        Ok(owners)
    }
}

impl View {
    /// From the asset that the change is about, or from what its task writes.
    fn downstream_of_change(&self, change: &Change, cancellation: &Cancellation) -> Result<Walk<AssetId>, ReadError> {
        let graph = self.graph();
        let traversal = AssetTraversal::new(self, Direction::Downstream, None);
        let task = change.task.filter(|_| change.asset.is_none()).and_then(|task| graph.try_task(task));
        let outputs = task.into_iter().flat_map(|task| &task.flows).filter_map(|flow| flow.output);
        let starts: Vec<_> =
            change.asset.into_iter().chain(outputs).filter_map(|asset| Some(self.asset_by_id(asset)?.item)).collect();
        Ok(walk(&traversal, &starts, cancellation, |_| true)?)
    }
}
