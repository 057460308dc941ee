//! The likeliest route over edges that the graph has and edges that it may lack.
//!
//! The search runs upstream from the end. Known edges cost nothing, hidden ones too, and only names break ties, so the
//! answer does not depend on what a hidden stretch holds.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use lineage_model::{AssetId, AssetName, Direction, fold, into_set, same_without_case};
use rustc_hash::{FxHashMap, FxHashSet};

use super::scripts::{LostFlow, Name, Node, Obstacle};
use super::tables::{Columns, Likeness, Tables, stands_for};
use super::template::{Template, Values};
use crate::analysis::coverage::is_root;
use crate::graph::{Cancellation, Cancelled, Records};
use crate::read::view::{ReadError, View, VisibilityFilter};

/// The cost of an edge for which there is little evidence. A route may have one.
const DOUBTFUL: u32 = 1 << 16;
/// A name such as `mart.${table}` fits so much that it is only tried on so many tables, all of which must exist, and
/// for so many flows.
const MAX_LOOSE: usize = 64;
const MAX_LINKS: usize = 500_000;

/// Why an edge may be missing.
#[derive(Clone)]
pub enum Cause<'a> {
    /// With the values that make it this edge, and the variables that it needs.
    Script(&'a LostFlow<'a>, Values, Vec<&'a str>),
    /// The first is probably the second.
    SameTable(AssetId, AssetId),
    /// The table probably has this name, which the graph lacks.
    SameName(AssetId, AssetName),
    Removed,
}

/// An edge that the graph may lack.
#[derive(Clone)]
pub struct Link<'a> {
    pub from: Node,
    pub to: Node,
    pub cause: Cause<'a>,
    cost: u32,
}

pub struct Search<'a> {
    view: &'a View,
    cancellation: &'a Cancellation,
    all: Tables<'a>,
    /// What the start reaches.
    near: Tables<'a>,
    /// The first few of those, and the start itself.
    nearest: Vec<Node>,
    by_output: FxHashMap<Node, Vec<&'a LostFlow<'a>>>,
    /// Flows into a name with a variable, by its last part in lower case. None where that part holds one.
    by_object: FxHashMap<Option<String>, Vec<&'a LostFlow<'a>>>,
}

impl View {
    pub(super) fn name_of_node<'a>(&'a self, node: &'a Node) -> Option<&'a AssetName> {
        match node {
            Node::Known(id) => Some(&self.graph().asset(*id).name),
            Node::Missing(name) => Some(name),
            Node::Unset(_) => None,
        }
    }

    pub(super) fn text_of_node<'a>(&'a self, node: &'a Node) -> &'a str {
        match node {
            Node::Unset(text) => text,
            _ => self.name_of_node(node).map_or("", AssetName::as_str),
        }
    }
}

impl<'a> Search<'a> {
    /// `reached` is what lies downstream of `start`.
    pub fn new(
        view: &'a View,
        start: &Node,
        reached: &[AssetId],
        flows: &'a [LostFlow<'a>],
        cancellation: &'a Cancellation,
    ) -> Result<Self, ReadError> {
        let graph = view.graph();
        let mut by_output = FxHashMap::<_, Vec<_>>::default();
        let mut by_object = FxHashMap::<_, Vec<_>>::default();
        for flow in flows {
            match &flow.output {
                Some(Name::Whole(node)) => by_output.entry(node.clone()).or_default().push(flow),
                Some(Name::Template(template)) => {
                    by_object.entry(template.object().map(|it| fold(it).into_owned())).or_default().push(flow);
                    if let Some(node) = flow.node(view, template) {
                        by_output.entry(node).or_default().push(flow);
                    }
                }
                None => {}
            }
        }
        let few = if reached.len() <= MAX_LOOSE { reached } else { &[] };
        let others = few.iter().map(|id| Node::Known(*id)).filter(|node| node != start);
        Ok(Self {
            view,
            cancellation,
            all: Tables::new(graph, &view.all_assets(cancellation)?),
            near: Tables::new(graph, reached),
            nearest: [start.clone()].into_iter().chain(others).collect(),
            by_output,
            by_object,
        })
    }

    /// The missing edges of the cheapest route from a start to an end, source first. Empty if there is none.
    pub fn route(
        &self,
        is_start: impl Fn(&Node) -> bool,
        ends: Vec<Node>,
        follows_edges: bool,
    ) -> Result<Vec<Link<'a>>, Cancelled> {
        let visibility = VisibilityFilter::new(self.view);
        // Each link, with the place of the next one on its way to the end.
        let mut links: Vec<(Link<'a>, Option<usize>)> = Vec::new();
        let mut queue = BinaryHeap::new();
        let mut seen = FxHashSet::default();
        let mut pending = ends;
        let mut cost = 0;
        let mut onward = None;
        loop {
            while let Some(node) = pending.pop() {
                if !seen.insert(node.clone()) {
                    continue;
                }
                self.cancellation.check_at(seen.len())?;
                if let Node::Known(id) = node {
                    let inputs = self.view.graph().next_assets(id, Direction::Upstream).iter();
                    let is_followed = |input: &&AssetId| {
                        follows_edges && visibility.may_step(Direction::Upstream, || ((id, None), (**input, None)))
                    };
                    pending.extend(inputs.filter(is_followed).map(|input| Node::Known(*input)));
                    if !visibility.shows(id) {
                        continue;
                    }
                }
                for link in self.links_into(&node)?.into_iter().filter(|link| cost + link.cost < 2 * DOUBTFUL) {
                    let names = [&link.from, &link.to].map(|node| self.view.text_of_node(node).to_owned());
                    queue.push(Reverse((cost + link.cost, !is_start(&link.from), names, links.len())));
                    links.push((link, onward));
                }
            }
            let Some(Reverse((total, _, _, place))) = queue.pop() else { return Ok(Vec::new()) };
            let from = &links[place].0.from;
            if is_start(from) {
                let places = std::iter::successors(Some(place), |place| links[*place].1);
                return Ok(places.map(|place| links[place].0.clone()).collect());
            }
            // Variables can spell new names without end.
            if links.len() < MAX_LINKS && (follows_edges || !matches!(from, Node::Known(_))) {
                pending.push(from.clone());
                cost = total;
                onward = Some(place);
            }
        }
    }

    fn links_into(&self, to: &Node) -> Result<Vec<Link<'a>>, Cancelled> {
        let mut links = Vec::new();
        for flow in self.by_output.get(to).into_iter().flatten() {
            self.add_links_of(flow, to, &Values::new(), 0, &mut links);
        }
        if let Some(name) = self.view.name_of_node(to).filter(|_| !self.by_object.is_empty()) {
            let named = self.by_object.get(&Some(fold(&name.parts().object).into_owned())).into_iter().flatten();
            let lacks_inputs = matches!(to, Node::Known(id) if is_root(self.view.graph(), *id));
            let loose = self.by_object.get(&None).filter(|_| lacks_inputs).into_iter().flatten().take(MAX_LOOSE);
            for (flow, doubt) in named.map(|flow| (flow, 0)).chain(loose.map(|flow| (flow, DOUBTFUL))) {
                if let Some(Name::Template(template)) = &flow.output
                    && let Some(values) = flow.bind(template, name)
                {
                    self.add_links_of(flow, to, &values, doubt, &mut links);
                }
            }
        }
        let mut add_if_named = |table: AssetId, name: &AssetName, from: Node| {
            let [ours, theirs] = [&self.view.graph().asset(table).name, name].map(AssetName::parts);
            if same_without_case(&ours.object, &theirs.object) && stands_for(&ours, &theirs) {
                links.push(Link { from, to: to.clone(), cause: Cause::SameName(table, name.clone()), cost: 4 });
            }
        };
        match (to, &self.nearest[0]) {
            (Node::Missing(name), _) => {
                for table in self.all.named(&name.parts().object) {
                    add_if_named(table, name, Node::Known(table));
                }
            }
            (Node::Known(table), start @ Node::Missing(name)) => add_if_named(*table, name, start.clone()),
            _ => {}
        }
        if let Node::Known(id) = to {
            self.add_removed(*id, &mut links);
            self.add_namesakes(*id, &mut links)?;
        }
        Ok(links)
    }

    fn add_links_of(&self, flow: &'a LostFlow<'a>, to: &Node, values: &Values, doubt: u32, links: &mut Vec<Link<'a>>) {
        let cost = match flow.obstacle {
            Obstacle::OnlyVariables => 1,
            Obstacle::Dialect(..) => 2,
            Obstacle::Statement(_) => 4,
        };
        for input in &flow.inputs {
            let templates = flow.output.iter().chain([input]).filter_map(|name| match name {
                Name::Template(template) => Some(template),
                Name::Whole(_) => None,
            });
            let variables = into_set(templates.flat_map(Template::variables));
            let sources = match input {
                Name::Whole(node) => vec![(node.clone(), Values::new(), 0)],
                Name::Template(template) => self.tables_for(flow, &template.fill(values)),
            };
            for (from, mut all, more_doubt) in sources {
                all.extend(values.clone());
                let is_edge = matches!((&from, to), (Node::Known(from), Node::Known(to))
                    if self.view.graph().next_assets(*to, Direction::Upstream).binary_search(from).is_ok());
                if from != *to && !is_edge {
                    let cause = Cause::Script(flow, all, variables.clone());
                    links.push(Link { from, to: to.clone(), cause, cost: cost + doubt.max(more_doubt) });
                }
            }
        }
    }

    /// What an input may stand for, each with the values that make it so and the doubt that goes with it.
    fn tables_for(&self, flow: &LostFlow<'_>, template: &Template) -> Vec<(Node, Values, u32)> {
        let mut tables = Vec::from_iter(flow.node(self.view, template).map(|node| (node, Values::new(), 0)));
        if !template.has_variables() {
            return tables;
        }
        let (candidates, doubt): (Vec<_>, _) = match template.object() {
            Some(object) => {
                let known = into_set(self.all.named(object).chain(self.near.named(object)));
                (known.into_iter().map(Node::Known).chain([self.nearest[0].clone()]).collect(), 0)
            }
            None => (self.nearest.iter().filter(|node| matches!(node, Node::Known(_))).cloned().collect(), DOUBTFUL),
        };
        for node in candidates {
            if let Some(values) = self.view.name_of_node(&node).and_then(|name| flow.bind(template, name)) {
                tables.push((node, values, doubt));
            }
        }
        tables
    }

    fn add_removed(&self, to: AssetId, links: &mut Vec<Link<'a>>) {
        let graph = self.view.graph();
        for edit in graph.asset(to).extras().edits.iter().filter(|edit| !edit.added && edit.columns.is_none()) {
            let Some(from) = self.view.asset_by_id(edit.from).map(|from| from.item) else { continue };
            if graph.edge_flows(from, to).next().is_some() {
                links.push(Link { from: Node::Known(from), to: Node::Known(to), cause: Cause::Removed, cost: 1 });
            }
        }
    }

    fn add_namesakes(&self, to: AssetId, links: &mut Vec<Link<'a>>) -> Result<(), Cancelled> {
        for from in into_set(self.all.namesakes(to).into_iter().chain(self.near.namesakes(to))) {
            let likeness = |one, other| self.view.likeness(one, other, self.cancellation);
            let (one, other, likeness) = match (likeness(to, from)?, likeness(from, to)?) {
                (Some(likeness), _) => (to, from, likeness),
                (None, Some(likeness @ Likeness::Vague(_))) => (from, to, likeness),
                _ => continue,
            };
            let cost = match likeness {
                Likeness::Vague(Columns::Agree) => 2,
                Likeness::Vague(_) => 3,
                Likeness::Unwritten(Columns::Agree) => 8,
                Likeness::Unwritten(_) => DOUBTFUL,
            };
            links.push(Link {
                from: Node::Known(from),
                to: Node::Known(to),
                cause: Cause::SameTable(one, other),
                cost,
            });
        }
        Ok(())
    }
}
