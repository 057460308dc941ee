//! What lies downstream of a change, and who should hear of it.

use std::collections::BTreeSet;

use lineage_model::{AssetId, Change, Direction, Field, Sym, alphabetical, same_without_case};

use super::ChangeAt;
use crate::graph::{Interrupt, Records, Walk, walk};
use crate::read::view::{AssetTerrain, Gate, Listing, Page, Paging, ReadError, Seen, View};

impl Seen<ChangeAt> {
    /// Nearest first, then by name. With an owner, only theirs.
    pub fn affected_assets(&self, owner: Option<&str>, paging: Paging<'_>) -> Result<Page<AssetId>, ReadError> {
        self.view.page(("affected assets", (self.cursor(), owner)), paging, |view| {
            let (gate, reached) = (Gate::new(view), view.downstream_of_change(self.change(), paging.interrupt)?);
            let is_listed = |asset: &AssetId| owner.is_none_or(|owner| gate.shows_asset_of(owner, *asset));
            let levels = reached.levels.into_iter().map(|level| level.into_iter().filter(is_listed).collect());
            Ok(Listing::from_levels((0..).zip(levels)))
        })
    }

    /// The owners of the change's task, of the affected assets, and of the tasks that read those.
    pub fn affected_owners(&self, interrupt: &Interrupt) -> Result<Vec<Sym>, ReadError> {
        let (graph, gate) = (self.graph(), Gate::new(&self.view));
        let mut owners: BTreeSet<_> = self.task().iter().flat_map(|task| task.facts().list(Field::Owners)).collect();
        for (turn, (_, asset)) in self.view.downstream_of_change(self.change(), interrupt)?.nodes().enumerate() {
            interrupt.check_at(turn).and(interrupt.check_size(graph.consumers(asset).len()))?;
            owners.extend(graph.asset(asset).facts.list(Field::Owners));
            owners.extend(gate.consumers(asset).flat_map(|task| graph.task(task).facts.list(Field::Owners)));
        }
        let mut owners = Vec::from_iter(owners);
        owners.sort_by(|a, b| alphabetical(a, b));
        owners.dedup_by(|a, b| same_without_case(a, b));
        Ok(owners)
    }
}

impl View {
    /// From the asset that the change is about, or from what its task writes.
    fn downstream_of_change(&self, change: &Change, interrupt: &Interrupt) -> Result<Walk<AssetId>, ReadError> {
        let (graph, terrain) = (self.graph(), AssetTerrain::new(self, Direction::Downstream, None));
        let task = change.task.filter(|_| change.asset.is_none()).and_then(|task| graph.try_task(task));
        let outputs = task.into_iter().flat_map(|task| &task.flows).filter_map(|flow| flow.output);
        let starts: Vec<_> =
            change.asset.into_iter().chain(outputs).filter_map(|asset| Some(self.asset_by_id(asset)?.item)).collect();
        Ok(walk(&terrain, &starts, interrupt, |_| true)?)
    }
}
