//! The routines that a script can call: its own, and those that other scripts have defined.

use std::ops::Range;
use std::rc::Rc;

use bumpalo::Bump;
use lineage_model::{Sym, into_set, same_without_case, words_of};
use rustc_hash::{FxHashMap, FxHashSet};
use sqlparser::ast::Ident;

use super::Interpreter;
use crate::Options;
use crate::dialect::syntax::{Procedural, Syntax};
use crate::parse::program::{Action, Parser, Routine, RoutineKind, Step};
use crate::parse::{Command, Run, session_command};
use crate::state::{Key, ScopeId, TableId, Version};

#[derive(Clone)]
pub struct Definition<'a> {
    pub routine: Rc<Routine<'a>>,
    /// The scope that its body sees.
    pub scope: ScopeId,
    package: Option<Sym>,
    /// Its own catalog and schema, where they are known.
    home: [Option<Sym>; 2],
    /// Those that complete the names in its body.
    pub defaults: [Option<Sym>; 2],
    /// Another script defines it.
    pub is_foreign: bool,
    pub was_called: bool,
    is_dropped: bool,
    /// A trigger's table.
    pub table: Option<TableId>,
}

#[derive(Default)]
pub struct Routines<'a> {
    all: Vec<Definition<'a>>,
    by_name: FxHashMap<Key, Vec<usize>>,
    pub triggers: FxHashMap<TableId, Vec<usize>>,
    /// The names that other scripts' routines were looked for under.
    asked: FxHashSet<Key>,
    /// The package whose members are being defined.
    package: Option<usize>,
    /// The routine that is starting has no caller, so its defaults prove nothing.
    pub is_alone: bool,
}

impl<'a> Routines<'a> {
    pub fn count(&self) -> usize {
        self.all.len()
    }

    pub fn get(&self, at: usize) -> &Definition<'a> {
        &self.all[at]
    }

    pub fn note_call(&mut self, at: usize) {
        self.all[at].was_called = true;
    }

    pub fn name_of(&self, at: usize) -> String {
        let Definition { routine, package, .. } = &self.all[at];
        Vec::from_iter(package.as_deref().into_iter().chain(routine.name.iter().map(|part| part.value.as_str())))
            .join(".")
    }

    /// The last parts of the names that the script leaves defined for others.
    pub fn names(&self) -> Vec<Sym> {
        let lasts =
            |it: &&Definition| !(it.is_foreign || it.is_dropped || it.routine.is_temporary || it.routine.is_local);
        let callable = self.all.iter().filter(lasts).filter(|it| it.routine.kind != RoutineKind::Trigger);
        into_set(callable.filter_map(|it| it.routine.name.last()).map(|name| Sym::new(&name.value)))
    }

    /// The packages, and the bodies of types, that have a member of this name.
    pub fn packages_with(&self, member: &str) -> impl Iterator<Item = &str> {
        self.named(member).filter_map(|(_, definition)| definition.package.as_deref())
    }

    fn named(&self, name: &str) -> impl DoubleEndedIterator<Item = (usize, &Definition<'a>)> {
        let places = self.by_name.get(&Key::of(name)).into_iter().flatten();
        places.map(|at| (*at, &self.all[*at])).filter(|(_, definition)| !definition.is_dropped)
    }
}

fn agree(one: Option<&str>, other: Option<&str>) -> bool {
    one.zip(other).is_none_or(|(one, other)| one.is_empty() || same_without_case(one, other))
}

fn signature(routine: &Routine) -> Vec<Vec<Key>> {
    routine.parameters.iter().map(|it| it.data_type.iter().map(|token| Key::of(token.text)).collect()).collect()
}

impl<'a> Interpreter<'_, 'a, '_> {
    /// The catalog and the schema that a qualifier gives, else the session's.
    fn home_of(&self, qualifier: &[&Ident]) -> [Option<Sym>; 2] {
        let mut given = qualifier.iter().rev().map(|part| Sym::new(&part.value));
        let schema = given.next().or(self.tables.schema.clone());
        [given.next().or(self.tables.catalog.clone()), schema]
    }

    pub(super) fn define_routine(&mut self, routine: &Rc<Routine<'a>>) {
        let name = Vec::from_iter(&routine.name);
        let package = self.script.routines.package.map(|at| self.script.routines.get(at)).filter(|_| routine.is_local);
        let definition = Definition {
            routine: routine.clone(),
            scope: if routine.is_local || name.is_empty() { self.tables.scope } else { ScopeId::SESSION },
            package: package.and_then(|it| it.routine.name.last()).map(|name| Sym::new(&name.value)),
            home: package.map_or_else(|| self.home_of(&name[..name.len().saturating_sub(1)]), |it| it.home.clone()),
            defaults: [self.tables.catalog.clone(), self.tables.schema.clone()],
            is_foreign: self.tables.call_line.is_some(),
            was_called: routine.kind == RoutineKind::Package,
            is_dropped: false,
            table: routine.trigger.as_ref().map(|trigger| self.tables.newest(&Vec::from_iter(&trigger.table))),
        };
        let at = self.script.routines.count();
        let Some(last) = name.last() else {
            self.script.routines.all.push(definition);
            self.invoke(at, &[], None);
            return;
        };
        let overloads = self.script.syntax.procedural == Procedural::Sections;
        let is_replaced = |(_, old): &(usize, &Definition)| {
            let is_same = (old.routine.kind, &old.package, &old.home, old.table)
                == (routine.kind, &definition.package, &definition.home, definition.table);
            let is_rival =
                old.scope == definition.scope && (!overloads || signature(&old.routine) == signature(routine));
            Rc::ptr_eq(&old.routine, routine)
                || (is_same
                    && is_rival
                    && old.is_foreign == definition.is_foreign
                    && routine.kind != RoutineKind::Cursor)
        };
        let replaced: Vec<usize> =
            self.script.routines.named(&last.value).filter(is_replaced).map(|(at, _)| at).collect();
        let routines = &mut self.script.routines;
        replaced.iter().for_each(|at| routines.all[*at].is_dropped = true);
        let namesakes = routines.by_name.entry(Key::of(&last.value)).or_default();
        namesakes.retain(|at| !replaced.contains(at));
        namesakes.push(at);
        if let Some(table) = definition.table {
            routines.triggers.entry(table).or_default().push(at);
        }
        routines.all.push(definition);
        match routine.kind {
            RoutineKind::Cursor => {
                let cursor = self.tables.declare(self.tables.scope, &last.value);
                self.tables.variable_mut(cursor).is_record = true;
            }
            RoutineKind::Package => self.define_members(at, &last.value, routine),
            _ => {}
        }
    }

    /// A package's specification and its body share one scope.
    fn define_members(&mut self, package: usize, name: &str, routine: &Routine<'a>) {
        let outer = self.tables.scope;
        let known = self.tables.packages.get(&Key::of(name)).copied();
        let scope = known.unwrap_or_else(|| self.tables.open_scope(ScopeId::SESSION, Some(name)));
        self.tables.packages.insert(Key::of(name), scope);
        self.tables.scope = scope;
        for step in &routine.body {
            let is_member = |step: &Step| matches!(step.action, Action::Define(_));
            let defines = is_member(step) || matches!(&step.action, Action::Block(it) if it.body.iter().all(is_member));
            self.script.routines.package = defines.then_some(package);
            self.step(step);
        }
        self.script.routines.package = None;
        self.tables.scope = outer;
    }

    /// One that was never called is read all the same, as it may have been called meanwhile.
    pub(super) fn drop_routine(&mut self, name: &[Ident]) {
        let Some((last, qualifier)) = name.split_last() else { return };
        let [_, schema] = self.home_of(&Vec::from_iter(qualifier));
        let is_it = |(_, it): &(usize, &Definition)| !it.is_foreign && agree(schema.as_deref(), it.home[1].as_deref());
        let dropped: Vec<usize> = self.script.routines.named(&last.value).filter(is_it).map(|(at, _)| at).collect();
        for at in dropped {
            self.run_alone(at);
            self.script.routines.all[at].is_dropped = self.tables.branch == 0;
        }
    }

    /// The definitions that a call may mean: several, if only their parameters' types tell them apart.
    pub(super) fn find_routines(
        &mut self,
        name: &[&Ident],
        kind: RoutineKind,
        arguments: usize,
        may_be_stored: bool,
    ) -> Vec<usize> {
        let mut found = self.matching(name, kind, arguments);
        if found.is_empty() && may_be_stored {
            // The part before the last may be a package.
            for part in name.iter().rev().take(1 + usize::from(self.tables.semantics.call_subscripts)) {
                self.load_routines(&part.value);
            }
            found = self.matching(name, kind, arguments);
        }
        found
    }

    fn matching(&self, name: &[&Ident], kind: RoutineKind, arguments: usize) -> Vec<usize> {
        let Some((last, qualifier)) = name.split_last() else { return Vec::new() };
        let caller =
            self.script.frames.last().and_then(|frame| self.script.routines.get(frame.definition).home[1].as_deref());
        // The lower, the nearer.
        let distance = |it: &Definition| {
            let is_kind =
                it.routine.kind == kind || (kind == RoutineKind::Procedure && it.routine.kind == RoutineKind::Function);
            let qualifier = match (&it.package, qualifier.split_last()) {
                _ if !is_kind => return None,
                (_, None) if it.routine.is_local => return self.tables.is_within(it.scope).then_some(0),
                (Some(package), Some((given, rest))) if same_without_case(package, &given.value) => rest,
                _ if it.routine.is_local => return None,
                _ => qualifier,
            };
            let ([catalog, schema], own) = (self.home_of(qualifier), it.home[1].as_deref());
            let is_there = |schema: Option<&str>| schema.is_some() && agree(schema, own);
            let rank = match own {
                _ if !agree(catalog.as_deref(), it.home[0].as_deref()) => return None,
                _ if own.is_none() || is_there(schema.as_deref()) => 1,
                _ if !qualifier.is_empty() => return None,
                _ if is_there(caller) || is_there(self.tables.semantics.usual_schema) => 2,
                // The search path is not known, and no built-in is called like this.
                _ if kind == RoutineKind::Procedure => 3,
                _ => return None,
            };
            Some(2 * rank + usize::from(it.is_foreign))
        };
        let fits = |it: &Definition| {
            let parameters = it.routine.parameters.iter();
            let needed = parameters.filter(|it| it.default.is_none() && it.is_input && !it.is_output).count();
            let is_open = it.routine.parameters.iter().any(|it| it.is_variadic);
            arguments >= needed && (is_open || arguments <= it.routine.parameters.len())
        };
        let ranked =
            self.script.routines.named(&last.value).filter_map(|(at, it)| Some(((distance(it)?, !fits(it)), at)));
        let ranked: Vec<_> = ranked
            .filter(|((_, is_unfit), _)| !(*is_unfit && kind == RoutineKind::Function && qualifier.is_empty()))
            .collect();
        let best = ranked.iter().map(|(rank, _)| *rank).min();
        let mut found: Vec<usize> = ranked.iter().filter(|(rank, _)| Some(*rank) == best).map(|(_, at)| *at).collect();
        found.split_off(if kind == RoutineKind::Cursor { found.len().saturating_sub(1) } else { 0 })
    }

    /// Defines the routines of this name that other scripts have left.
    fn load_routines(&mut self, name: &str) {
        if !self.script.routines.asked.insert(Key::of(name)) {
            return;
        }
        for stored in self.tables.schemas.routines(name) {
            if !self.spend(stored.sql.len() / 8) {
                return;
            }
            let text = self.script.arena.alloc_str(&stored.sql);
            let options = Options {
                dialect: self.script.syntax.dialect,
                catalog: stored.catalog.as_deref(),
                schema: stored.schema.as_deref(),
            };
            let outer =
                (self.tables.catalog.take(), self.tables.schema.take(), self.tables.call_line, self.script.source);
            self.tables.call_line.get_or_insert(self.script.line);
            self.script.source = text;
            let line = self.script.line;
            for (routine, [catalog, schema]) in definitions(text, options, self.script.arena) {
                if routine.name.last().is_some_and(|own| same_without_case(&own.value, name))
                    && routine.trigger.is_none()
                {
                    (self.tables.catalog, self.tables.schema) = (catalog, schema);
                    self.define_routine(&routine);
                }
            }
            (self.tables.catalog, self.tables.schema, self.tables.call_line, self.script.source) = outer;
            self.script.line = line;
        }
    }

    /// Whatever nobody here calls has its own lineage. Callers go first, since they complete what they call.
    pub(super) fn run_uncalled(&mut self) {
        let mut first = 0;
        // A routine may define another that calls it, and so defines that one again.
        let mut earlier = FxHashSet::default();
        while first < self.script.routines.count() {
            let all = std::mem::replace(&mut first, self.script.routines.count())..first;
            let routines = &self.script.routines;
            let is_due = |at: &usize| {
                let it = routines.get(*at);
                !(it.is_foreign || it.is_dropped || it.was_called) && (!it.routine.is_local || it.package.is_some())
            };
            let text = |at: usize| -> &'a str {
                let routine = &routines.get(at).routine;
                &routine.sources.0[routine.place.clone()]
            };
            let mut due: Vec<usize> = all.filter(|at| is_due(at) && !earlier.contains(text(*at))).collect();
            earlier.extend(due.iter().map(|at| text(*at)));
            let mut mentions: FxHashMap<Key, usize> = FxHashMap::default();
            for routine in due.iter().map(|at| &routines.get(*at).routine).filter(|_| due.len() > 1) {
                let words = words_of(&routine.sources.0[routine.place.clone()]);
                into_set(words.map(Key::of)).into_iter().for_each(|word| *mentions.entry(word).or_default() += 1);
            }
            let is_mentioned = |name: &Ident| mentions.get(&Key::of(&name.value)).is_some_and(|count| *count > 1);
            // A trigger is often named after its function.
            let is_called = |it: &Routine| it.trigger.is_none() && it.name.last().is_some_and(is_mentioned);
            due.sort_by_key(|at| is_called(&routines.get(*at).routine));
            // A package's members are called in any order, and share its variables.
            let mark = self.tables.mark();
            let has_packages = !self.tables.packages.is_empty();
            if has_packages {
                self.tables.open_loop();
            }
            for at in due {
                self.run_alone(at);
            }
            if has_packages {
                let round = self.tables.path_since(mark);
                self.tables.close_loop(&round, Version::INITIAL);
            }
        }
    }

    /// As something that may be called at any time, with any arguments.
    pub(super) fn run_alone(&mut self, at: usize) {
        let Definition { routine, was_called, is_dropped, .. } = self.script.routines.get(at).clone();
        if !was_called && !is_dropped {
            self.script.line = routine.line;
            self.maybe(Version::INITIAL, |this| match routine.kind {
                RoutineKind::Trigger => this.fire(at),
                _ => {
                    this.script.routines.is_alone = true;
                    this.invoke(at, &[], None);
                    this.script.routines.is_alone = false;
                }
            });
        }
    }

    /// A cursor that is never opened here may be read by a client or a caller.
    pub(super) fn open_unused_cursors(&mut self, first: usize) {
        let has_jumped = self.script.control.has_jumped;
        for at in first..self.script.routines.count() {
            let it = self.script.routines.get(at);
            if it.routine.kind == RoutineKind::Cursor && it.package.is_none() {
                self.run_alone(at);
            }
        }
        self.script.control.has_jumped = has_jumped;
    }
}

/// The routines that a script leaves defined, each with the catalog and the schema in force there.
fn definitions<'a>(sql: &'a str, options: Options<'_>, arena: &'a Bump) -> Vec<(Rc<Routine<'a>>, [Option<Sym>; 2])> {
    let mut parser = Parser::new(sql, Syntax::of(options.dialect), 1, arena);
    let mut defaults = [options.catalog, options.schema].map(|name| name.map(Sym::new));
    let mut found: Vec<(Rc<Routine>, _)> = Vec::new();
    let mut dropped: FxHashMap<Key, usize> = FxHashMap::default();
    let last_part = |name: &[Ident]| name.last().map(|last| Key::of(&last.value));
    loop {
        match parser.next_step().map(|step| step.action) {
            Some(Action::Define(routine)) if !(routine.is_temporary || routine.is_local || routine.name.is_empty()) => {
                found.push((routine, defaults.clone()));
            }
            Some(Action::DropRoutine(name)) => dropped.extend(last_part(&name).map(|key| (key, found.len()))),
            Some(Action::Sql(tokens)) if tokens.opens("USE|DATABASE|SET|ALTER") => {
                match sql
                    .get(tokens[0].start..tokens[tokens.len() - 1].end)
                    .and_then(|it| session_command(it, options.dialect))
                {
                    Some(Command::Use { catalog, schema }) => {
                        defaults = [catalog.or(defaults[0].take()), schema.or(defaults[1].take())]
                    }
                    Some(Command::SearchPath { schemas: Some(path), .. }) => {
                        defaults[1] = path
                            .into_iter()
                            .find(|it| !it.starts_with(['$']) && !it.starts_with("pg_"))
                            .or(defaults[1].take());
                    }
                    _ => {}
                }
            }
            Some(_) => {}
            None if parser.next_batch() => {}
            None => break,
        }
    }
    let is_dropped = |at, routine: &Routine| {
        last_part(&routine.name).and_then(|key| dropped.get(&key)).is_some_and(|count| at < *count)
    };
    found.into_iter().enumerate().filter(|(at, (routine, _))| !is_dropped(*at, routine)).map(|(_, it)| it).collect()
}

/// The definition of a procedure, function, macro or package.
#[derive(Clone, Debug)]
pub struct RoutineText {
    /// As written, without quotes.
    pub name: String,
    /// Its bytes in the script.
    pub place: Range<usize>,
    /// Where it starts, from 1.
    pub line: u32,
    /// The defaults that are in force there.
    pub catalog: Option<Sym>,
    pub schema: Option<Sym>,
}

/// Those that the script leaves defined, outside any block, in order.
pub fn routines_in(sql: &str, options: Options<'_>) -> Vec<RoutineText> {
    let arena = Bump::new();
    let text = |(routine, [catalog, schema]): (Rc<Routine>, [Option<Sym>; 2])| RoutineText {
        name: Vec::from_iter(routine.name.iter().map(|part| part.value.as_str())).join("."),
        place: routine.place.clone(),
        line: routine.line,
        catalog,
        schema,
    };
    let all = definitions(sql, options, &arena).into_iter();
    all.filter(|(routine, _)| routine.kind != RoutineKind::Trigger).map(text).collect()
}
