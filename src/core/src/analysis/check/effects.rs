//! What a change does apart from breaking things: to columns, classes and access.

use lineage_model::{AssetId, ColumnId, Sym, TaskId, into_set};

use super::Trial;
use super::shifts::Shifts;
use crate::analysis::classes::{Violation, violations_at, with_readers};
use crate::graph::{Graph, Records};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum EffectKind {
    AssetAdded,
    AssetRemoved,
    ColumnRemoved,
    ColumnAdded,
    ColumnRetyped,
    ColumnsReordered,
    Logic,
    Rows,
    Classes,
    Access,
}

/// One part of a value before or after.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Term {
    /// A type, a class or a group.
    Word(Sym),
    Column(ColumnId),
    Expression(Sym, TaskId),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Effect {
    pub kind: EffectKind,
    pub asset: AssetId,
    pub column: Option<ColumnId>,
    pub before: Vec<Term>,
    pub after: Vec<Term>,
    /// For logic and rows: the task that changes, and a line of its file.
    pub place: Option<(TaskId, Option<u32>)>,
}

impl Effect {
    pub(super) fn bare(kind: EffectKind, asset: AssetId, column: Option<ColumnId>) -> Self {
        Self { kind, asset, column, before: Vec::new(), after: Vec::new(), place: None }
    }

    /// Without the terms that the other shows. None if it has no others.
    pub(super) fn besides(mut self, other: Option<&Self>) -> Option<Self> {
        if let Some(other) = other {
            self.before.retain(|term| !other.before.contains(term));
            self.after.retain(|term| !other.after.contains(term));
        }
        (!self.before.is_empty() || !self.after.is_empty()).then_some(self)
    }

    /// None if nothing differs.
    fn with(self, before: Vec<Term>, after: Vec<Term>) -> Option<Self> {
        (before != after).then_some(Self { before, after, ..self })
    }
}

pub fn all(trial: &Trial, shifts: &Shifts) -> Vec<Effect> {
    let mut effects = Vec::new();
    for asset in
        into_set(trial.touched.iter().copied().chain(shifts.inferred.keys().map(|id| trial.draft.place(*id).0)))
    {
        match (trial.base.exists(asset), trial.draft.exists(asset)) {
            (false, true) => effects.push(Effect::bare(EffectKind::AssetAdded, asset, None)),
            (true, true) => effects.extend(of_columns(trial, shifts, asset)),
            _ => {}
        }
        effects.extend(of_classes(trial, asset));
    }
    effects.extend(shifts.gone.iter().map(|asset| Effect::bare(EffectKind::AssetRemoved, *asset, None)));
    into_set(effects)
}

fn of_columns(trial: &Trial, shifts: &Shifts, asset: AssetId) -> Vec<Effect> {
    let mut effects = Vec::new();
    for id in trial.draft.asset(asset).columns.slots.iter().map(|column| column.id) {
        let data_type = |graph: &Graph| graph.column(id).data_type.clone().map(Term::Word).into_iter().collect();
        let effect = |kind| Effect::bare(kind, asset, Some(id));
        if shifts.removed.contains(&id) {
            effects.push(effect(EffectKind::ColumnRemoved));
        } else if shifts.added.contains(&id) {
            effects.push(effect(EffectKind::ColumnAdded));
        } else if let Some((old, new)) = shifts.inferred.get(&id) {
            effects.extend(
                effect(EffectKind::ColumnRetyped).with(vec![Term::Word(old.clone())], vec![Term::Word(new.clone())]),
            );
        } else if trial.base.column_place(id).present {
            effects.extend(effect(EffectKind::ColumnRetyped).with(data_type(&trial.base), data_type(&trial.draft)));
        }
    }
    let staying = |ids: &[ColumnId]| {
        let ids = ids.iter().filter(|id| !shifts.removed.contains(id) && !shifts.added.contains(id));
        ids.map(|id| Term::Column(*id)).collect()
    };
    let reordered = Effect::bare(EffectKind::ColumnsReordered, asset, None);
    effects.extend(
        shifts.lists.get(&asset).and_then(|lists| reordered.with(staying(&lists.before), staying(&lists.after))),
    );
    effects
}

fn of_classes(trial: &Trial, asset: AssetId) -> Vec<Effect> {
    let base = &*trial.base;
    let draft = &*trial.draft;
    let places = into_set(base.holdings(asset).iter().chain(draft.holdings(asset)).map(|((column, _), _)| *column));
    let mut effects = Vec::new();
    for column in places.into_iter().filter(|column| column.is_none_or(|id| draft.column_place(id).present)) {
        let classes = |graph: &Graph| {
            let held = graph.holdings_at((asset, column)).iter();
            let word =
                |class: &Sym, unsure| if unsure { Sym::new(&format!("{class} (uncertain)")) } else { class.clone() };
            held.map(|((_, class), distance)| Term::Word(word(&class.0, distance.is_uncertain()))).collect()
        };
        let groups = |graph: &Graph| {
            let groups = graph.policy().groups_of_all(graph.holdings_at((asset, column)).iter().map(|(at, _)| &at.1));
            groups.unwrap_or(vec!["*".into()]).iter().map(|group| Term::Word(Sym::new(group))).collect()
        };
        effects.extend(Effect::bare(EffectKind::Classes, asset, column).with(classes(base), classes(draft)));
        if base.exists(asset) && column.is_none_or(|id| base.column_place(id).present) {
            effects.extend(Effect::bare(EffectKind::Access, asset, column).with(groups(base), groups(draft)));
        }
    }
    effects
}

/// Those that the base lacks, or has only as uncertain or between fewer classes.
pub fn new_violations(trial: &Trial) -> Vec<Violation> {
    let new_at = |asset| {
        let old = violations_at(&trial.base, asset);
        let is_known = move |new: &Violation| {
            old.iter().any(|old| {
                old.rule == new.rule
                    && old.uncertain <= new.uncertain
                    && new.classes.iter().all(|class| old.classes.contains(class))
            })
        };
        violations_at(&trial.draft, asset).into_iter().filter(move |new| !is_known(new))
    };
    with_readers(&trial.draft, trial.touched.iter().copied()).into_iter().flat_map(new_at).collect()
}
