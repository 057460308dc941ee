//! Procedures, functions, macros and packages, each a task `FILE#NAME` under its file's.
//!
//! The file's own SQL names each such task in a comment, and the server ends a task that is no longer named there.

use std::collections::{BTreeMap, BTreeSet};

use lineage_model::fold;
use lineage_sql::{Analysis, RoutineText, routines_in};

use super::footprint::Footprint;
use crate::items::{Sql, Task, TaskRef};
use crate::support::{DefaultNames, SqlSettings};
use crate::template::{Rendered, Text};

/// The task of a file that defines routines, then theirs. None where the file is better left whole.
pub fn tasks(task: &TaskRef, script: &Rendered, whole: &Analysis, settings: &SqlSettings) -> Option<Vec<Task>> {
    let ([text], false) = (&script.texts[..], whole.routines.is_empty()) else { return None };
    if text.sql.len() > super::MAX_SCRIPT_LENGTH {
        return None;
    }
    let routines = routines_in(&text.sql, settings.options());
    // Overloads are one task, and so are a package's two halves.
    let mut groups = BTreeMap::<_, Vec<&RoutineText>>::new();
    for routine in &routines {
        groups.entry(key(routine)).or_default().push(routine);
    }
    if groups.is_empty() || (groups.len() == 1 && is_named_after(&task.name, &routines[0])) {
        return None;
    }
    let mut names = BTreeMap::new();
    let mut taken = BTreeSet::new();
    let mut children = Vec::new();
    let mut apart = Footprint::default();
    for (key, group) in &groups {
        let first = group[0];
        let mut name = format!("{}#{}", task.name, first.name);
        if !taken.insert(fold(&name).into_owned()) {
            let defaults: Vec<_> = first.catalog.iter().chain(&first.schema).map(|part| part.as_str()).collect();
            name = format!("{name} in {}", defaults.join("."));
        }
        let [catalog, schema] = [&first.catalog, &first.schema].map(|part| part.as_deref().map(String::from));
        let settings = SqlSettings { names: DefaultNames { catalog, schema }, ..settings.clone() };
        let own = Rendered { texts: vec![definitions(text, group, &settings)], ..Rendered::default() };
        apart.add(&settings.analyze_rendered(&own));
        children.push(Task { parent: Some(task.clone()), ..with_sql(task, &name, settings.rendered_script(&own)) });
        names.insert(key, name);
    }
    let rest = without(text, routines.iter().map(|routine| (routine, names[&key(routine)].as_str())));
    let rest = Rendered { texts: vec![rest], ..script.clone() };
    apart.add(&settings.analyze_rendered(&rest));
    // By itself, a routine would take its caller's temporary table for one that lasts.
    let file = with_sql(task, &task.name, settings.rendered_script(&rest));
    // Which routine a stand-in is in is not known.
    let tasks = std::iter::once(file).chain(children).map(|task| Task { settings: settings.stand_ins(script), ..task });
    Footprint::of(whole).has_tables_of(&apart).then(|| tasks.collect())
}

fn with_sql(file: &TaskRef, name: &str, sql: Sql) -> Task {
    Task { sql: Some(sql), file: Some(file.name.clone()), ..Task::named(&file.namespace, name) }
}

fn key(routine: &RoutineText) -> [String; 3] {
    let parts = [Some(routine.name.as_str()), routine.catalog.as_deref(), routine.schema.as_deref()];
    parts.map(|part| fold(part.unwrap_or_default()).into_owned())
}

fn is_named_after(path: &str, routine: &RoutineText) -> bool {
    let file = path.rsplit('/').next().unwrap_or(path);
    fold(file).contains(&*fold(routine.name.rsplit('.').next().unwrap_or_default()))
}

fn definitions(text: &Text, routines: &[&RoutineText], settings: &SqlSettings) -> Text {
    let mut own = Text::default();
    for routine in routines {
        if let Some(last) = own.lines.last().copied() {
            own.sql += match settings.dialect() {
                lineage_model::Dialect::Mssql => "\nGO\n",
                lineage_model::Dialect::Oracle => "\n/\n",
                _ => "\n;\n",
            };
            own.lines.push(last);
        }
        let sql = &text.sql[routine.place.clone()];
        own.sql += sql;
        own.lines.extend(text.lines.iter().skip(routine.line as usize - 1).take(sql.matches('\n').count() + 1));
    }
    own
}

/// With a comment that names its task in the place of each routine.
fn without<'a>(text: &Text, routines: impl Iterator<Item = (&'a RoutineText, &'a str)>) -> Text {
    let mut rest = Text { sql: String::new(), lines: Vec::from_iter(text.lines.first().copied()) };
    let mut end = 0;
    let mut line = 1;
    let mut copy = |rest: &mut Text, sql: &str, skipped: &str| {
        let count = sql.matches('\n').count();
        rest.sql += sql;
        rest.lines.extend(text.lines.iter().skip(line).take(count));
        line += count + skipped.matches('\n').count();
        text.lines.get(line - 1).copied()
    };
    for (routine, task) in routines {
        let last_line = copy(&mut rest, &text.sql[end..routine.place.start], &text.sql[routine.place.clone()]);
        rest.sql.extend(["-- the task ", &task.replace(['\n', '\r'], " "), "\n"]);
        rest.lines.extend(last_line);
        end = routine.place.end;
    }
    copy(&mut rest, &text.sql[end..], "");
    rest
}
