//! The window in which statements wait until their sessions can be replayed in order.

use std::rc::Rc;

use lineage_model::{Dialect, Sym, Timestamp};
use rustc_hash::FxHashSet;
use xxhash_rust::xxh3::xxh3_64;

use super::aggregator::QueryAggregator;
use super::sessions;
use super::shape::{Shape, Shapes};
use crate::items::Entry;
use crate::runner::{Cause, Emitter};

/// A window is replayed once it has this many statements, or its shapes this many bytes.
const WINDOW_STATEMENTS: usize = 1 << 20;
const WINDOW_BYTES: usize = 96 << 20;
/// A session that ran one of this many last statements may go on, so it waits for the next window.
const RECENT: usize = 2_000;

/// One statement, or several that were sent as one.
pub struct Logged {
    pub sql: String,
    pub dialect: Dialect,
    /// Tells a row that two exports both hold.
    pub id: Option<String>,
    pub session: Option<String>,
    pub user: Option<Sym>,
    pub catalog: Option<Sym>,
    pub schema: Option<Sym>,
    /// None for a counter, whose statements have no order.
    pub at: Option<Timestamp>,
    pub calls: u32,
    /// It tells that this statement, if it was the session's last, has failed.
    pub is_error: bool,
}

pub enum Record {
    Statement(Logged),
    PassedOver(&'static str),
    Lost(String),
}

/// A statement while it waits in the window.
#[derive(Clone)]
pub struct Ran {
    /// None for an error.
    pub shape: Option<Rc<Shape>>,
    pub session: u64,
    pub at: Timestamp,
    pub file: u16,
    pub line: u32,
    /// Its place among the statements that were sent as one.
    pub part: u16,
    pub calls: u32,
    /// Of all that was sent, literals included.
    pub text_hash: u32,
    pub user: Option<Sym>,
    pub catalog: Option<Sym>,
    pub schema: Option<Sym>,
    /// The dbt node that it ran for.
    pub node: Option<Sym>,
}

pub struct Log {
    shapes: Shapes,
    window: Vec<Ran>,
    ids: FxHashSet<u64>,
    aggregator: QueryAggregator,
}

impl Log {
    /// `project` is the dbt project of the nodes that statements name; without it, each node's package.
    pub fn new(origin: &str, project: Option<&str>) -> Self {
        Self {
            shapes: Shapes::default(),
            window: Vec::new(),
            ids: FxHashSet::default(),
            aggregator: QueryAggregator::new(origin, project),
        }
    }

    pub fn begin_file(&mut self, name: String) {
        self.aggregator.files.push(name);
    }

    /// Emits the tasks found so far, if that fills the window.
    pub fn add(&mut self, line: u64, record: Record, emitter: &mut Emitter<'_>) -> anyhow::Result<()> {
        self.enqueue(line, record, emitter);
        if self.is_full() {
            self.replay(emitter);
            emit(self.aggregator.take_writes(), emitter)?;
        }
        Ok(())
    }

    fn enqueue(&mut self, line: u64, record: Record, emitter: &mut Emitter<'_>) {
        let file = u16::try_from(self.aggregator.files.len() - 1).unwrap_or(u16::MAX);
        let line = line.try_into().unwrap_or(u32::MAX);
        let place = self.aggregator.place(file, line);
        let logged = match record {
            Record::Statement(logged) => logged,
            Record::PassedOver(why) => return emitter.pass_over(place, why),
            Record::Lost(why) => return emitter.skip(place, why),
        };
        if logged.id.as_ref().is_some_and(|id| !self.ids.insert(xxh3_64(id.as_bytes()))) {
            return emitter.pass_over(place, "the statement is listed twice");
        }
        let shapes = if logged.is_error {
            vec![None]
        } else {
            self.shapes.of(&logged.sql, logged.dialect).into_iter().map(Some).collect()
        };
        if shapes.is_empty() {
            return emitter.pass_over(place, sessions::MOVES_NO_DATA);
        }
        let node = dbt_node(&logged.sql);
        // Where there are no sessions, a dbt node's statements belong together, or else a user's.
        let session = logged.session.as_deref().or(node.as_deref()).or(logged.user.as_deref()).unwrap_or_default();
        let ran = Ran {
            shape: None,
            session: xxh3_64(session.as_bytes()),
            at: logged.at.unwrap_or(Timestamp::NEVER),
            text_hash: xxh3_64(logged.sql.trim().as_bytes()) as u32,
            part: 0,
            calls: logged.calls,
            user: logged.user,
            catalog: logged.catalog,
            schema: logged.schema,
            file,
            line,
            node,
        };
        let parts = shapes.into_iter().enumerate();
        self.window.extend(parts.map(|(part, shape)| Ran {
            shape,
            part: part.try_into().unwrap_or(u16::MAX),
            ..ran.clone()
        }));
    }

    fn is_full(&self) -> bool {
        self.window.len() + RECENT >= WINDOW_STATEMENTS || self.shapes.bytes() > WINDOW_BYTES
    }

    /// Replays the window but for the sessions that may go on.
    fn replay(&mut self, emitter: &mut Emitter<'_>) {
        let open: FxHashSet<_> = self.window.iter().rev().take(RECENT).map(|ran| ran.session).collect();
        let mut room = self.window.len() / 8;
        self.replay_unless(emitter, |session| {
            let waits = open.contains(&session[0].session) && session.len() <= room;
            room -= if waits { session.len() } else { 0 };
            waits
        });
    }

    /// Emits the rest of the tasks, then all usage.
    pub fn finish(mut self, emitter: &mut Emitter<'_>) -> anyhow::Result<()> {
        self.replay_unless(emitter, |_| false);
        if self.aggregator.has_guessed {
            emitter.warn(Cause::DEFAULT_NAME, "a table's catalog or schema is not known, so it is named `default`; give them with --catalog and --schema");
        }
        emit(self.aggregator.take_writes().chain(self.aggregator.into_usage()), emitter)
    }

    fn replay_unless(&mut self, emitter: &mut Emitter<'_>, mut waits: impl FnMut(&[Ran]) -> bool) {
        let mut window = std::mem::take(&mut self.window);
        // A counter's statements have no order, so there those that make a table go first.
        let is_late = |ran: &Ran| {
            ran.at == Timestamp::NEVER && ran.shape.as_ref().is_some_and(|shape| shape.session.makes.is_empty())
        };
        window.sort_unstable_by_key(|ran| (ran.session, ran.at, is_late(ran), ran.file, ran.line, ran.part));
        for session in window.chunk_by_mut(|a, b| a.session == b.session) {
            if waits(session) {
                self.window.extend_from_slice(session);
            } else {
                sessions::Replay { shapes: &mut self.shapes, aggregator: &mut self.aggregator, emitter }.run(session);
            }
        }
        (self.shapes, self.ids) = Default::default();
    }
}

fn emit(entries: impl Iterator<Item = Entry>, emitter: &mut Emitter<'_>) -> anyhow::Result<()> {
    for Entry { place, item, records } in entries {
        emitter.add(place, records, item);
        emitter.flush()?;
    }
    Ok(())
}

/// dbt puts a comment such as `{"app": "dbt", "node_id": "model.shop.orders"}` before or after each statement.
fn dbt_node(sql: &str) -> Option<Sym> {
    let comment = &sql[sql.find("/* {\"")?..];
    let comment: serde_json::Value = serde_json::from_str(&comment[2..comment.find("*/")?]).ok()?;
    comment["node_id"].as_str().filter(|id| comment["app"] == "dbt" && id.split('.').count() >= 3).map(Sym::new)
}
