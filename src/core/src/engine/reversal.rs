//! Gathering from history what it takes to undo an import.

use lineage_model::{ImportLog, Reversal, Run, RunKey, RunState, RunStatus, UndoneRun, into_set};

use super::archive::StoreArchive;
use super::history;
use crate::graph::{Graph, Records};
use crate::read::ReadError;
use crate::store::format;

/// None if retention has trimmed a part of it.
pub(super) fn prepare(archive: &StoreArchive, graph: &Graph, log: &ImportLog) -> Result<Option<Reversal>, ReadError> {
    let consequences = into_set(log.consequences.iter().copied());
    let revisions = into_set(log.revisions.iter().chain(&consequences).copied().filter(|own| *own <= graph.revision));
    let mut reversal = Reversal::default();
    for (revision, mut changes) in history::changes_of(&*archive.store, &revisions, graph)? {
        changes.is_consequence = consequences.binary_search(&revision).is_ok();
        reversal.steps.push(changes);
    }
    let horizon = archive.read_horizon()?.revision;
    if revisions.first().is_some_and(|first| *first <= horizon) {
        return Ok(None);
    }

    let imported = into_set(log.runs.iter().copied().filter(|(task, _)| graph.try_task(*task).is_some()));
    for of_task in imported.chunk_by(|a, b| a.0 == b.0) {
        let task = of_task[0].0;
        let is_imported = |run: &Run| of_task.binary_search(&(task, RunKey::of(&run.id))).is_ok();
        let (undone, mut others): (Vec<_>, Vec<_>) =
            format::runs_of(&*archive.store, task)?.into_iter().partition(is_imported);
        reversal.runs.extend(undone.iter().map(|run| UndoneRun {
            task,
            key: RunKey::of(&run.id),
            wrote_at: run.end.filter(|(_, state)| *state == RunState::Succeeded).map(|(at, _)| at),
            outputs: run.outputs(),
        }));
        others.retain(|run| run.at > graph.task(task).deleted_at);
        let finished = others.iter().filter(|run| run.end.is_some()).map(Run::mark).max();
        let status = others.iter().map(Run::mark).max().map(|latest| RunStatus { latest, finished });
        reversal.statuses.push((task, status));
    }
    Ok(Some(reversal))
}
