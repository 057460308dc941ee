//! The columns of a table or of a query's result.

use std::rc::Rc;

use lineage_model::{Sym, fold};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{TableId, Value};
use crate::STAR;
use crate::dialect::semantics::Case;

/// A name without its case, as a 64-bit FNV-1a hash: looking a name up allocates nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key(u64);

impl Key {
    pub fn of(text: &str) -> Self {
        Self(0xcbf2_9ce4_8422_2325).then(text)
    }

    /// The key of a longer name, with one more part.
    pub fn then(self, part: &str) -> Self {
        let mix = |hash: u64, byte: u8| (hash ^ u64::from(byte.to_ascii_lowercase())).wrapping_mul(0x100_0000_01b3);
        let hash = if part.is_ascii() { part.bytes().fold(self.0, mix) } else { fold(part).bytes().fold(self.0, mix) };
        Self(mix(hash, 0xff))
    }
}

/// One column, or a `*` that stands for any number of unknown ones.
#[derive(Clone)]
pub struct Field {
    pub name: Sym,
    pub key: Key,
    pub value: Value,
    /// How the database takes the case of its name.
    pub case: Case,
    /// The names that a `*` is known not to hold: `* EXCEPT (a)`.
    except: Option<Rc<[Key]>>,
}

impl Field {
    pub fn new(name: &str, value: Value) -> Self {
        Self::named(Sym::new(name), value)
    }

    pub fn named(name: Sym, value: Value) -> Self {
        Self { key: Key::of(&name), name, value, case: Case::Ignored, except: None }
    }

    pub fn star(value: Value) -> Self {
        Self::new(STAR, value)
    }

    pub fn with_value(&self, value: Value) -> Self {
        Self { value, ..self.clone() }
    }

    /// Its name as the database has it.
    pub fn spelling(&self) -> std::borrow::Cow<'_, str> {
        self.case.apply(&self.name)
    }

    /// Whether a name that differs at most in case is known to mean another column.
    pub fn differs_from(&self, spelling: &str) -> bool {
        self.case != Case::Ignored && self.spelling() != spelling
    }

    pub fn in_case(self, case: Case) -> Self {
        Self { case, ..self }
    }

    pub fn is_star(&self) -> bool {
        self.name.as_str() == STAR
    }

    pub fn may_hold(&self, key: Key) -> bool {
        self.except.as_ref().is_none_or(|except| !except.contains(&key))
    }

    /// What is left of it once these names are taken away.
    pub fn without(&self, keys: &[Key]) -> Option<Self> {
        if !self.is_star() || keys.is_empty() {
            return (!keys.contains(&self.key)).then(|| self.clone());
        }
        let earlier = self.except.iter().flat_map(|except| except.iter());
        let except = earlier.chain(keys.iter().filter(|key| self.may_hold(**key))).copied().collect();
        Some(Self { except: Some(except), ..self.clone() })
    }
}

#[derive(Clone, Default)]
pub struct Shape {
    fields: Vec<Field>,
    stars: Vec<usize>,
    /// The first field of each name. Empty while a scan is faster.
    index: FxHashMap<Key, usize>,
    /// Two indexed fields differ at most in case.
    has_twins: bool,
    /// The tables whose order and number of columns decide this shape's, through a `*`.
    pub ordered_by: Vec<TableId>,
}

impl Shape {
    const INDEXED_FROM: usize = 64;

    pub fn fields(&self) -> &[Field] {
        &self.fields
    }

    pub fn stars(&self) -> impl Iterator<Item = &Field> {
        self.stars.iter().map(|at| &self.fields[*at])
    }

    pub fn is_complete(&self) -> bool {
        self.stars.is_empty()
    }

    pub fn push(&mut self, field: Field) {
        if field.is_star() {
            self.stars.push(self.fields.len());
        }
        self.fields.push(field);
        let count = self.fields.len();
        if count >= Self::INDEXED_FROM {
            for at in if self.index.is_empty() { 0 } else { count - 1 }..count {
                let first = *self.index.entry(self.fields[at].key).or_insert(at);
                self.has_twins |= first != at && self.fields[first].spelling() != self.fields[at].spelling();
            }
        }
    }

    pub fn set_value(&mut self, at: usize, value: Value) {
        self.fields[at].value = value;
    }

    pub fn set(&mut self, at: usize, field: Field) {
        let old = std::mem::replace(&mut self.fields[at], field);
        let new = self.fields[at].key;
        if new == old.key || self.index.is_empty() {
            return;
        }
        if self.index.len() == self.fields.len() && !self.index.contains_key(&new) {
            self.index.remove(&old.key);
            self.index.insert(new, at);
        } else {
            *self = self.without(&[]);
        }
    }

    /// The first field that is spelled so, else the first that differs only in case.
    pub fn position(&self, key: Key, spelling: &str) -> Option<usize> {
        let first = match self.index.is_empty() {
            true => self.fields.iter().position(|field| field.key == key)?,
            false => *self.index.get(&key)?,
        };
        if !self.index.is_empty() && !self.has_twins {
            return Some(first);
        }
        if !self.fields[first + 1..].iter().any(|field| field.key == key) {
            return Some(first);
        }
        let exact = self.fields[first..].iter().position(|field| field.key == key && field.spelling() == spelling);
        Some(first + exact.unwrap_or(0))
    }

    /// The place of the field that is the same column as this one.
    pub fn place_of(&self, field: &Field) -> Option<usize> {
        let spelling = field.spelling();
        let is_other = |at: &usize| field.case != Case::Ignored && self.fields[*at].differs_from(&spelling);
        self.position(field.key, &spelling).filter(|at| !is_other(at))
    }

    /// `c` beside `"c"` is called as the database calls it, so that the two can be told apart.
    pub fn with_twins_apart(&self) -> impl Iterator<Item = Field> {
        self.fields.iter().map(|field| {
            match self.find(field.key, &field.name).filter(|_| field.case != Case::Ignored) {
                Some(other) if other.spelling() != field.spelling() => {
                    Field::new(&field.spelling(), field.value).in_case(Case::Kept)
                }
                _ => field.clone(),
            }
        })
    }

    pub fn find(&self, key: Key, spelling: &str) -> Option<&Field> {
        self.position(key, spelling).map(|at| &self.fields[at])
    }

    /// The values of the later fields that are spelled exactly as an earlier one.
    pub fn repeats(&self, key: Key, spelling: &str) -> impl Iterator<Item = Value> {
        let fields = if self.index.len() == self.fields.len() { &[] } else { &self.fields[..] };
        fields.iter().filter(move |it| it.key == key && it.spelling() == spelling).skip(1).map(|it| it.value)
    }

    pub fn follow_order_of(&mut self, other: &Self) {
        for table in &other.ordered_by {
            if !self.ordered_by.contains(table) {
                self.ordered_by.push(*table);
            }
        }
    }

    pub fn without(&self, keys: &[Key]) -> Self {
        let gone: FxHashSet<Key> = keys.iter().copied().collect();
        let kept = self.fields.iter().filter(|field| !gone.contains(&field.key));
        let mut rest: Self = kept.filter_map(|field| field.without(if field.is_star() { keys } else { &[] })).collect();
        rest.follow_order_of(self);
        rest
    }
}

impl Extend<Field> for Shape {
    fn extend<I: IntoIterator<Item = Field>>(&mut self, fields: I) {
        let fields = fields.into_iter();
        self.fields.reserve(fields.size_hint().0);
        for field in fields {
            self.push(field);
        }
    }
}

impl FromIterator<Field> for Shape {
    fn from_iter<I: IntoIterator<Item = Field>>(fields: I) -> Self {
        let mut shape = Self::default();
        shape.extend(fields);
        shape
    }
}
