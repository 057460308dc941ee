//! Files that are one SELECT, and the tables that they fill.

use std::collections::HashMap;

use lineage_model::{AssetName, counted, fold, same_without_case};
use lineage_sql::Analysis;

use super::naming::{self, Bare, Evidence};
use super::table_name::parts_of;
use super::{SqlFiles, metadata, routines};
use crate::input::Input;
use crate::items::{Sql, Task, TaskRef};
use crate::runner::{Cause, Emitter};
use crate::sink::Sink;
use crate::support::{PathPattern, SqlSettings};
use crate::template::Rendered;

const SAME_TABLE: Cause = Cause {
    what: "several files would fill one table by their names, so they stay readers",
    fix: "give each folder its own rule, as with --table-name 'FOLDER=SCHEMA.{file}'",
};

/// It waits until all files have been read.
pub struct Query<'a> {
    input: &'a Input,
    file: Bare,
    sql: Sql,
    settings: Option<Vec<String>>,
}

impl<'a> Query<'a> {
    /// None unless the script is one.
    pub fn of(input: &'a Input, script: &Rendered, analysis: &Analysis, settings: &SqlSettings) -> Option<Self> {
        (naming::is_bare(analysis) && analysis.flows.len() <= script.texts.len()).then(|| {
            let reads = naming::inputs(analysis, settings);
            let is_described = metadata::is_described(input);
            let file = Bare { name: input.name.clone(), parts: parts_of(input), reads, is_described };
            Self { input, file, sql: settings.rendered_script(script), settings: settings.stand_ins(script) }
        })
    }

    /// The table that the graph has for its task, if that is named after the file. So a file that is imported by
    /// itself keeps the table that its folder showed it to fill.
    fn kept(&self, known: Option<crate::sink::Output>) -> Option<AssetName> {
        let is_named =
            |table: &AssetName| self.file.parts.iter().take(2).any(|it| same_without_case(it, &table.parts().object));
        known.map(|output| output.table).filter(is_named)
    }

    fn into_sql(self, table: Option<&AssetName>) -> Sql {
        let Some(table) = table else { return self.sql };
        let mut sql = Sql { output: Some(table.to_string()), ..self.sql };
        // In `catalog/schema/table/query.sql`, a query runs where its table lies.
        let own = table.parts();
        if self.file.parts.get(1..) == Some(&[own.object.to_string(), own.schema.to_string(), own.catalog.to_string()])
        {
            sql.catalog.get_or_insert(own.catalog.into());
            sql.schema.get_or_insert(own.schema.into());
        }
        sql
    }
}

impl SqlFiles {
    /// One file as this task and then its routines', as an import of that file alone would give them.
    pub fn tasks_of(&self, input: &Input, task: &TaskRef, sink: &mut dyn Sink) -> anyhow::Result<Vec<Task>> {
        let settings = self.sql.for_file(&input.name);
        let script = self.sql.read_script(input, |_| ())?;
        let analysis = settings.analyze_rendered(&script);
        if let Some(tasks) = routines::tasks(task, &script, &analysis, &settings) {
            return Ok(tasks);
        }
        let only = |sql| {
            vec![Task {
                sql: Some(sql),
                settings: settings.stand_ins(&script),
                ..Task::named(&task.namespace, &task.name)
            }]
        };
        let Some(query) = Query::of(input, &script, &analysis, &settings) else {
            return Ok(only(settings.rendered_script(&script)));
        };
        let table = match PathPattern::longest_match(&self.table_names, &input.name) {
            Some(rule) => rule.of(&query.file.parts, &settings),
            None => query.kept(sink.find_outputs(std::slice::from_ref(task))?.pop().flatten()),
        };
        Ok(only(query.into_sql(table.as_ref())))
    }

    pub(super) fn add_queries(
        &self,
        queries: Vec<Query<'_>>,
        evidence: &Evidence,
        emitter: &mut Emitter<'_>,
    ) -> anyhow::Result<()> {
        let tables = self.tables_of(&queries, evidence, emitter)?;
        let readers = tables.iter().filter(|table| table.is_none()).count();
        if let Some((example, _)) = queries.iter().zip(&tables).find(|(_, table)| table.is_none()) {
            emitter.note(format!(
                "No table is known for the query in {}, such as {}; if they fill tables, name those with --table-name \
                 'SCHEMA.{{file}}'",
                counted(readers, "file"),
                example.input.name
            ));
        }
        for (query, table) in queries.into_iter().zip(tables) {
            let name = query.input.name.clone();
            if let Some(table) = table.as_ref().filter(|_| query.file.is_described) {
                metadata::describe(table, query.input, emitter);
            }
            let settings = query.settings.clone();
            let sql = Some(query.into_sql(table.as_ref()));
            emitter.add(
                &name,
                1,
                Task { sql, settings, file: Some(name.clone()), ..Task::named(emitter.origin(), &name) },
            );
            emitter.flush()?;
        }
        Ok(())
    }

    /// By the user's rule, else by one that the files show, else as the graph has it.
    fn tables_of(
        &self,
        queries: &[Query<'_>],
        evidence: &Evidence,
        emitter: &mut Emitter<'_>,
    ) -> anyhow::Result<Vec<Option<AssetName>>> {
        let given = |query: &Query<'_>| PathPattern::longest_match(&self.table_names, &query.file.name);
        let open: Vec<_> = queries.iter().filter(|query| given(query).is_none()).map(|query| &query.file).collect();
        let rules = evidence.rules(&open, &self.sql);
        let inferred = rules.iter().map(|rule| (rule.files.clone(), &rule.table)).collect();
        let table = |query: &Query<'_>| {
            let rule = given(query).or_else(|| PathPattern::longest_match(&inferred, &query.file.name).copied())?;
            let table = rule.of(&query.file.parts, &self.sql.for_file(&query.file.name))?;
            let reads_only_itself = query.file.reads.len() == 1 && query.file.reads(&table);
            Some(table).filter(|table| !reads_only_itself && (given(query).is_some() || !evidence.is_filled(table)))
        };
        let mut tables: Vec<_> = queries.iter().map(table).collect();
        for rule in &rules {
            let (files, table) = (rule.files.as_str(), rule.table.as_str());
            emitter.note(format!("The queries in {files} fill the tables {table}, as {}", rule.evidence));
            emitter.infer_table_name(files, table);
        }

        let mut fillers = HashMap::<_, Vec<_>>::new();
        for (place, table) in tables.iter().enumerate().filter(|(place, _)| given(&queries[*place]).is_none()) {
            fillers.entry(table.as_ref().map(|table| fold(table.as_str()).into_owned())).or_default().push(place);
        }
        let unnamed = fillers.remove(&None).unwrap_or_default();
        for (table, places) in fillers.iter().filter(|(_, places)| places.len() > 1) {
            let [first, second] = [0, 1].map(|at| &queries[places[at]].file.name);
            emitter
                .warn(SAME_TABLE, format!("{first} and {second} would both fill {}", table.as_deref().unwrap_or("")));
            for place in places {
                tables[*place] = None;
            }
        }
        let namespace = emitter.origin().to_owned();
        let tasks =
            unnamed.iter().map(|at| TaskRef { namespace: namespace.clone(), name: queries[*at].file.name.clone() });
        let known = emitter.surroundings().0.find_outputs(&tasks.collect::<Vec<_>>())?;
        for (place, known) in unnamed.into_iter().zip(known) {
            tables[place] = queries[place].kept(known);
        }
        Ok(tables)
    }
}
