//! Health as a viewer sees it. It is worked out on the whole graph, since a false "ok" does harm; only its hidden
//! reasons are withheld.

use lineage_model::{AssetId, Direction};
use parking_lot::MutexGuard;

use super::AssetFilter;
use crate::analysis::health::{Conditions, Health, troubled};
use crate::analysis::impact::precedence;
use crate::graph::{Interrupt, walk};
use crate::read::view::{AssetTerrain, Gate, Listing, Page, Paging, ReadError, Seen, View};

/// The visible assets upstream of one, counted.
#[derive(Default)]
pub struct Trust {
    pub assets: usize,
    pub certified: usize,
    pub healths: HealthCounts,
    pub reaches_hidden: bool,
}

#[derive(Clone, Copy, Default)]
pub struct HealthCounts([usize; 4]);

impl HealthCounts {
    pub(in crate::read) fn add(&mut self, health: Health) {
        self.0[health as usize] += 1;
    }

    pub fn of(&self, health: Health) -> usize {
        self.0[health as usize]
    }
}

impl View {
    /// What all the fields of a request share. Short work does not wait for long work to let go of it.
    pub(in crate::read) fn conditions(&self, interrupt: &Interrupt) -> Result<MutexGuard<'_, Conditions>, ReadError> {
        match self.shared_conditions().try_lock() {
            Some(conditions) => Ok(conditions),
            None => Ok(interrupt.check().map(|()| self.shared_conditions().lock())?),
        }
    }

    /// The failed ones first, then the stale; the most important of each first.
    pub fn unhealthy(
        &self,
        only: Option<Health>,
        filter: &AssetFilter,
        paging: Paging<'_>,
    ) -> Result<Page<AssetId>, ReadError> {
        self.page(("unhealthy", (only, filter)), paging, |view| {
            let (graph, gate, interrupt) = (view.graph(), Gate::new(view), paging.interrupt);
            interrupt.check_size(graph.asset_count())?;
            let sources = troubled(graph, view.now()).filter(|id| graph.exists(*id));
            let terrain = AssetTerrain::new(view, Direction::Downstream, None);
            let suspects = walk(&terrain, &sources.collect::<Vec<_>>(), interrupt, |_| true)?;
            let (mut conditions, mut ranked) = (view.conditions(interrupt)?, Vec::new());
            for (_, asset) in suspects.nodes().filter(|(_, asset)| gate.shows(*asset)) {
                let health = conditions.value(graph, asset, interrupt)?.health;
                if only.map_or(health >= Health::Stale, |only| only == health) && filter.passes(graph, asset) {
                    ranked
                        .push((u64::from(health == Health::Stale) << 32 | u64::from(precedence(graph, asset)), asset));
                }
            }
            Ok(Listing::ranked(ranked))
        })
    }
}

impl Seen<AssetId> {
    pub fn health(&self, interrupt: &Interrupt) -> Result<Health, ReadError> {
        Ok(self.view.conditions(interrupt)?.value(self.graph(), self.item, interrupt)?.health)
    }

    pub fn upstream_trust(&self, interrupt: &Interrupt) -> Result<Trust, ReadError> {
        let terrain = AssetTerrain::new(&self.view, Direction::Upstream, None);
        let upstream = walk(&terrain, &[self.item], interrupt, |_| true)?;
        let mut trust = Trust { reaches_hidden: upstream.reaches_hidden, ..Trust::default() };
        let mut conditions = self.view.conditions(interrupt)?;
        for (_, asset) in upstream.nodes().skip(1) {
            trust.assets += 1;
            trust.certified += usize::from(self.graph().standing(asset).certified);
            trust.healths.add(conditions.value(self.graph(), asset, interrupt)?.health);
        }
        Ok(trust)
    }
}
