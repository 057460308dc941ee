//! Values that flow downstream, worked out on demand. Each asset is visited once however many ask about it.

use rustc_hash::FxHashMap;

use crate::graph::{Graph, Interrupt, Interrupted};
use crate::model::{AssetId, DenseId, Direction};

/// How an asset's value follows from those of its inputs.
pub trait Rule {
    /// The default is the value of no inputs.
    type Value: Copy + Default;

    fn join(a: Self::Value, b: Self::Value) -> Self::Value;
    fn apply(&self, graph: &Graph, asset: AssetId, inputs: Self::Value) -> Self::Value;
    /// What one member of a cycle passes on to all.
    fn circulates(value: Self::Value) -> Self::Value;

    /// False where they are known to make no difference.
    fn needs_inputs(&self, _: &Graph, _: AssetId) -> bool {
        true
    }
}

#[derive(Clone, Copy)]
enum Slot<Value> {
    New,
    /// Waiting for the rest of its cycle, at this place in the list of open assets.
    Open(u32),
    Done(Value),
}

const PAGE: usize = 64;

/// Holds for one graph only.
pub struct Fold<R: Rule> {
    rule: R,
    pages: FxHashMap<u32, Box<[Slot<R::Value>; PAGE]>>,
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
        Self { rule, pages: FxHashMap::default() }
    }

    #[inline]
    fn slot(&mut self, asset: AssetId) -> &mut Slot<R::Value> {
        let page = self.pages.entry(asset.0 / PAGE as u32).or_insert_with(|| Box::new([Slot::New; PAGE]));
        &mut page[asset.index() % PAGE]
    }

    pub fn value(&mut self, graph: &Graph, asset: AssetId, interrupt: &Interrupt) -> Result<R::Value, Interrupted> {
        if let Slot::Done(value) = *self.slot(asset) {
            return Ok(value);
        }
        let mut open = Vec::new();
        let value = self.descend(graph, asset, &mut open, interrupt);
        open.into_iter().for_each(|unfinished| *self.slot(unfinished) = Slot::New);
        value
    }

    /// Tarjan's search for cycles, without recursion.
    fn descend(
        &mut self,
        graph: &Graph,
        start: AssetId,
        open: &mut Vec<AssetId>,
        interrupt: &Interrupt,
    ) -> Result<R::Value, Interrupted> {
        let (mut visit, mut suspended, mut turn) = (self.enter(graph, start, open), Vec::new(), 0);
        loop {
            if let Some(input) = visit.waiting.next() {
                match *self.slot(*input) {
                    Slot::Done(value) => visit.inputs = R::join(visit.inputs, value),
                    Slot::Open(place) => visit.reaches = visit.reaches.min(place),
                    Slot::New => {
                        turn += 1;
                        interrupt.check_at(turn)?;
                        suspended.push(std::mem::replace(&mut visit, self.enter(graph, *input, open)));
                    }
                }
                continue;
            }
            let Visit { inputs, place, reaches, .. } = visit;
            let passed = if reaches < place { inputs } else { self.close(graph, open, place as usize, inputs) };
            let Some(reader) = suspended.pop() else { return Ok(passed) };
            visit = Visit { inputs: R::join(reader.inputs, passed), reaches: reader.reaches.min(reaches), ..reader };
        }
    }

    fn enter<'a>(&mut self, graph: &'a Graph, asset: AssetId, open: &mut Vec<AssetId>) -> Visit<'a, R::Value> {
        let place = open.len() as u32;
        open.push(asset);
        *self.slot(asset) = Slot::Open(place);
        let inputs =
            if self.rule.needs_inputs(graph, asset) { graph.next_assets(asset, Direction::Upstream) } else { &[] };
        Visit { waiting: inputs.iter(), inputs: R::Value::default(), place, reaches: place }
    }

    /// Settles one asset or one whole cycle, and returns the value of its first member.
    fn close(&mut self, graph: &Graph, open: &mut Vec<AssetId>, first: usize, mut inputs: R::Value) -> R::Value {
        if open.len() - first > 1 {
            let within = open[first..].iter().map(|member| R::circulates(self.rule.apply(graph, *member, inputs)));
            inputs = within.fold(inputs, R::join);
        }
        let mut value = inputs;
        for member in open.drain(first..).rev() {
            value = self.rule.apply(graph, member, inputs);
            *self.slot(member) = Slot::Done(value);
        }
        value
    }
}
