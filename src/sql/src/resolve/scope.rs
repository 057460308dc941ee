//! What a name means.
//!
//! Scopes are searched from the innermost out. Within one, a bare name is the first of these that fits:
//!
//! 1. a column that a table is known to have, or that the script has named with its table elsewhere;
//! 2. an alias of the same SELECT, where the dialect and the clause allow it (some put it before 1);
//! 3. a variable (MySQL puts it first, Snowflake last), a pseudo-column, or a table's whole row;
//! 4. a column of the only table whose columns are unknown.
//!
//! A name that fits several tables at one step is ambiguous, and gives a diagnostic and no edge.

use std::rc::Rc;

use lineage_model::{Sym, quoted, same_without_case};
use rustc_hash::FxHashMap;
use sqlparser::ast::{Ident, NamedWindowDefinition};

use super::assign::is_status;
use super::columns::Repetition;
use super::{Key, Shape, TableId, Tracer, Value};
use crate::dialect::semantics::{Aliases, Case};
use crate::{AMBIGUOUS_COLUMN, Relation, UNKNOWN_COLUMN};

/// What one FROM clause makes visible.
#[derive(Default)]
pub struct Scope<'a> {
    /// What a qualifier can name.
    pub bindings: Vec<Binding>,
    /// What a bare name can be, and what `*` stands for. A join with USING makes one part of its two sides.
    pub parts: Vec<Rc<Shape>>,
    /// Unnested elements, whose fields a bare name can be if nothing else has it.
    pub elements: Vec<Value>,
    /// The select list, as far as it is traced.
    pub output: Shape,
    pub aliases: Aliases,
    pub windows: &'a [NamedWindowDefinition],
    /// Set while a subquery in this FROM that is not lateral is traced.
    pub hidden: bool,
    /// It has CONNECT BY, so `level` is no column.
    pub hierarchical: bool,
    /// The select item that is being traced has an aggregate or a window.
    pub has_aggregate: bool,
    /// The last join was an ARRAY JOIN.
    pub joins_arrays: bool,
    pub in_select_item: bool,
    pub repetition: Option<Repetition>,
    /// Names that `*` does not show: aliases that are yet to come or lie within an expression, in a dialect that
    /// allows that, the `key` and `value` of what may be a map, and Oracle's `column_value`.
    pub announced: FxHashMap<Key, Value>,
    /// The row that an INSERT could not add, for MySQL's `VALUES(column)`.
    pub proposed: Option<Binding>,
}

#[derive(Clone)]
pub struct Binding {
    /// Its alias, else the last part of its name.
    pub key: Option<Key>,
    /// That name, where its quotes or its case may tell it from another.
    pub name: Option<Box<Ident>>,
    pub shape: Rc<Shape>,
    pub table: Option<TableId>,
    pub aliased: bool,
    /// For `UNNEST(items) AS item`: what `item.price` is a field of.
    pub element: Option<Value>,
}

impl Binding {
    pub fn new(name: Option<&Ident>, shape: Rc<Shape>) -> Self {
        let is_plain = |name: &&Ident| name.quote_style.is_none() && !name.value.contains(char::is_uppercase);
        let key = name.map(|name| Key::of(&name.value));
        Self {
            key,
            name: name.filter(|name| !is_plain(name)).cloned().map(Box::new),
            shape,
            table: None,
            aliased: true,
            element: None,
        }
    }
}

impl Scope<'_> {
    pub fn of(binding: Binding) -> Self {
        let mut scope = Self::default();
        scope.bind(binding);
        scope
    }

    pub fn bind(&mut self, binding: Binding) {
        self.parts.push(binding.shape.clone());
        self.elements.extend(binding.element);
        self.bindings.push(binding);
    }

    fn alias(&self, key: Key, name: &str) -> Option<Value> {
        self.output.find(key, name).filter(|field| !field.differs_from(name)).map(|field| field.value)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Lookup {
    Found(Value),
    /// It can only be one of the columns of this `*`.
    Within(Value),
    Ambiguous,
    Unknown,
}

/// The only distinct value, if there is any.
fn only(mut values: impl Iterator<Item = Value>, wrap: fn(Value) -> Lookup) -> Option<Lookup> {
    let first = values.next()?;
    Some(if values.all(|other| other == first) { wrap(first) } else { Lookup::Ambiguous })
}

/// A session can be set to ignore quotes, so a name that fits nothing else may differ in case.
fn in_any_case(shapes: &[Rc<Shape>], key: Key) -> Option<Lookup> {
    only(shapes.iter().filter_map(|shape| shape.find(key, "")).map(|field| field.value), Lookup::Found)
}

fn stars(shapes: &[Rc<Shape>], key: Key) -> impl Iterator<Item = Value> {
    shapes.iter().flat_map(|shape| shape.stars()).filter(move |star| star.may_hold(key)).map(|star| star.value)
}

impl<'a> Tracer<'a, '_, '_> {
    pub(super) fn scope(&mut self) -> &mut Scope<'a> {
        self.scopes.last_mut().expect("a clause is traced inside its query's scope")
    }

    pub(super) fn within<T>(&mut self, scope: Scope<'a>, trace: impl FnOnce(&mut Self) -> T) -> T {
        self.scopes.push(scope);
        let result = trace(self);
        self.scopes.pop();
        result
    }

    fn visible(&self) -> impl Iterator<Item = &Scope<'a>> {
        self.scopes.iter().rev().filter(|scope| !scope.hidden)
    }

    /// The value of a bare name.
    pub(super) fn column(&mut self, name: &Ident) -> Value {
        let is_marked = |sigil| name.quote_style.is_none() && name.value.starts_with(sigil);
        if name.quote_style == Some('$') || is_marked('@') {
            return self.marked(name);
        }
        let key = Key::of(&name.value);
        if let Some((_, value)) = self.parameters.iter().rfind(|(parameter, _)| *parameter == key) {
            return *value;
        }
        let parts = self.scopes.last().into_iter().flat_map(|scope| &scope.parts);
        let spelling = self.semantics.spelling(name);
        self.mark_repeats(parts.flat_map(|shape| shape.repeats(key, &spelling)).collect(), name);
        let lookup = self.look_up(key, name);
        if let Some(value) = (lookup == Lookup::Unknown).then(|| self.bare_call(&[name])).flatten() {
            return value;
        }
        if lookup == Lookup::Unknown && (self.is_outside_queries() || (is_status(name) && self.has_no_tables())) {
            return self.marked(name);
        }
        if let Lookup::Unknown = lookup
            && let Some([Binding { table: Some(table), .. }]) = self.scopes.last().map(|scope| &scope.bindings[..])
        {
            // Whoever drops a column must learn that this statement still names it.
            let column = self.tables.column(*table, &name.value);
            self.tables.mark_named(column, self.line_of(name));
        }
        self.accept(lookup, name)
    }

    /// A subquery's `*` can give one name twice. Whoever adds the second column must learn that the name fits it.
    fn mark_repeats(&mut self, values: Vec<Value>, name: &Ident) {
        for value in values {
            self.accept(Lookup::Found(value), name);
        }
    }

    pub(super) fn look_up(&mut self, key: Key, name: &Ident) -> Lookup {
        let spelling = self.semantics.spelling(name);
        let variable = self.tables.find_variable(&name.value).map(|id| self.tables.variable(id));
        let is_preferred =
            variable.is_some_and(|it| !it.yields_to_columns) && self.semantics.variables != Aliases::Last;
        let variable = variable.map(|it| Lookup::Found(Value::Column(it.value)));
        if let Some(variable) = variable.filter(|_| is_preferred && self.semantics.variables == Aliases::First) {
            return variable;
        }
        let mut element = None;
        for at in (0..self.scopes.len()).rev() {
            let scope = &self.scopes[at];
            if scope.hidden {
                continue;
            }
            // `UNNEST(hits) AS hits` hides the array.
            if self.semantics.unnest_spreads
                && let Some(unnested) = scope.bindings.iter().rfind(|it| it.key == Some(key)).and_then(|it| it.element)
            {
                return Lookup::Found(unnested);
            }
            let alias = |when| (scope.aliases == when).then(|| scope.alias(key, &spelling).map(Lookup::Found))?;
            let certain = alias(Aliases::First).or_else(|| self.known_in(&scope.parts, key, name));
            if let Some(lookup) = certain
                .or_else(|| alias(Aliases::AfterColumns))
                .or_else(|| scope.announced.get(&key).copied().map(Lookup::Found))
            {
                return lookup;
            }
            // A table's own name is often that of one of its columns too, and an alias seldom.
            if self.semantics.row_values
                && let Some(row) = scope.bindings.iter().find(|it| it.key == Some(key))
                && (row.aliased || stars(&scope.parts, key).next().is_none())
            {
                return Lookup::Found(self.values.record(row.shape.clone()));
            }
            let has_field =
                |it: &Value| self.values.record_of(*it, self.tables).is_some_and(|it| it.find(key, "").is_some());
            if let Some(lookup) = only(scope.elements.iter().copied().filter(has_field), Lookup::Within) {
                return lookup;
            }
            if let Some(lookup) = only(stars(&scope.parts, key), Lookup::Within) {
                return match self.is_no_column(name) {
                    _ if let Some(variable) = variable.filter(|_| is_preferred) => variable,
                    true => Lookup::Found(Value::Constant),
                    false if element.is_some() => Lookup::Ambiguous,
                    false => lookup,
                };
            }
            element = element.or_else(|| only(scope.elements.iter().copied(), Lookup::Within));
        }
        if let Some(variable) = variable {
            return variable;
        }
        if self.is_no_column(name) || (self.semantics.quoted_strings && name.quote_style == Some('"')) {
            return Lookup::Found(Value::Constant);
        }
        let alias = self.visible().find_map(|scope| scope.output.find(key, &spelling));
        let in_other_case = self.visible().find_map(|scope| in_any_case(&scope.parts, key));
        in_other_case.or(alias.map(|field| Lookup::Found(field.value))).or(element).unwrap_or(Lookup::Unknown)
    }

    fn known_in(&self, shapes: &[Rc<Shape>], key: Key, name: &Ident) -> Option<Lookup> {
        let spelling = self.semantics.spelling(name);
        let listed =
            || shapes.iter().filter_map(|shape| shape.find(key, &spelling)).filter(|it| !it.differs_from(&spelling));
        let exact = || only(listed().filter(|it| it.spelling() == spelling).map(|it| it.value), Lookup::Found);
        only(listed().map(|field| field.value), Lookup::Found)
            .map(|found| {
                if found == Lookup::Ambiguous && self.semantics.unquoted != Case::Ignored {
                    exact().unwrap_or(found)
                } else {
                    found
                }
            })
            .or_else(|| {
                let seen = stars(shapes, key).filter(|star| self.values.is_seen_in(*star, key, self.tables));
                only(seen, Lookup::Within)
            })
            .or_else(|| numbered(shapes, name))
    }

    fn is_no_column(&self, name: &Ident) -> bool {
        let is_level = || name.value.eq_ignore_ascii_case("level") && self.visible().any(|scope| scope.hierarchical);
        let may_be_keyword = name.quote_style.is_none() || name.value.starts_with('$');
        may_be_keyword && (self.semantics.is_pseudo_column(&name.value) || is_level())
    }

    /// In a routine's own expression, any name may be a constant of the language or of a package.
    fn is_outside_queries(&self) -> bool {
        self.fills_variables && self.has_no_tables()
    }

    fn has_no_tables(&self) -> bool {
        self.scopes.iter().all(|scope| scope.bindings.is_empty())
    }

    /// Whether a dotted name that starts so is a table's, a column's or a variable's.
    pub(super) fn names_value(&self, first: &Ident) -> bool {
        let key = Key::of(&first.value);
        self.binding(&[first]).is_some()
            || self.tables.find_variable(&first.value).is_some()
            || self.visible().flat_map(|scope| &scope.parts).any(|shape| shape.find(key, "").is_some())
    }

    /// A column of these shapes alone.
    pub(super) fn look_in(&self, shapes: &[Rc<Shape>], name: &Ident) -> Lookup {
        let key = Key::of(&name.value);
        let found = self.known_in(shapes, key, name).or_else(|| only(stars(shapes, key), Lookup::Within));
        found.or_else(|| in_any_case(shapes, key)).unwrap_or(Lookup::Unknown)
    }

    pub(super) fn column_in(&mut self, shapes: &[Rc<Shape>], name: &Ident) -> Value {
        self.accept(self.look_in(shapes, name), name)
    }

    /// The value that was looked up, noted as named; or a diagnostic.
    pub(super) fn accept(&mut self, lookup: Lookup, name: &Ident) -> Value {
        let line = self.line_of(name);
        let (code, problem) = match lookup {
            Lookup::Found(value) => {
                self.values.mark_named(value, line, self.tables);
                return value;
            }
            Lookup::Within(star) => {
                let value = self.values.member(star, &name.value, self.tables);
                return self.accept(Lookup::Found(value), name);
            }
            Lookup::Ambiguous => (AMBIGUOUS_COLUMN, "could be a column of more than one table"),
            Lookup::Unknown => (UNKNOWN_COLUMN, "is not a column of any table in scope"),
        };
        self.report(code, line, format!("{} {problem}", quoted(&name.value)));
        Value::Constant
    }

    /// The value of `a.b.c`: the longest qualifier that names a table, then a column, then its fields.
    pub(super) fn path(&mut self, path: &[&Ident]) -> Value {
        let [first, rest @ ..] = path else { return Value::Constant };
        let is_parameter = || self.parameters.iter().any(|(key, _)| *key == Key::of(&first.value));
        if rest.is_empty() || is_parameter() {
            let value = self.column(first);
            return self.fields_of(value, rest);
        }
        let qualified = (1..path.len().min(5)).rev().find_map(|length| Some((self.binding(&path[..length])?, length)));
        match qualified {
            Some((binding, length)) => self.column_of(&binding.clone(), &path[length..]),
            None => self.unqualified_path(first, rest),
        }
    }

    fn unqualified_path(&mut self, first: &Ident, rest: &[&Ident]) -> Value {
        let is_sequence = |last: &&Ident| ["nextval", "currval"].iter().any(|it| last.value.eq_ignore_ascii_case(it));
        let dotted = std::iter::once(first).chain(rest.iter().copied()).map(|part| part.value.as_str());
        let dotted = Ident::with_span(first.span, dotted.collect::<Vec<_>>().join("."));
        let listed = |name: &Ident| {
            let key = Key::of(&name.value);
            self.visible().flat_map(|scope| &scope.parts).any(|shape| shape.find(key, &name.value).is_some())
        };
        // ClickHouse keeps a nested column's fields as columns with a dot in their names.
        if listed(&dotted) {
            return self.column(&dotted);
        }
        let is_listed = listed(first);
        if let Some(value) = (!is_listed)
            .then(|| self.variable_path(first, rest).or_else(|| self.bare_call(&[&[first], rest].concat())))
            .flatten()
        {
            return value;
        }
        if !is_listed && (self.is_no_column(first) || self.is_outside_queries() || rest.last().is_some_and(is_sequence))
        {
            return Value::Constant;
        }
        if is_listed || self.semantics.dotted_fields || first.quote_style == Some('$') {
            let value = self.column(first);
            return self.fields_of(value, rest);
        }
        if let (Some((column, others)), true) =
            (rest.split_last(), self.semantics.implicit_joins && !self.scopes.is_empty())
        {
            let table = self.named_table(&[&[first], others].concat());
            self.scope().bindings.push(table.clone());
            return self.column_of(&table, &[column]);
        }
        self.accept(Lookup::Unknown, &dotted)
    }

    /// A column of one table, then its fields.
    pub(super) fn column_of(&mut self, binding: &Binding, path: &[&Ident]) -> Value {
        let [name, fields @ ..] = path else { return Value::Constant };
        if let [field, deeper @ ..] = fields {
            let dotted = format!("{}.{}", name.value, field.value);
            if binding.shape.find(Key::of(&name.value), &name.value).is_none()
                && let Some(column) = binding.shape.find(Key::of(&dotted), &dotted)
            {
                let value = self.accept(Lookup::Found(column.value), name);
                return self.fields_of(value, deeper);
            }
        }
        self.mark_repeats(binding.shape.repeats(Key::of(&name.value), &self.semantics.spelling(name)).collect(), name);
        let lookup = self.look_in(std::slice::from_ref(&binding.shape), name);
        let is_pseudo = || name.quote_style.is_none() && self.semantics.is_pseudo_column(&name.value);
        let value = match (lookup, binding.element, binding.table) {
            _ if name.quote_style == Some('$') => Value::Constant,
            (Lookup::Unknown, Some(element), _) => self.accept(Lookup::Within(element), name),
            (Lookup::Unknown, ..) if is_pseudo() => Value::Constant,
            (Lookup::Unknown, _, Some(table)) => {
                // The SQL says whose column it is, so the list of columns may be out of date.
                self.accept(lookup, name);
                let column = self.tables.column(table, &name.value);
                self.accept(Lookup::Found(Value::Column(column)), name)
            }
            _ => self.accept(lookup, name),
        };
        self.fields_of(value, fields)
    }

    pub(super) fn fields_of(&mut self, value: Value, fields: &[&Ident]) -> Value {
        fields.iter().fold(value, |value, field| self.accept(Lookup::Within(value), field))
    }

    /// The table in scope that a qualifier names: by its alias, else by the name that the alias hides.
    pub(super) fn binding(&self, qualifier: &[&Ident]) -> Option<&Binding> {
        let bindings = || self.visible().flat_map(|scope| &scope.bindings);
        if let [name] = qualifier {
            let key = Key::of(&name.value);
            let is_column = || self.visible().flat_map(|scope| &scope.parts).any(|it| it.find(key, "").is_some());
            let is_spelled_so = |binding: &&Binding| {
                let plain = || self.semantics.unquoted.apply(&name.value.to_lowercase()).into_owned().into();
                binding.name.as_ref().map_or_else(plain, |own| self.semantics.spelling(own))
                    == self.semantics.spelling(name)
            };
            let mut named = bindings().filter(|binding| binding.key == Some(key));
            let (first, mut others) = (named.next(), named.peekable());
            let is_contested = self.semantics.unquoted != Case::Ignored && others.peek().is_some();
            match first
                .filter(|first| !is_contested || is_spelled_so(first))
                .or_else(|| others.find(is_spelled_so))
                .or(first)
            {
                None if !is_column() => {}
                found => return found,
            }
        }
        let is_named = |binding: &&Binding| binding.table.is_some_and(|table| self.is_called(table, qualifier));
        bindings().filter(is_named).min_by_key(|binding| binding.aliased)
    }

    fn is_called(&self, table: TableId, qualifier: &[&Ident]) -> bool {
        let Relation::Table { catalog, schema, name } = &self.tables.table(table).relation else { return false };
        let known = [Some(name), schema.as_ref(), catalog.as_ref()];
        let fits = |(given, known): (&&Ident, Option<&Sym>)| {
            given.value.is_empty() || known.is_none_or(|known| same_without_case(known, &given.value))
        };
        qualifier.iter().rev().zip(known).all(fits)
    }
}

/// `$2` is the second column of a table whose columns are known.
fn numbered(shapes: &[Rc<Shape>], name: &Ident) -> Option<Lookup> {
    let position: usize = name.value.strip_prefix('$')?.parse().ok()?;
    let shape = shapes.first().filter(|shape| shape.is_complete())?;
    shape.fields().get(position.checked_sub(1)?).map(|field| Lookup::Found(field.value))
}
