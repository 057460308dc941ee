//! The nodes of a structure. Each comes after its inputs, so one pass gives all their fingerprints.

use std::hash::{Hash, Hasher};

use lineage_model::Sym;
use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::Xxh3Default;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(usize);

impl NodeId {
    pub(super) const NOTHING: Self = Self(0);
}

enum Kind {
    /// The hash of what it does with its inputs.
    Ordered(u64),
    Unordered(u64),
    /// It only gives its one input a text.
    Label,
    Leaf(usize, Option<Sym>),
}

pub struct Node {
    kind: Kind,
    pub inputs: Box<[NodeId]>,
    pub part: Option<Box<Part>>,
}

/// A piece of the script that a report can show.
pub struct Part {
    pub text: String,
    pub line: u32,
    /// It is shown only if nothing else on its side differs, as a plain column is.
    pub is_minor: bool,
}

pub struct Nodes {
    all: Vec<Node>,
    leaves: FxHashMap<(usize, Option<Sym>), NodeId>,
}

pub struct Fingerprints(pub(super) Vec<u64>);

impl Fingerprints {
    pub fn of(&self, node: NodeId) -> u64 {
        self.0[node.0]
    }
}

pub fn hash_of(value: impl Hash) -> u64 {
    let mut hasher = Xxh3Default::new();
    value.hash(&mut hasher);
    hasher.finish()
}

impl Default for Nodes {
    fn default() -> Self {
        let nothing = Node { kind: Kind::Ordered(0), inputs: Box::default(), part: None };
        Self { all: vec![nothing], leaves: FxHashMap::default() }
    }
}

impl Nodes {
    pub fn len(&self) -> usize {
        self.all.len()
    }

    pub fn get(&self, node: NodeId) -> &Node {
        &self.all[node.0]
    }

    /// Stands for all that was computed since there were so many nodes.
    pub fn all_since(&mut self, len: usize) -> NodeId {
        let made = (len..self.all.len()).filter(|at| !matches!(self.all[*at].kind, Kind::Leaf(..)));
        self.set("all", made.map(NodeId).collect::<Vec<_>>())
    }

    fn push(&mut self, kind: Kind, inputs: impl IntoIterator<Item = NodeId>) -> NodeId {
        self.all.push(Node { kind, inputs: inputs.into_iter().collect(), part: None });
        NodeId(self.all.len() - 1)
    }

    pub fn add(&mut self, operation: impl Hash, inputs: impl IntoIterator<Item = NodeId>) -> NodeId {
        self.push(Kind::Ordered(hash_of(operation)), inputs)
    }

    /// The order of its inputs does not count.
    pub fn set(&mut self, operation: impl Hash, inputs: impl IntoIterator<Item = NodeId>) -> NodeId {
        self.push(Kind::Unordered(hash_of(operation)), inputs)
    }

    /// The only one, or a node that may be any of them.
    pub fn one_of(&mut self, nodes: Vec<NodeId>) -> NodeId {
        if let [only] = nodes[..] { only } else { self.set("any", nodes) }
    }

    /// The node itself if there are no others.
    pub fn with(&mut self, operation: &str, node: NodeId, others: impl IntoIterator<Item = NodeId>) -> NodeId {
        let inputs: Vec<_> = [node].into_iter().chain(others).collect();
        if inputs.len() == 1 { node } else { self.add(operation, inputs) }
    }

    pub fn is_leaf_of(&self, node: NodeId, table: usize) -> bool {
        matches!(self.get(node).kind, Kind::Leaf(own, _) if own == table)
    }

    pub fn leaf(&mut self, table: usize, column: Option<Sym>) -> NodeId {
        if let Some(known) = self.leaves.get(&(table, column.clone())) {
            return *known;
        }
        let node = self.push(Kind::Leaf(table, column.clone()), []);
        self.leaves.insert((table, column), node);
        node
    }

    pub fn shown(&mut self, node: NodeId, text: impl Into<String>, line: u32) -> NodeId {
        self.label(node, Part { text: text.into(), line, is_minor: false })
    }

    pub fn label(&mut self, node: NodeId, part: Part) -> NodeId {
        let label = self.push(Kind::Label, [node]);
        self.all[label.0].part = Some(Box::new(part));
        label
    }

    pub fn fingerprints(&self, mut leaf: impl FnMut(usize, Option<&Sym>) -> u64) -> Fingerprints {
        let mut all = Vec::<u64>::with_capacity(self.all.len());
        let mut inputs = Vec::new();
        for node in &self.all {
            inputs.clear();
            inputs.extend(node.inputs.iter().map(|input| all[input.0]));
            all.push(match &node.kind {
                Kind::Ordered(operation) => hash_of((operation, &inputs)),
                Kind::Unordered(operation) => {
                    inputs.sort_unstable();
                    hash_of((operation, &inputs))
                }
                Kind::Label => inputs[0],
                Kind::Leaf(table, column) => leaf(*table, column.as_ref()),
            });
        }
        Fingerprints(all)
    }
}
