//! Calls. A routine's body is run with its caller's values, tables and strings. A recursive call is a jump back.

use std::rc::Rc;

use lineage_model::quoted;
use sqlparser::ast::Ident;

use super::statement::Output;
use super::{Interpreter, Script};
use crate::parse::program::{
    Action, Argument, Call, Dynamic, Parameter, Routine, RoutineKind, STATUS, Source, Target, target, text_run_by,
};
use crate::parse::{Run, build, tokens_of};
use crate::resolve::{Program, is_system_routine, is_system_schema};
use crate::state::{Field, Key, Replaces, Shape, TableId, Tables, Texts, Type, Version, has_hole};
use crate::{NOT_FOLLOWED, NOT_UNDERSTOOD, UNKNOWN_ROUTINE};

const MAX_CALL_DEPTH: usize = 64;

/// A value that is passed, perhaps by its parameter's name.
pub type Passed = (Option<Key>, TableId);

/// A routine that is running.
pub struct Frame {
    pub definition: usize,
    result: TableId,
    /// The output parameters, or the columns of RETURNS TABLE.
    outputs: Vec<(Ident, TableId)>,
    /// For a recursive call: what each parameter holds at the start and at the end, the result, and the conditions.
    parameters: Vec<(Version, Version)>,
    last_result: Version,
    gate: Version,
    is_recursive: bool,
}

/// The place of the parameter that each argument is for.
fn places(parameters: &[Parameter], arguments: &[Passed], kind: RoutineKind) -> Vec<Option<usize>> {
    let bare = |name: &Ident| Key::of(&name.value);
    // A function's output parameters take no argument, unless the call gives one for each.
    let skips_outputs = kind == RoutineKind::Function && arguments.len() < parameters.len();
    let mut in_order = (0..parameters.len()).filter(|at| parameters[*at].is_input || !skips_outputs);
    let place = |(name, _): &Passed| match name {
        Some(name) => parameters.iter().position(|parameter| bare(&parameter.name) == *name),
        None => in_order.next().or_else(|| parameters.iter().position(|parameter| parameter.is_variadic)),
    };
    arguments.iter().map(place).collect()
}

impl<'a> Interpreter<'_, 'a, '_> {
    pub(super) fn passed(&mut self, arguments: &[Argument<'a>]) -> Vec<Passed> {
        arguments
            .iter()
            .map(|it| (it.name.as_ref().map(|name| Key::of(&name.value)), self.expression(&it.value)))
            .collect()
    }

    /// A statement that calls a procedure.
    pub(super) fn call(&mut self, call: &Call<'a>) {
        if self.dbms_sql(call) || self.execute_prepared(&call.name, &call.arguments) {
            return;
        }
        // T-SQL's `EXEC @name`
        if let [name] = &call.name[..]
            && name.value.starts_with('@')
        {
            let names = self.tables.find_variable(&name.value).and_then(|id| self.tables.texts(id));
            let Some(names) =
                names.filter(|names| !names.is_empty() && names.iter().all(|it| !it.text.starts_with('@')))
            else {
                return self.report_dynamic();
            };
            return self.alternatives(names.len(), Version::INITIAL, |this, at| {
                let name = names[at].text.split('.').map(|part| Ident::new(part.trim_matches(['[', ']']))).collect();
                let call = Call { name, arguments: call.arguments.clone() };
                this.step(&text_run_by(&call).unwrap_or(Action::Call(call)).at(this.script.line));
            });
        }
        let name = Vec::from_iter(&call.name);
        let is_method = name.len() > 1 && self.tables.find_variable(&name[0].value).is_some();
        let found = self.find_routines(&name, RoutineKind::Procedure, call.arguments.len(), !is_method);
        let passed = self.passed(&call.arguments);
        if found.is_empty() {
            // `sp_send_dbmail @query = 'SELECT …'`
            let is_query =
                |name: &Ident| ["@query", "@input_data_1"].iter().any(|it| it.eq_ignore_ascii_case(&name.value));
            for query in call.arguments.iter().filter(|argument| argument.name.as_ref().is_some_and(is_query)) {
                self.execute(&Dynamic { text: query.value.clone(), ..Dynamic::default() });
            }
            if is_method {
                let method = name[name.len() - 1];
                if let Some(owner) = self.script.type_with_method(self.tables, method) {
                    self.call(&Call { name: vec![owner, method.clone()], arguments: call.arguments.clone() });
                }
                return self.call_method(&name[0].value, &passed);
            }
            self.call_built_in(call, &passed);
            return self.report_unknown(&name);
        }
        self.alternatives(found.len(), Version::INITIAL, |this, way| {
            let routine = this.script.routines.get(found[way]).routine.clone();
            let places = places(&routine.parameters, &passed, routine.kind);
            let mark = this.tables.mark();
            // A table variable is passed as itself.
            for (argument, place) in call.arguments.iter().zip(&places) {
                if let ([name], Some(place)) = (&argument.value[..], place)
                    && name.text.starts_with('@')
                    && (this.tables.find_variable(name.text).is_none()
                        || routine.parameters[*place].data_type.find("READONLY").is_some())
                {
                    let table = this.tables.newest(&[&name.ident()]);
                    this.tables.alias(&routine.parameters[*place].name, Some(table));
                }
            }
            // Only T-SQL and MySQL return what a procedure selects. Elsewhere that is its result.
            let sink = this.script.sink.take_if(|_| !this.tables.semantics.keeps_variables);
            let mut parameters = Vec::new();
            match sink {
                None if this.tables.semantics.scans_results => {
                    let rows = this.collected(|this, rows| parameters = this.invoke(found[way], &passed, Some(rows)));
                    this.keep_as_result(rows);
                }
                // T-SQL's `EXEC @result = function`
                _ if routine.kind == RoutineKind::Function && this.script.syntax.has_batches() => {
                    let value =
                        this.collected(|this, value| parameters = this.invoke(found[way], &passed, Some(value)));
                    let status = Target { path: vec![Ident::new(STATUS)], index: None };
                    this.assign_targets(&[status], value, false, Replaces::Everything);
                }
                _ => parameters = this.invoke(found[way], &passed, sink),
            }
            this.script.sink = this.script.sink.or(sink);
            if this.tables.semantics.local_temporaries {
                this.tables.end_temporaries(mark);
            }
            for (argument, place) in call.arguments.iter().zip(places) {
                let comes_back = |at: &usize| {
                    routine.parameters[*at].is_output && (argument.is_output || !this.script.syntax.has_batches())
                };
                if let Some((value, target)) =
                    place.filter(comes_back).and_then(|at| parameters.get(at)).zip(target(&argument.value))
                {
                    this.assign_targets(&[target], *value, false, Replaces::Everything);
                }
            }
        });
    }

    /// For RESULT_SCAN.
    fn keep_as_result(&mut self, rows: TableId) {
        self.with_tracer(|tracer| {
            let shape = tracer.rows_of(rows);
            tracer.write(None, shape.fields());
        });
        let last = self.tables.history.writes.len() - 1;
        self.tables.history.writes[last].is_shown = false;
        self.tables.results.push(Some(last));
    }

    /// `items.EXTEND`, `doc.put('a', x)`: the variable may take in each argument.
    fn call_method(&mut self, variable: &str, passed: &[Passed]) {
        let Some(id) = self.tables.find_variable(variable) else { return };
        for (_, value) in passed {
            self.with_tracer(|tracer| {
                let value = tracer.computed(tracer.variable(*value));
                tracer.assign_value(id, &[], value, Replaces::Nothing)
            });
        }
    }

    fn report_unknown(&mut self, name: &[&Ident]) {
        let Some((last, qualifier)) = name.split_last() else { return };
        let is_called = |names: &str, part: &Ident| names.split(' ').any(|it| it.eq_ignore_ascii_case(&part.value));
        let in_system_database = qualifier.first().is_some_and(|first| is_called("master msdb tempdb", first));
        let is_prefixed = last.value.get(..3).is_some_and(|start| start.eq_ignore_ascii_case("sp_"));
        let is_systems = is_system_routine(&last.value)
            || (self.script.syntax.has_batches() && is_prefixed && is_system_procedure(&last.value))
            || qualifier.first().is_some_and(|first| is_called("msdb", first));
        let is_outside = is_called("xp_cmdshell sp_add_jobstep sp_execute_external_script", last)
            || qualifier.last().is_some_and(|package| {
                is_called("dbms_datapump dbms_redefinition", package)
                    || is_called("copy_data export_data create_job add_files migrate snapshot", last)
                        && is_system_schema(&package.value)
            });
        if name.iter().any(|part| has_hole(&part.value)) || is_called("sp_msforeachtable sp_msforeachdb", last) {
            self.report_dynamic();
        } else if is_called("get_line get_line_nchar get_raw", last)
            && qualifier.iter().any(|it| is_called("utl_file", it))
        {
            self.report(NOT_FOLLOWED, "what UTL_FILE reads from a file is not followed".into());
        } else if is_outside {
            self.report(NOT_FOLLOWED, format!("what {} runs is not followed", quoted(&last.value)));
        } else if !(qualifier.iter().any(|part| is_system_schema(&part.value))
            || (is_systems && (qualifier.is_empty() || in_system_database)))
        {
            let name = Vec::from_iter(name.iter().map(|part| part.value.as_str())).join(".");
            self.report(
                UNKNOWN_ROUTINE,
                format!("the procedure {} is not known, so what it reads and writes is not", quoted(&name)),
            );
        }
    }

    /// The rows of a cursor that is declared with its query. None for any other name.
    pub(super) fn open_cursor(&mut self, name: &[Ident], arguments: &[Argument<'a>]) -> Option<TableId> {
        let at = self.find_routines(&Vec::from_iter(name), RoutineKind::Cursor, arguments.len(), false).pop()?;
        let passed = self.passed(arguments);
        Some(self.collected(|this, rows| _ = this.invoke(at, &passed, Some(rows))))
    }

    /// Runs a routine, and gives the variables of its parameters as it left them.
    pub(super) fn invoke(&mut self, at: usize, arguments: &[Passed], result: Option<TableId>) -> Vec<TableId> {
        let Some(result) = result else {
            let mut parameters = Vec::new();
            self.collected(|this, result| parameters = this.invoke(at, arguments, Some(result)));
            return parameters;
        };
        let definition = self.script.routines.get(at).clone();
        let routine = &*definition.routine;
        let places = places(&routine.parameters, arguments, routine.kind);
        let is_same =
            |frame: &Frame| Rc::ptr_eq(&self.script.routines.get(frame.definition).routine, &definition.routine);
        if let Some(frame) = self.script.frames.iter().position(is_same) {
            return self.recurse(frame, arguments, &places, result);
        }
        if self.script.frames.len() == MAX_CALL_DEPTH {
            self.report(NOT_UNDERSTOOD, format!("calls are nested more than {MAX_CALL_DEPTH} deep"));
            return Vec::new();
        }
        if definition.was_called && !self.spend(routine.place.len() / 16) {
            return Vec::new();
        }
        self.script.routines.note_call(at);

        let [catalog, schema] = definition.defaults.clone();
        let defaults =
            (std::mem::replace(&mut self.tables.catalog, catalog), std::mem::replace(&mut self.tables.schema, schema));
        let outer = (
            self.tables.scope,
            self.tables.call_line,
            self.script.source,
            self.script.line,
            self.script.is_one_of_many,
        );
        let handlers = std::mem::take(&mut self.script.no_row_handlers);
        if definition.is_foreign {
            self.tables.call_line.get_or_insert(self.script.line);
        }
        let is_for_trigger = routine.result.opens("TRIGGER");
        let in_trigger = routine.kind == RoutineKind::Trigger || (is_for_trigger && self.script.new_row.is_some());
        let scope = self
            .tables
            .open_scope(if in_trigger { outer.0 } else { definition.scope }, routine.name.last().map(|it| &*it.value));
        if is_for_trigger {
            self.declare_trigger_variables(in_trigger, arguments);
        }
        (self.script.source, self.script.is_one_of_many) = (routine.sources.0, false);
        let parameters = self.declare_parameters(&routine.parameters, arguments, &places);
        self.run_body(at, routine, &parameters, result);

        self.tables.close_scope(scope);
        (self.tables.scope, self.tables.call_line, self.script.source, self.script.line, self.script.is_one_of_many) =
            outer;
        self.script.no_row_handlers = handlers;
        if !routine.name.is_empty() {
            (self.tables.catalog, self.tables.schema) = defaults;
        }
        parameters
    }

    /// In the current scope.
    pub(super) fn declare_parameters(
        &mut self,
        parameters: &[Parameter<'a>],
        arguments: &[Passed],
        places: &[Option<usize>],
    ) -> Vec<TableId> {
        let mut variables = Vec::new();
        for (at, parameter) in parameters.iter().enumerate() {
            let given = places.iter().position(|place| *place == Some(at)).map(|argument| arguments[argument].1);
            let default =
                parameter.default.as_ref().filter(|_| given.is_none()).map(|default| self.expression(default));
            if given.is_none() && parameter.data_type.find("READONLY").is_some() {
                // Its rows come from a client, as a scalar parameter's value does.
                self.tables.make(&[&parameter.name], true);
            }
            let id = self.tables.declare(self.tables.scope, &parameter.name.value);
            let (data_type, is_record) = self.type_named(&parameter.data_type);
            self.tables.declare_type(id, data_type, is_record);
            self.tables.variable_mut(id).is_table = parameter.data_type.opens("ANY? TABLE");
            if self.script.syntax.declares_loop_rows {
                self.tables.name_variable(self.tables.scope, &format!("${}", at + 1), id);
            }
            if let Some(value) = given.or(default).filter(|_| parameter.is_input) {
                self.give(id, value, false, Replaces::Everything);
            }
            let own = arguments.iter().zip(places).filter(|(_, place)| parameter.is_variadic && **place == Some(at));
            for ((_, value), _) in own.skip(1) {
                self.give(id, *value, false, Replaces::Nothing);
                self.tables.set_texts(id, None);
            }
            if given.is_none() && (default.is_none() || self.script.routines.is_alone) && parameter.is_input {
                self.tables.set_texts(id, None);
            }
            variables.push(id);
        }
        variables
    }

    fn run_body(&mut self, definition: usize, routine: &Routine<'a>, parameters: &[TableId], result: TableId) {
        self.script.routines.is_alone = false;
        let (outside, mark) = (self.enter(), self.tables.mark());
        let named = routine.parameters.iter().zip(parameters).filter(|(parameter, _)| parameter.is_output);
        let mut outputs: Vec<_> = named.map(|(parameter, id)| (parameter.name.clone(), *id)).collect();
        // PostgreSQL's output parameters are the columns of the result.
        let returns_outputs = self.script.syntax.declares_loop_rows && !outputs.is_empty();
        let names_columns = returns_outputs && outputs.len() > 1 && routine.kind == RoutineKind::Function;
        let table_variable = routine.result.opens("<word> TABLE (").then(|| &routine.result[..1]);
        match table_variable {
            Some(name) => self.sql(
                &build("CREATE TEMPORARY TABLE $0 $1", &[name, routine.result[2..].cut("WITH|AS").0]),
                Output::Client,
            ),
            None if names_columns => {
                let columns = outputs.iter().map(|(name, _)| (lineage_model::Sym::new(&name.value), Type::Unknown));
                self.tables.declare_type(result, Type::Struct(columns.collect()), true);
            }
            None if routine.kind == RoutineKind::Cursor || routine.result.is_empty() => {}
            None => outputs.extend(self.declare_result(routine, result)),
        }
        let open = |this: &mut Self, id: TableId| {
            let (contents, texts) = (this.tables.contents(id), this.tables.texts(id));
            let start = this.tables.history.open([contents]);
            this.tables.set_variable(id, start, texts);
            (start, this.tables.history.open([]))
        };
        let versions = parameters.iter().map(|id| open(self, *id)).collect();
        for (parameter, id) in routine.parameters.iter().zip(parameters).filter(|_| returns_outputs) {
            self.tables.variable_mut(*id).yields_to_columns = !parameter.is_input;
        }
        let [last_result, gate] = [(); 2].map(|()| self.tables.history.open([]));
        self.script.frames.push(Frame {
            definition,
            result,
            outputs,
            parameters: versions,
            last_result,
            gate,
            is_recursive: false,
        });
        self.script.source = routine.sources.1;
        let first_definition = self.script.routines.count();
        self.tables.open_loop();
        self.require(gate);
        self.until_return(|this| this.steps(&routine.body));
        self.open_unused_cursors(first_definition);
        if let Some(name) = table_variable {
            self.sql(&build("SELECT * FROM $0", &[name]), Output::Rows(result));
        } else if self.tables.table(result).last_write.is_none()
            && (routine.kind == RoutineKind::Function || !self.tables.semantics.keeps_variables)
        {
            self.add_to_result(None);
        } else if returns_outputs && routine.kind == RoutineKind::Procedure {
            let outputs = routine.parameters.iter().filter(|parameter| parameter.is_output);
            let targets = Vec::from_iter(outputs.map(|it| Target { path: vec![it.name.clone()], index: None }));
            self.assign_targets(&targets, result, true, Replaces::Everything);
        }

        let frame = self.script.frames.pop().expect("the frame is this call's");
        let ends = parameters.iter().zip(&frame.parameters).map(|(id, (_, end))| (*id, *end));
        for (id, end) in ends.chain([(result, last_result)]).filter(|_| frame.is_recursive).collect::<Vec<_>>() {
            let contents = self.tables.contents(id);
            self.tables.history.link(end, contents, Some(gate));
        }
        let round = if frame.is_recursive { self.tables.path_since(mark) } else { Default::default() };
        self.tables.close_loop(&round, gate);
        if self.tables.semantics.local_temporaries {
            self.tables.end_temporaries(mark);
        }
        self.leave(outside);
    }

    /// Gives the columns of RETURNS TABLE, where the body has them as variables.
    fn declare_result(&mut self, routine: &Routine<'a>, result: TableId) -> Vec<(Ident, TableId)> {
        let (data_type, is_record) = self.type_named(&routine.result);
        let has_variables = routine.result.opens("TABLE (") && self.script.syntax.declares_loop_rows;
        let columns = data_type.fields().filter(|_| has_variables).unwrap_or_default().to_vec();
        self.tables.declare_type(
            result,
            if is_record && data_type.fields().is_none() { Type::Unknown } else { data_type },
            is_record,
        );
        let declare = |(name, _): &(lineage_model::Sym, Type)| {
            let id = self.tables.declare(self.tables.scope, name);
            self.tables.variable_mut(id).yields_to_columns = true;
            (Ident::new(name.as_str()), id)
        };
        columns.iter().map(declare).collect()
    }

    /// The arguments join those of the running call, and its results are this one's.
    fn recurse(
        &mut self,
        frame: usize,
        arguments: &[Passed],
        places: &[Option<usize>],
        result: TableId,
    ) -> Vec<TableId> {
        self.script.frames[frame].is_recursive = true;
        let Frame { parameters, last_result, gate, result: own_result, .. } = &self.script.frames[frame];
        for ((_, argument), place) in arguments.iter().zip(places) {
            let contents = self.tables.contents(*argument);
            if let Some((start, _)) = place.and_then(|at| parameters.get(at)) {
                self.tables.history.link(*start, contents, Some(*gate));
            }
        }
        self.tables.history.link(*gate, self.tables.guard, None);
        self.tables.copy_variable(*own_result, result);
        self.tables.set_variable(result, *last_result, None);
        let left = |(_, end): &(Version, Version)| {
            let id = self.tables.new_variable();
            self.tables.set_variable(id, *end, None);
            id
        };
        parameters.iter().map(left).collect()
    }

    /// RETURN, RETURN NEXT, RETURN QUERY and PIPE ROW.
    pub(super) fn add_to_result(&mut self, source: Option<&Source<'a>>) {
        let value = source.map(|source| (self.evaluate(source), !matches!(source, Source::Expression(_))));
        let Some(Frame { result, outputs, .. }) = self.script.frames.last() else { return };
        let (result, outputs) = (*result, outputs.clone());
        match value {
            Some((value, as_rows)) => self.give(result, value, as_rows, Replaces::Nothing),
            None if outputs.is_empty() => {}
            None => self.with_tracer(|tracer| {
                let row: Shape =
                    outputs.iter().map(|(name, id)| Field::new(&name.value, tracer.variable(*id))).collect();
                tracer.assign_row(result, &row, Replaces::Nothing);
            }),
        }
    }
}

/// Users call their own procedures `sp_…` too, so only SQL Server's usual ones count.
fn is_system_procedure(name: &str) -> bool {
    const STARTS: &str = "addext addrole addsrv addlinked addlogin adduser addmessage addtype add_job dropext droprole dropserver \
        droplogin dropuser help configure who lock spaceused updatestats updateext recompile refreshview refreshsqlmodule \
        setapprole unsetapprole set_session changedb grant revoke bindrule bindefault unbind unprepare cursor xml_ getapplock \
        releaseapplock tableoption tables columns describe_ cdc_ query_store_ estimate_ send_dbmail delete_job attach_db \
        detach_db serveroption dboption fulltext settriggerorder xtp_ depends create_plan control_plan autostats createstats";
    let rest = name[3..].to_ascii_lowercase();
    STARTS.split(' ').any(|start| rest.starts_with(start))
}

impl Program for Script<'_> {
    fn has_function(
        &mut self,
        tables: &mut Tables<'_>,
        name: &[&Ident],
        arguments: usize,
        may_be_stored: bool,
    ) -> bool {
        !Interpreter { script: self, tables }
            .find_routines(name, RoutineKind::Function, arguments, may_be_stored)
            .is_empty()
    }

    fn type_with_method(&self, tables: &Tables<'_>, method: &Ident) -> Option<Ident> {
        let is_type =
            |name: &&str| tables.named_types.contains_key(&Key::of(name)) && tables.find_variable(name).is_none();
        self.routines.packages_with(&method.value).find(is_type).map(Ident::new)
    }

    fn takes_row(&mut self, tables: &mut Tables<'_>, name: &[&Ident], arguments: usize, at: usize, of: &str) -> bool {
        let found = Interpreter { script: self, tables }.find_routines(name, RoutineKind::Function, arguments, false);
        let mut parameters = found.iter().filter_map(|it| self.routines.get(*it).routine.parameters.get(at));
        parameters.any(|parameter| {
            // A lone word is the type of a parameter without a name.
            let data_type = parameter.data_type.last().map_or(parameter.name.value.as_str(), |last| last.text);
            [of, "record"].iter().any(|row| Key::of(row) == Key::of(data_type))
        })
    }

    fn call_function(
        &mut self,
        tables: &mut Tables<'_>,
        name: &[&Ident],
        arguments: Vec<Passed>,
        paths: &[(Vec<Ident>, bool)],
    ) -> TableId {
        let mut interpreter = Interpreter { script: self, tables };
        let found = interpreter.find_routines(name, RoutineKind::Function, arguments.len(), false);
        let sink = interpreter.script.sink.take();
        let result = interpreter.collected(|this, result| {
            this.alternatives(found.len(), Version::INITIAL, |this, way| {
                let routine = this.script.routines.get(found[way]).routine.clone();
                let parameters = this.invoke(found[way], &arguments, Some(result));
                // In PostgreSQL they come back as the result.
                let comes_back =
                    |at: &usize| routine.parameters[*at].is_output && !this.script.syntax.declares_loop_rows;
                let places = places(&routine.parameters, &arguments, routine.kind);
                let values = Vec::from_iter(places.into_iter().map(|at| parameters.get(at.filter(comes_back)?)));
                for ((path, is_element), value) in
                    paths.iter().zip(values).filter_map(|(path, value)| Some((path, *value?)))
                {
                    this.assign_targets(
                        &[Target { path: path.clone(), index: is_element.then(Vec::new) }],
                        value,
                        false,
                        Replaces::Everything,
                    );
                }
            });
        });
        interpreter.script.sink = sink;
        result
    }

    fn texts(&mut self, tables: &mut Tables<'_>, expression: &str) -> Option<Texts> {
        let expression = &*self.arena.alloc_str(expression);
        let source = std::mem::replace(&mut self.source, expression);
        let tokens = tokens_of(expression, self.syntax, self.line);
        let texts = Interpreter { script: self, tables }.texts(&tokens);
        self.source = source;
        texts
    }

    fn run_query(&mut self, tables: &mut Tables<'_>, texts: Texts, server: Option<&str>) -> TableId {
        Interpreter { script: self, tables }.run_elsewhere(&texts, server)
    }
}
