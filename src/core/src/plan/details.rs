//! A person's edit of an asset's or a column's details. It changes only what it names, and overwrites nobody.

use lineage_model::{
    AssetReport, ColumnReport, DetailsEdit, Facts, Field, ListEdit, Sym, Value, WriteError, WriteErrorCode, fold,
    quoted, same_without_case,
};

use super::draft::Draft;
use crate::graph::Records;

impl Draft<'_> {
    pub fn edit_details(&mut self, edit: &DetailsEdit) -> Result<(), WriteError> {
        let id = self.writable(&edit.name.asset)?;
        let column = self.readable_column(id, &edit.name)?.map(|column| self.column(column));
        let asset = self.asset(id);
        let facts = column.map_or(&asset.facts, |column| column.facts());
        let present = |field| match field {
            Field::Tier => Value::Tier(asset.tier()),
            Field::Certified => Value::Flag(asset.certified()),
            _ => facts.get(field).cloned().unwrap_or(Value::Cleared),
        };
        for (field, expected) in &edit.expected {
            let present = present(*field);
            // Two people who make the same change do not conflict.
            let would_overwrite = edit.values.iter().any(|(own, value)| own == field && *value != present);
            if would_overwrite && present != *expected {
                return Err(conflict(*field, &present));
            }
        }
        let mut values = edit.values.clone();
        for list in &edit.lists {
            self.require_classes_kept(facts, list)?;
            values.extend(self.edited_lists(facts, list));
        }
        if values.is_empty() {
            return Ok(());
        }
        let mut report = AssetReport { declared: true, ..AssetReport::new(asset.name.clone(), None) };
        match column {
            Some(column) => report.columns.push(ColumnReport { facts: values, ..ColumnReport::named(&column.name) }),
            None => report.facts = values,
        }
        self.describe_asset(&report, None)
    }

    /// The items that people have added, and the imported ones that they have removed.
    fn edited_lists(&self, facts: &Facts, ListEdit { field, added, removed }: &ListEdit) -> Vec<(Field, Value)> {
        let Some(removals) = field.removals().filter(|_| !(added.is_empty() && removed.is_empty())) else {
            return Vec::new();
        };
        let is_among = |item: &Sym, all: &[Sym]| all.iter().any(|other| same_without_case(other, item));
        let own = facts.listed_by(self.origin, *field).iter();
        let kept: Vec<_> = own.filter(|item| !is_among(item, removed)).cloned().collect();
        let added: Vec<_> = added.iter().filter(|item| !is_among(item, &kept)).cloned().collect();
        let suppressed = facts.listed_by(self.origin, removals);
        // Putting an imported item back must not make it outlive its import.
        let is_back =
            |item: &Sym| is_among(item, &added) && is_among(item, suppressed) && facts.is_imported(*field, item);
        let own = kept.iter().chain(added.iter().filter(|item| !is_back(item)));
        let newly_suppressed = removed.iter().filter(|item| facts.is_imported(*field, item) && !is_back(item));
        let suppressed = suppressed.iter().filter(|item| !is_among(item, &added)).chain(newly_suppressed);
        vec![(*field, Value::list(own.map(Sym::as_str))), (removals, Value::list(suppressed.map(Sym::as_str)))]
    }

    /// Taking an imported class off takes a right of its own, and a reason.
    fn require_classes_kept(&self, facts: &Facts, list: &ListEdit) -> Result<(), WriteError> {
        let is_class = |tag: &Sym| self.base.policy().classes.iter().any(|class| *class.name.0 == *fold(tag));
        let mut removed_tags = list.removed.iter().filter(|_| list.field == Field::Tags);
        let Some(tag) = removed_tags.find(|tag| is_class(tag) && facts.is_imported(Field::Tags, tag)) else {
            return Ok(());
        };
        let tag = quoted(tag);
        Err(WriteErrorCode::Invalid
            .because(format!("the tag {tag} gives a class; to stop that here, override the class")))
    }
}

fn conflict(field: Field, present: &Value) -> WriteError {
    let field = fold(field.as_ref());
    let now = present.shown().map_or("removed it".into(), |value| format!("made it {}", quoted(&value)));
    WriteErrorCode::Conflict.because(format!("while you were editing the {field}, someone else {now}"))
}
