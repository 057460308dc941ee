//! Triggers and rules. NEW and OLD are rows of their table, so what reaches that table needs no following from here.

use sqlparser::ast::Ident;

use super::Interpreter;
use super::calls::Passed;
use crate::Relation;
use crate::state::{Field, Replaces, ScopeId, TableId, Text, Value};

/// What PostgreSQL gives a trigger's function.
const TRIGGER_VARIABLES: &str =
    "NEW OLD TG_OP TG_NAME TG_WHEN TG_LEVEL TG_RELID TG_RELNAME TG_TABLE_NAME TG_TABLE_SCHEMA TG_NARGS TG_ARGV";

impl Interpreter<'_, '_, '_> {
    /// Before the table goes.
    pub(super) fn fire_triggers_of(&mut self, table: TableId) {
        for at in self.script.routines.triggers.remove(&table).unwrap_or_default() {
            self.run_alone(at);
        }
    }

    /// In the current scope. A trigger that is running has declared NEW and OLD already.
    pub(super) fn declare_trigger_variables(&mut self, in_trigger: bool, arguments: &[Passed]) {
        let scope = self.tables.scope;
        let frames = self.script.frames.iter().rev().filter(|_| in_trigger);
        let table = frames.map(|frame| self.script.routines.get(frame.definition)).find_map(|it| it.table);
        let (schema, table) = match table.map(|table| &self.tables.table(table).relation) {
            Some(Relation::Table { schema, name, .. }) => (schema.clone(), Some(name.clone())),
            _ => (None, None),
        };
        for name in TRIGGER_VARIABLES.split(' ').skip(if in_trigger { 2 } else { 0 }) {
            let text = match name {
                "TG_TABLE_NAME" | "TG_RELNAME" => table.as_deref(),
                "TG_TABLE_SCHEMA" => schema.as_deref(),
                _ => None,
            };
            let id = self.tables.declare(scope, name);
            self.tables.set_texts(id, text.map(|text| [Text::of(text)].into()));
        }
        for (at, (_, value)) in arguments.iter().enumerate() {
            self.tables.name_variable(scope, &format!("TG_ARGV[{at}]"), *value);
        }
    }

    pub(super) fn fire(&mut self, at: usize) {
        let definition = self.script.routines.get(at).clone();
        let Some((trigger, table)) = definition.routine.trigger.as_ref().zip(definition.table) else {
            self.invoke(at, &[], None);
            return;
        };
        let table = self.tables.note_name(table, &[]);
        let (outer, mark, outside) = (self.tables.scope, self.tables.mark(), self.enter());
        let scope = self.tables.open_scope(ScopeId::SESSION, None);
        let [new, old] = ["NEW", "OLD"].map(|name| {
            let row = self.tables.declare(scope, name);
            self.tables.variable_mut(row).is_record = true;
            self.with_tracer(|tracer| {
                let shape = tracer.read_table(table);
                tracer.assign_row(row, &shape, Replaces::Everything);
            });
            row
        });
        for (name, is_new) in &trigger.aliases {
            self.tables.name_variable(scope, &name.value, if *is_new { new } else { old });
            self.tables.alias(name, Some(table));
        }
        for name in ["inserted", "deleted"].into_iter().filter(|_| self.script.syntax.has_batches()) {
            self.tables.alias(&Ident::new(name), Some(table));
        }
        let changed_rows = self.with_tracer(|tracer| tracer.condition_of([Value::Rows(table)]));
        self.require(changed_rows);

        let outer_row = self.script.new_row.replace((new, Vec::new()));
        self.invoke(at, &[], None);
        let (_, assigned) = std::mem::replace(&mut self.script.new_row, outer_row).unwrap_or((new, Vec::new()));
        self.leave(outside);
        if !assigned.is_empty() {
            self.with_tracer(|tracer| {
                let row = tracer.tables.variable(new).value;
                let field =
                    |name: &Ident| Field::new(&name.value, Value::Column(tracer.tables.member(row, &name.value)));
                let fields: Vec<Field> = assigned.iter().map(field).collect();
                tracer.write(Some(table), &fields);
            });
        }
        self.tables.end_temporaries(mark);
        self.tables.close_scope(scope);
        self.tables.scope = outer;
    }
}
