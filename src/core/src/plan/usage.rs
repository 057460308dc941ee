//! Recording who reads an asset.

use std::sync::Arc;

use lineage_model::{Reading, Sym, UsageReport, WriteError, fold};

use super::draft::Draft;
use crate::graph::Records;

impl Draft<'_> {
    pub fn record_usage(&mut self, report: &UsageReport) -> Result<(), WriteError> {
        self.at = report.reads.iter().map(|(_, reads)| reads.last).max().unwrap_or(self.context.now);
        let Some(id) = self.resolve(&report.asset)? else { return Ok(()) };
        self.require_write(self.asset(id), &report.asset.name)?;
        let origin = self.origin;
        self.adopt_usage(id);
        let deleted_at = self.asset(id).extras().deleted_at;
        for (column, reads) in report.reads.iter().filter(|(_, reads)| reads.count > 0 && reads.last > deleted_at) {
            let column = column.as_ref().map(|column| Sym::new(&fold(column)));
            let usage = Arc::make_mut(self.asset_mut(id).extras_mut().usage.get_or_insert_default());
            usage.record(&Reading { column, user: report.user.clone(), origin: origin.clone() }, *reads);
        }
        Ok(())
    }
}
