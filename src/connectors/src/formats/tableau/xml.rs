//! Tableau's XML, whose tags may carry the name of the feature that wrote them.

use roxmltree::{Document, Error, Node};

use crate::support::bi::Place;
use crate::support::bi::syntax::{Lines, MAX_DEPTH, Parsed, SyntaxError};

pub struct File<'a> {
    pub name: &'a str,
    document: Document<'a>,
    lines: Lines,
}

impl<'a> File<'a> {
    pub fn parse(name: &'a str, text: &'a str) -> Parsed<Self> {
        check_depth(text)?;
        let document = Document::parse(text.trim_end_matches('\u{1a}')).map_err(|error| match error {
            Error::DtdDetected => {
                let start = text.find("<!DOCTYPE").unwrap_or_default();
                SyntaxError::at(text, start, "it has a DOCTYPE, which could define entities, and Tableau writes none")
            }
            Error::NoRootNode | Error::UnclosedRootNode | Error::UnexpectedEndOfStream => {
                SyntaxError::at(text, text.len(), "it is empty or cut short")
            }
            _ => SyntaxError { line: error.pos().row, message: format!("it is not XML: {error}") },
        })?;
        Ok(Self { name, document, lines: Lines::of(text) })
    }

    pub fn root(&self) -> Element<'_> {
        Element { node: self.document.root_element(), file: self.name, lines: &self.lines }
    }
}

/// The XML parser calls itself for each level.
fn check_depth(text: &str) -> Parsed<()> {
    let mut depth = 0usize;
    let mut offset = 0;
    while let Some(start) = text[offset..].find('<').map(|found| offset + found) {
        let rest = &text[start..];
        let skipped = [("<!--", "-->"), ("<![CDATA[", "]]>"), ("<?", "?>")];
        let length = if let Some((_, close)) = skipped.iter().find(|(open, _)| rest.starts_with(open)) {
            rest.find(close)
        } else {
            let length = tag_length(rest);
            if rest.starts_with("</") {
                depth = depth.saturating_sub(1);
            } else if length.is_some_and(|length| !rest[..length].ends_with('/')) {
                depth += 1;
            }
            length
        };
        if depth > MAX_DEPTH {
            return Err(SyntaxError::too_deep(text, start));
        }
        offset = length.map_or(text.len(), |length| start + length.max(1));
    }
    Ok(())
}

/// Up to its `>`.
fn tag_length(tag: &str) -> Option<usize> {
    let mut quote = None;
    tag.bytes().position(|byte| {
        if matches!(byte, b'"' | b'\'') && quote.is_none_or(|open| open == byte) {
            quote = quote.xor(Some(byte));
        }
        byte == b'>' && quote.is_none()
    })
}

#[derive(Clone, Copy)]
pub struct Element<'a> {
    node: Node<'a, 'a>,
    file: &'a str,
    lines: &'a Lines,
}

impl<'a> Element<'a> {
    /// `relation` for `_.fcp.Feature.true...relation`.
    pub fn tag(self) -> &'a str {
        let tag = self.node.tag_name().name();
        tag.rsplit_once("...").map_or(tag, |(_, plain)| plain)
    }

    /// Without the copies that are written for versions that lack a feature.
    pub fn children(self) -> impl Iterator<Item = Self> {
        let is_current = |node: &Node<'_, '_>| node.is_element() && !node.tag_name().name().contains(".false...");
        self.node.children().filter(is_current).map(move |node| Self { node, ..self })
    }

    pub fn all(self, tag: &'static str) -> impl Iterator<Item = Self> {
        self.children().filter(move |child| child.tag() == tag)
    }

    pub fn child(self, tag: &'static str) -> Option<Self> {
        let any = || self.node.children().map(|node| Self { node, ..self }).find(|child| child.tag() == tag);
        self.all(tag).next().or_else(any)
    }

    /// The `item`s in each child `list`.
    pub fn listed(self, list: &'static str, item: &'static str) -> impl Iterator<Item = Self> {
        self.all(list).flat_map(move |list| list.all(item))
    }

    /// Itself too.
    pub fn descendants(self) -> impl Iterator<Item = Self> {
        self.node.descendants().filter(Node::is_element).map(move |node| Self { node, ..self })
    }

    /// None if it is missing or empty.
    pub fn get(self, attribute: &str) -> Option<&'a str> {
        let mut attributes = self.node.attributes();
        attributes.find(|own| own.name() == attribute).map(|own| own.value()).filter(|value| !value.is_empty())
    }

    pub fn values(self) -> impl Iterator<Item = &'a str> {
        self.node.attributes().map(|attribute| attribute.value())
    }

    /// With that of its descendants.
    pub fn text(self) -> String {
        self.node.descendants().filter(Node::is_text).filter_map(|node| node.text()).collect()
    }

    pub fn text_of(self, tag: &'static str) -> Option<String> {
        self.child(tag).map(Self::text).filter(|text| !text.is_empty())
    }

    pub fn line(self) -> u32 {
        self.lines.line_at(self.node.range().start)
    }

    pub fn place(self) -> Place {
        Place::new(self.file, self.line())
    }
}

/// Each run of names such as `[a].[b]` in a text, without the brackets.
pub fn paths_in(text: &str) -> Vec<Vec<String>> {
    let mut paths = Vec::<Vec<String>>::new();
    let mut rest = text;
    while let Some((before, inner)) = rest.split_once('[') {
        let mut name = String::new();
        rest = inner;
        loop {
            let Some((piece, after)) = rest.split_once(']') else { return paths };
            name.push_str(piece);
            rest = after.strip_prefix(']').unwrap_or(after);
            if rest.len() == after.len() {
                break;
            }
            name.push(']');
        }
        match paths.last_mut().filter(|_| before == ".") {
            Some(path) => path.push(name),
            None => paths.push(vec![name]),
        }
    }
    paths
}

/// The parts of one name such as `[a].[b]`. A name without brackets is one part.
pub fn path(name: &str) -> Vec<String> {
    paths_in(name).into_iter().next().filter(|_| name.starts_with('[')).unwrap_or_else(|| vec![name.into()])
}

/// `b` for `[a].[b]` or `[b]`.
pub fn last_part(name: &str) -> String {
    path(name).pop().unwrap_or_default()
}
