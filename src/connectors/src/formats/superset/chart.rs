//! The query that a chart's settings amount to. Each type of chart has its own keys for columns and metrics.

use lineage_model::defaults::identifier;
use lineage_model::same_without_case;
use lineage_sql as sql;
use serde_json::Value;

use super::objects::Source;
use crate::support::json::{embedded, members, text};

const COLUMN_KEYS: [&str; 12] = [
    "x_axis",
    "groupby",
    "groupby_b",
    "groupbyRows",
    "groupbyColumns",
    "columns",
    "all_columns",
    "all_columns_x",
    "all_columns_y",
    "series",
    "series_columns",
    "entity",
];
/// Some charts use these for other things, so a word in them counts only if the dataset has such a column.
const DOUBTFUL_KEYS: [&str; 16] = [
    "source",
    "target",
    "source_category",
    "target_category",
    "column",
    "id",
    "parent",
    "name",
    "dimension",
    "line_column",
    "geojson",
    "js_columns",
    "start_time",
    "end_time",
    "y_axis",
    "tooltip_columns",
];
const SPATIAL_KEYS: [&str; 3] = ["spatial", "start_spatial", "end_spatial"];
const METRIC_KEYS: [&str; 10] = [
    "metric",
    "metrics",
    "metrics_b",
    "metric_2",
    "secondary_metric",
    "percent_metrics",
    "tooltip_metrics",
    "x",
    "y",
    "size",
];
const SORT_KEYS: [&str; 3] = ["timeseries_limit_metric", "timeseries_limit_metric_b", "series_limit_metric"];
/// Besides those named for a time series, these charts plot the time column.
const OVER_TIME: [&str; 8] = ["line", "area", "bar", "echarts_area", "big_number", "horizon", "cal_heatmap", "compare"];

struct Field {
    label: String,
    expression: String,
}

pub struct ChartQuery<'a> {
    source: &'a Source<'a>,
    fill_in: &'a dyn Fn(&str) -> String,
    columns: Vec<Field>,
    metrics: Vec<Field>,
    filters: Vec<String>,
    group_filters: Vec<String>,
    order: Vec<String>,
    /// Left out, so that they do not cost the chart its other columns.
    pub not_understood: Vec<String>,
}

impl<'a> ChartQuery<'a> {
    pub fn of(params: &Value, viz_type: &Value, source: &'a Source<'a>, fill_in: &'a dyn Fn(&str) -> String) -> Self {
        let mut query = Self {
            source,
            fill_in,
            columns: Vec::new(),
            metrics: Vec::new(),
            filters: Vec::new(),
            group_filters: Vec::new(),
            order: Vec::new(),
            not_understood: Vec::new(),
        };
        query.add_time(params, text(viz_type).unwrap_or_default());
        query.add_fields(params);
        query.add_order(params);
        for filter in in_use(params, &["adhoc_filters", "adhoc_filters_b"]) {
            query.add_filter(filter);
        }
        query
    }

    fn add_time(&mut self, params: &Value, viz_type: &str) {
        let Some(time) = self.column(&params["granularity_sqla"]) else { return };
        if params["x_axis"].is_null() && (viz_type.contains("time") || OVER_TIME.contains(&viz_type)) {
            self.show(time, false);
        } else if let Some(range) = text(&params["time_range"]).filter(|range| *range != "No filter") {
            self.filters.push(format!("TEMPORAL_RANGE({}, {})", time.expression, literal(&range.into())));
        }
    }

    fn add_fields(&mut self, params: &Value) {
        let spatial = in_use(params, &SPATIAL_KEYS)
            .flat_map(|point| ["lonCol", "latCol", "lonlatCol", "geohashCol"].map(|key| &point[key]));
        let doubtful = in_use(params, &DOUBTFUL_KEYS).chain(spatial);
        let doubtful =
            doubtful.filter(|column| column.is_object() || self.saved("columns", "column_name", column).is_some());
        let columns: Vec<_> =
            in_use(params, &COLUMN_KEYS).chain(doubtful).filter_map(|column| self.column(column)).collect();
        let metrics: Vec<_> = in_use(params, &METRIC_KEYS).filter_map(|metric| self.metric(metric)).collect();
        for column in columns {
            self.show(column, false);
        }
        for metric in metrics {
            self.show(metric, true);
        }
    }

    fn add_order(&mut self, params: &Value) {
        let by_metric = in_use(params, &SORT_KEYS).filter_map(|metric| self.metric(metric));
        let by_column = in_use(params, &["order_by_cols"]).filter_map(|pair| self.column(&embedded(pair)[0]));
        for field in by_metric.chain(by_column).collect::<Vec<_>>() {
            let key = self.understood(field.expression);
            self.order.extend(key);
        }
    }

    fn add_filter(&mut self, filter: &Value) {
        let condition = if filter["expressionType"] == "SQL" {
            text(&filter["sqlExpression"]).map(|condition| self.written(condition))
        } else {
            self.column(&filter["subject"]).and_then(|subject| condition(&subject.expression, filter))
        };
        let condition = condition.and_then(|condition| self.understood(condition));
        if filter["clause"] == "HAVING" { &mut self.group_filters } else { &mut self.filters }.extend(condition);
    }

    fn show(&mut self, field: Field, is_metric: bool) {
        if !self.columns.iter().chain(&self.metrics).any(|shown| same_without_case(&shown.label, &field.label))
            && let Some(expression) = self.understood(field.expression)
        {
            if is_metric { &mut self.metrics } else { &mut self.columns }.push(Field { expression, ..field });
        }
    }

    /// The dataset's column or metric of this name.
    fn saved(&self, list: &str, key: &str, name: &Value) -> Option<&'a Value> {
        members(&self.source.fields[list]).iter().find(|saved| !name.is_null() && saved[key] == *name)
    }

    /// A column by its name, be it stored or calculated, or an expression with a label.
    fn column(&self, column: &Value) -> Option<Field> {
        let Some(name) = text(column) else { return self.custom(column) };
        let calculated = self.saved("columns", "column_name", column).and_then(|saved| text(&saved["expression"]));
        let expression = calculated.map_or_else(|| self.quote(name), |expression| self.written(expression));
        Some(Field { label: name.into(), expression })
    }

    fn metric(&self, metric: &Value) -> Option<Field> {
        if let Some(name) = text(metric) {
            let expression = self.written(text(&self.saved("metrics", "metric_name", metric)?["expression"])?);
            return Some(Field { label: name.into(), expression });
        }
        if metric["expressionType"] != "SIMPLE" {
            return self.custom(metric);
        }
        let aggregate = text(&metric["aggregate"])?;
        let column = self.column(&metric["column"]["column_name"])?;
        let label = text(&metric["label"]).map_or_else(|| format!("{aggregate}({})", column.label), String::from);
        let expression = match aggregate {
            "COUNT_DISTINCT" => format!("COUNT(DISTINCT {})", column.expression),
            _ => format!("{aggregate}({})", column.expression),
        };
        Some(Field { label, expression })
    }

    fn custom(&self, field: &Value) -> Option<Field> {
        let written = &field["sqlExpression"];
        let expression = match self.saved("columns", "column_name", written) {
            Some(_) => self.column(written)?.expression,
            None => self.written(text(written)?),
        };
        Some(Field { label: text(&field["label"]).or(text(written))?.into(), expression })
    }

    /// SQL that a person wrote, made safe to put beside more.
    fn written(&self, expression: &str) -> String {
        let expression = (self.fill_in)(expression.trim());
        if expression.contains("--") || expression.contains('#') { expression + "\n" } else { expression }
    }

    fn understood(&mut self, expression: String) -> Option<String> {
        let options = sql::Options { dialect: self.source.database.dialect, catalog: None, schema: None };
        let analysis = sql::analyze(&format!("SELECT ({expression}) AS one FROM t"), options, &mut sql::NoSchemas);
        if analysis.is_whole() && analysis.flows.len() == 1 && analysis.effects.is_empty() {
            return Some(expression);
        }
        self.not_understood.push(expression);
        None
    }

    fn quote(&self, name: &str) -> String {
        identifier(name, self.source.database.dialect)
    }

    pub fn labels(&self) -> impl Iterator<Item = &str> {
        self.columns.iter().chain(&self.metrics).map(|field| field.label.as_str())
    }

    /// None if the chart shows no field that is known.
    pub fn text(&self) -> Option<String> {
        let fields = self.columns.iter().chain(&self.metrics);
        let fields: Vec<_> =
            fields.map(|field| format!("{} AS {}", field.expression, self.quote(&field.label))).collect();
        let name = self.source.name.parts();
        let table = [name.catalog, name.schema, name.object].map(|part| self.quote(&part)).join(".");
        let groups = self.columns.iter().filter(|_| !self.metrics.is_empty()).map(|field| field.expression.clone());
        let all_of = |conditions: &[String]| match conditions {
            [] | [_] => conditions.concat(),
            _ => format!("({})", conditions.join(") AND (")),
        };
        let clauses = [
            ("SELECT", fields.join(", ")),
            ("FROM", table),
            ("WHERE", all_of(&self.filters)),
            ("GROUP BY", groups.collect::<Vec<_>>().join(", ")),
            ("HAVING", all_of(&self.group_filters)),
            ("ORDER BY", self.order.join(", ")),
        ];
        let clauses = clauses.iter().filter(|(_, body)| !body.is_empty());
        (!fields.is_empty()).then(|| clauses.map(|(keyword, body)| format!("{keyword} {body}\n")).collect())
    }
}

/// The values under these keys. A table keeps the settings of the mode that it is not in, and those are left out.
fn in_use<'p>(params: &'p Value, keys: &'p [&str]) -> impl Iterator<Item = &'p Value> {
    let is_used = |key: &&&str| {
        let is_raw = matches!(**key, "all_columns" | "order_by_cols");
        match text(&params["query_mode"]) {
            Some("raw") => is_raw || **key == "adhoc_filters",
            Some("aggregate") => !is_raw,
            _ => true,
        }
    };
    keys.iter().filter(is_used).flat_map(|key| members(&params[key]))
}

fn condition(subject: &str, filter: &Value) -> Option<String> {
    let values = members(&filter["comparator"]).iter().map(literal).collect::<Vec<_>>().join(", ");
    Some(match text(&filter["operator"])?.to_uppercase().as_str() {
        operator if operator.starts_with("IS ") => format!("{subject} {operator}"),
        _ if values.is_empty() || filter["comparator"] == "No filter" => return None,
        "==" => format!("{subject} = {values}"),
        operator @ ("!=" | "<" | "<=" | ">" | ">=" | "LIKE" | "ILIKE" | "NOT LIKE") => {
            format!("{subject} {operator} {values}")
        }
        operator @ ("IN" | "NOT IN") => format!("{subject} {operator} ({values})"),
        operator => format!("{}({subject}, {values})", operator.replace(' ', "_")),
    })
}

/// Only shown, so the characters that dialects escape differently are left out.
fn literal(value: &Value) -> String {
    match value {
        Value::Number(_) | Value::Bool(_) | Value::Null => value.to_string(),
        _ => format!("'{}'", value.as_str().unwrap_or_default().replace(['\'', '\\'], "")),
    }
}
