//! UPDATE, DELETE and MERGE, and the rows that a change returns.

use std::rc::Rc;

use lineage_model::Transform;
use sqlparser::ast::{
    Assignment, AssignmentTarget, BinaryOperator, Delete, Expr, FromTable, Ident, Merge, MergeAction, MergeClause,
    MergeClauseKind, MergeInsertKind, MergeUpdateKind, ObjectName, OutputClause, SelectItem, TableFactor,
    TableWithJoins, Update, UpdateTableFromKind, Values,
};

use super::call::{arguments, expression};
use super::join::side_by_side;
use super::scope::{Binding, Lookup, Scope};
use super::select::{into_table, own_name};
use super::table_function::name_in;
use super::wildcard::replace;
use super::{Field, Form, Key, Replaces, Shape, TableId, Tracer, Value, last_part, parts};

/// A table that a statement changes, with the columns that it sets.
#[derive(Clone)]
pub struct Target {
    pub table: TableId,
    pub binding: Binding,
    pub fields: Vec<Field>,
}

impl Target {
    pub fn new(table: TableId, binding: Binding) -> Self {
        Self { table, binding, fields: Vec::new() }
    }
}

impl<'a> Tracer<'a, '_, '_> {
    pub(super) fn update(&mut self, update: &'a Update) -> Option<Rc<Shape>> {
        let first_row = self.rows.len();
        self.within(Scope::default(), |this| {
            let from = match &update.from {
                Some(UpdateTableFromKind::BeforeSet(from) | UpdateTableFromKind::AfterSet(from)) => &from[..],
                None => &[],
            };
            let candidates = this.changed_tables(&update.table, from);
            let mut targets = this.targets(first_row, candidates);
            this.assign(&update.assignments, &mut targets);
            this.narrow(update.selection.as_ref(), update.order_by.iter().map(|key| &key.expr));
            if targets.iter().any(|target| !target.fields.is_empty()) {
                targets.retain(|target| !target.fields.is_empty());
            } else {
                targets.truncate(1);
            }
            let is_all = this.scope().bindings.len() == 1 && update.limit.is_none();
            let returned = this.apply(first_row, &targets, update.returning.as_deref(), update.output.as_ref());
            this.replace_if(is_all, update.selection.as_ref(), &targets, Replaces::Columns);
            returned
        })
    }

    pub(super) fn delete(&mut self, delete: &'a Delete) -> Option<Rc<Shape>> {
        let first_row = self.rows.len();
        self.within(Scope::default(), |this| {
            let (FromTable::WithFromKeyword(from) | FromTable::WithoutKeyword(from)) = &delete.from;
            let using = delete.using.as_deref().unwrap_or_default();
            let mut candidates = Vec::new();
            match &from[..] {
                [only] if delete.tables.is_empty() => {
                    candidates.extend(this.changed_tables(only, using).into_iter().take(1))
                }
                _ if delete.tables.is_empty() => {
                    for tables in using.iter() {
                        this.joined(tables);
                    }
                    candidates
                        .extend(from.iter().filter_map(|it| plain_name(&it.relation)).map(|it| this.deleted_from(it)));
                }
                _ => {
                    for tables in from.iter().chain(using) {
                        this.joined(tables);
                    }
                    candidates.extend(delete.tables.iter().map(|name| this.deleted_from(name)));
                }
            }
            let targets = this.targets(first_row, candidates);
            this.narrow(delete.selection.as_ref(), delete.order_by.iter().map(|key| &key.expr));
            let is_all = this.scope().parts.len() == 1 && delete.limit.is_none();
            let returned = this.apply(first_row, &targets, delete.returning.as_deref(), delete.output.as_ref());
            this.replace_if(is_all, delete.selection.as_ref(), &targets, Replaces::Rows);
            returned
        })
    }

    /// A change to every row leaves nothing of what was there.
    fn replace_if(&mut self, is_alone: bool, filter: Option<&Expr>, targets: &[Target], replaces: Replaces) {
        let is_all =
            is_alone && filter.is_none_or(is_always_true) && targets.iter().all(|it| it.binding.table.is_some());
        if let Some(write) = self.traced.writes.last_mut().filter(|_| is_all && targets.len() == 1) {
            write.replaces = replaces;
        }
    }

    fn deleted_from(&mut self, name: &ObjectName) -> Binding {
        let name = parts(name);
        self.binding(&name).cloned().unwrap_or_else(|| {
            let binding = self.named_table(&name);
            self.scope().bind(binding.clone());
            binding
        })
    }

    /// Brings all tables into scope, and gives those that may be changed. In `UPDATE o SET … FROM orders o`, the
    /// first name is no table of its own.
    fn changed_tables(&mut self, first: &'a TableWithJoins, from: &'a [TableWithJoins]) -> Vec<Binding> {
        let name = plain_name(&first.relation).filter(|_| first.joins.is_empty()).map(parts);
        if let Some(name) = name.filter(|name| from.iter().any(|tables| self.repeats(tables, name))) {
            for tables in from.iter() {
                self.joined(tables);
            }
            return self.binding(&name).cloned().into_iter().collect();
        }
        self.changed_factor(&first.relation);
        for join in first.joins.iter() {
            self.join(0, join);
        }
        let changed = self.scope().bindings.clone();
        for tables in from.iter() {
            self.joined(tables);
        }
        changed
    }

    /// In most dialects a CTE does not hide the table that is changed.
    fn changed_factor(&mut self, factor: &'a TableFactor) {
        if self.semantics.changes_ctes || !matches!(factor, TableFactor::Table { .. }) {
            return self.factor(factor);
        }
        let ctes = std::mem::take(&mut self.ctes);
        self.factor(factor);
        self.ctes = ctes;
    }

    fn repeats(&self, tables: &TableWithJoins, target: &[&Ident]) -> bool {
        let same = |a: &Ident, b: &Ident| Key::of(&a.value) == Key::of(&b.value);
        let is_alias = |alias: &Ident| matches!(target, [only] if same(only, alias));
        std::iter::once(&tables.relation).chain(tables.joins.iter().map(|join| &join.relation)).any(|factor| {
            match factor {
                TableFactor::Table { alias: Some(alias), .. } | TableFactor::Derived { alias: Some(alias), .. }
                    if is_alias(&alias.name) =>
                {
                    true
                }
                TableFactor::Table { name, alias, args: None, .. }
                    if alias.is_none() || self.semantics.from_repeats_target =>
                {
                    let name = parts(name);
                    (name.len() == target.len() || self.semantics.from_repeats_target)
                        && name.iter().rev().zip(target.iter().rev()).all(|(a, b)| same(a, b))
                }
                TableFactor::NestedJoin { table_with_joins, .. } => self.repeats(table_with_joins, target),
                _ => false,
            }
        })
    }

    fn first_table_since(&mut self, first_row: usize) -> Option<TableId> {
        let mut read = Vec::new();
        self.values.edges(&self.rows[first_row..], self.written, &mut read);
        read.first().copied()
    }

    fn targets(&mut self, first_row: usize, candidates: Vec<Binding>) -> Vec<Target> {
        let mut targets = Vec::new();
        for binding in candidates {
            // A change to a CTE or a subquery goes to the table that its columns are copies of.
            let through = || binding.shape.fields().iter().find_map(|field| self.values.column_of(field.value));
            let table = binding.table.or_else(|| through().map(|column| self.tables.table_of(column)));
            let table = table.or_else(|| self.first_table_since(first_row));
            // The rows of a function such as OPENQUERY are in a variable.
            if let Some(table) = table.filter(|table| self.tables.table(*table).variable.is_none()) {
                targets.push(Target::new(table, binding));
            }
        }
        if targets.is_empty() {
            self.not_understood("the table that this statement changes is not known");
            self.write_since(first_row, None, &[]);
        }
        targets
    }

    fn narrow(&mut self, filter: Option<&'a Expr>, order: impl Iterator<Item = &'a Expr>) {
        if let Some(filter) = filter {
            self.condition(filter, Transform::Filter);
        }
        for key in order {
            self.key(key, Transform::Sort);
        }
    }

    fn apply(
        &mut self,
        first_row: usize,
        targets: &[Target],
        returning: Option<&'a [SelectItem]>,
        output: Option<&'a OutputClause>,
    ) -> Option<Rc<Shape>> {
        let returned = targets.first().and_then(|target| self.returning(first_row, target, returning, output));
        for target in targets {
            self.write_since(first_row, Some(target.table), &target.fields);
            // Its own rows make it no input of itself; only its columns do.
            if let Some(write) = self.traced.writes.last_mut() {
                write.inputs.retain(|input| *input != target.table);
            }
            self.read.retain(|table| *table != target.table);
        }
        returned
    }

    pub(super) fn assign(&mut self, assignments: &'a [Assignment], targets: &mut [Target]) {
        for assignment in assignments {
            let (names, values): (&[ObjectName], Vec<Value>) = match (&assignment.target, &assignment.value) {
                // T-SQL's `SET @v = column = value`
                (AssignmentTarget::ColumnName(name), Expr::BinaryOp { left, op: BinaryOperator::Eq, right })
                    if let Some(column) = name_in(left).filter(|_| name.to_string().starts_with('@')) =>
                {
                    let value = self.labelled(right);
                    self.set(&Vec::from_iter(&column), value, targets);
                    (std::slice::from_ref(name), vec![value])
                }
                (AssignmentTarget::ColumnName(name), value) => (std::slice::from_ref(name), vec![self.labelled(value)]),
                (AssignmentTarget::Tuple(names), Expr::Tuple(items)) => {
                    (names, items.iter().map(|it| self.labelled(it)).collect())
                }
                (AssignmentTarget::Tuple(names), value) => {
                    let row = self.expr(value);
                    let given = self
                        .values
                        .record_of(row, self.tables)
                        .unwrap_or_else(|| Rc::new(Shape::from_iter([Field::new("", row)])));
                    let filled = self.renamed(&given, names.iter().filter_map(last_part));
                    (names, filled.fields().iter().map(|field| field.value).collect())
                }
            };
            for (name, value) in names.iter().zip(values) {
                self.set(&parts(name), value, targets);
            }
        }
    }

    fn set(&mut self, path: &[&Ident], value: Value, targets: &mut [Target]) {
        let owner = (1..path.len()).rev().find_map(|length| {
            let named = self.binding(&path[..length])?;
            let is_it =
                |target: &Target| target.binding.key == named.key && Rc::ptr_eq(&target.binding.shape, &named.shape);
            Some((targets.iter().position(is_it).unwrap_or(0), length))
        });
        let Some(column) = path.get(owner.map_or(0, |(_, length)| length)) else { return };
        if column.quote_style.is_none() && column.value.starts_with('@') {
            self.assign_in_passing(column, value);
            return;
        }
        let at = owner.map(|(at, _)| at).or_else(|| self.owner_of(column, targets));
        let Some(target) = at.and_then(|at| targets.get_mut(at)) else { return };
        let fields = &path[owner.map_or(0, |(_, length)| length) + 1..];
        let field = match target.binding.table {
            Some(table) if !fields.is_empty() && self.tables.table(table).made => {
                let earlier = target.fields.iter().rfind(|field| field.key == Key::of(&column.value));
                let whole =
                    earlier.map_or_else(|| Value::Column(self.tables.column(table, &column.value)), |it| it.value);
                let value = self.with_field(whole, fields, value);
                self.target_column(table, column, value)
            }
            Some(table) => self.target_column(table, column, value),
            None => {
                let copied = self.column_of(&target.binding, &[column]);
                let Some(copied) = self.values.column_of(copied) else { return };
                target.table = self.tables.table_of(copied);
                Field::named(self.tables.name_of(copied).clone(), value)
            }
        };
        target.fields.push(field);
    }

    /// A struct in which one field has this value.
    fn with_field(&mut self, whole: Value, path: &[&Ident], value: Value) -> Value {
        let [name, deeper @ ..] = path else { return value };
        if self.values.record_of(whole, self.tables).is_none() {
            return self.values.node(Form::Computed, [whole, value].map(|it| (it, Transform::Transformation)));
        }
        let old = self.values.member(whole, &name.value, self.tables);
        let new = Field::new(&name.value, self.with_field(old, deeper, value));
        let mut shapes = vec![Rc::new(self.values.spread(whole, self.tables))];
        replace(&mut shapes, name, new);
        self.values.record(side_by_side(&shapes))
    }

    /// Which of the joined tables of a MySQL UPDATE a bare column belongs to.
    fn owner_of(&mut self, column: &Ident, targets: &[Target]) -> Option<usize> {
        if targets.len() == 1 {
            return Some(0);
        }
        let shapes: Vec<Rc<Shape>> = targets.iter().map(|target| target.binding.shape.clone()).collect();
        match self.look_in(&shapes, column) {
            lookup @ (Lookup::Ambiguous | Lookup::Unknown) => {
                self.accept(lookup, column);
                None
            }
            lookup => shapes.chunks(1).position(|shape| self.look_in(shape, column) == lookup),
        }
    }

    pub(super) fn merge(&mut self, merge: &'a Merge) -> Option<Rc<Shape>> {
        let first_row = self.rows.len();
        self.within(Scope::default(), |this| {
            this.changed_factor(&merge.table);
            let candidates = this.scope().bindings.clone();
            let target_parts = this.scope().parts.len();
            this.factor(&merge.source);
            let mut targets = this.targets(first_row, candidates);
            this.condition(&merge.on, Transform::Join);
            let both = this.scope().parts.clone();
            let (own, source) = both.split_at(target_parts.min(both.len()));
            for clause in merge.clauses.iter().filter(|_| !both.is_empty()) {
                // Without a match there is only one side's row for a bare name to be in.
                this.scope().parts = match clause.clause_kind {
                    MergeClauseKind::Matched => both.clone(),
                    MergeClauseKind::NotMatched | MergeClauseKind::NotMatchedByTarget => source.to_vec(),
                    MergeClauseKind::NotMatchedBySource => own.to_vec(),
                };
                this.merge_clause(clause, source, &mut targets);
            }
            this.scope().parts = both.clone();
            this.apply(first_row, &targets, None, merge.output.as_ref())
        })
    }

    fn merge_clause(&mut self, clause: &'a MergeClause, source: &[Rc<Shape>], targets: &mut [Target]) {
        let Some(table) = targets.first().map(|target| target.table) else { return };
        let mut conditions = vec![&clause.predicate];
        let row = match &clause.action {
            MergeAction::Update(update) => {
                conditions.extend([&update.update_predicate, &update.delete_predicate]);
                match &update.kind {
                    MergeUpdateKind::Set(assignments) => {
                        self.assign(assignments, targets);
                        Shape::default()
                    }
                    MergeUpdateKind::Wildcard => self.by_name(table, &side_by_side(source)),
                }
            }
            MergeAction::Insert(insert) => {
                conditions.push(&insert.insert_predicate);
                let names = self.stored_names(&targets[0].binding, insert.columns.iter().filter_map(last_part));
                let names = Vec::from_iter(&names);
                let given = match &insert.kind {
                    MergeInsertKind::Values(values) => Rc::new(self.merge_values(values)),
                    MergeInsertKind::Row | MergeInsertKind::Wildcard => side_by_side(source),
                };
                match insert.kind {
                    MergeInsertKind::Wildcard => self.by_name(table, &given),
                    _ if names.is_empty() => self.in_order(table, &given, false),
                    _ => self.by_list(table, &names, &given),
                }
            }
            MergeAction::Delete { .. } | MergeAction::DoNothing { .. } => Shape::default(),
        };
        targets[0].fields.extend(row.fields().iter().cloned());
        for condition in conditions.into_iter().flatten() {
            self.condition(condition, Transform::Filter);
        }
    }

    /// What the table calls these columns of a CTE or a subquery over it. Without a list, all of those are meant.
    fn stored_names<'n>(&self, target: &Binding, listed: impl Iterator<Item = &'n Ident>) -> Vec<Ident> {
        let listed: Vec<Ident> = listed.cloned().collect();
        if target.table.is_some() || !target.shape.is_complete() {
            return listed;
        }
        let stored =
            |field: &Field| Some(Ident::new(self.tables.name_of(self.values.column_of(field.value)?).as_str()));
        if listed.is_empty() {
            return target.shape.fields().iter().filter_map(stored).collect();
        }
        let renamed =
            |name: Ident| target.shape.find(Key::of(&name.value), &name.value).and_then(stored).unwrap_or(name);
        listed.into_iter().map(renamed).collect()
    }

    /// The values of a MERGE's INSERT, with the names that they would have in a select list.
    fn merge_values(&mut self, values: &'a Values) -> Shape {
        let mut row = Shape::default();
        for expr in values.rows.iter().take(1).flat_map(|row| &row.content) {
            let name = own_name(expr).map_or_else(|| format!("_col{}", row.fields().len()), str::to_owned);
            row.push(Field::new(&name, self.labelled(expr)));
        }
        row
    }

    /// A lasting table's new rows are read from it. Any other has been given them only once the statement is over.
    fn rows_after(&mut self, target: &Target) -> Rc<Shape> {
        let mut shapes = vec![target.binding.shape.clone()];
        if self.tables.table(target.table).temporary {
            for field in target.fields.iter().filter(|field| !field.is_star()) {
                replace(&mut shapes, &Ident::new(field.name.as_str()), field.clone());
            }
        }
        side_by_side(&shapes)
    }

    /// The rows of RETURNING or OUTPUT, which are the target's own. `OUTPUT … INTO` writes them instead.
    pub(super) fn returning(
        &mut self,
        first_row: usize,
        target: &Target,
        returning: Option<&'a [SelectItem]>,
        output: Option<&'a OutputClause>,
    ) -> Option<Rc<Shape>> {
        let (items, into) = match output {
            Some(OutputClause::Output { select_items, into_table, .. }) => (&select_items[..], into_table.as_ref()),
            Some(OutputClause::Returning { select_items, .. }) => (&select_items[..], None),
            None => (returning?, None),
        };
        let stored = target.binding.shape.clone();
        let changed = self.rows_after(target);
        for (name, shape) in [("inserted", &changed), ("new", &changed), ("deleted", &stored), ("old", &stored)] {
            let binding = Binding {
                key: Some(Key::of(name)),
                name: None,
                aliased: false,
                shape: shape.clone(),
                ..target.binding.clone()
            };
            self.scope().bindings.push(binding);
        }
        let scope = self.scope();
        let own = scope.bindings.iter_mut().filter(|it| it.key == target.binding.key).map(|it| &mut it.shape);
        for shape in own.chain(&mut scope.parts).filter(|shape| Rc::ptr_eq(shape, &stored)) {
            *shape = changed.clone();
        }
        self.select_list(items);
        let shape = Rc::new(std::mem::take(&mut self.scope().output));
        let Some(into) = into else { return Some(shape) };
        let (name, listed): (Vec<&Ident>, Vec<&Ident>) = match &into.targets[..] {
            [Expr::Function(call)] => {
                let listed = arguments(call).iter().filter_map(expression);
                (
                    parts(&call.name),
                    listed.filter_map(|it| if let Expr::Identifier(name) = it { Some(name) } else { None }).collect(),
                )
            }
            _ => (into_table(into)?.iter().collect(), Vec::new()),
        };
        let table = self.tables.find(&name);
        let row =
            if listed.is_empty() { self.in_order(table, &shape, false) } else { self.by_list(table, &listed, &shape) };
        self.write_since(first_row, Some(table), row.fields());
        None
    }
}

/// The name of a table that has no alias.
fn plain_name(factor: &TableFactor) -> Option<&ObjectName> {
    if let TableFactor::Table { name, alias: None, args: None, .. } = factor { Some(name) } else { None }
}

/// `TRUE`, `1` or `1 = 1`. A query log has `0` for every number, so that proves nothing.
fn is_always_true(condition: &Expr) -> bool {
    match condition {
        Expr::Nested(inner) => is_always_true(inner),
        Expr::Value(literal) => ["true", "1"].contains(&literal.value.to_string().as_str()),
        Expr::BinaryOp { left, op: BinaryOperator::Eq, right } => is_always_true(left) && left == right,
        _ => false,
    }
}
