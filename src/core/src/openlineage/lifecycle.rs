//! The facet `lifecycleStateChange`.

use lineage_model::{AssetReport, Lifecycle, LineageReport, Operation};

use super::Translation;
use super::dataset::Role;
use super::event::Dataset;

impl<'a> Translation<'a> {
    pub(super) fn read_lifecycle(
        &mut self,
        event: &'a Dataset<'a>,
        role: Role,
        report: &mut AssetReport,
    ) -> Result<(), String> {
        let Some(change) = event.facets.lifecycle_state_change.as_ref().filter(|change| !change.deleted) else {
            return Ok(());
        };
        let state = change.lifecycle_state_change.as_deref().unwrap_or_default().to_ascii_uppercase();
        report.lifecycle = match state.as_str() {
            // Airflow reports the table that it deletes as an input.
            "DROP" => Some(Lifecycle::Dropped),
            "CREATE" | "OVERWRITE" | "RENAME" if role != Role::Input => Some(Lifecycle::Created),
            _ => None,
        };
        if let Some(previous) = change.previous_identifier.as_ref().filter(|_| state == "RENAME" && role != Role::Input)
        {
            let previous = self.names.get(&previous.namespace, &previous.name)?;
            report.renamed_from = (*previous != report.name).then(|| previous.clone());
        }
        Ok(())
    }

    /// A table that one event both drops and writes was dropped first, as in `DROP TABLE IF EXISTS t; CREATE TABLE t`.
    pub(super) fn take_table_changes(&mut self, lineage: &LineageReport) -> Vec<AssetReport> {
        let mut changes = self.table_changes.take().unwrap_or_default();
        for change in changes.iter_mut().filter(|change| change.lifecycle == Some(Lifecycle::Dropped)) {
            if lineage.writes.contains(&change.name) {
                change.lifecycle = Some(Lifecycle::Created);
            }
        }
        changes
    }

    /// In a run, a drop or a rename is set aside until the run succeeds.
    pub(super) fn add_asset(&mut self, mut report: AssetReport) {
        if let Some(changes) = self.table_changes.as_mut().filter(|_| report.lifecycle.is_some()) {
            changes.push(AssetReport {
                lifecycle: report.lifecycle,
                renamed_from: report.renamed_from.take(),
                optional: report.optional,
                ..AssetReport::new(report.name.clone(), report.at)
            });
            report.lifecycle = report.lifecycle.filter(|lifecycle| *lifecycle != Lifecycle::Dropped);
        }
        self.steps.push(Operation::Asset(Box::new(report)));
    }
}
