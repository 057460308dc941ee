//! What a change that is only tried may name.
//!
//! Anyone may try a change and look at the draft, where a guessed name would show whether it exists and what reaches
//! it. So a name needs the right to read it, which the grants decide whether or not anything bears it.

use lineage_model::{Asset, AssetName, Sym, TaskName, TaskReport, WriteError, WriteErrorCode, quoted};

use super::View;
use crate::analysis::check::Reading;
use crate::graph::Records;
use crate::plan::Authority;

impl View {
    pub fn require_sql_names(&self, task: &TaskName, reading: &Reading) -> Result<(), WriteError> {
        let written = reading.results.iter().filter_map(|result| Some((result.table.as_ref()?, &result.columns)));
        let written = written.flat_map(|(table, columns)| columns.iter().map(move |(name, _)| (table, Some(name))));
        let named = reading.named.iter().map(|(table, column, _)| (table, Some(column)));
        self.require_names(task, reading.needs.iter().map(|table| (table, None)).chain(named).chain(written))
    }

    /// Those of the flows that it states.
    pub fn require_stated_names(&self, task: &TaskReport) -> Result<(), WriteError> {
        let Some(lineage) = &task.lineage else { return Ok(()) };
        let mut names: Vec<_> = lineage.reads.iter().map(|input| (&input.name, None)).collect();
        for pairing in &lineage.pairings {
            names.extend(pairing.inputs.iter().map(|input| (&input.name, None)));
            for link in &pairing.links {
                names.push((&pairing.inputs[link.input].name, Some(&link.from)));
                names.extend(pairing.output.as_ref().map(|output| (&output.name, link.to.as_ref())));
            }
        }
        self.require_names(&task.name, names)
    }

    fn require_names<'a>(
        &self,
        task: &TaskName,
        names: impl IntoIterator<Item = (&'a AssetName, Option<&'a Sym>)>,
    ) -> Result<(), WriteError> {
        let is_hidden = |(table, column): &(&AssetName, Option<&Sym>)| !self.may_name(table, *column);
        let Some((table, column)) = names.into_iter().find(is_hidden) else { return Ok(()) };
        let name = quoted(&column.map_or_else(|| table.to_string(), |column| table.column(column)));
        let task = quoted(&task.name);
        let who = quoted(self.permissions().actor.label());
        Err(WriteErrorCode::Forbidden.because(format!("{task} names {name}, which {who} has no grant to read")))
    }

    fn may_name(&self, table: &AssetName, column: Option<&Sym>) -> bool {
        let graph = self.graph();
        let permissions = self.permissions();
        let may_read = |asset: &Asset| {
            permissions.may_read(asset) && column.is_none_or(|name| permissions.may_read_column(asset, name))
        };
        permissions.reads_everything()
            || graph.naming().leaves_out(table)
            || match graph.find_asset(table) {
                Some(id) => may_read(graph.asset(id)),
                None => may_read(&Asset::new(graph.naming().normal(table).into_owned())),
            }
    }
}
