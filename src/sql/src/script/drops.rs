//! DROP, and what takes it back. A table is gone only if it is gone on every path through the script.

use lineage_model::Sym;

use super::Script;
use crate::parse::{Branch, Transaction};
use crate::resolve::TableId;

/// What a ROLLBACK would bring back.
#[derive(Default)]
pub struct OpenTransaction {
    dropped: Vec<TableId>,
    /// Each with the number of drops before it.
    savepoints: Vec<(Sym, usize)>,
}

impl Script<'_> {
    pub(super) fn drop_table(&mut self, id: TableId) {
        let branch = self.tables.branch;
        let table = self.tables.table_mut(id);
        if table.temporary || table.made_in >= branch {
            let is_news = !table.dropped && !table.temporary;
            self.tables.drop_table(id);
            if let Some(transaction) = self.transaction.as_mut().filter(|_| is_news) {
                transaction.dropped.push(id);
            }
        } else {
            table.may_be_dropped = true;
        }
    }

    pub(super) fn undrop_table(&mut self, id: TableId) {
        let table = self.tables.table_mut(id);
        table.restored = !table.dropped;
        table.dropped = false;
        table.may_be_dropped = false;
    }

    /// One in a branch is mostly an error handler's, and is taken for not run.
    pub(super) fn transaction(&mut self, step: &Transaction) {
        if !self.tables.semantics.transactional_ddl || self.tables.branch > Branch::AFTER_EXIT {
            return;
        }
        let Some(open) = &mut self.transaction else {
            self.transaction = (*step == Transaction::Begin).then(OpenTransaction::default);
            return;
        };
        let kept = match step {
            Transaction::Rollback { .. } => Some(0),
            Transaction::RollbackTo(name) => {
                open.savepoints.iter().rfind(|(own, _)| own == name).map(|(_, drops)| *drops)
            }
            _ => None,
        };
        for id in open.dropped.split_off(kept.unwrap_or(usize::MAX).min(open.dropped.len())) {
            self.tables.table_mut(id).dropped = false;
        }
        match step {
            Transaction::Savepoint(name) => open.savepoints.push((name.clone(), open.dropped.len())),
            Transaction::Commit { chains } | Transaction::Rollback { chains } => {
                self.transaction = chains.then(OpenTransaction::default);
            }
            _ => {}
        }
    }
}
