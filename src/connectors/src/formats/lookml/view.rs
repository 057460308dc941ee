//! A view's table and its fields.

use std::rc::Rc;

use lineage_model::{AssetKind, AssetName, Dialect, Presence, Transform, defaults::identifier, fold, into_set, quoted};
use lineage_sql::NoSchemas;
use rustc_hash::FxHashMap;

use super::liquid::{Rendered, unknown};
use super::model::{Definition, Model};
use super::parser::{FIELD_KINDS, Item};
use super::project::Project;
use super::sql::Scope;
use crate::support::bi::{Content, Field, Formula, Node, Query, Table, Trace, analyse_in_some_dialect, table_of};

const USUAL_TIME_FRAMES: [&str; 7] = ["raw", "time", "date", "week", "month", "quarter", "year"];
/// A group that lists none has these too. They become columns only where the project names them.
const OTHER_TIME_FRAMES: [&str; 34] = [
    "time_of_day",
    "hour",
    "hour_of_day",
    "hour2",
    "hour3",
    "hour4",
    "hour6",
    "hour8",
    "hour12",
    "minute",
    "minute2",
    "minute3",
    "minute5",
    "minute10",
    "minute15",
    "minute30",
    "second",
    "millisecond",
    "microsecond",
    "day_of_week",
    "day_of_week_index",
    "day_of_month",
    "day_of_year",
    "week_of_year",
    "month_num",
    "month_name",
    "quarter_of_year",
    "fiscal_month_num",
    "fiscal_quarter",
    "fiscal_quarter_of_year",
    "fiscal_year",
    "yesno",
    "minute20",
    "minute12",
];
const INTERVALS: [&str; 8] = ["second", "minute", "hour", "day", "week", "month", "quarter", "year"];
const NOT_AGGREGATES: [&str; 5] = ["number", "string", "yesno", "date", "date_time"];
/// How far one view's table may be given by way of another's.
const MAX_HOPS: usize = 16;

#[derive(Clone)]
pub struct View {
    /// What LookML calls it.
    pub id: String,
    pub name: AssetName,
    pub definition: Rc<Definition>,
    /// Each field's name with its block. A dimension group is the block of several.
    pub fields: Rc<[(String, Rc<Item>)]>,
    places: Rc<FxHashMap<String, usize>>,
}

/// What `${TABLE}` stands for.
pub enum Base {
    /// Several, where Liquid chooses.
    Tables(Vec<Table>),
    /// An array that is unnested.
    Elements(Trace),
    Unknown(Trace),
}

impl Base {
    pub fn column(&self, name: &str) -> Trace {
        match self {
            Self::Tables(tables) => {
                let presence = if tables.len() == 1 { Presence::Required } else { Presence::Likely };
                tables.iter().map(|table| Trace::column(table, name).at_most(presence)).collect()
            }
            Self::Elements(array) => array.clone().used_in(Transform::Transformation),
            Self::Unknown(gap) => gap.clone(),
        }
    }
}

fn names_of(field: &Item, project: &Project) -> Vec<String> {
    let name = &field.value;
    let listed = |key| Some(field.list(key).collect::<Vec<_>>()).filter(|listed| !listed.is_empty());
    if field.get("type") == Some("duration") {
        listed("intervals").unwrap_or(INTERVALS.into()).iter().map(|interval| format!("{interval}s_{name}")).collect()
    } else if *field.key == *"dimension_group" || (field.get("type") == Some("time") && *field.key == *"dimension") {
        let named = |frame: &&str| format!("{name}_{frame}");
        // Looker lets SQL name the raw value, whether or not it is listed.
        let unlisted = listed("timeframes").map_or(&OTHER_TIME_FRAMES[..], |_| &["raw"]).iter().map(named);
        let frames = listed("timeframes").unwrap_or(USUAL_TIME_FRAMES.into());
        frames.iter().map(named).chain(unlisted.filter(|name| project.mentions(name))).collect()
    } else {
        vec![name.clone()]
    }
}

impl View {
    pub fn new(id: &str, name: AssetName, definition: Definition, project: &Project) -> Self {
        let mut fields = Vec::new();
        let mut places = FxHashMap::default();
        for block in definition.item.children.iter().filter(|child| FIELD_KINDS.contains(&&*child.key)) {
            for name in names_of(block, project) {
                if *places.entry(fold(&name).into_owned()).or_insert(fields.len()) == fields.len() {
                    fields.push((name, block.clone()));
                }
            }
        }
        Self { id: id.into(), name, definition: Rc::new(definition), fields: fields.into(), places: Rc::new(places) }
    }

    pub fn field(&self, name: &str) -> Option<&(String, Rc<Item>)> {
        self.places.get(&*fold(name)).map(|place| &self.fields[*place])
    }

    /// Whether or not it has the field.
    pub fn trace_of(&self, name: &str) -> Trace {
        match (self.field(name), &self.definition.lack) {
            (None, Some(lack)) => Trace::unknown_source(lack),
            (field, _) => Trace::column(&Table::from(&self.name), field.map_or(name, |(own, _)| own)),
        }
    }

    /// In a schema of its own, so that SQL can call it by the view's name.
    fn derived_name(&self, content: &Content) -> AssetName {
        let parts = self.name.parts();
        content.name(&format!("{}/derived", parts.schema), &parts.object)
    }

    fn is_derived(&self) -> bool {
        let item = &self.definition.item;
        item.child("derived_table").is_some() || item.get("sql_table_name").is_some_and(is_query)
    }
}

fn is_query(table_name: &str) -> bool {
    table_name.trim_start().starts_with('(')
}

/// What stands in the brackets of the first `UNNEST(…)` or `FLATTEN(…)`.
fn unnested(sql: &str) -> Option<&str> {
    let lower = sql.to_ascii_lowercase();
    let start = ["unnest", "flatten", "explode"].iter().find_map(|word| lower.find(word))?;
    let inner = &sql[start + sql[start..].find('(')? + 1..];
    let mut depth = 1;
    let end = inner.find(|c| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        depth == 0
    })?;
    inner[..end].rsplit("=>").next()
}

impl Model<'_> {
    pub(super) fn add_view(&self, view: &View, content: &mut Content) {
        let item = &view.definition.item;
        self.add_derived_table(view, content);
        self.add_triggers(&view.name.parts().object, item, content);
        let base = self.base_of(view, 0);
        let scope = Scope { model: self, view: Some((view, &base)), explore: None, hops: 0 };
        let mut node = Node::new(view.name.clone(), AssetKind::View, &view.id, item.place.clone());
        let mut last: Option<(&Rc<Item>, Vec<Formula>)> = None;
        for (name, block) in view.fields.iter() {
            let formulas = last.take().filter(|(own, _)| Rc::ptr_eq(own, block)).map(|(_, formulas)| formulas);
            let line = if block.place.file == item.place.file { block.place.line } else { 0 };
            let formulas = formulas
                .unwrap_or_else(|| formulas_of(block, &base, &scope).into_iter().map(|it| it.on_line(line)).collect());
            last = Some((block, formulas.clone()));
            let usual_type = if *block.key == *"measure" { "count" } else { "string" };
            node.fields.push(Field {
                name: name.clone(),
                data_type: Some(block.get("type").unwrap_or(usual_type).into()),
                description: block.get("description").map(|text| self.project.fill_in(text)),
                formulas,
            });
        }
        match &base {
            Base::Tables(tables)
                if item.child("sql_table_name").is_some()
                    || view.is_derived()
                    || self.joined.contains_key(&view.id) =>
            {
                node.needs = tables.iter().map(Trace::rows).collect();
            }
            Base::Unknown(gap) => node.needs = gap.clone(),
            _ => {}
        }
        node.needs.add(scope.stale_menus(item));
        node.needs.add(view.definition.lack.as_ref().map(Trace::unknown_source).unwrap_or_default());
        content.nodes.push(node);
    }

    pub(super) fn base_of(&self, view: &View, hops: usize) -> Base {
        let item = &view.definition.item;
        if hops > MAX_HOPS {
            return Base::Unknown(Trace::not_understood(format!(
                "the table of {} is given by way of itself",
                quoted(&view.id)
            )));
        }
        if view.is_derived() {
            return Base::Tables(vec![Table::from(&view.derived_name(&Content::new("looker")))]);
        }
        let joined = self.joined.get(&view.id).and_then(|(explore, alias)| {
            let explore = self.explores.get(explore)?;
            Some((explore, &explore.join(alias)?.item))
        });
        let scope = Scope { model: self, view: None, explore: joined.map(|(explore, _)| explore), hops: hops + 1 };
        let of_join = |key| joined.and_then(|(_, join)| join.get(key));
        match (item.get("sql_table_name").or(of_join("sql_table_name")), of_join("sql"), &view.definition.lack) {
            (Some(name), ..) if let Some(array) = unnested(name) => Base::Elements(scope.trace(array)),
            (Some(name), ..) => self.named_tables(name, view, hops),
            // The join is all that there is of its table, and may be blank.
            (None, Some(join), _) => Base::Elements(unnested(join).map(|array| scope.trace(array)).unwrap_or_default()),
            (None, None, Some(lack)) => Base::Unknown(Trace::unknown_source(lack)),
            // Looker names the view of a nested array so.
            (None, None, None) if joined.is_none() && view.id.contains("__") => {
                Base::Unknown(Trace::unknown_source("no explore says which array the view unnests"))
            }
            (None, None, None) => Base::Tables(Vec::from_iter(self.connection.table(&[&view.id]))),
        }
    }

    fn named_tables(&self, name: &str, view: &View, hops: usize) -> Base {
        let mut tables = Vec::new();
        for text in self.table_sql(name, view, hops).texts {
            let query = format!("SELECT 1 FROM {text}");
            let (_, analysis) =
                analyse_in_some_dialect(&query, self.connection.dialect, self.uses_backticks, &mut NoSchemas);
            let inputs = analysis.flows.iter().flat_map(|flow| &flow.inputs);
            let before = tables.len();
            tables.extend(inputs.filter_map(|relation| table_of(relation, &self.connection)));
            if tables.len() == before {
                let why = format!(
                    "{} names no table that is known; --var gives a placeholder its value",
                    quoted(text.trim())
                );
                return Base::Unknown(Trace::unknown_source(why));
            }
        }
        Base::Tables(into_set(tables))
    }

    /// SQL that names tables, with `${view.SQL_TABLE_NAME}` spelled out. One text for each branch.
    fn table_sql(&self, template: &str, view: &View, hops: usize) -> Rendered {
        let scope = Scope { model: self, view: Some((view, &Base::Tables(Vec::new()))), explore: None, hops: hops + 1 };
        scope.with_tables(template)
    }

    /// How SQL names a view's table. With `backticks`, as BigQuery would.
    pub(super) fn sql_name(&self, view: &View, backticks: bool, hops: usize) -> String {
        let dialect = self.connection.dialect.unwrap_or(if backticks { Dialect::Bigquery } else { Dialect::Generic });
        match view.definition.item.get("sql_table_name") {
            _ if view.is_derived() => {
                let name = view.derived_name(&Content::new("looker"));
                let parts = name.parts();
                [parts.catalog, parts.schema, parts.object].map(|part| identifier(&part, dialect)).join(".")
            }
            _ if hops > MAX_HOPS => format!("${{{}}}", view.id),
            Some(name) if unnested(name).is_none() => self.table_sql(name, view, hops).texts.swap_remove(0) + "\n",
            None if view.definition.lack.is_some() => format!("${{{}}}", view.id),
            _ => view.id.clone(),
        }
    }

    fn add_derived_table(&self, view: &View, content: &mut Content) {
        let item = &view.definition.item;
        let Some(table) = item.child("derived_table").or(item.child("sql_table_name")).filter(|_| view.is_derived())
        else {
            return;
        };
        let name = view.derived_name(content);
        let title = format!("{} (derived table)", view.id);
        if let Some(source) = table.child("explore_source") {
            content
                .nodes
                .push(self.native_table(Node::new(name, AssetKind::View, &title, table.place.clone()), source));
            return;
        }
        let steps =
            table.all("create_process").flat_map(|process| process.all("sql_step")).map(|step| step.value.as_str());
        let steps: Vec<_> = table.get("sql_create").into_iter().chain(steps).collect();
        let template = match table.get("sql") {
            Some(sql) => sql.to_owned(),
            None if steps.is_empty() => format!("SELECT * FROM {}", table.value),
            // They fill the table by its name, and may make others on the way.
            None => format!(
                "{}\n;\nSELECT * FROM ${{SQL_TABLE_NAME}}\n;\nDROP TABLE ${{SQL_TABLE_NAME}}",
                steps.join("\n;\n")
            ),
        };
        let Rendered { texts, doubt } =
            self.table_sql(&template.replace("${SQL_TABLE_NAME}", &unknown(&view.id)), view, 0);
        let mut query =
            Query::new(name, &title, table.place.clone(), self.connection.clone(), texts, self.uses_backticks);
        query.doubt = doubt;
        content.add_query(query);
    }

    fn native_table(&self, mut node: Node, source: &Item) -> Node {
        let explore = self.explores.get(&source.value);
        let field = |name: &str| match explore {
            Some(explore) => explore.field(name, self),
            None => Trace::unknown_source(super::model::missing("explore", &source.value)),
        };
        let columns = source.all("column").map(|column| (column, column.get("field").unwrap_or(&column.value)));
        let mut used: Vec<_> = columns.clone().map(|(_, name)| name).collect();
        node.fields = columns
            .map(|(column, name)| Field::new(&column.value, Formula::from(field(name)).on_line(column.place.line)))
            .collect();
        let own = Base::Tables(vec![node.table()]);
        for column in source.all("derived_column") {
            let sql = column.get("sql").unwrap_or_default();
            let trace = Scope { model: self, view: None, explore, hops: 0 }.trace_over(sql, &own);
            node.fields.push(Field::new(&column.value, Formula::new(sql, trace).on_line(column.place.line)));
        }
        let filtered: Vec<_> =
            source.filtered_fields().chain(source.all("bind_filters").filter_map(|it| it.get("to_field"))).collect();
        node.conditions.extend(
            filtered
                .iter()
                .map(|name| Formula::new(&format!("filter on {name}"), field(name).used_in(Transform::Filter))),
        );
        used.extend(filtered);
        node.conditions.extend(explore.iter().flat_map(|explore| explore.join_conditions(&used, self)));
        node
    }
}

/// What gives a field its value, and then what else it depends on.
fn formulas_of(field: &Item, base: &Base, scope: &Scope<'_>) -> Vec<Formula> {
    let is_measure = *field.key == *"measure";
    let kind = field.get("type").unwrap_or(if is_measure { "number" } else { "string" });
    let texts =
        ["sql", "sql_start", "sql_end", "sql_latitude", "sql_longitude"].into_iter().filter_map(|key| field.get(key));
    let mut parts: Vec<_> = texts.map(|sql| (sql.to_owned(), scope.trace(sql))).collect();
    let conditions = field.all("case").flat_map(|case| case.all("when")).filter_map(|when| when.get("sql"));
    parts.extend(conditions.map(|sql| (format!("when {sql}"), scope.trace(sql).used_in(Transform::Conditional))));
    let others = ["list_field", "start_location_field", "end_location_field", "based_on", "based_on_time"];
    parts.extend(
        others.into_iter().filter_map(|key| field.get(key)).map(|name| (format!("${{{name}}}"), scope.field(name))),
    );
    let is_counting = is_measure && field.get("type").is_none_or(|kind| kind == "count");
    if parts.is_empty() && !is_counting && !matches!(&*field.key, "filter" | "parameter") {
        parts.push((format!("${{TABLE}}.{}", field.value), base.column(&field.value)));
    }
    let (texts, traces): (Vec<_>, Vec<_>) = parts.into_iter().unzip();
    let (text, trace) = (texts.join(", "), traces.into_iter().collect::<Trace>());
    let is_reshaped = *field.key == *"dimension_group"
        || matches!(kind, "tier" | "bin" | "yesno" | "location" | "distance" | "time")
        || kind.starts_with("duration");
    let mut formulas = vec![match () {
        () if is_measure && !NOT_AGGREGATES.contains(&kind) => {
            Formula::new(&format!("{kind}({text})"), trace.used_in(Transform::Aggregation))
        }
        () if is_reshaped => Formula::new(&text, trace.used_in(Transform::Transformation)),
        () if trace.as_copy().is_some() => trace.into(),
        () => Formula::new(&text, trace),
    }];
    let filters = field
        .filtered_fields()
        .map(|name| (format!("filter on {name}"), scope.field(name).used_in(Transform::Conditional)));
    let key = field.get("sql_distinct_key").map(|sql| (sql.to_owned(), scope.trace(sql).used_in(Transform::GroupBy)));
    let order = field
        .get("order_by_field")
        .map(|name| (format!("order by {name}"), scope.field(name).used_in(Transform::Sort)));
    formulas.extend(filters.chain(key).chain(order).map(|(text, trace)| Formula::new(&text, trace)));
    formulas.extend(scope.mentions(field));
    formulas
}
