//! Values that flow downstream, worked out on demand. Each asset is visited once however many ask about it.

use rustc_hash::FxHashMap;

use crate::graph::{Graph, Interrupt, Interrupted, Sight, Terrain, walk};
use crate::model::{AssetId, DenseId, Direction};

/// How an asset's value follows from those of its inputs.
pub trait Rule {
    /// The default is the value of no inputs.
    type Value: Copy + Default;

    fn join(a: Self::Value, b: Self::Value) -> Self::Value;
    fn apply(&self, graph: &Graph, asset: AssetId, inputs: Self::Value) -> Self::Value;
    /// What one member of a cycle passes on to all.
    fn circulates(value: Self::Value) -> Self::Value;
}

#[derive(Clone, Copy)]
enum Slot<Value> {
    New,
    /// Waiting for the rest of its cycle, at this place in the list of open assets.
    Open(u32),
    Done(Value),
}

const PAGE: usize = 64;

struct Slots<Value>(FxHashMap<u32, Box<[Slot<Value>; PAGE]>>);

impl<Value: Copy> Slots<Value> {
    #[inline]
    fn get(&self, asset: AssetId) -> Slot<Value> {
        self.0.get(&(asset.0 / PAGE as u32)).map_or(Slot::New, |page| page[asset.index() % PAGE])
    }

    #[inline]
    fn set(&mut self, asset: AssetId, slot: Slot<Value>) {
        let page = self.0.entry(asset.0 / PAGE as u32).or_insert_with(|| Box::new([Slot::New; PAGE]));
        page[asset.index() % PAGE] = slot;
    }
}

/// Upstream, as far as assets that have their value.
struct Unsettled<'a, Value>(&'a Graph, &'a Slots<Value>);

impl<Value: Copy> Terrain for Unsettled<'_, Value> {
    type Node = AssetId;

    fn size(&self) -> usize {
        self.0.asset_count()
    }

    fn sight(&self, asset: AssetId) -> Sight {
        if matches!(self.1.get(asset), Slot::Done(_)) { Sight::Absent } else { Sight::Visible }
    }

    fn next(&self, asset: AssetId, visit: impl FnMut(AssetId)) {
        self.0.next_assets(asset, Direction::Upstream).iter().copied().for_each(visit);
    }
}

/// Holds for one graph only.
pub struct Fold<R: Rule> {
    rule: R,
    slots: Slots<R::Value>,
    open: Vec<AssetId>,
}

/// An asset whose inputs are being visited.
struct Visit<'a, Value> {
    waiting: std::slice::Iter<'a, AssetId>,
    inputs: Value,
    place: u32,
    /// The earliest open asset that it depends on.
    reaches: u32,
}

impl<R: Rule> Fold<R> {
    pub fn new(rule: R) -> Self {
        Self { rule, slots: Slots(FxHashMap::default()), open: Vec::new() }
    }

    pub fn value(&mut self, graph: &Graph, asset: AssetId, interrupt: &Interrupt) -> Result<R::Value, Interrupted> {
        self.settle(graph, asset, &Interrupt::at_once()).or_else(|_| {
            interrupt.check()?;
            let upstream = walk(&Unsettled(graph, &self.slots), &[asset], interrupt, |_| true)?;
            self.settle_all(graph, &upstream.in_id_order(), interrupt, |_, _| {})?;
            self.settle(graph, asset, interrupt)
        })
    }

    /// For assets in the order of their ids. Inputs are mostly older than their readers, so this reads memory front
    /// to back, where a search from the far end would jump about.
    pub fn settle_all(
        &mut self,
        graph: &Graph,
        assets: &[AssetId],
        interrupt: &Interrupt,
        mut visit: impl FnMut(AssetId, R::Value),
    ) -> Result<(), Interrupted> {
        for (turn, asset) in assets.iter().enumerate() {
            interrupt.check_at(turn)?;
            visit(*asset, self.settle(graph, *asset, interrupt)?);
        }
        Ok(())
    }

    #[inline]
    fn settle(&mut self, graph: &Graph, asset: AssetId, interrupt: &Interrupt) -> Result<R::Value, Interrupted> {
        if let Slot::Done(value) = self.slots.get(asset) {
            return Ok(value);
        }
        let value = self.descend(graph, asset, interrupt);
        self.open.drain(..).for_each(|unfinished| self.slots.set(unfinished, Slot::New));
        value
    }

    /// Tarjan's search for cycles, without recursion.
    fn descend(&mut self, graph: &Graph, start: AssetId, interrupt: &Interrupt) -> Result<R::Value, Interrupted> {
        let (mut visit, mut suspended, mut turn) = (self.enter(graph, start), Vec::new(), 0);
        loop {
            if let Some(input) = visit.waiting.next() {
                match self.slots.get(*input) {
                    Slot::Done(value) => visit.inputs = R::join(visit.inputs, value),
                    Slot::Open(place) => visit.reaches = visit.reaches.min(place),
                    Slot::New => {
                        turn += 1;
                        interrupt.check_at(turn)?;
                        suspended.push(std::mem::replace(&mut visit, self.enter(graph, *input)));
                    }
                }
                continue;
            }
            let Visit { inputs, place, reaches, .. } = visit;
            let passed = if reaches < place { inputs } else { self.close(graph, place as usize, inputs) };
            let Some(reader) = suspended.pop() else { return Ok(passed) };
            visit = Visit { inputs: R::join(reader.inputs, passed), reaches: reader.reaches.min(reaches), ..reader };
        }
    }

    fn enter<'a>(&mut self, graph: &'a Graph, asset: AssetId) -> Visit<'a, R::Value> {
        let place = self.open.len() as u32;
        self.open.push(asset);
        self.slots.set(asset, Slot::Open(place));
        let waiting = graph.next_assets(asset, Direction::Upstream).iter();
        Visit { waiting, inputs: R::Value::default(), place, reaches: place }
    }

    /// Settles one asset or one whole cycle, and returns the value of its first member.
    fn close(&mut self, graph: &Graph, first: usize, mut inputs: R::Value) -> R::Value {
        if self.open.len() - first > 1 {
            let within = self.open[first..].iter().map(|member| R::circulates(self.rule.apply(graph, *member, inputs)));
            inputs = within.fold(inputs, R::join);
        }
        let mut value = inputs;
        for member in self.open.drain(first..).rev() {
            value = self.rule.apply(graph, member, inputs);
            self.slots.set(member, Slot::Done(value));
        }
        value
    }
}
