//! Gathering from history what it takes to undo an import.

use lineage_model::{ImportLog, RecordChanges, Reversal, Run, RunKey, RunStatus, UndoneRun, into_set};

use super::archive::StoreArchive;
use super::history;
use crate::graph::{Graph, Records};
use crate::read::ReadError;
use crate::store::format;

/// The changes of an import's writes, newest first. None if retention has trimmed a part of them.
pub(super) fn steps(
    archive: &StoreArchive,
    graph: &Graph,
    log: &ImportLog,
) -> Result<Option<Vec<RecordChanges>>, ReadError> {
    let consequences = into_set(log.consequences.iter().copied());
    let revisions = into_set(log.revisions.iter().chain(&consequences).copied().filter(|own| *own <= graph.revision));
    let mut steps = Vec::new();
    for (revision, changes) in history::changes_of(&*archive.store, &revisions, graph)? {
        steps.push(RecordChanges { is_consequence: consequences.binary_search(&revision).is_ok(), ..changes });
    }
    let horizon = archive.read_horizon()?.revision;
    Ok(revisions.first().is_none_or(|first| *first > horizon).then_some(steps))
}

/// None as for `steps`.
pub(super) fn prepare(archive: &StoreArchive, graph: &Graph, log: &ImportLog) -> Result<Option<Reversal>, ReadError> {
    let Some(steps) = steps(archive, graph, log)? else { return Ok(None) };
    let mut reversal = Reversal { steps, ..Reversal::default() };
    let mut edits: Vec<_> = log.runs.iter().filter(|edit| graph.try_task(edit.task).is_some()).collect();
    edits.sort_by_key(|edit| (edit.task, edit.key));
    for of_task in edits.chunk_by(|a, b| a.task == b.task) {
        let task = of_task[0].task;
        let mut undone = Vec::new();
        let mut left = Vec::new();
        for run in format::runs_of(&*archive.store, task)? {
            let key = RunKey::of(&run.id);
            let own = &of_task
                [of_task.partition_point(|edit| edit.key < key)..of_task.partition_point(|edit| edit.key <= key)];
            // A run that a producer has gone on with is theirs.
            match own.first().filter(|_| own.last().is_some_and(|last| last.left_at == run.at)) {
                Some(first) => {
                    left.extend(first.before.as_deref().cloned());
                    undone.push((run, first.before.clone()));
                }
                None => left.push(run),
            }
        }
        let other_writes = into_set(left.iter().filter_map(Run::succeeded_at));
        reversal.runs.extend(undone.into_iter().map(|(run, before)| UndoneRun {
            task,
            key: RunKey::of(&run.id),
            wrote_at: run.succeeded_at().filter(|at| other_writes.binary_search(at).is_err()),
            outputs: run.outputs(),
            before,
        }));
        left.retain(|run| run.at > graph.task(task).deleted_at);
        let finished = left.iter().filter(|run| run.end.is_some()).map(Run::mark).max();
        let status = left.iter().map(Run::mark).max().map(|latest| RunStatus { latest, finished });
        reversal.statuses.push((task, status));
    }
    Ok(Some(reversal))
}
