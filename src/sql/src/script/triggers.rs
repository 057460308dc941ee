//! Triggers and rules. NEW and OLD are rows of their table, so what reaches that table needs no following from here.

use sqlparser::ast::Ident;

use super::Interpreter;
use crate::state::{Field, Replaces, ScopeId, TableId, Value};

impl Interpreter<'_, '_, '_> {
    /// Before the table goes.
    pub(super) fn fire_triggers_of(&mut self, table: TableId) {
        for at in self.script.routines.triggers.remove(&table).unwrap_or_default() {
            self.run_alone(at);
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
