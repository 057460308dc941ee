//! Edges that people add or suppress.

use lineage_model::{
    AssetId, ColumnId, Dependence, EdgeEdit, Found, FullName, Sym, WriteError, WriteErrorCode, find_column, quoted,
};

use super::draft::Draft;
use crate::graph::{EdgeFlow, Records};

impl Draft<'_> {
    pub fn edit_edge(&mut self, from: &FullName, to: &FullName, added: bool, reason: &Sym) -> Result<(), WriteError> {
        if from.column.is_some() != to.column.is_some() {
            return Err(WriteErrorCode::Invalid.because("an edge joins two assets or two columns, not one of each"));
        }
        let target = self.writable(&to.asset)?;
        let source = self.readable(&from.asset)?;
        let columns = self.readable_column(source, from)?.zip(self.readable_column(target, to)?);
        if added && source == target && columns.is_none_or(|(from, to)| from == to) {
            return Err(
                WriteErrorCode::Invalid.because(format!("{} cannot be its own source", quoted(&to.to_string())))
            );
        }

        let is_reported = |flow: EdgeFlow<'_>| matches!(flow, EdgeFlow::Reported { .. });
        let reported = match columns {
            Some((from, to)) => [Dependence::Direct, Dependence::Indirect]
                .into_iter()
                .any(|kind| self.base.column_edge_flows(from, to, kind).any(is_reported)),
            None => self.base.edge_flows(source, target).any(is_reported),
        };
        // Removing an asset edge also takes back the column edges added under it.
        let is_replaced = |edit: &EdgeEdit| {
            let its_columns = edit.columns.map(|(from, to)| (self.surviving_column(from), self.surviving_column(to)));
            self.surviving(edit.from) == source
                && (its_columns == columns || (columns.is_none() && !added && edit.added))
        };
        let (replaced, mut edits): (Vec<_>, Vec<_>) =
            self.asset(target).extras().edits.iter().cloned().partition(is_replaced);
        if !added && !reported && replaced.is_empty() {
            let from = quoted(&from.to_string());
            let to = quoted(&to.to_string());
            return Err(WriteErrorCode::NotFound.because(format!("there is no edge from {from} to {to}")));
        }
        let was_suppressed = replaced.iter().any(|edit| !edit.added);
        let needs_edit = if added { !(reported && was_suppressed) } else { reported || was_suppressed };
        if needs_edit {
            let author = self.actor.label().clone();
            let at = self.context.now;
            edits.push(EdgeEdit { from: source, columns, added, author, reason: reason.clone(), at });
        }
        self.asset_mut(target).extras_mut().edits = edits;
        Ok(())
    }

    pub fn readable_column(&self, id: AssetId, name: &FullName) -> Result<Option<ColumnId>, WriteError> {
        let Some(column) = &name.column else { return Ok(None) };
        let asset = self.asset(id);
        let readable = asset.columns.present().filter(|column| self.authority.may_read_column(asset, &column.name));
        match find_column(readable.map(|column| (column.id, column.name.as_str())), column) {
            Found::One(id) => Ok(Some(id)),
            _ => Err(WriteError::not_found("column", name)),
        }
    }
}
