//! The SQL of fields and joins: its `${…}` are replaced, and the analyser says how each is used.

use std::sync::LazyLock;

use lineage_model::{Presence, Sym, Transform, quoted};
use lineage_sql::{Relation, STAR, Schemas, Source};
use regex::{Captures, Regex};

use super::explore::Explore;
use super::liquid::{Rendered, render};
use super::model::{Model, missing};
use super::view::{Base, View};
use crate::support::bi::{Trace, analyse_in_some_dialect, table_of};

/// Stands for `${TABLE}`.
const TABLE: &str = "lookml_table";
/// Has a column for each field that is named.
const FIELDS: &str = "lookml_fields";

static REFERENCE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\$\{\s*([^{}\s]+)\s*\}").expect("it is valid"));
/// `alias.column`, with what stands before it.
static QUALIFIED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?-u)(^|[\s(\[,=<>+*/|-])([A-Za-z_]\w*)\.("[\w ]+"|`[\w ]+`|\w+)"#).expect("it is valid")
});

/// Where a piece of SQL stands.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub model: &'a Model<'a>,
    pub view: Option<(&'a View, &'a Base)>,
    pub explore: Option<&'a Explore>,
    /// How many views' tables were followed to get here.
    pub hops: usize,
}

/// Tells the analyser the columns of `FIELDS`, so that any bare name is the table's.
struct FieldColumns(usize);

impl Schemas for FieldColumns {
    fn columns(&mut self, table: &Relation) -> Option<Vec<Sym>> {
        is_named(table, FIELDS)
            .then(|| (0..self.0.max(1)).map(|place| Sym::new(&format!("{FIELDS}_{place}"))).collect())
    }
}

fn is_named(relation: &Relation, own: &str) -> bool {
    matches!(relation, Relation::Table { name, schema: None, .. } if name.eq_ignore_ascii_case(own))
}

/// The name, if that is all the text.
fn plain_name(text: &str) -> Option<&str> {
    let quoted = [('"', '"'), ('`', '`'), ('[', ']')]
        .into_iter()
        .find_map(|(open, close)| text.strip_prefix(open)?.strip_suffix(close));
    let is_plain = |name: &&str| {
        !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_' || (c == ' ' && quoted.is_some()))
    };
    Some(quoted.unwrap_or(text)).filter(is_plain)
}

impl<'a> Scope<'a> {
    /// The view of `name` or `view.name`, if the model has it, and the field's name.
    pub(super) fn holder<'n>(&self, reference: &'n str) -> Option<(&'a View, &'n str)> {
        let (own, _) = self.view?;
        match reference.split_once('.') {
            None => Some((own, reference)),
            Some((alias, name)) if self.means_own_view(alias, own) => Some((own, name)),
            Some((alias, name)) => Some((self.view_named(alias)?, name)),
        }
    }

    /// By its name in the explore, if there is one.
    fn view_named(&self, alias: &str) -> Option<&'a View> {
        let joined = self.explore.and_then(|explore| explore.join(alias)).map(|join| &join.view);
        let views = &self.model.views;
        joined
            .and_then(|view| views.get(view))
            .or_else(|| views.get(alias))
            .or_else(|| views.get(self.model.aliases.get(alias)?))
    }

    /// `name` or `view.name`.
    pub fn field(&self, reference: &str) -> Trace {
        let reference = reference.split("::").next().unwrap_or(reference);
        match (reference.split_once('.'), self.view, self.explore) {
            (None, Some((view, _)), _) => view.trace_of(reference),
            (Some((alias, name)), Some((view, _)), _) if self.means_own_view(alias, view) => view.trace_of(name),
            (Some((alias, name)), ..) => self
                .view_named(alias)
                .map_or_else(|| Trace::unknown_source(missing("view", alias)), |view| view.trace_of(name)),
            (None, None, explore) => match explore.and_then(|explore| self.model.views.get(&explore.joins[0].view)) {
                Some(view) => view.trace_of(reference),
                None => Trace::unknown_source(format!("{} is of no view that is known", quoted(reference))),
            },
        }
    }

    /// An extension is joined under the name of what it extends, as often as not.
    fn means_own_view(&self, alias: &str, view: &View) -> bool {
        alias == view.id
            || self
                .model
                .joined
                .get(&view.id)
                .is_some_and(|(_, own)| own == alias && !self.model.views.contains_key(alias))
    }

    fn rendered(&self, template: &str) -> Rendered {
        let choices = |name: &str| {
            let (view, name) = match name.split_once('.') {
                Some((alias, name)) => (self.view_named(alias)?, name),
                None => (self.view?.0, name),
            };
            let parameter = Some(&view.field(name)?.1).filter(|parameter| parameter.get("type") == Some("unquoted"))?;
            let allowed = parameter.all("allowed_value").filter_map(|allowed| allowed.get("value"));
            let values: Vec<_> = allowed.map(String::from).collect();
            let usual = parameter.get("default_value").map(|value| vec![value.to_owned()]);
            Some(values).filter(|values| !values.is_empty()).or(usual)
        };
        render(&self.model.project.fill_in(template), &choices)
    }

    /// A placeholder's value, or else the placeholder as the analyser knows it.
    fn placeholder(&self, name: &str) -> String {
        self.model.settings.sql.vars.get(name).cloned().unwrap_or_else(|| format!("${{{name}}}"))
    }

    fn table_name(&self, alias: &str, backticks: bool) -> String {
        self.view_named(alias)
            .map_or_else(|| self.placeholder(alias), |view| self.model.sql_name(view, backticks, self.hops))
    }

    /// A derived table's SQL or a table's name, for each of its branches.
    pub fn with_tables(&self, template: &str) -> Rendered {
        let spelled_out = |text: &String| {
            let backticks = self.model.uses_backticks || text.contains('`');
            let mut known = std::collections::BTreeMap::new();
            let replacement =
                |found: &Captures<'_>| match (found[1].strip_prefix(':'), found[1].strip_suffix(".SQL_TABLE_NAME")) {
                    (Some(name), _) => self.placeholder(name),
                    // A table's name has no reason to name two others, and doubling must not run away.
                    (_, Some(alias)) if self.hops == 1 || known.is_empty() => {
                        known.entry(alias.to_owned()).or_insert_with(|| self.table_name(alias, backticks)).clone()
                    }
                    _ => "NULL".into(),
                };
            REFERENCE.replace_all(text, replacement).into_owned()
        };
        let Rendered { texts, doubt } = self.rendered(template);
        Rendered { texts: texts.iter().map(spelled_out).collect(), doubt }
    }

    pub fn trace(&self, template: &str) -> Trace {
        match self.view {
            Some((_, base)) => self.trace_over(template, base),
            None => {
                self.trace_over(template, &Base::Unknown(Trace::not_understood("it names a column without its view")))
            }
        }
    }

    /// `base` has the columns that it names bare.
    pub fn trace_over(&self, template: &str, base: &Base) -> Trace {
        // Most fields are no more than this.
        if let Some(column) = template.strip_prefix("${TABLE}.").and_then(plain_name) {
            return base.column(column);
        }
        let whole = template.strip_prefix("${").and_then(|rest| rest.strip_suffix('}'));
        if let Some(field) =
            whole.filter(|it| *it != "TABLE" && it.split('.').all(|part| plain_name(part) == Some(part)))
        {
            return self.field(field);
        }
        let Rendered { texts, doubt } = self.rendered(template);
        let traces = texts.iter().filter(|text| !text.trim().is_empty()).map(|text| self.trace_text(text, base));
        traces.chain(doubt.map(Trace::not_understood)).collect()
    }

    fn trace_text(&self, text: &str, base: &Base) -> Trace {
        let mut fields = Vec::new();
        let sql = self.plain_sql(text, &mut fields);
        let query = format!("SELECT (\n{sql}\n) AS value FROM {TABLE}, {FIELDS}");
        let model = self.model;
        let (_, analysis) = analyse_in_some_dialect(
            &query,
            model.connection.dialect,
            model.uses_backticks,
            &mut FieldColumns(fields.len()),
        );
        let [flow] = &analysis.flows[..] else { return self.without_analysis(&sql, fields, base) };
        if !analysis.is_whole() {
            return self.without_analysis(&sql, fields, base);
        }
        let of_source = |source: &Source| {
            let column = &*source.column;
            let trace = if is_named(&source.table, FIELDS) {
                let place = column.split('.').next().and_then(|name| name.rsplit('_').next()?.parse::<usize>().ok());
                place.and_then(|place| fields.get(place)).cloned().unwrap_or_default()
            } else if is_named(&source.table, TABLE) && (column == STAR || column.eq_ignore_ascii_case(TABLE)) {
                match base {
                    Base::Elements(trace) | Base::Unknown(trace) => trace.clone(),
                    Base::Tables(_) => Trace::not_understood("it is made from whole rows"),
                }
            } else if is_named(&source.table, TABLE) {
                // While the dialect is not known, what stands alone in double quotes may be a string.
                let is_doubtful = model.connection.dialect.is_none()
                    && sql.contains(&format!("\"{column}\""))
                    && !sql.contains(&format!(".\"{column}\""));
                base.column(column).at_most(if is_doubtful { Presence::Possible } else { Presence::Required })
            } else {
                let table = table_of(&source.table, &model.connection);
                table.map_or_else(
                    || Trace::unknown_source("it reads a table whose name is not known"),
                    |it| Trace::column(&it, column),
                )
            };
            trace.used_in(source.transform)
        };
        let sources = flow.columns.iter().flat_map(|column| &column.sources).chain(&flow.rows);
        let unclear = analysis.diagnostics.iter().filter(|it| *it.code == *lineage_sql::AMBIGUOUS_COLUMN);
        let unclear = unclear.map(|_| Trace::not_understood("a column in its subquery could be of several tables"));
        sources.map(of_source).chain(unclear).collect()
    }

    /// What `${…}` names is certain even so.
    fn without_analysis(&self, sql: &str, fields: Vec<Trace>, base: &Base) -> Trace {
        let columns = QUALIFIED.captures_iter(sql).filter(|found| &found[2] == TABLE);
        let columns: Vec<_> = columns.filter_map(|found| Some(base.column(plain_name(&found[3])?))).collect();
        let doubt =
            Trace::not_understood("the SQL was not understood, so only what `${…}` names is known; --dialect may help");
        fields.into_iter().chain(columns).collect::<Trace>().used_in(Transform::Transformation).and(doubt)
    }

    /// Each field that it names goes into `fields`, and becomes a column of `FIELDS`.
    fn plain_sql(&self, text: &str, fields: &mut Vec<Trace>) -> String {
        let mut column_for = |trace: Trace| {
            fields.push(trace);
            format!("{FIELDS}.{FIELDS}_{}", fields.len() - 1)
        };
        let backticks = self.model.uses_backticks || text.contains('`');
        let sql = REFERENCE.replace_all(text, |found: &Captures<'_>| {
            match (&found[1], found[1].strip_suffix(".SQL_TABLE_NAME")) {
                ("TABLE", _) => TABLE.into(),
                (name, _) if name.starts_with(':') => self.placeholder(&name[1..]),
                // Outside a FROM it is the view's alias.
                (_, Some(alias)) if text[found.get(0).map_or(0, |all| all.end())..].starts_with('.') => alias.into(),
                (_, Some(alias)) => self.table_name(alias, backticks),
                (name, None) => column_for(self.field(name)),
            }
        });
        let words: Vec<_> = sql.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '.').collect();
        let qualified = QUALIFIED.replace_all(&sql, |found: &Captures<'_>| {
            let alias = &found[2];
            let before =
                sql[..found.get(2).map_or(0, |it| it.start())].split_whitespace().next_back().unwrap_or_default();
            let is_subquerys =
                words.contains(&alias) || ["from", "join"].iter().any(|word| before.eq_ignore_ascii_case(word));
            let own = self.view.filter(|(view, _)| alias == view.id || self.model.aliases.get(alias) == Some(&view.id));
            match (self.view_named(alias).filter(|_| !is_subquerys), plain_name(&found[3])) {
                (Some(_), _) if own.is_some() => format!("{}{TABLE}.{}", &found[1], &found[3]),
                // One view's array may be given by another's, but by no more than a few.
                (Some(view), Some(column)) if self.hops < 6 => {
                    format!("{}{}", &found[1], column_for(self.model.base_of(view, self.hops).column(column)))
                }
                _ => found[0].into(),
            }
        });
        qualified.into_owned()
    }
}

/// The fields that a Looker expression names, as in a table calculation.
pub fn references_in(expression: &str) -> impl Iterator<Item = &str> {
    REFERENCE.captures_iter(expression).filter_map(|found| Some(found.get(1)?.as_str()))
}
