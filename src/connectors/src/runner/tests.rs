//! What the runner promises for every connector.

use anyhow::bail;
use lineage_model::{Role, RunState};
use serde::Deserialize;

use super::*;
use crate::items::{self, Item, Task, TaskRef, Time};
use crate::sink::{ListSink, Receipt, Rejection, Write};

/// Each input is a project, and each of its words an instruction.
#[derive(Deserialize)]
struct Scripted;

impl Connector for Scripted {
    const FORMAT: Format = Format {
        name: "test",
        description: "",
        record: "word",
        role: Role::Defines,
        can_prune: true,
        extensions: &[],
        url_schemes: &[],
        signatures: &[],
    };

    fn projects<'a>(&self, inputs: &'a [Input]) -> Vec<Vec<&'a Input>> {
        inputs.iter().map(|input| vec![input]).collect()
    }

    fn read(&self, inputs: &[&Input], emitter: &mut Emitter<'_>) -> anyhow::Result<Coverage> {
        let mut coverage = Coverage::Complete;
        for word in emitter.read_text(inputs[0])?.split_whitespace() {
            let (verb, name) = word.split_once('=').unwrap_or((word, ""));
            let task = Task::named(emitter.origin(), name);
            match verb {
                "task" => emitter.add(name, 1, task),
                "large" => emitter.add(name, 1, Task { code: Some("x".repeat(600_000)), ..task }),
                "run" => {
                    let task = task.reference();
                    emitter.add(
                        name,
                        0,
                        items::Run { task, run_id: "1".into(), state: RunState::Failed, at: None, error: None },
                    );
                }
                "keep" => emitter.keep(task.reference()),
                "skip" => emitter.skip("here", name),
                "pass" => emitter.pass_over("here", "nothing"),
                "partial" => coverage = Coverage::Partial("a page is missing"),
                _ => bail!("unreadable"),
            }
            emitter.flush()?;
        }
        Ok(coverage)
    }
}

/// Refuses tasks named `bad`, and breaks down at one named `down`.
#[derive(Default)]
struct Choosy(ListSink);

impl Sink for Choosy {
    fn write(&mut self, origin: &Origin, items: &[&Item]) -> anyhow::Result<Receipt> {
        let find = |name| items.iter().position(|item| matches!(item, Item::Task(task) if task.name == name));
        match (find("down"), find("bad")) {
            (Some(_), _) => bail!("the server is down"),
            (None, None) => self.0.write(origin, items),
            (None, index) => {
                Ok(Receipt { rejections: vec![Rejection { index, reason: "no".into() }], ..Receipt::default() })
            }
        }
    }

    fn write_events(&mut self, events: &[&str]) -> anyhow::Result<Receipt> {
        self.0.write_events(events)
    }

    fn prune(&mut self, origin: &Origin, keep: &[TaskRef], as_of: Option<Time>) -> anyhow::Result<Receipt> {
        self.0.prune(origin, keep, as_of)
    }
}

/// The writes that the sink took, and then the summary or the error.
fn outline(projects: &[&'static str]) -> String {
    let inputs: Vec<_> = projects.iter().map(|words| Input::text("words", *words)).collect();
    let mut sink = Choosy::default();
    let outcome =
        Run { inputs: &inputs, scope: "s", prune: true, sink: &mut sink, progress: &NoProgress }.import(&Scripted);
    let names = |tasks: Vec<TaskRef>| tasks.into_iter().map(|task| task.name).collect::<Vec<_>>().join(" ");
    let mut lines = Vec::from_iter(sink.0.writes.into_iter().map(|write| match write {
        Write::Items { items, .. } => format!("write {}", names(items.iter().flat_map(Item::tasks).collect())),
        Write::Events(events) => events.concat(),
        Write::Prune { keep, .. } => format!("prune to {}", names(keep)),
    }));
    match outcome {
        Ok(summary) => {
            lines.push(format!("{} loaded", summary.loaded));
            lines.extend(summary.skipped.into_iter().chain(summary.warnings));
        }
        Err(error) => lines.push(format!("{error:#}")),
    }
    lines.join(" | ")
}

const NOT_PRUNED: &str = "nothing was pruned, because not everything was loaded";

#[test]
fn only_a_whole_import_prunes() {
    let cases: [(&[&str], String); 7] = [
        (&["task=a keep=b run=c pass"], "write a c | prune to a b c | 1 loaded".into()),
        (&["task=a skip=why"], format!("write a | 1 loaded | here: why | {NOT_PRUNED}")),
        (&["task=a partial"], "write a | 1 loaded | nothing was pruned, because a page is missing".into()),
        (&["pass"], format!("0 loaded | {NOT_PRUNED}")),
        (&["task=a fail"], "unreadable".into()),
        (&["task=a", "", "task=b"], "write a | prune to a | write b | prune to b | 2 loaded".into()),
        (&["task=a fail", "task=b"], format!("write b | 1 loaded | a project: unreadable | {NOT_PRUNED}")),
    ];
    for (projects, expected) in cases {
        assert_eq!(outline(projects), expected);
    }
}

#[test]
fn a_refused_task_costs_only_itself_and_its_runs() {
    let expected = format!("write a | write b c | 3 loaded | bad: no | {NOT_PRUNED}");
    assert_eq!(outline(&["task=a task=bad run=bad task=b task=c"]), expected);
}

#[test]
fn batches_are_bounded_and_count_once_acknowledged() {
    assert_eq!(outline(&["large=a task=b large=c"]), "write a b | write c | prune to a b c | 3 loaded");
    let stopped = "write a | stopped after 1 word; running the import again is harmless: the server is down";
    assert_eq!(outline(&["large=a large=down large=c"]), stopped);
}

#[test]
fn a_password_reaches_neither_the_sink_nor_the_summary() {
    assert_eq!(outline(&["task=s3://k:pw@a"]), "write s3://k:***@a | prune to s3://k:***@a | 1 loaded");
    assert_eq!(outline(&["skip=s3://k:pw@a"]), format!("0 loaded | here: s3://k:***@a | {NOT_PRUNED}"));
}
