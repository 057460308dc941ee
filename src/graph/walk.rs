//! Breadth-first walks that step over some nodes without counting them. Their cost follows the answer.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use rustc_hash::FxHashSet;

use crate::model::DenseId;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sight {
    Visible,
    /// Walked through, but neither listed nor counted as a hop.
    Hidden,
    /// Not walked at all.
    Absent,
}

/// What a walk runs on.
pub trait Terrain {
    type Node: DenseId;

    /// One more than the highest id.
    fn size(&self) -> usize;
    fn sight(&self, node: Self::Node) -> Sight;
    fn next(&self, node: Self::Node, visit: impl FnMut(Self::Node));
}

/// Stops long work once its time is up or its client has gone.
#[derive(Debug, Default)]
pub struct Interrupt {
    deadline: Option<Instant>,
    raised: AtomicBool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interrupted;

impl Interrupt {
    pub fn at(deadline: Instant) -> Self {
        Self { deadline: Some(deadline), raised: AtomicBool::new(false) }
    }

    /// Lets only short work through: that which never needs to check.
    pub const fn at_once() -> Self {
        Self { deadline: None, raised: AtomicBool::new(true) }
    }

    pub fn raise(&self) {
        self.raised.store(true, Ordering::Relaxed);
    }

    pub fn check(&self) -> Result<(), Interrupted> {
        let stop =
            self.raised.load(Ordering::Relaxed) || self.deadline.is_some_and(|deadline| Instant::now() > deadline);
        if stop { Err(Interrupted) } else { Ok(()) }
    }

    /// Checks before work on many items.
    pub fn check_size(&self, items: usize) -> Result<(), Interrupted> {
        if items >= 1024 { self.check() } else { Ok(()) }
    }

    /// Checks on every 1,024th turn of a loop, since reading the clock costs more than a step.
    #[inline]
    pub fn check_at(&self, turn: usize) -> Result<(), Interrupted> {
        if turn % 1024 == 1023 { self.check() } else { Ok(()) }
    }
}

/// A hash set while the walk is small, and one bit a node once that is smaller.
enum Visited {
    Few { ids: FxHashSet<u32>, size: usize },
    Many(Vec<u64>),
}

impl Visited {
    fn new(size: usize) -> Self {
        Self::Few { ids: FxHashSet::default(), size }
    }

    /// True the first time.
    #[inline]
    fn insert(&mut self, index: usize) -> bool {
        match self {
            Self::Many(words) => {
                let (word, bit) = (&mut words[index / 64], 1 << (index % 64));
                let is_new = *word & bit == 0;
                *word |= bit;
                is_new
            }
            Self::Few { ids, size } if ids.len() * 256 < *size => ids.insert(index as u32),
            Self::Few { ids, size } => {
                let mut words = vec![0; size.div_ceil(64)];
                ids.iter().for_each(|id| words[*id as usize / 64] |= 1 << (id % 64));
                *self = Self::Many(words);
                self.insert(index)
            }
        }
    }
}

#[derive(Clone, Debug)]
pub struct Walk<Node> {
    /// The visible nodes at each depth. The first level is the start.
    pub levels: Vec<Vec<Node>>,
    /// There are visible nodes beyond the last level.
    pub truncated: bool,
    pub reaches_hidden: bool,
}

impl<Node: Copy> Walk<Node> {
    /// Every node with its depth, the start too.
    pub fn nodes(&self) -> impl Iterator<Item = (usize, Node)> {
        self.levels.iter().enumerate().flat_map(|(depth, level)| level.iter().map(move |node| (depth, *node)))
    }
}

/// Walks from `starts` for as long as `go_on` accepts the levels so far.
pub fn walk<T: Terrain>(
    terrain: &T,
    starts: &[T::Node],
    interrupt: &Interrupt,
    mut go_on: impl FnMut(&[Vec<T::Node>]) -> bool,
) -> Result<Walk<T::Node>, Interrupted> {
    let mut visited = Visited::new(terrain.size());
    let starts = starts.iter().copied().filter(|start| visited.insert(start.index())).collect();
    let mut walk = Walk { levels: vec![starts], truncated: false, reaches_hidden: false };
    let (mut hidden, mut turn) = (Vec::new(), 0);
    loop {
        // Past the last level wanted, the walk only looks for a first sign of more.
        let wanted = go_on(&walk.levels);
        let mut next = Vec::new();
        let mut frontier = walk.levels[walk.levels.len() - 1].iter().copied();
        while let Some(node) = frontier.next().or_else(|| hidden.pop()) {
            turn += 1;
            interrupt.check_at(turn)?;
            terrain.next(node, |found| {
                if visited.insert(found.index()) {
                    match terrain.sight(found) {
                        Sight::Visible => next.push(found),
                        Sight::Hidden => hidden.push(found),
                        Sight::Absent => {}
                    }
                }
            });
            walk.reaches_hidden |= wanted && !hidden.is_empty();
            if !wanted && !next.is_empty() {
                walk.truncated = true;
                return Ok(walk);
            }
        }
        if next.is_empty() {
            return Ok(walk);
        }
        walk.levels.push(next);
    }
}

/// The visible nodes one visible hop away, sorted, each with whether only a hidden stretch leads there.
pub fn bridged_neighbors<T: Terrain>(
    terrain: &T,
    node: T::Node,
    interrupt: &Interrupt,
) -> Result<Vec<(T::Node, bool)>, Interrupted> {
    let mut found = Vec::new();
    let mut seen_hidden = FxHashSet::default();
    let mut pending = vec![(node, false)];
    while let Some((current, through_hidden)) = pending.pop() {
        interrupt.check_at(seen_hidden.len())?;
        terrain.next(current, |next| match terrain.sight(next) {
            Sight::Visible => found.push((next, through_hidden)),
            Sight::Hidden if seen_hidden.insert(next) => pending.push((next, true)),
            _ => {}
        });
    }
    found.sort_unstable();
    found.dedup_by_key(|(next, _)| *next);
    Ok(found)
}
