//! LookML's syntax: `key: value`, `key: name { … }` and `key: [ … ]`.

use std::rc::Rc;

use lineage_model::{Sym, quoted};
use rustc_hash::FxHashMap;

use crate::support::bi::Place;
use crate::support::bi::syntax::{Lines, MAX_DEPTH, Parsed, SyntaxError};

pub const FIELD_KINDS: [&str; 5] = ["dimension", "dimension_group", "measure", "filter", "parameter"];

#[derive(Clone, Debug, Default)]
pub struct Item {
    /// Empty for a plain member of a list.
    pub key: Sym,
    /// Its text, or a block's name.
    pub value: String,
    pub children: Vec<Rc<Item>>,
    pub is_block: bool,
    pub place: Place,
}

impl Item {
    pub fn all(&self, key: &'static str) -> impl DoubleEndedIterator<Item = &Rc<Self>> + Clone {
        self.children.iter().filter(move |child| *child.key == *key)
    }

    /// Of several, the last counts.
    pub fn child(&self, key: &'static str) -> Option<&Self> {
        self.all(key).next_back().map(Rc::as_ref)
    }

    pub fn get(&self, key: &'static str) -> Option<&str> {
        self.child(key).map(|child| child.value.as_str())
    }

    /// The members of all its lists with this key.
    pub fn list(&self, key: &'static str) -> impl Iterator<Item = &str> {
        let values = self.all(key).flat_map(|list| list.children.iter().chain([list])).map(|item| item.value.as_str());
        values.filter(|value| !value.is_empty())
    }

    /// The fields that `filters: [a: "x"]` or `filters: { field: a }` name.
    pub fn filtered_fields(&self) -> impl Iterator<Item = &str> {
        self.all("filters").flat_map(|filters| {
            let keys = filters.children.iter().filter(|_| !filters.is_block).map(|filter| filter.key.as_str());
            keys.chain(filters.get("field").filter(|_| filters.is_block)).filter(|field| !field.is_empty())
        })
    }

    /// As a refinement or an extension does: parameter by parameter, and block by block.
    pub fn overlay(&mut self, over: &Self) {
        let identity = |item: &Self| {
            // A dimension may become a measure of the same name.
            let key = if matches!(&*item.key, "measure" | "filter" | "parameter") {
                "dimension".into()
            } else {
                item.key.clone()
            };
            (key, if item.is_block { item.value.clone() } else { String::new() })
        };
        for (one, other) in [("sql_table_name", "derived_table"), ("sql", "explore_source")] {
            for (given, replaced) in [(one, other), (other, one)] {
                if over.child(given).is_some() {
                    self.children.retain(|child| *child.key != *replaced);
                }
            }
        }
        let places: FxHashMap<_, _> =
            self.children.iter().zip(0usize..).map(|(child, place)| (identity(child), place)).collect();
        for new in &over.children {
            let adds_up = matches!(
                &*new.key,
                "extends" | "filters" | "access_filter" | "allowed_value" | "when" | "link" | "action"
            );
            let Some(old) = places.get(&identity(new)).filter(|_| !adds_up).map(|place| &mut self.children[*place])
            else {
                self.children.push(new.clone());
                continue;
            };
            if new.is_block && old.key == new.key && *new.key != *"case" {
                let merged = Rc::make_mut(old);
                merged.overlay(new);
                if new.child("sql").is_some() {
                    merged.place = new.place.clone();
                }
            } else if new.value.contains("${EXTENDED}") && new.value.len() * old.value.len() < 1 << 26 {
                *old = Rc::new(Self { value: new.value.replacen("${EXTENDED}", &old.value, 1), ..Self::clone(new) });
            } else {
                *old = new.clone();
            }
        }
    }
}

/// A file, as a block without a key.
pub fn parse(text: &str, file: &str) -> Parsed<Item> {
    let text = text.trim_end_matches('\u{1a}');
    let mut parser = Parser { text, offset: 0, lines: Lines::of(text), file: Sym::new(file) };
    let children = parser.items(None, 0)?;
    Ok(Item { children, is_block: true, place: Place::new(file, 1), ..Item::default() })
}

struct Parser<'a> {
    text: &'a str,
    offset: usize,
    lines: Lines,
    file: Sym,
}

impl<'a> Parser<'a> {
    /// The next character that is no space and in no comment.
    fn peek(&mut self) -> Option<char> {
        loop {
            let rest = self.text[self.offset..].trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
            self.offset = self.text.len() - rest.len();
            if !rest.starts_with('#') {
                return rest.chars().next();
            }
            self.offset += rest.find('\n').unwrap_or(rest.len());
        }
    }

    fn eat(&mut self, wanted: char) -> bool {
        let is_next = self.peek() == Some(wanted);
        self.offset += usize::from(is_next);
        is_next
    }

    fn error(&self, offset: usize, message: impl Into<String>) -> SyntaxError {
        SyntaxError { line: self.lines.line_at(offset), message: message.into() }
    }

    fn unexpected(&mut self, wanted: &str) -> SyntaxError {
        let found = self.peek().map_or("the end of the file".into(), |found| quoted(&found.to_string()));
        self.error(self.offset, format!("it is not LookML: expected {wanted}, but found {found}"))
    }

    /// Up to and with `close`.
    fn items(&mut self, close: Option<char>, depth: usize) -> Parsed<Vec<Rc<Item>>> {
        let start = self.offset;
        if depth > MAX_DEPTH {
            return Err(SyntaxError::too_deep(self.text, start));
        }
        let mut items = Vec::new();
        loop {
            while self.eat(',') || self.eat(';') {}
            match (self.peek(), close) {
                (None, None) => return Ok(items),
                (None, Some(close)) => return Err(self.error(start, format!("what opens here has no {close}"))),
                (_, Some(close)) if self.eat(close) => return Ok(items),
                _ => items.push(Rc::new(self.item(close == Some(']'), depth)?)),
            }
        }
    }

    fn item(&mut self, is_in_list: bool, depth: usize) -> Parsed<Item> {
        let start = self.offset;
        let place = Place { file: self.file.clone(), line: self.lines.line_at(start) };
        let key = self.word("a parameter")?;
        if !self.eat(':') {
            return if is_in_list {
                Ok(Item { value: key, place, ..Item::default() })
            } else {
                Err(self.unexpected("`:`"))
            };
        }
        let mut item = Item { key: Sym::new(&key), place, ..Item::default() };
        let is_raw = key == "sql" || key.starts_with("sql_") || key == "html" || key.starts_with("expression");
        if is_raw && !is_in_list {
            let rest = &self.text[self.offset..];
            let length =
                rest.find(";;").ok_or_else(|| self.error(start, format!("{} does not end in ;;", quoted(&key))))?;
            item.value = rest[..length].trim().into();
            self.offset += length + 2;
        } else if self.eat('[') {
            item.children = self.items(Some(']'), depth + 1)?;
        } else {
            if self.peek() != Some('{') {
                item.value = self.word("a value")?;
            }
            if self.eat('{') {
                item.is_block = true;
                item.children = self.items(Some('}'), depth + 1)?;
            }
        }
        Ok(item)
    }

    /// Bare, or in double quotes.
    fn word(&mut self, wanted: &str) -> Parsed<String> {
        if self.eat('"') {
            return self.string();
        }
        let rest: &'a str = &self.text[self.offset..];
        let is_end = |c: char| c.is_whitespace() || matches!(c, ':' | '{' | '}' | '[' | ']' | ',' | '"' | '#' | ';');
        let length = rest.find(is_end).unwrap_or(rest.len());
        if length == 0 {
            return Err(self.unexpected(wanted));
        }
        self.offset += length;
        Ok(rest[..length].into())
    }

    fn string(&mut self) -> Parsed<String> {
        let mut string = String::new();
        let mut chars = self.text[self.offset..].char_indices();
        while let Some((at, c)) = chars.next() {
            match c {
                '"' => {
                    self.offset += at + 1;
                    return Ok(string);
                }
                '\\' => string.extend(chars.next().map(|(_, escaped)| escaped)),
                _ => string.push(c),
            }
        }
        Err(self.error(self.offset, "a \" is not closed"))
    }
}
