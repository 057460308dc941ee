//! DROP, and what takes it or a change back. A table is gone only if it is gone on every path through the script.

use lineage_model::Sym;

use super::Interpreter;
use crate::parse::Transaction;
use crate::state::{TableId, Version};

/// What a ROLLBACK would bring back.
#[derive(Default)]
pub struct OpenTransaction {
    dropped: Vec<TableId>,
    /// Each with the number of drops before it.
    savepoints: Vec<(Sym, usize)>,
}

/// What tables held before an open transaction took rows or values out of them.
pub struct Overwritten {
    /// The branch in which it began.
    branch: u32,
    contents: Vec<(TableId, Version)>,
}

impl Interpreter<'_, '_, '_> {
    /// Before a write that takes something away.
    pub(super) fn note_overwritten(&mut self, id: TableId) {
        if let Some(open) = &mut self.script.overwritten {
            open.contents.push((id, self.tables.stored(id)));
        }
    }

    fn follow_overwritten(&mut self, step: &Transaction) {
        let branch = self.tables.branch;
        let mut open = match self.script.overwritten.take() {
            Some(open) => open,
            None if *step == Transaction::Begin => Overwritten { branch, contents: Vec::new() },
            None => return,
        };
        if matches!(step, Transaction::Rollback { .. } | Transaction::RollbackTo(_)) && self.spend(open.contents.len())
        {
            for (id, earlier) in &open.contents {
                self.tables.bring_back(*id, *earlier);
            }
        }
        // On another path it is still open.
        if let (Transaction::Commit { chains } | Transaction::Rollback { chains }, true) = (step, open.branch == branch)
        {
            if !chains {
                return;
            }
            open.contents.clear();
        }
        self.script.overwritten = Some(open);
    }

    pub(super) fn drop_table(&mut self, id: TableId) {
        self.fire_triggers_of(id);
        let table = self.tables.table(id);
        if let Some(transaction) = self.script.transaction.as_mut().filter(|_| !table.is_dropped() && !table.temporary)
        {
            transaction.dropped.push(id);
        }
        self.tables.drop_table(id);
    }

    pub(super) fn undrop_table(&mut self, id: TableId) {
        self.tables.table_mut(id).restored = !self.tables.table(id).is_dropped();
        self.tables.undrop_table(id);
    }

    /// One in a branch is mostly an error handler's, and is taken for not run.
    pub(super) fn transaction(&mut self, step: &Transaction) {
        self.follow_overwritten(step);
        if !self.tables.semantics.transactional_ddl || self.tables.branch > 0 {
            return;
        }
        let Some(open) = &mut self.script.transaction else {
            self.script.transaction = (*step == Transaction::Begin).then(OpenTransaction::default);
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
            self.tables.undrop_table(id);
        }
        match step {
            Transaction::Savepoint(name) => open.savepoints.push((name.clone(), open.dropped.len())),
            Transaction::Commit { chains } | Transaction::Rollback { chains } => {
                self.script.transaction = chains.then(OpenTransaction::default);
            }
            _ => {}
        }
    }
}
