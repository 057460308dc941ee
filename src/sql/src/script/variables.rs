//! Declarations and assignments, and the values of expressions, queries and cursors.

use std::rc::Rc;

use lineage_model::Transform;
use sqlparser::ast::Ident;
use sqlparser::keywords::Keyword;

use super::Interpreter;
use super::statement::Output;
use crate::parse::program::{Assignment, Declaration, Source, Step, Target, arguments};
use crate::parse::{Kind, Run, Token, Tokens, build};
use crate::resolve::Tracer;
use crate::state::{Field, Key, Replaces, ScopeId, TableId, Type, Value, Version, has_hole};

impl<'a> Interpreter<'_, 'a, '_> {
    pub(super) fn declare(&mut self, declaration: &Declaration<'a>) {
        let value = declaration.value.as_ref().map(|source| self.evaluate(source));
        let name = &declaration.name;
        let (data_type, is_record) = self.type_named(&declaration.data_type);
        if name.value.starts_with('@')
            && let Some(columns) = data_type.fields()
        {
            let table = self.tables.make(&[name], true);
            self.tables.set_columns(
                table,
                columns.iter().map(|(name, _)| Field::named(name.clone(), Value::Constant)),
                &[],
            );
            return;
        }
        let id = self.tables.declare(self.tables.scope, &name.value);
        self.tables.declare_type(id, data_type, is_record);
        if let Some((value, source)) = value.zip(declaration.value.as_ref()) {
            self.give(id, value, !matches!(source, Source::Expression(_)), Replaces::Everything);
        }
    }

    pub(super) fn define_type(&mut self, name: &Ident, definition: Tokens<'_, 'a>) {
        let data_type = match definition.around("OF").filter(|_| definition.opens("TABLE|VARRAY|VARYING|ARRAY")) {
            Some((_, element)) => Type::Array(Rc::new(self.type_named(element.cut("INDEX BY").0).0)),
            None if definition.opens("()") => {
                let fields = self.script.source.get(definition[0].start..definition[definition.len() - 1].end);
                Type::parse(&format!("row{}", fields.unwrap_or_default()))
            }
            None if definition.opens("ENUM|RANGE") => Type::scalar("text"),
            None => self.type_named(definition).0,
        };
        self.tables.named_types.insert(Key::of(&name.value), data_type);
    }

    /// The type, and whether it may be that of a record.
    pub(super) fn type_named(&mut self, tokens: Tokens<'_, 'a>) -> (Type, bool) {
        let rest = tokens.past("SETOF");
        let Some((name, options)) = rest.idents().filter(|_| !rest.opens("<string>")) else {
            return (Type::Unknown, false);
        };
        if options.opens("% TYPE") {
            return (Type::Unknown, false);
        }
        if let Some(known) = name.last().and_then(|last| self.tables.named_types.get(&Key::of(&last.value))) {
            return (known.clone(), !known.is_plain());
        }
        let whole = rest.until(if options.opens("<") {
            rest.cut("AS|LANGUAGE|OPTIONS").1
        } else {
            options.past("()?").past("()")
        });
        let written =
            Type::parse(self.script.source.get(whole[0].start..whole[whole.len() - 1].end).unwrap_or_default());
        let is_of_table =
            options.opens("% ROWTYPE") || (tokens.opens("SETOF") && !written.is_plain() && !rest.opens("record"));
        if is_of_table && self.tables.find_variable(&name[0].value).is_none() {
            let table = self.tables.newest(&Vec::from_iter(&name));
            let shape = self.tables.shape(table);
            let fields = shape.fields().iter().map(|field| (field.name.clone(), Type::Unknown));
            return (if shape.is_complete() { Type::Struct(fields.collect()) } else { Type::Unknown }, true);
        }
        let is_record = !written.is_plain();
        (if written.fields().is_some_and(<[_]>::is_empty) { Type::Unknown } else { written }, is_record)
    }

    /// A variable that holds what the source gives.
    pub(super) fn evaluate(&mut self, source: &Source<'a>) -> TableId {
        match source {
            Source::Expression(tokens) => self.expression(tokens),
            Source::Query(tokens) => self.collected(|this, rows| this.sql(tokens, Output::Rows(rows))),
            Source::Results(step) => self.results_of(step),
            Source::Fetch(cursor) => self.fetch(cursor),
            Source::Elements(tokens) => self.elements(tokens),
        }
    }

    pub(super) fn discard(&mut self, source: &Source<'a>) {
        match source {
            Source::Query(tokens) => self.sql(tokens, Output::Nothing),
            _ => _ = self.evaluate(source),
        }
    }

    /// A variable with the rows that `run` gives it.
    pub(super) fn collected(&mut self, run: impl FnOnce(&mut Self, TableId)) -> TableId {
        let rows = self.tables.new_rows();
        run(self, rows);
        self.tables.table_mut(rows).is_settled = true;
        rows
    }

    fn results_of(&mut self, step: &Step<'a>) -> TableId {
        self.collected(|this, rows| {
            let outer = this.script.sink.replace(rows);
            this.step(step);
            this.script.sink = outer;
        })
    }

    pub(super) fn insert_results(&mut self, insert: Tokens<'_, 'a>, step: &Step<'a>) {
        let rows = self.results_of(step);
        self.tables.variable_mut(rows).is_table = true;
        self.tables.name_variable(ScopeId::SESSION, "@@results", rows);
        self.sql(&build("$0 SELECT * FROM @@results", &[insert]), Output::Client);
    }

    pub(super) fn set_from_columns(&mut self, query: Tokens<'_, 'a>) {
        let rows = self.collected(|this, rows| this.sql(query, Output::Rows(rows)));
        self.with_tracer(|tracer| {
            for field in tracer.rows_of(rows).fields() {
                // No bare name means it, so it is known only as it is quoted.
                let id = tracer.tables.declare(ScopeId::SESSION, &format!("'{}'", field.name));
                tracer.assign_value(id, &[], field.value, Replaces::Everything);
            }
        });
    }

    fn fetch(&mut self, cursor: &Token<'a>) -> TableId {
        // PostgreSQL's refcursor may hold another cursor's name.
        let own = self.tables.find_variable(cursor.text);
        let is_cursor =
            |name: &str| self.tables.find_variable(name).is_some_and(|id| self.tables.variable(id).is_record);
        let cursor = &match own.and_then(|id| self.tables.texts(id)).as_deref() {
            Some([name]) if is_cursor(&name.text) => Token { text: self.script.arena.alloc_str(&name.text), ..*cursor },
            _ => *cursor,
        };
        let known = self.tables.find_variable(cursor.text);
        let is_open = known.is_some_and(|id| self.tables.table(id).last_write.is_some());
        let rows = known.filter(|_| is_open).unwrap_or_else(|| self.elements(&[*cursor]));
        let status = self.rows_condition(rows);
        self.tables.set_variable(self.script.fetch_status, status, None);
        self.tables.set_variable(self.script.row_count, status, None);
        rows
    }

    fn elements(&mut self, tokens: Tokens<'_, 'a>) -> TableId {
        if let Some((low, high)) = tokens.around(". .").or(tokens.around("TO")) {
            let bounds = build("generate_series ( $0 , $1 )", &[low, high.cut("BY").0]);
            return self.value(&bounds);
        }
        let cursor = tokens.idents().filter(|(_, rest)| rest.opens("()? <end>"));
        let opened =
            cursor.and_then(|(name, rest)| self.open_cursor(&name, &arguments(rest.group().unwrap_or_default().0)));
        opened.unwrap_or_else(|| self.expression(tokens))
    }

    /// With the strings that it may be.
    pub(super) fn expression(&mut self, tokens: Tokens<'_, 'a>) -> TableId {
        let id = self.value(tokens);
        if self.tables.texts(id).is_none() {
            let texts = self.texts(tokens);
            self.tables.set_texts(id, texts);
        }
        id
    }

    pub(super) fn value(&mut self, tokens: Tokens<'_, 'a>) -> TableId {
        if let [array, _, index, _] = tokens
            && array.is("TG_ARGV")
            && let Some(argument) = self.tables.find_variable(&format!("TG_ARGV[{}]", index.text))
        {
            return argument;
        }
        let id = self.tables.new_variable();
        if let [name] = tokens
            && !name.is_string()
            && let Some(variable) = self.tables.find_variable(name.text)
        {
            self.tables.copy_variable(variable, id);
            let is_record = self.tables.variable(variable).is_record;
            self.tables.variable_mut(id).is_record = is_record;
        } else if tokens.iter().any(|it| it.is_name() || it.kind == Kind::Parameter || has_hole(it.text))
            && self.try_sql(&build("SELECT $0", &[tokens]), Output::Value(id)).is_some()
        {
            // The procedural languages have more syntax than SQL, but a value can only come from these.
            self.sql(&build("SELECT mixed ( 0 $0 )", &[&self.operands(tokens)]), Output::Value(id));
        }
        id
    }

    /// The variables and subqueries in an expression, each after a comma.
    fn operands(&self, mut rest: Tokens<'_, 'a>) -> Vec<Token<'a>> {
        let mut operands = Vec::new();
        while let Some(first) = rest.first() {
            let is_subquery = rest.opens("( SELECT|WITH");
            let after = if is_subquery { rest.after("()") } else { rest.after("<name>") }.unwrap_or(&rest[1..]);
            if first.keyword == Keyword::SELECT {
                operands.extend(build(", ( $0 )", &[rest]));
                break;
            }
            if is_subquery || (first.is_name() && self.tables.find_variable(first.text).is_some()) {
                operands.extend(build(", $0", &[rest.until(after)]));
            }
            rest = after;
        }
        operands
    }

    pub(super) fn condition(&mut self, tokens: Tokens<'_, 'a>) -> Version {
        let id = self.value(tokens);
        self.condition_in(id)
    }

    /// What stands for the value of a variable, as a condition.
    pub(super) fn condition_in(&mut self, id: TableId) -> Version {
        if self.tables.contents(id) == Version::INITIAL {
            return Version::INITIAL;
        }
        self.with_tracer(|tracer| tracer.condition_of([tracer.variable(id)]))
    }

    /// What decides how many rows or elements a variable has.
    pub(super) fn rows_condition(&mut self, id: TableId) -> Version {
        match self.tables.variable(id).is_record {
            true => self.with_tracer(|tracer| tracer.condition_of([Value::Rows(id)])),
            false => self.condition_in(id),
        }
    }

    /// Opens a scope with a loop's variable. Without a name, each column is one.
    pub(super) fn declare_element(&mut self, name: Option<&Ident>, rows: TableId) -> ScopeId {
        let scope = self.tables.open_scope(self.tables.scope, None);
        match name {
            Some(name) => {
                let id = self.tables.declare(scope, &name.value);
                self.tables.copy_variable(rows, id);
                self.tables.variable_mut(id).ordered_by = self.tables.variable(rows).ordered_by.clone();
            }
            None => self.with_tracer(|tracer| {
                for field in tracer.rows_of(rows).fields() {
                    let id = tracer.tables.declare(scope, &field.name);
                    tracer.assign_value(id, &[], field.value, Replaces::Everything);
                }
            }),
        }
        scope
    }

    /// Gives one variable the value or the rows of another.
    pub(super) fn give(&mut self, to: TableId, from: TableId, as_rows: bool, replaces: Replaces) {
        self.with_tracer(|tracer| {
            if as_rows {
                let row = tracer.rows_of(from);
                tracer.assign_row(to, &row, replaces);
            } else {
                tracer.assign_value(to, &[], tracer.variable(from), replaces);
            }
        });
        let texts = self.tables.texts(from);
        self.tables.set_texts(to, texts);
    }

    /// The variable and the fields that a target names. One that needs no declaration is made here.
    fn resolve<'t>(&mut self, target: &'t Target<'a>, is_cursor: bool) -> Option<(TableId, &'t [Ident])> {
        let names: Vec<&str> = target.path.iter().map(|part| part.value.as_str()).collect();
        if let Some((id, length)) = self.tables.variable_in(&names) {
            return Some((id, &target.path[length..]));
        }
        let name = match names[..] {
            [name] if name.starts_with(['@', ':']) || is_cursor => name.trim_start_matches(':').to_owned(),
            [name] if self.tables.semantics.dollar_variables => format!("${name}"),
            [name] if self.tables.semantics.unnests_structs => name.to_owned(),
            _ => return None,
        };
        Some((self.tables.find_variable(&name).unwrap_or_else(|| self.tables.declare(ScopeId::SESSION, &name)), &[]))
    }

    pub(super) fn assign(&mut self, assignment: &Assignment<'a>) {
        // In `SELECT total INTO total FROM t`, the first is the column.
        for target in assignment.targets.iter().filter(|_| matches!(assignment.source, Source::Query(_))) {
            if let Some(id) = self.tables.find_variable(&target.path[0].value)
                && self.tables.contents(id) == Version::INITIAL
            {
                self.tables.variable_mut(id).yields_to_columns = true;
            }
        }
        let from = self.evaluate(&assignment.source);
        let as_rows = !matches!(assignment.source, Source::Expression(_));
        let found = assignment.may_find_nothing.then(|| self.rows_condition(from));
        let keeps = found.is_some() && self.tables.semantics.keeps_variables;
        let replaces = match keeps {
            true if matches!(assignment.source, Source::Query(_)) && self.may_well_be_empty(from) => Replaces::Nothing,
            true => Replaces::IfAnyRow,
            false => Replaces::Everything,
        };
        if let ([target], true) = (&assignment.targets[..], assignment.takes_rows) {
            if let Some((id, _)) = self.resolve(target, true) {
                self.tables.variable_mut(id).is_record = true;
                self.give(id, from, true, replaces);
            }
        } else {
            self.assign_targets(&assignment.targets, from, as_rows, replaces);
        }
        if let Some(found) = found {
            self.handle_no_rows(found);
        }
    }

    /// Whether a query's rows are filtered, or come from a temporary table. What a variable held before is then a
    /// fallback. It is only a condition where a whole lasting table would have to be empty.
    fn may_well_be_empty(&self, rows: TableId) -> bool {
        let Some(write) = self.tables.table(rows).last_write.map(|at| &self.tables.history.writes[at]) else {
            return false;
        };
        let is_temporary = |id: &TableId| self.tables.table(*id).temporary && self.tables.table(*id).variable.is_none();
        write.rows.iter().any(|edge| matches!(edge.transform, Transform::Filter | Transform::Join))
            || write.inputs.iter().any(is_temporary)
    }

    pub(super) fn assign_targets(&mut self, targets: &[Target<'a>], from: TableId, as_rows: bool, replaces: Replaces) {
        for (at, target) in targets.iter().enumerate() {
            let Some((id, fields)) = self.resolve(target, false) else { continue };
            if let Some((_, assigned)) = self.script.new_row.as_mut().filter(|(new, _)| *new == id) {
                assigned.extend(fields.first().cloned());
            }
            if targets.len() == 1 && fields.is_empty() && target.index.is_none() {
                return self.give(id, from, as_rows, replaces);
            }
            let index = target.index.as_ref().map(|index| self.value(index));
            self.with_tracer(|tracer| {
                let mut value = match as_rows || targets.len() > 1 {
                    true => column_at(tracer, from, at, targets.len()),
                    false => tracer.variable(from),
                };
                if let Some(index) = index {
                    value = tracer.picked_by(value, index);
                }
                tracer.assign_value(id, fields, value, if index.is_some() { Replaces::Nothing } else { replaces });
            });
        }
    }
}

/// What the target at this place gets of a row.
pub fn column_at(tracer: &mut Tracer<'_, '_, '_>, rows: TableId, at: usize, count: usize) -> Value {
    let row = tracer.rows_of(rows);
    if count == 1 && row.fields().len() > 1 {
        return tracer.variable(rows);
    }
    let places = vec![Field::new("place", Value::Constant); count.max(row.fields().len())];
    let filled = tracer.fill(&places, &row);
    filled.fields().get(at).map_or(Value::Constant, |field| field.value)
}
