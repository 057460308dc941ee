//! What a change does apart from breaking things: to columns, logic, classes and access.

use lineage_model::{AssetId, ColumnId, Flow, Sym, TaskId, into_set};

use super::Trial;
use super::shifts::Shifts;
use crate::analysis::classes::{Violation, violations_at, with_readers};
use crate::graph::{Graph, Records};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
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
}

impl Effect {
    fn bare(kind: EffectKind, asset: AssetId, column: Option<ColumnId>) -> Self {
        Self { kind, asset, column, before: Vec::new(), after: Vec::new() }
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
    for &task in &trial.changed {
        let flows = trial.draft.task(task).flows.iter().filter(|flow| !flow.inputs.is_empty());
        effects.extend(flows.flat_map(|flow| of_logic(trial, task, flow)));
    }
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

/// How a flow of a changed task computes its columns and picks its rows, where that differs.
fn of_logic(trial: &Trial, task: TaskId, flow: &Flow) -> Vec<Effect> {
    let Some(asset) = flow.output.filter(|output| trial.base.exists(*output)) else { return Vec::new() };
    let mut earlier: Vec<_> = trial.base.flows_into(asset).collect();
    if earlier.iter().any(|(own, _)| *own == task) {
        earlier.retain(|(own, old)| *own == task && old.origin == flow.origin);
    }
    let stays = |id: &ColumnId| trial.base.column_place(*id).present && trial.draft.column_place(*id).present;
    let columns = trial.draft.asset(asset).columns.slots.iter().map(|column| column.id).filter(stays);
    let effect = |column: Option<ColumnId>| {
        let before = Logic::of(&earlier, column);
        let after = Logic::of(&[(task, flow)], column);
        let kind = if column.is_some() { EffectKind::Logic } else { EffectKind::Rows };
        let effect = Effect::bare(kind, asset, column);
        let [old_words, new_words] = [&before, &after].map(Logic::words);
        if old_words != new_words {
            return Some(Effect { before: before.terms, after: after.terms, ..effect });
        }
        // The same words can mean other columns.
        effect.with(before.sources, after.sources)
    };
    columns.map(Some).chain([None]).filter_map(effect).collect()
}

/// What makes one column, or picks the rows.
struct Logic {
    /// Expressions, and the columns that are plainly copied.
    terms: Vec<Term>,
    sources: Vec<Term>,
}

impl Logic {
    fn of(flows: &[(TaskId, &Flow)], column: Option<ColumnId>) -> Self {
        let links = || {
            let lineages = flows.iter().filter_map(|(task, flow)| Some((*task, flow.columns.as_ref()?)));
            lineages.flat_map(|(task, lineage)| lineage.links_into(column).map(move |link| (task, link)))
        };
        let terms = links().map(|(task, link)| {
            link.expression.map_or(Term::Column(link.from), |text| Term::Expression(text.clone(), task))
        });
        Self { terms: into_set(terms), sources: into_set(links().map(|(_, link)| Term::Column(link.from))) }
    }

    /// Its expressions, whatever their task and their spacing.
    fn words(&self) -> Vec<String> {
        into_set(self.terms.iter().filter_map(|term| match term {
            Term::Expression(text, _) => Some(text.split_whitespace().collect()),
            _ => None,
        }))
    }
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
