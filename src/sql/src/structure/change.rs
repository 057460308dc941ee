//! INSERT, UPDATE, DELETE and MERGE, each as the table's new contents in terms of its old ones.

use std::rc::Rc;

use lineage_model::Dialect;
use sqlparser::ast::{
    Assignment, AssignmentTarget, Delete, FromTable, Ident, Insert, Merge, MergeAction, MergeInsertKind,
    MergeUpdateKind, ObjectName, SelectItem, Statement, TableFactor, TableObject, Update, UpdateTableFromKind,
};

use super::Builder;
use super::nodes::NodeId;
use super::rows::{Field, Rows};
use super::scope::{Binding, Scope};
use crate::resolve::parts;

fn last_names(names: &[ObjectName]) -> Vec<&Ident> {
    names.iter().filter_map(|name| parts(name).pop()).collect()
}

impl Builder<'_, '_, '_> {
    /// The rows that it returns, if it returns any.
    pub(super) fn statement(&mut self, statement: Statement) -> Option<Rows> {
        self.scopes.push(Scope::of(Vec::new()));
        let first_node = self.script.nodes().len();
        let (returning, output) = match statement {
            Statement::Query(query) => {
                self.scopes.pop();
                return Some(self.query(*query));
            }
            Statement::Insert(mut it) => ((it.returning.take(), it.output.take()), self.insert(it)).0,
            Statement::Update(mut it) => ((it.returning.take(), it.output.take()), self.update(it)).0,
            Statement::Delete(mut it) => ((it.returning.take(), it.output.take()), self.delete(it)).0,
            Statement::Merge(mut it) => ((None, it.output.take()), self.merge(it)).0,
            _ => (None, None),
        };
        let returned = (returning.is_some() || output.is_some()).then(|| {
            let all = self.script.nodes().all_since(first_node);
            if let Some(output) = output.map(|output| self.clause("", output)) {
                self.script.program.unseen.extend([all, output]);
            }
            self.returned(returning.unwrap_or_default(), all)
        });
        self.scopes.pop();
        returned
    }

    fn returned(&mut self, items: Vec<SelectItem>, rows: NodeId) -> Rows {
        self.select_list(items);
        Rows::new(rows, self.scope().output.fields().to_vec())
    }

    fn insert(&mut self, mut insert: Insert) {
        let source = insert.source.take().map(|query| self.query(*query));
        let source = source.unwrap_or_else(|| Rows::new(NodeId::NOTHING, []));
        let TableObject::TableName(name) = &insert.table else {
            let whole = source.whole(self.script.nodes());
            let rest = self.clause("", insert);
            return self.script.program.unseen.extend([whole, rest]);
        };
        let table = self.script.table(&parts(name));
        let mut rows = Rows::clone(&self.script.contents(table));
        let own = insert.table_alias.as_ref().map(|it| &it.alias).or(parts(name).pop()).cloned();
        self.scope().bindings.push(Binding::new(own, Rc::new(rows.clone())));
        let mut names = last_names(&insert.columns);
        names.extend(&insert.after_columns);
        self.append(&mut rows, &names, &source, insert.by_name);
        let is_plain =
            insert.on.is_none() && insert.or.is_none() && insert.partitioned.is_none() && insert.assignments.is_empty();
        if !is_plain || insert.ignore || insert.replace_into || insert.overwrite {
            // Which rows conflict depends on keys that only the database knows.
            let proposed = source.whole(self.script.nodes());
            insert.columns.clear();
            self.scope().bindings.push(Binding::new(Some(Ident::new("excluded")), Rc::new(rows.clone())));
            let rest = self.clause("", insert);
            self.scope().bindings.pop();
            rows.rows = self.script.nodes().add("upsert", [rows.rows, proposed, rest]);
        }
        self.script.change(table, rows);
    }

    /// Without names, the source's columns match the table's by position.
    pub(super) fn append(&mut self, rows: &mut Rows, names: &[&Ident], source: &Rows, by_name: bool) {
        for name in names {
            self.note_reference(name, rows.find(&name.value).and_then(|field| field.origin), None);
        }
        let nodes = self.script.nodes();
        let values: Vec<(String, NodeId)> = if by_name && source.is_complete() {
            source.fields().iter().map(|field| (field.name.to_string(), field.node)).collect()
        } else if !names.is_empty() || (rows.is_complete() && !by_name) {
            let listed = names.iter().map(|name| name.value.clone());
            let all = rows.fields().iter().filter(|_| names.is_empty()).map(|field| field.name.to_string());
            let names: Vec<_> = listed.chain(all).collect();
            let values = source.values_by_position(names.len(), nodes);
            names.into_iter().zip(values).collect()
        } else {
            let row = source.row(nodes);
            let fields =
                rows.fields().iter().map(|it| Field { node: nodes.add("insert", [it.node, row]), ..it.clone() });
            let fields = fields.map(|field| if field.star.is_some() { Field::unknown(field.node) } else { field });
            *rows = Rows::new(rows.rows, fields.collect::<Vec<_>>());
            Vec::new()
        };
        for (name, value) in values {
            let old = rows.column(&name, nodes).node;
            rows.assign(&name, nodes.add("insert", [old, value]));
        }
        rows.rows = nodes.add("insert", [rows.rows, source.rows]);
    }

    /// The binding of a table that the statement changes, which may be named by its alias.
    fn target(&mut self, name: &[&Ident]) -> Option<usize> {
        let last = name.last()?;
        let table = self.script.table(name);
        let bindings = &self.scope().bindings;
        let by_alias = bindings.iter().position(|binding| name.len() == 1 && binding.is_named(last));
        by_alias.or_else(|| bindings.iter().position(|binding| binding.table == Some(table)))
    }

    fn update(&mut self, update: Update) {
        let others = match update.from {
            Some(UpdateTableFromKind::BeforeSet(tables) | UpdateTableFromKind::AfterSet(tables)) => tables,
            None => Vec::new(),
        };
        let mut picked = vec![self.from(others)];
        let repeated = match &update.table.relation {
            TableFactor::Table { name, alias: None, .. } if self.script.semantics.from_repeats_target => {
                self.target(&parts(name))
            }
            _ => None,
        };
        let target = repeated.unwrap_or(self.scope().bindings.len());
        if repeated.is_none() {
            picked.push(self.joined(update.table, true));
        }
        picked.extend(update.selection.map(|filter| self.condition("", filter)));
        picked.extend(update.order_by.into_iter().map(|key| self.clause("ORDER BY ", key)).collect::<Vec<_>>());
        picked.extend(update.limit.map(|limit| self.expr("LIMIT ", limit)));
        let picked = self.script.nodes().add(("picked", target), picked);
        self.assign_all(target, update.assignments, picked);
    }

    /// A column belongs to the table that qualifies it, else to `target`.
    fn assign_all(&mut self, target: usize, assignments: Vec<Assignment>, picked: NodeId) {
        let mut changed = std::collections::BTreeMap::<usize, Rows>::new();
        // MySQL's assignments see those before them.
        let sees_earlier = self.script.options.dialect == Dialect::Mysql;
        for Assignment { target: columns, value } in assignments {
            let names = match columns {
                AssignmentTarget::ColumnName(name) => vec![name],
                AssignmentTarget::Tuple(names) => names,
            };
            let value = self.expr("", value);
            for (position, name) in names.iter().enumerate() {
                let path = parts(name);
                let bindings = &self.scope().bindings;
                let qualified = (1..path.len())
                    .find_map(|at| Some((bindings.iter().position(|it| it.is_named(path[at - 1]))?, at)));
                let (binding, at) = qualified.unwrap_or((target, 0));
                let Some((table, column)) = bindings.get(binding).and_then(|it| it.table).zip(path.get(at)) else {
                    self.script.program.unseen.extend([picked, value]);
                    continue;
                };
                let rows = changed.entry(table).or_insert_with(|| Rows::clone(&self.script.contents(table)));
                let old = rows.column(&column.value, self.script.nodes());
                self.note_reference(column, old.origin, None);
                let fields: Vec<_> = path[at + 1..].iter().map(|field| super::key(field)).collect();
                rows.assign(
                    &column.value,
                    self.script.nodes().add(("update", position, fields), [old.node, value, picked]),
                );
                if let Some(field) = rows.find(&column.value).filter(|_| sees_earlier) {
                    let node = field.node;
                    Rc::make_mut(&mut self.scope().bindings[binding].rows).revalue(&column.value, node);
                }
            }
        }
        for (table, rows) in changed {
            self.script.change(table, rows);
        }
    }

    fn delete(&mut self, delete: Delete) {
        let (FromTable::WithFromKeyword(tables) | FromTable::WithoutKeyword(tables)) = delete.from;
        let mut picked = vec![self.from(tables), self.from(delete.using.unwrap_or_default())];
        picked.extend(delete.selection.map(|filter| self.condition("", filter)));
        picked.extend(delete.order_by.into_iter().map(|key| self.clause("ORDER BY ", key)).collect::<Vec<_>>());
        picked.extend(delete.limit.map(|limit| self.expr("LIMIT ", limit)));
        let picked = self.script.nodes().add("delete", picked);
        let picked = self.script.nodes().shown(picked, "DELETE", self.line);
        let named: Vec<_> = delete.tables.iter().map(|name| self.target(&parts(name)).unwrap_or(0)).collect();
        for target in if named.is_empty() { vec![0] } else { named } {
            self.change_rows(target, |_, _| {}, picked);
        }
    }

    /// `picked` decides which rows the binding's table loses or gains.
    fn change_rows(&mut self, target: usize, change: impl FnOnce(&mut Self, &mut Rows), picked: NodeId) {
        let table = self.scope().bindings.get(target).and_then(|binding| binding.table);
        let mut rows = table.map_or_else(|| Rows::unknown(picked), |table| Rows::clone(&self.script.contents(table)));
        change(self, &mut rows);
        rows.rows = self.script.nodes().add(("change", target), [rows.rows, picked]);
        match table {
            Some(table) => self.script.change(table, rows),
            None => {
                let whole = rows.whole(self.script.nodes());
                self.script.program.unseen.push(whole);
            }
        }
    }

    fn merge(&mut self, merge: Merge) {
        let sides = [self.factor(merge.table, false), self.factor(merge.source, false)];
        let on = self.condition("ON ", *merge.on);
        let mut picked = self.script.nodes().add("merge", sides.into_iter().chain([on]));
        for clause in merge.clauses {
            // A row goes to the first clause that takes it, so each depends on those before it.
            let kind = format!("WHEN {}", clause.clause_kind);
            let filter = clause.predicate.map(|filter| self.condition(&format!("{kind} AND "), filter));
            picked = self.script.nodes().add(&kind, [picked].into_iter().chain(filter));
            picked = self.script.nodes().shown(picked, kind, self.line);
            match clause.action {
                MergeAction::Update(update) => {
                    let filter = update.update_predicate.map(|filter| self.condition("", filter));
                    let updated = self.script.nodes().with("where", picked, filter);
                    match update.kind {
                        MergeUpdateKind::Set(assignments) => self.assign_all(0, assignments, updated),
                        MergeUpdateKind::Wildcard => self.merge_row(&[], None, updated),
                    }
                    if let Some(filter) = update.delete_predicate.map(|filter| self.condition("DELETE WHERE ", filter))
                    {
                        let deleted = self.script.nodes().add("delete", [updated, filter]);
                        self.change_rows(0, |_, _| {}, deleted);
                    }
                }
                MergeAction::Insert(insert) => {
                    let filter = insert.insert_predicate.map(|filter| self.condition("", filter));
                    let inserted = self.script.nodes().with("where", picked, filter);
                    let values = if let MergeInsertKind::Values(values) = insert.kind {
                        Some(self.values(values))
                    } else {
                        None
                    };
                    self.merge_row(&last_names(&insert.columns), values, inserted);
                }
                MergeAction::Delete { .. } => self.change_rows(0, |_, _| {}, picked),
                MergeAction::DoNothing { .. } => {}
            }
        }
    }

    /// Without values, the source's whole row is written.
    fn merge_row(&mut self, names: &[&Ident], values: Option<Rows>, picked: NodeId) {
        let by_name = values.is_none();
        let source = values.or_else(|| self.scope().bindings.last().map(|source| Rows::clone(&source.rows)));
        let source = source.unwrap_or_else(|| Rows::unknown(picked));
        self.change_rows(0, |this, rows| this.append(rows, names, &source, by_name), picked);
    }
}
