//! Variables, their scopes, and the strings that they may hold.

use std::rc::Rc;
use std::sync::LazyLock;

use lineage_model::Sym;
use regex::Regex;
use rustc_hash::FxHashMap;

use super::tables::Table;
use super::{ColumnId, Key, TableId, Tables, Type, Version};
use crate::Relation;

/// A variable's one column.
pub const VALUE: &str = "value";

/// More alternatives than this count as unknown.
const MAX_TEXTS: usize = 64;

pub struct Variable {
    pub value: ColumnId,
    /// It takes a whole row, even one of a single column.
    pub is_record: bool,
    /// Its fields were declared, and take a row by position.
    pub has_declared_fields: bool,
    /// FROM can name it.
    pub is_table: bool,
    /// Until it has a value, its name in a query is more likely a column's.
    pub yields_to_columns: bool,
    /// The tables whose order of columns decides that of its fields.
    pub ordered_by: Vec<TableId>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ScopeId(usize);

impl ScopeId {
    /// What routines see too.
    pub const SESSION: Self = Self(0);
}

#[derive(Default)]
pub struct Scope {
    parent: Option<ScopeId>,
    /// The routine, package or block whose name may qualify a variable.
    label: Option<Key>,
    names: FxHashMap<Key, TableId>,
}

/// One string that a variable may hold. A part that is known only when the script runs is a hole: `${?1}`, or `${=1}`
/// if it can only be a literal. The number is that of a variable with the part's sources.
#[derive(Clone, Default, PartialEq)]
pub struct Text {
    pub text: Rc<str>,
    /// Which path it took at each choice. Two strings that differ in one never meet.
    pub choices: Vec<(u32, usize)>,
}

/// Empty for NULL.
pub type Texts = Rc<[Text]>;

impl Text {
    pub const UNKNOWN: &'static str = "${?}";

    pub fn of(text: &str) -> Self {
        Self { text: text.into(), choices: Vec::new() }
    }

    /// The choices of both, unless they contradict each other.
    pub fn choices_with(&self, other: &Self) -> Option<Vec<(u32, usize)>> {
        let all = lineage_model::into_set(self.choices.iter().chain(&other.choices).copied());
        all.windows(2).all(|pair| pair[0].0 != pair[1].0).then_some(all)
    }
}

/// MySQL's `@'x'` is `@x`.
fn variable_key(name: &str) -> Key {
    const QUOTES: [char; 3] = ['`', '\'', '"'];
    match name.strip_prefix('@').filter(|rest| rest.starts_with(QUOTES)) {
        Some(quoted) => Key::of(&format!("@{}", quoted.trim_matches(QUOTES))),
        None => Key::of(name),
    }
}

pub fn has_hole(text: &str) -> bool {
    text.contains("${?") || text.contains("${=")
}

/// With `?` for each hole, if it has any.
pub fn without_holes(text: &str) -> Option<Sym> {
    static HOLE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\$\{[?=]\d*\}").expect("the pattern is valid"));
    has_hole(text).then(|| Sym::new(&HOLE.replace_all(text, "?")))
}

/// The number of each hole, and whether it is a literal.
pub fn holes_in(text: &str) -> impl Iterator<Item = (usize, bool)> {
    text.split("${").skip(1).filter_map(|rest| {
        let number = rest.strip_prefix(['?', '='])?.split_once('}')?.0;
        Some((number.parse().ok()?, rest.starts_with('=')))
    })
}

pub(super) fn unite_texts<'t>(paths: impl Iterator<Item = Option<&'t Texts>> + Clone, choice: u32) -> Option<Texts> {
    const MAX_CHOICES: usize = 16;
    let first = paths.clone().flatten().next()?;
    if paths.clone().all(|texts| texts == Some(first)) {
        return Some(first.clone());
    }
    let unknown = [Text::of(Text::UNKNOWN)];
    let mut all: Vec<Text> = Vec::new();
    for (path, texts) in paths.enumerate() {
        for text in texts.map_or(&unknown[..], |texts| texts) {
            if let Some(same) = all.iter_mut().find(|known| known.text == text.text) {
                same.choices.retain(|choice| text.choices.contains(choice));
            } else if all.len() < MAX_TEXTS {
                let choices = text.choices.iter().copied().take(MAX_CHOICES).chain([(choice, path)]).collect();
                all.push(Text { text: text.text.clone(), choices });
            } else {
                return None;
            }
        }
    }
    Some(all.into())
}

impl Tables<'_> {
    /// A variable without a name. Branches leave it alone until `name_variable`.
    pub fn new_variable(&mut self) -> TableId {
        let id = self.next_id();
        let value = self.add_column(id, VALUE.into(), None);
        let variable = Variable {
            value,
            is_record: false,
            has_declared_fields: false,
            is_table: false,
            yields_to_columns: false,
            ordered_by: Vec::new(),
        };
        let table = Table::new(Relation::Table { catalog: None, schema: None, name: VALUE.into() }, Key::of(""), true);
        self.push(Table { made: true, is_settled: true, variable: Some(variable), ..table })
    }

    /// A variable for rows, which may get them on several paths until it is settled.
    pub fn new_rows(&mut self) -> TableId {
        let id = self.new_variable();
        self.variable_mut(id).is_record = true;
        self.table_mut(id).is_settled = false;
        id
    }

    pub fn variable(&self, id: TableId) -> &Variable {
        self.table(id).variable.as_ref().expect("only a variable is used as one")
    }

    pub fn variable_mut(&mut self, id: TableId) -> &mut Variable {
        self.table_mut(id).variable.as_mut().expect("only a variable is used as one")
    }

    pub fn declare(&mut self, scope: ScopeId, name: &str) -> TableId {
        let id = self.new_variable();
        self.table_mut(id).state.texts = Some(Rc::new([]));
        self.name_variable(scope, name, id);
        id
    }

    pub fn name_variable(&mut self, scope: ScopeId, name: &str, id: TableId) {
        self.table_mut(id).is_settled = false;
        self.scopes[scope.0].names.insert(variable_key(name), id);
    }

    /// Makes it the current one.
    pub fn open_scope(&mut self, parent: ScopeId, label: Option<&str>) -> ScopeId {
        self.scopes.push(Scope { parent: Some(parent), label: label.map(Key::of), ..Scope::default() });
        self.scope = ScopeId(self.scopes.len() - 1);
        self.scope
    }

    /// Nothing will assign its variables again, so no branch needs to keep track of them.
    pub fn close_scope(&mut self, scope: ScopeId) {
        for id in std::mem::take(&mut self.scopes[scope.0].names).into_values() {
            self.table_mut(id).is_settled = true;
        }
    }

    fn chain(&self) -> impl Iterator<Item = ScopeId> {
        std::iter::successors(Some(self.scope), |scope| self.scopes[scope.0].parent)
    }

    pub fn is_within(&self, scope: ScopeId) -> bool {
        self.chain().any(|own| own == scope)
    }

    /// The variable that `x`, `@x`, `:x` or a hole means.
    pub fn find_variable(&self, name: &str) -> Option<TableId> {
        if name.starts_with("${") {
            return holes_in(name).next().and_then(|(number, _)| self.holes.get(number).copied());
        }
        let key = variable_key(name.trim_start_matches(':'));
        let found = self.chain().find_map(|scope| self.scopes[scope.0].names.get(&key).copied());
        // psql's `:x` and `:'x'` are one variable.
        found.or_else(|| {
            self.scopes[ScopeId::SESSION.0].names.get(&Key::of(&format!("'{}'", name.strip_prefix(':')?))).copied()
        })
    }

    /// The variable that starts a dotted name, and how many parts name it.
    pub fn variable_in(&self, path: &[&str]) -> Option<(TableId, usize)> {
        let own = self.find_variable(path.first()?).map(|id| (id, 1));
        own.or_else(|| {
            let label = Key::of(path[0]);
            let name = Key::of(path.get(1)?);
            let labelled = self.chain().find(|scope| self.scopes[scope.0].label == Some(label));
            let scope = labelled.or(self.packages.get(&label).copied());
            let Some(scope) = scope else {
                return self.find_variable(path[1]).filter(|_| label == Key::of("session")).map(|id| (id, 2));
            };
            // A routine's variables are those of its outermost block.
            let inner = self.chain().take_while(|own| *own != scope).last().filter(|_| labelled.is_some());
            [Some(scope), inner].into_iter().flatten().find_map(|it| Some((*self.scopes[it.0].names.get(&name)?, 2)))
        })
    }

    /// Gives a variable what another holds.
    pub fn copy_variable(&mut self, from: TableId, to: TableId) {
        let (contents, texts) = (self.contents(from), self.texts(from));
        self.set_variable(to, contents, texts);
        if !self.variable(to).has_declared_fields {
            let data_type = self.type_of(self.variable(from).value);
            self.learn_type(self.variable(to).value, data_type);
        }
    }

    pub fn set_variable(&mut self, id: TableId, contents: Version, texts: Option<Texts>) {
        self.variable_mut(id).yields_to_columns = false;
        self.change(id, |state| (state.contents, state.texts) = (contents, texts));
    }

    pub fn texts(&self, id: TableId) -> Option<Texts> {
        self.table(id).state.texts.clone()
    }

    pub fn set_texts(&mut self, id: TableId, texts: Option<Texts>) {
        if self.table(id).state.texts != texts {
            self.change(id, |state| state.texts = texts);
        }
    }

    /// What stands in a string for this variable's value.
    pub fn hole(&mut self, variable: TableId, is_literal: bool) -> String {
        self.holes.push(variable);
        format!("${{{}{}}}", if is_literal { '=' } else { '?' }, self.holes.len() - 1)
    }

    pub fn declare_type(&mut self, id: TableId, data_type: Type, is_record: bool) {
        let variable = self.variable_mut(id);
        variable.is_record = is_record || data_type.fields().is_some();
        variable.has_declared_fields = data_type.fields().is_some();
        let value = variable.value;
        self.learn_type(value, data_type);
    }
}
