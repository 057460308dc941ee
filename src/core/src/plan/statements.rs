//! Which origins state an asset or a column, so that one of them can stop without taking the others' word away.
//!
//! Events leave no statement, since they are never pruned. Nor did version 0.1.0. So details without a statement are
//! taken for a declaration, and a column that was added without one is nobody's to remove.

use lineage_model::{
    Asset, AssetId, AssetMark, AssetName, AssetReport, ColumnId, Field, FieldSet, Origin, Rank, Statement, Timestamp,
    Value, fingerprint, into_set,
};
use rustc_hash::FxHashSet;

use super::draft::Draft;
use crate::graph::Records;

impl Draft<'_> {
    fn leaves_statements(&self) -> bool {
        self.origin.rank() > Rank::Observation || (self.import.is_some() && !self.origin.is_events())
    }

    /// False if the report is older than the import that pruned the asset.
    pub fn note_statement(&mut self, id: AssetId, report: &AssetReport) -> bool {
        let origin = self.origin;
        let at = self.at;
        let fields = report.facts.iter().map(|(field, _)| *field);
        if self.import.is_some() && self.is_declared_by_unknown(id, report) {
            self.vouch_for(id);
        }
        if self.has_earlier_facts(&self.asset(id).facts) {
            let mut facts = self.asset(id).facts.clone();
            self.adopt_facts(&mut facts, fields.clone().chain([Field::Statement]));
            self.asset_mut(id).facts = facts;
        }
        if !self.leaves_statements() {
            return true;
        }
        let facts = &mut self.asset_mut(id).facts;
        let known = facts.statement(origin);
        let is_older = facts.stated_at(origin, Field::Statement) > Some(at);
        if known.is_none() && is_older {
            return false;
        }
        let mut statement = known.unwrap_or_default();
        statement.declares |= report.declared;
        if report.columns_complete && (statement.list == 0 || !is_older) {
            statement.list = fingerprint(report.columns.iter().map(|column| column.name.as_str()));
        }
        facts.overwrite(origin, Field::Statement, at, &Value::Statement(statement));
        if let Some(marks) = self.marks() {
            let fields = FieldSet::of(fields.chain([Field::Statement]));
            marks.assets.push(AssetMark { id, fields, is_new: known.is_none() });
        }
        true
    }

    /// Version 0.1.0 did not note who declared an asset. It was this source only if the report says the same again.
    fn is_declared_by_unknown(&self, id: AssetId, report: &AssetReport) -> bool {
        let Some(asset) = self.base.try_asset(id).filter(|asset| asset.declared_at > asset.extras().deleted_at) else {
            return false;
        };
        if asset.facts.live().any(|(_, field, _)| field == Field::Statement) {
            return false;
        }
        match asset.columns.list.filter(|list| list.stated) {
            Some(_) => {
                let list = fingerprint(report.columns.iter().map(|column| column.name.as_str()));
                !report.columns_complete || list != asset.columns.list_fingerprint()
            }
            None => asset.facts.live().next().is_none(),
        }
    }

    /// No source's pruning or undo takes the asset away from now on.
    fn vouch_for(&mut self, id: AssetId) {
        let at = self.at;
        let asset = self.asset_mut(id);
        let list = asset.columns.list.filter(|list| list.stated).map_or(0, |_| asset.columns.list_fingerprint());
        asset.facts.overwrite(
            &Origin::manual(),
            Field::Statement,
            at,
            &Value::Statement(Statement { declares: true, list }),
        );
    }

    /// A person who names a declared asset has a part in it.
    pub fn note_naming(&mut self, name: &AssetName) {
        let found = self.find_asset(&self.base.naming().normal(name));
        if let Some(id) = found.filter(|id| self.asset(*id).declared_at != Timestamp::NEVER) {
            self.vouch_for(id);
        }
    }

    pub fn note_column_details(&mut self, id: AssetId, slot: usize, details: &[(Field, Value)]) {
        let fields = details.iter().map(|(field, _)| *field);
        let column = &self.asset(id).columns.slots[slot];
        let column_id = column.id;
        if self.has_earlier_facts(column.facts()) {
            let mut facts = column.facts().clone();
            self.adopt_facts(&mut facts, fields.clone());
            self.asset_mut(id).columns.slots[slot].facts = Some(Box::new(facts));
        }
        if let Some(marks) = self.marks().filter(|_| !details.is_empty()) {
            marks.columns.push((column_id, FieldSet::of(fields)));
        }
    }

    /// Call it before the column is added.
    pub fn note_column_statement(&mut self, id: AssetId, slot: usize) {
        let column = &self.asset(id).columns.slots[slot];
        let column_id = column.id;
        let has_statements = column.facts().live().any(|(_, field, _)| field == Field::Statement);
        let is_first = self.import.is_some() && column.added_at == Timestamp::NEVER;
        if !(self.leaves_statements() && (is_first || has_statements)) {
            return;
        }
        let origin = self.origin;
        let at = self.at;
        let mut facts = column.facts().clone();
        self.adopt_facts(&mut facts, [Field::Statement].into_iter());
        facts.set(origin, Field::Statement, at, &Value::Statement(Statement::default()));
        self.asset_mut(id).columns.slots[slot].facts = Some(Box::new(facts));
        if let Some(marks) = self.marks() {
            marks.columns.push((column_id, FieldSet::of([Field::Statement])));
        }
    }

    /// Lets the asset go with its last edge, if nobody declares it any more.
    pub fn settle_declaration(&mut self, id: AssetId) {
        let asset = self.asset(id);
        if asset.declared_at != Timestamp::NEVER && !is_declared(asset) {
            self.asset_mut(id).declared_at = Timestamp::NEVER;
        }
    }

    /// Forgets those of the columns that only SQL named, and that no task's lineage names any more.
    pub fn forget_unused_mentions(&mut self, columns: Vec<ColumnId>) {
        let mut unused: FxHashSet<_> = columns.into_iter().filter(|id| self.column(*id).mentioned).collect();
        let base = self.base;
        let assets = into_set(unused.iter().map(|id| self.place(*id).0));
        for task in into_set(assets.iter().flat_map(|id| base.producers(*id).iter().chain(base.consumers(*id)))) {
            let task = self.task(*task);
            let claims = task.claims.iter().filter(|claim| claim.at > task.deleted_at);
            let lineages = claims.flat_map(|claim| claim.shape.all_pairings()).flat_map(|pairing| &pairing.columns);
            for link in lineages.flat_map(|lineage| lineage.links()) {
                for column in [link.from].into_iter().chain(link.to) {
                    unused.remove(&self.surviving_column(column));
                }
            }
        }
        let edits = assets
            .iter()
            .flat_map(|id| [id].into_iter().chain(base.next_assets(*id, lineage_model::Direction::Downstream)));
        let by_hand = edits.flat_map(|id| &self.asset(*id).extras().edits).filter_map(|edit| edit.columns);
        let classified = assets.iter().flat_map(|id| &self.asset(*id).extras().marks).filter_map(|mark| mark.column);
        for column in by_hand.flat_map(|(from, to)| [from, to]).chain(classified) {
            unused.remove(&column);
        }
        for column in unused {
            let (asset, slot) = self.place(column);
            self.asset_mut(asset).columns.slots[slot].mentioned = false;
        }
    }
}

fn is_declared(asset: &Asset) -> bool {
    let declares = |origin| asset.facts.statement(origin).is_none_or(|statement| statement.declares);
    !asset.extras().marks.is_empty() || asset.facts.live().any(|(origin, ..)| declares(origin))
}

/// Whether a person has classified the column, or anyone describes it.
pub(super) fn is_spoken_of(asset: &Asset, slot: usize) -> bool {
    let column = &asset.columns.slots[slot];
    column.facts().live().next().is_some() || asset.extras().marks.iter().any(|mark| mark.column == Some(column.id))
}
