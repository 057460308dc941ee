//! The pieces of two scripts by which one value, or one set of rows, differs.

use lineage_model::fold;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Fingerprints, NodeId, Structure};

/// So many nodes are looked at for one value, so that many changed values cost linear time.
const MAX_NODES: usize = 5_000;
/// A longer piece is compared line by line.
const MAX_LINES: usize = 12;

/// One version of a script.
pub struct Version<'a> {
    structure: &'a Structure,
    fingerprints: &'a Fingerprints,
    all: FxHashSet<u64>,
}

/// The pieces that only one side has, in the order of their lines.
#[derive(Default)]
pub struct Difference {
    pub before: Vec<String>,
    pub after: Vec<String>,
    /// The first that differs. None if there are no pieces.
    pub line: Option<u32>,
}

#[derive(Clone, Copy)]
struct Piece<'a> {
    text: &'a str,
    line: u32,
    is_minor: bool,
}

impl<'a> Version<'a> {
    pub fn new(structure: &'a Structure, fingerprints: &'a Fingerprints) -> Self {
        Self { structure, fingerprints, all: fingerprints.0.iter().copied().collect() }
    }

    /// Those on the way down from a node. The walk stops at what one of `others` computes too.
    fn pieces(&self, from: NodeId, others: &[(&Version<'_>, NodeId)]) -> Vec<Piece<'a>> {
        let mut pieces = Vec::new();
        let mut seen = FxHashSet::default();
        let mut open = vec![from];
        while let Some(id) = open.pop().filter(|_| seen.len() < MAX_NODES) {
            if !seen.insert(id) {
                continue;
            }
            let node = self.structure.nodes.get(id);
            let is_shared = others.iter().any(|(other, _)| other.all.contains(&self.fingerprints.of(id)));
            let part = node.part.as_ref();
            pieces.extend(part.map(|it| Piece { text: &it.text, line: it.line, is_minor: it.is_minor || is_shared }));
            if !is_shared {
                open.extend(node.inputs.iter().rev());
            }
        }
        pieces
    }
}

/// Each side is the nodes of one value in the scripts that write it.
pub fn difference(before: &[(&Version<'_>, NodeId)], after: &[(&Version<'_>, NodeId)]) -> Difference {
    let mut weak = None;
    // A value may have moved from another column, and a name may differ only in its table.
    for (stops, keeps_qualifiers) in [(true, false), (true, true), (false, false), (false, true)] {
        let [mut old, mut new] = [(before, after), (after, before)].map(|(own, others)| {
            let others = if stops { others } else { &[] };
            Vec::from_iter(own.iter().flat_map(|(version, node)| version.pieces(*node, others)))
        });
        cancel(&mut old, &mut new, keeps_qualifiers);
        [old, new] = [old, new].map(innermost);
        if old.iter().chain(&new).any(|piece| piece.text.lines().count() > MAX_LINES) {
            [old, new] = [old, new].map(|pieces| pieces.into_iter().flat_map(lines).collect());
            cancel(&mut old, &mut new, keeps_qualifiers);
        }
        if old.iter().chain(&new).any(|piece| !piece.is_minor) || (!old.is_empty() && !new.is_empty()) {
            return Difference::of(old, new);
        }
        weak = weak.or((!old.is_empty() || !new.is_empty()).then_some((old, new)));
    }
    weak.map(|(old, new)| Difference::of(old, new)).unwrap_or_default()
}

impl Difference {
    fn of(mut old: Vec<Piece<'_>>, mut new: Vec<Piece<'_>>) -> Self {
        old.sort_by_key(|piece| piece.line);
        new.sort_by_key(|piece| piece.line);
        let same_lines = old.first().zip(new.first()).map_or(0, |(old, new)| {
            old.text.lines().zip(new.text.lines()).take_while(|(old, new)| old.trim() == new.trim()).count()
        });
        let line = new.first().or(old.first()).map(|piece| piece.line + same_lines as u32);
        let [before, after] = [old, new].map(|pieces| pieces.into_iter().map(|piece| piece.text.to_owned()).collect());
        Self { before, after, line }
    }
}

fn lines(piece: Piece<'_>) -> impl Iterator<Item = Piece<'_>> {
    let numbered = piece.text.lines().zip(piece.line..).filter(|(text, _)| !text.trim().is_empty());
    numbered.map(move |(text, line)| Piece { text: text.trim(), line, ..piece })
}

/// Its words without layout or case, but for strings.
fn words(text: &str, keeps_qualifiers: bool) -> String {
    let mut words = String::new();
    for (at, stretch) in text.split('\'').enumerate() {
        if at % 2 == 1 {
            words += stretch;
            continue;
        }
        let stretch = fold(stretch);
        for word in stretch.split_inclusive(|it: char| !it.is_alphanumeric() && it != '_') {
            let is_qualifier = word.ends_with('.') && !word.starts_with(|it: char| it.is_ascii_digit());
            if keeps_qualifiers || !is_qualifier {
                words += word.trim();
            }
        }
    }
    words
}

/// Takes out the pieces that both sides have, as often as both have them.
fn cancel<'a>(old: &mut Vec<Piece<'a>>, new: &mut Vec<Piece<'a>>, keeps_qualifiers: bool) {
    let counts = [&*new, &*old].map(|pieces| {
        let mut counts = FxHashMap::<_, usize>::default();
        for piece in pieces {
            *counts.entry(words(piece.text, keeps_qualifiers)).or_default() += 1;
        }
        counts
    });
    for (pieces, mut others) in [old, new].into_iter().zip(counts) {
        pieces.retain(|piece| match others.get_mut(&words(piece.text, keeps_qualifiers)) {
            Some(count @ 1..) => {
                *count -= 1;
                false
            }
            _ => true,
        });
    }
}

/// Without plain columns if anything else is left, and without a subquery whose changed piece is there too.
fn innermost(mut pieces: Vec<Piece<'_>>) -> Vec<Piece<'_>> {
    const MAX_COMPARED: usize = 50;
    if pieces.iter().any(|piece| !piece.is_minor) {
        pieces.retain(|piece| !piece.is_minor);
    }
    let inner: Vec<_> = pieces.iter().take(MAX_COMPARED).map(|piece| piece.text).collect();
    pieces.retain(|piece| {
        !fold(piece.text).contains("select")
            || !inner.iter().any(|it| it.len() < piece.text.len() && piece.text.contains(it))
    });
    pieces
}
