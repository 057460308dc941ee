//! A metric's definition as a query, which gives it column lineage as any model's SQL does.
//!
//! The query has one column, named after the metric. It is there to be analysed and read, not to be run: it says what
//! is computed from what, and leaves out the grouping that MetricFlow adds for each request.

use lineage_model::defaults::identifier;
use lineage_model::quoted;
use rustc_hash::FxHashSet;
use serde_json::Value;

use super::artifacts::{Element, Node};
use super::semantic::{Reached, SemanticLayer, text};
use super::template::{Call, render};

const HEADING: &str = "-- Made from the metric's definition. MetricFlow's own SQL differs.";
const GRAINS: [&str; 8] = ["second", "minute", "hour", "day", "week", "month", "quarter", "year"];

/// The error says what the definition names that is not there.
pub fn query<'a>(layer: &SemanticLayer<'a>, metric: &'a Node) -> Result<String, String> {
    let column = identifier(&metric.name, layer.project.dialect);
    Ok(format!("{HEADING}\n{}", Writer { layer }.metric(metric, &column)?))
}

struct Writer<'l, 'a> {
    layer: &'l SemanticLayer<'a>,
}

/// An aggregate over the rows of one semantic model.
struct Measured<'a> {
    model: &'a Node,
    aggregate: String,
    /// The name of the dimension that `metric_time` stands for.
    time: &'a str,
    /// A balance, say, counts only at its first or last time.
    non_additive: &'a Value,
    filters: Vec<&'a str>,
}

fn templates(filter: &Value) -> impl Iterator<Item = &str> {
    let all = filter["where_filters"].as_array().into_iter().flatten().chain([filter]);
    all.filter_map(|filter| filter["where_sql_template"].as_str())
}

fn missing(what: &str, name: &str) -> String {
    format!("the {what} {} is not in the manifest", quoted(name))
}

fn name_of(input: &Value) -> &str {
    input["name"].as_str().unwrap_or_default()
}

/// The first that is given. dbt has moved several settings.
fn either<'v>(first: &'v Value, second: &'v Value) -> &'v Value {
    if first.is_null() { second } else { first }
}

fn span(window: &Value) -> Option<String> {
    Some(format!("{} {}", window["count"].as_u64()?, window["granularity"].as_str()?))
}

fn aggregate(function: &str, parameters: &Value, value: &str) -> String {
    match function {
        "average" => format!("avg({value})"),
        "count_distinct" => format!("count(distinct {value})"),
        "sum_boolean" => format!("sum(case when {value} then 1 else 0 end)"),
        "percentile" => format!("percentile({value}, {})", parameters["percentile"]),
        _ => format!("{function}({value})"),
    }
}

impl<'a> Writer<'_, 'a> {
    fn metric(&self, metric: &'a Node, column: &str) -> Result<String, String> {
        let parameters = &metric.type_params;
        let filters: Vec<_> = templates(&metric.filter).collect();
        match &*metric.kind {
            "simple" => {
                let measured = self.simple(metric)?;
                self.select(&format!("{} as {column}", measured.aggregate), &measured, &[])
            }
            "cumulative" => self.cumulative(parameters, column, &filters),
            "conversion" => self.conversion(&parameters["conversion_type_params"], column, &filters),
            "ratio" => {
                let inputs = [&parameters["numerator"], &parameters["denominator"]];
                let [above, below] = inputs.map(|input| input["alias"].as_str().unwrap_or(name_of(input)));
                // One metric can be both, under different filters.
                let names = if above == below { ["numerator", "denominator"] } else { [above, below] };
                self.derived(&names.join(" / "), inputs.into_iter().zip(names), column, &filters)
            }
            "derived" => {
                let inputs = parameters["metrics"].as_array().into_iter().flatten();
                let inputs = inputs.map(|input| (input, input["alias"].as_str().unwrap_or(name_of(input))));
                self.derived(&text(&parameters["expr"]).ok_or("it has no `expr`")?, inputs, column, &filters)
            }
            other => Err(format!("the type {} is not known", quoted(other))),
        }
    }

    /// By its measure; or since dbt 1.12, by an aggregate of its own.
    fn simple(&self, metric: &'a Node) -> Result<Measured<'a>, String> {
        let parameters = &metric.type_params;
        let own = &parameters["metric_aggregation_params"];
        let mut measured = match own["semantic_model"].as_str() {
            None => self.measure(&parameters["measure"])?,
            Some(name) => {
                let model = self.layer.model(name).ok_or_else(|| missing("semantic model", name))?;
                let value = text(either(&parameters["expr"], &own["expr"])).unwrap_or_else(|| metric.name.clone());
                let aggregate = aggregate(own["agg"].as_str().unwrap_or_default(), &own["agg_params"], &value);
                Measured {
                    model,
                    aggregate: filled(aggregate, parameters),
                    time: time_of(model, &own["agg_time_dimension"]),
                    non_additive: &own["non_additive_dimension"],
                    filters: Vec::new(),
                }
            }
        };
        measured.filters.extend(templates(&metric.filter));
        Ok(measured)
    }

    fn measure(&self, input: &'a Value) -> Result<Measured<'a>, String> {
        let (model, measure) = self.layer.measure(name_of(input)).ok_or_else(|| missing("measure", name_of(input)))?;
        let Element { agg, agg_params, agg_time_dimension, non_additive_dimension, .. } = measure;
        Ok(Measured {
            model,
            aggregate: filled(aggregate(agg, agg_params, &measure.expression()), input),
            time: time_of(model, agg_time_dimension),
            non_additive: non_additive_dimension,
            filters: templates(&input["filter"]).collect(),
        })
    }

    /// What a cumulative or a conversion metric counts: a measure, or a simple metric in its place.
    fn counted(&self, measure: &'a Value, metric: &'a Value) -> Result<Measured<'a>, String> {
        if !measure.is_null() {
            return self.measure(measure);
        }
        let mut measured = self.simple(self.find(name_of(metric))?)?;
        measured.filters.extend(templates(&metric["filter"]));
        Ok(measured)
    }

    fn find(&self, metric: &str) -> Result<&'a Node, String> {
        self.layer.metric(metric).ok_or_else(|| missing("metric", metric))
    }

    fn own(&self, measured: &Measured<'_>, name: &str) -> Result<String, String> {
        self.layer.own(measured.model, name).ok_or_else(|| missing("dimension or entity", name))
    }

    fn cumulative(&self, parameters: &'a Value, column: &str, filters: &[&'a str]) -> Result<String, String> {
        let own = &parameters["cumulative_type_params"];
        let measured = self.counted(&parameters["measure"], &own["metric"])?;
        let time = self.own(&measured, measured.time)?;
        let window = span(either(&own["window"], &parameters["window"]));
        let rows = match (window, either(&own["grain_to_date"], &parameters["grain_to_date"]).as_str()) {
            (Some(window), _) => format!("order by within_window({time}, '{window}')"),
            (None, Some(grain)) => format!("partition by start_of({time}, '{grain}') order by {time}"),
            (None, None) => format!("order by {time}"),
        };
        self.select(&format!("sum({}) over ({rows}) as {column}", measured.aggregate), &measured, filters)
    }

    /// Filters apply only to the opportunities, as in MetricFlow.
    fn conversion(&self, parameters: &'a Value, column: &str, filters: &[&'a str]) -> Result<String, String> {
        let entity = parameters["entity"].as_str().unwrap_or_default();
        let constants = parameters["constant_properties"].as_array().map_or(&[][..], Vec::as_slice);
        let counted = |side: &str| (&parameters[format!("{side}_measure")], &parameters[format!("{side}_metric")]);
        let name = |side: &str| format!("{side}_{}", name_of(either(counted(side).0, counted(side).1)));
        let events = |side: &str, filters: &[&'a str]| {
            let (measure, metric) = counted(side);
            let measured = self.counted(measure, metric)?;
            let mut columns = vec![
                format!("{} as {}", measured.aggregate, name(side)),
                format!("{} as {side}_{entity}", self.own(&measured, entity)?),
                format!("{} as {side}_time", self.own(&measured, measured.time)?),
            ];
            for (place, constant) in constants.iter().enumerate() {
                let property = constant[format!("{side}_property")].as_str().unwrap_or_default();
                columns.push(format!("{} as {side}_property_{place}", self.own(&measured, property)?));
            }
            self.select(&columns.join(", "), &measured, filters)
        };
        let base = events("base", filters)?;
        let converted = events("conversion", &[])?;
        let timing = match span(&parameters["window"]) {
            Some(window) => format!("within_window(conversion_time, base_time, '{window}')"),
            None => "base_time <= conversion_time".to_owned(),
        };
        let mut conditions = vec![format!("base_{entity} = conversion_{entity}"), timing];
        conditions
            .extend((0..constants.len()).map(|place| format!("base_property_{place} = conversion_property_{place}")));
        let value = match parameters["calculation"].as_str() {
            Some("conversions") => name("conversion"),
            _ => format!("{} / {}", name("conversion"), name("base")),
        };
        let conditions = conditions.join(" and ");
        Ok(format!(
            "select {value} as {column}\nfrom ({base}) as base\nleft join ({converted}) as converted on {conditions}"
        ))
    }

    /// Each input is read from its own asset. A filter on it picks rows of the semantic models under it.
    fn derived(
        &self,
        expression: &str,
        inputs: impl Iterator<Item = (&'a Value, &'a str)>,
        column: &str,
        filters: &[&'a str],
    ) -> Result<String, String> {
        let mut expression = expression.to_owned();
        let mut tables = Vec::new();
        for (input, alias) in inputs {
            let metric = self.find(name_of(input))?;
            let own_column = identifier(&metric.name, self.layer.project.dialect);
            tables.push(format!("(select {own_column} as {alias} from {}) as {alias}__value", self.asset(metric)?));
            let filters: Vec<_> = templates(&input["filter"]).chain(filters.iter().copied()).collect();
            if !filters.is_empty() {
                for (place, measured) in self.measured_under(metric)?.into_iter().enumerate() {
                    let measured = Measured { filters: Vec::new(), non_additive: &Value::Null, ..measured };
                    tables
                        .push(format!("({}) as {alias}__rows_{place}", self.select("1 as kept", &measured, &filters)?));
                }
            }
            if let Some(window) = span(&input["offset_window"]) {
                expression = replace_name(&expression, alias, &format!("offset_window({alias}, '{window}')"));
            } else if let Some(grain) = input["offset_to_grain"].as_str() {
                expression = replace_name(&expression, alias, &format!("offset_to_grain({alias}, '{grain}')"));
            }
        }
        Ok(format!("select {expression} as {column}\nfrom {}", tables.join("\ncross join ")))
    }

    /// The aggregates that a filter on this metric applies to.
    fn measured_under(&self, metric: &'a Node) -> Result<Vec<Measured<'a>>, String> {
        let mut found = Vec::new();
        let mut seen = FxHashSet::default();
        let mut open = vec![metric];
        while let Some(metric) = open.pop() {
            if !seen.insert(&metric.name) {
                continue;
            }
            let parameters = &metric.type_params;
            let conversion = &parameters["conversion_type_params"];
            match &*metric.kind {
                "simple" => found.push(self.simple(metric)?),
                "cumulative" => {
                    found.push(self.counted(&parameters["measure"], &parameters["cumulative_type_params"]["metric"])?)
                }
                "conversion" => found.push(self.counted(&conversion["base_measure"], &conversion["base_metric"])?),
                _ => {
                    let listed = parameters["metrics"].as_array().into_iter().flatten();
                    for input in
                        listed.chain([&parameters["numerator"], &parameters["denominator"]]).filter(|it| !it.is_null())
                    {
                        open.push(self.find(name_of(input))?);
                    }
                }
            }
        }
        Ok(found)
    }

    fn asset(&self, metric: &Node) -> Result<String, String> {
        self.layer.project.relation_in_sql(metric).ok_or_else(|| missing("metric", &metric.name))
    }

    fn select(&self, columns: &str, measured: &Measured<'a>, filters: &[&'a str]) -> Result<String, String> {
        let table = self.layer.table(measured.model).ok_or_else(|| missing("table of", &measured.model.name))?;
        let mut lines = vec![format!("select {columns}"), format!("from {table}")];
        let mut conditions = Vec::new();
        for template in measured.filters.iter().chain(filters) {
            let condition = render(template.trim(), |call, _| {
                let Reached { expression, join } = self.referred(call, measured)?;
                lines.extend(join.filter(|join| !lines.contains(join)));
                Some(expression)
            });
            conditions
                .push(condition.ok_or_else(|| format!("the filter {} is not understood", quoted(template.trim())))?);
        }
        if let Some(name) = measured.non_additive["name"].as_str() {
            let time = self.own(measured, name)?;
            let choice = measured.non_additive["window_choice"].as_str().unwrap_or("min");
            conditions.push(format!("{time} = (select {choice}({time}) from {table})"));
        }
        match &conditions[..] {
            [] => {}
            [only] => lines.push(format!("where {only}\n")),
            _ => lines.push(format!("where ({}\n)", conditions.join("\n) and ("))),
        }
        Ok(lines.join("\n"))
    }

    /// What a filter's `Dimension('order__status')`, `TimeDimension`, `Entity` or `Metric` stands for.
    fn referred(&self, call: &Call<'_>, measured: &Measured<'a>) -> Option<Reached> {
        let name = call.texts.first()?;
        if call.name == "Metric" {
            let metric = self.layer.metric(name)?;
            let column = identifier(name, self.layer.project.dialect);
            return Some(Reached {
                expression: format!("(select {column} from {})", self.asset(metric).ok()?),
                join: None,
            });
        }
        let listed = call.arguments.split_once('[').and_then(|(_, list)| list.split_once(']'));
        let listed = listed.into_iter().flat_map(|(list, _)| list.split(['\'', '"']).skip(1).step_by(2));
        let path: Vec<_> = listed.chain(name.split("__")).collect();
        let reach = |path: &[&str]| match path.split_last()? {
            (&"metric_time", []) => self.layer.reach(measured.model, &[], measured.time),
            (name, path) => self.layer.reach(measured.model, path, name),
        };
        reach(&path).or_else(|| reach(path.split_last().filter(|(last, _)| GRAINS.contains(last))?.1))
    }
}

/// Replaces whole words only.
fn replace_name(expression: &str, name: &str, with: &str) -> String {
    let ends_word = |letter: char| !(letter.is_alphanumeric() || letter == '_');
    let replaced = |piece: &str| match piece.trim_end_matches(ends_word) {
        word if word.eq_ignore_ascii_case(name) => format!("{with}{}", &piece[word.len()..]),
        _ => piece.to_owned(),
    };
    expression.split_inclusive(ends_word).map(replaced).collect()
}

fn time_of<'a>(model: &'a Node, own: &'a Value) -> &'a str {
    either(own, &model.defaults["agg_time_dimension"]).as_str().unwrap_or_default()
}

fn filled(aggregate: String, settings: &Value) -> String {
    match &settings["fill_nulls_with"] {
        Value::Number(value) => format!("coalesce({aggregate}, {value})"),
        _ => aggregate,
    }
}
