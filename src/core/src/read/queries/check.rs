//! A check as a viewer sees it. Its verdict is that of the whole graph; hidden reasons are withheld.

use std::collections::BTreeSet;
use std::sync::Arc;

use lineage_model::{
    AssetId, CodeKey, ColumnId, Direction, Finding, Horizon, Revision, Run, RunKey, TaskId, Timestamp, into_set, quoted,
};

use super::diagnostics::withheld_gap;
use crate::analysis::check::{self, BreakKind, EffectKind, Evaluation, Gap, Term, Trial, Verdict};
use crate::analysis::classes::Violation;
use crate::graph::{Cancellation, Delta, Graph, Records};
use crate::plan::Authority;
use crate::read::view::{
    About, Archive, Authorized, Key, Keyed, Listing, Page, Paging, ReadError, Sources, View, VisibilityFilter,
};

#[derive(Clone)]
pub struct Check {
    pub verdict: Verdict,
    pub reaches_hidden: bool,
    draft: View,
    breaks: Arc<[Break]>,
    effects: Arc<[Effect]>,
    violations: Arc<[Violation]>,
    gaps: Arc<[Finding]>,
}

/// Its objects are today's where those exist, else the draft's.
#[derive(Clone)]
pub struct Break {
    pub kind: BreakKind,
    pub summary: String,
    pub line: Option<u32>,
    pub task: Option<Authorized<TaskId>>,
    pub asset: Option<Authorized<AssetId>>,
    pub cause: Option<Authorized<AssetId>>,
    pub column: Option<Authorized<ColumnId>>,
}

#[derive(Clone)]
pub struct Effect {
    pub kind: EffectKind,
    pub asset: Authorized<AssetId>,
    pub column: Option<Authorized<ColumnId>>,
    pub before: Vec<String>,
    pub after: Vec<String>,
}

impl About for Break {
    type Subject = ();

    fn subject(&self) {}
}

impl About for Effect {
    type Subject = ();

    fn subject(&self) {}
}

impl Keyed for Break {
    fn key<'a>(&'a self, graph: &'a Graph) -> Key<'a> {
        let asset = self.asset.as_ref().map_or("", |asset| asset.name().as_str());
        let [task, namespace, ..] = self.task.as_ref().map_or([""; 5], |task| task.item.key(graph).0);
        Key::of([asset, task, namespace, &self.summary])
    }
}

impl Keyed for Effect {
    fn key<'a>(&'a self, _: &'a Graph) -> Key<'a> {
        let after = self.after.first().map_or("", String::as_str);
        Key::of([self.asset.name().as_str(), self.column.as_ref().map_or("", Authorized::<ColumnId>::name), after])
    }
}

impl Authorized<Break> {
    pub fn get(&self) -> &Break {
        &self.item
    }
}

impl Authorized<Effect> {
    pub fn get(&self) -> &Effect {
        &self.item
    }
}

impl Check {
    /// Causes first, then what follows from them.
    pub fn breaks(&self, paging: Paging<'_>) -> Result<Page<Break>, ReadError> {
        let ranked = self.breaks.iter().map(|it| (u64::from(it.kind == BreakKind::Downstream), it.clone()));
        self.draft.page(("breaks", ()), paging, |_| Ok(Listing::ranked(ranked)))
    }

    pub fn effects(&self, paging: Paging<'_>) -> Result<Page<Effect>, ReadError> {
        let ranked = self.effects.iter().map(|effect| (effect.kind as u64, effect.clone()));
        self.draft.page(("effects", ()), paging, |_| Ok(Listing::ranked(ranked)))
    }

    pub fn violations(&self, paging: Paging<'_>) -> Result<Page<Violation>, ReadError> {
        self.draft.page(("violations", ()), paging, |view| Ok(view.list_violations(self.violations.to_vec())))
    }

    pub fn gaps(&self, paging: Paging<'_>) -> Result<Page<Finding>, ReadError> {
        let ranked = self.gaps.iter().map(|gap| (gap.diagnostic.line.map_or(0, u64::from), gap.clone()));
        self.draft.page(("gaps", ()), paging, |_| Ok(Listing::ranked(ranked)))
    }
}

/// A draft's new ids may since have gone to others, so nothing stored is read under them.
struct NothingStored;

impl Archive for NothingStored {
    fn run(&self, _: TaskId, _: RunKey) -> Result<Option<Run>, ReadError> {
        Ok(None)
    }

    fn runs(&self, _: TaskId) -> Result<Vec<Run>, ReadError> {
        Ok(Vec::new())
    }

    fn code(&self, _: TaskId, _: CodeKey) -> Result<Option<String>, ReadError> {
        Ok(None)
    }

    fn revisions(&self, _: u64, _: u64) -> Result<Vec<Arc<Revision>>, ReadError> {
        Ok(Vec::new())
    }

    fn recent_revisions(&self, _: u64, _: u64) -> Option<Vec<Arc<Revision>>> {
        None
    }

    fn horizon(&self) -> Horizon {
        Horizon::default()
    }

    fn first_stamp(&self, _: u64, _: u64) -> Result<Option<(u64, Timestamp)>, ReadError> {
        Ok(None)
    }

    fn replaced(&self, _: u64, _: &Graph, _: &Cancellation) -> Result<Delta, ReadError> {
        Ok(Delta::default())
    }
}

impl View {
    /// This view shows the trial's base. `own` are the tasks whose code the viewer sent.
    pub fn check(&self, trial: &Trial, evaluation: Evaluation, own: &BTreeSet<TaskId>) -> Check {
        // The draft has the base's revision, so it must not share the base's kept pages.
        let sources = Arc::new(Sources::new(Arc::new(NothingStored), self.sources().ids));
        let draft = View::new(trial.draft.clone(), self.permissions().clone(), sources);
        let redactor = Redactor { base: self.clone(), draft: &draft, own };
        let verdict = evaluation.verdict();
        let Evaluation { mut breaks, gaps, effects, violations } = evaluation;
        let withheld = self.reached_only_by_guesses(effects.iter().map(|effect| effect.asset));
        breaks.retain(|it| it.asset.is_none_or(|asset| withheld.binary_search(&asset).is_err()));
        redactor.blame_visible_inputs(&mut breaks);
        let reaches_hidden = breaks.iter().any(|it| !redactor.shows_all_of(it))
            || gaps.iter().any(|gap| redactor.gap(gap).is_none())
            || violations.iter().any(|violation| !draft.may_read(violation.asset));
        let mut breaks: Vec<_> = breaks.iter().filter_map(|it| redactor.show_break(it)).collect();
        // Two hidden causes must not show as two.
        breaks.sort_by(|a, b| a.key(&trial.draft).cmp(&b.key(&trial.draft)));
        breaks.dedup_by(|a, b| a.key(&trial.draft) == b.key(&trial.draft));
        Check {
            verdict,
            reaches_hidden,
            breaks: breaks.into(),
            effects: effects.iter().filter_map(|effect| redactor.effect(effect)).collect(),
            violations: violations.into(),
            gaps: into_set(gaps.iter().filter_map(|gap| redactor.gap(gap))).into(),
            draft,
        }
    }
}

struct Redactor<'a> {
    base: View,
    draft: &'a View,
    own: &'a BTreeSet<TaskId>,
}

impl Redactor<'_> {
    fn asset(&self, id: AssetId) -> Option<Authorized<AssetId>> {
        self.base.asset_by_id(id).or_else(|| self.draft.asset_by_id(id))
    }

    fn column(&self, id: ColumnId) -> Option<Authorized<ColumnId>> {
        let known = self.base.graph().column_place(id).present.then(|| self.base.column_by_id(id));
        known.flatten().or_else(|| self.draft.column_by_id(id))
    }

    fn task(&self, id: TaskId) -> Option<Authorized<TaskId>> {
        self.draft.task_by_id(id).map(|new| self.base.task_by_id(id).unwrap_or(new))
    }

    fn may_quote(&self, task: Option<TaskId>, text: &str) -> bool {
        task.is_some_and(|task| self.own.contains(&task) || self.draft.may_read_text(task, None, text))
    }

    fn shows_target(&self, task: Option<TaskId>, asset: Option<AssetId>) -> bool {
        match asset {
            Some(asset) => self.draft.may_read(asset),
            None => {
                task.is_some_and(|task| self.own.contains(&task) || VisibilityFilter::new(self.draft).shows_task(task))
            }
        }
    }

    fn shows_cause(&self, cause: &check::Cause) -> bool {
        cause.table.is_none_or(|table| self.draft.shows_place((table, cause.column)))
    }

    fn shows_all_of(&self, found: &check::Break) -> bool {
        self.shows_target(found.task, found.asset) && self.shows_field(found) && self.shows_cause(&found.cause)
    }

    fn shows_field(&self, found: &check::Break) -> bool {
        found.field.is_none_or(|field| self.draft.may_read_column(field))
    }

    /// The input that a break reaches first depends on how long hidden stretches are, so the name decides instead.
    fn blame_visible_inputs(&self, breaks: &mut [check::Break]) {
        if self.draft.permissions().reads_everything() {
            return;
        }
        let graph = self.draft.graph();
        let broken = into_set(breaks.iter().filter_map(|it| it.asset));
        let is_of_asset = |it: &check::Break| it.field.is_none() && it.cause.column.is_none();
        for found in breaks.iter_mut().filter(|it| it.cause.kind == BreakKind::Downstream && is_of_asset(it)) {
            let inputs = found.asset.iter().flat_map(|asset| graph.next_assets(*asset, Direction::Upstream)).copied();
            let inputs = inputs.filter(|input| Some(*input) != found.asset && broken.binary_search(input).is_ok());
            found.cause.table = inputs.min_by_key(|input| (!self.draft.may_read(*input), &graph.asset(*input).name));
        }
    }

    fn show_break(&self, found: &check::Break) -> Option<Break> {
        let check::Break { cause, task, asset, field } = found;
        if !self.shows_target(*task, *asset) || !self.shows_field(found) {
            return None;
        }
        let subject = field.map(|field| quoted(&self.draft.graph().column(field).name) + " ").unwrap_or_default();
        let task_handle = task.and_then(|task| self.task(task));
        let asset = asset.and_then(|asset| self.asset(asset));
        if !self.shows_cause(cause) {
            let kind = BreakKind::Downstream;
            let summary = format!("{subject}depends on something hidden that changes or breaks");
            return Some(Break { kind, summary, line: None, task: None, asset, cause: None, column: None });
        }
        let reads_code = self.may_quote(*task, cause.detail.as_deref().unwrap_or_default());
        Some(Break {
            kind: cause.kind,
            summary: match &cause.detail {
                Some(detail) if reads_code => detail.to_string(),
                _ => subject + &self.in_words(cause),
            },
            line: cause.line.filter(|_| reads_code),
            task: task_handle,
            asset,
            cause: cause.table.and_then(|table| self.asset(table)),
            column: cause.column.and_then(|column| self.column(column)),
        })
    }

    fn in_words(&self, cause: &check::Cause) -> String {
        let graph = self.draft.graph();
        let name = cause.table.map(|table| &graph.asset(table).name).map(|table| {
            quoted(&cause.column.map_or_else(|| table.to_string(), |column| table.column(&graph.column(column).name)))
        });
        match (cause.kind, name) {
            (BreakKind::MissingTable | BreakKind::MissingColumn, Some(name)) => {
                format!("uses {name}, which would not exist")
            }
            (BreakKind::MissingTable | BreakKind::MissingColumn, None) => "uses a column that would not exist".into(),
            (BreakKind::Retyped, Some(name)) if cause.column.is_some() => format!("uses {name}, whose type changes"),
            (BreakKind::Retyped, Some(name)) => {
                format!("matches the columns of {name} by position, and a type changes")
            }
            (BreakKind::Ambiguous, Some(name)) => format!("has a name that would now mean {name}"),
            (BreakKind::Ambiguous, None) => "has a name that would fit several columns".into(),
            (BreakKind::Position, Some(name)) => format!("matches the columns of {name} by position, and they shift"),
            (BreakKind::Position | BreakKind::Retyped, None) => "matches columns by position, and they shift".into(),
            (BreakKind::DuplicateColumn, name) => format!("would have {} twice", name.as_deref().unwrap_or("a column")),
            (BreakKind::Downstream, name) => format!("is built from {}, which breaks", name.unwrap_or_default()),
        }
    }

    fn gap(&self, Gap { finding, table }: &Gap) -> Option<Finding> {
        let shown = self.shows_target(finding.task, finding.asset) && table.is_none_or(|it| self.draft.may_read(it));
        let diagnostic = if table.is_some() || self.may_quote(finding.task, &finding.diagnostic.message) {
            finding.diagnostic.clone()
        } else {
            withheld_gap()
        };
        shown.then(|| Finding { diagnostic, ..finding.clone() })
    }

    fn effect(&self, effect: &check::Effect) -> Option<Effect> {
        let column = match effect.column {
            Some(column) => Some(self.column(column)?),
            None => None,
        };
        let graph = self.draft.graph();
        let text = |term: &Term, is_before: bool| match term {
            Term::Word(word) if effect.kind == EffectKind::ColumnRetyped => {
                Some(self.draft.shown_type(effect.asset, word).to_owned())
            }
            Term::Word(word) => Some(word.to_string()),
            Term::Column(id) if !self.draft.may_read_column(*id) => None,
            Term::Column(id) if graph.place(*id).0 == effect.asset => Some(graph.column(*id).name.to_string()),
            Term::Column(id) => Some(graph.asset(graph.place(*id).0).name.column(&graph.column(*id).name)),
            Term::Expression(text, task) if is_before => {
                self.base.may_read_text(*task, None, text).then(|| text.to_string())
            }
            Term::Expression(text, task) => self.may_quote(Some(*task), text).then(|| text.to_string()),
        };
        let before: Vec<_> = effect.before.iter().filter_map(|term| text(term, true)).collect();
        let after: Vec<_> = effect.after.iter().filter_map(|term| text(term, false)).collect();
        // Comparing with code that the viewer may not read would let them guess it.
        let is_logic = matches!(effect.kind, EffectKind::Logic | EffectKind::Rows);
        let is_withheld = is_logic && before.len() < effect.before.len();
        let shows = !is_withheld && (before != after || effect.before == effect.after);
        shows.then_some(Effect { kind: effect.kind, asset: self.asset(effect.asset)?, column, before, after })
    }
}
