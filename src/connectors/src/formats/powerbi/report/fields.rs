//! The fields that a piece of a report's JSON refers to.

use lineage_model::{Presence, Transform};
use rustc_hash::FxHashMap;
use serde_json::Value;

use super::super::dax::{Names, Tracer};
use super::super::model::Model;
use crate::support::bi::{Field, Formula, Trace};
use crate::support::json::{members, text};

const AGGREGATES: [&str; 9] =
    ["Sum", "Average", "DistinctCount", "Min", "Max", "Count", "Median", "StandardDeviation", "Variance"];
/// What was once selected or expanded. It outlives the fields that it names.
const STALE: [&str; 4] = ["selector", "expansionStates", "columnProperties", "cachedFilterDisplayItems"];

/// The tables that a query's aliases stand for.
type Aliases<'a> = Vec<(&'a str, &'a str)>;

pub struct FieldFinder<'a> {
    model: &'a Model<'a>,
    /// The report's own measures.
    measures: FxHashMap<String, Formula>,
}

pub fn aliases_of(query: &Value) -> Aliases<'_> {
    members(&query["From"]).iter().filter_map(|from| text(&from["Name"]).zip(text(&from["Entity"]))).collect()
}

impl<'a> FieldFinder<'a> {
    pub fn new(model: &'a Model<'a>, extensions: &[Value]) -> Self {
        let entities = extensions.iter().flat_map(|extension| members(&extension["entities"]));
        let measures =
            entities.flat_map(|entity| members(&entity["measures"]).iter().map(move |measure| (entity, measure)));
        let measures: Vec<_> =
            measures.filter_map(|(entity, it)| Some((text(&entity["name"])?, text(&it["name"])?, it))).collect();
        let mut finder = Self { model, measures: FxHashMap::default() };
        // One may build on another, in any order.
        for _ in 0..measures.len().min(8) {
            for (table, name, measure) in &measures {
                let dax = text(&measure["expression"]).unwrap_or_default();
                let listed = members(&measure["references"]["measures"]).iter();
                let listed = listed
                    .filter(|_| model.tables.is_empty())
                    .filter_map(|it| text(&it["entity"]).zip(text(&it["name"])));
                let listed = listed.map(|(table, name)| (name.to_owned(), finder.field(table, name).trace));
                let own = measures.iter().map(|(_, name, _)| {
                    ((*name).to_owned(), finder.measures.get(*name).cloned().unwrap_or_default().trace)
                });
                let trace =
                    Tracer::new(model, model.table(table)).among(own.chain(listed).collect::<Vec<_>>()).scalar(dax);
                finder.measures.insert((*name).into(), Formula::new(dax, trace));
            }
        }
        finder
    }

    fn field(&self, table: &str, name: &str) -> Formula {
        let is_models = self.model.table(table).is_some_and(|table| self.model.member(table, name).is_some());
        self.measures.get(name).filter(|_| !is_models).cloned().unwrap_or_else(|| self.model.field(table, name).into())
    }

    pub fn trace(&self, json: &Value) -> Trace {
        self.find(json, &[]).iter().map(Field::trace).collect()
    }

    /// Each under the name that it has in the model.
    pub fn find<'j>(&self, json: &'j Value, aliases: &[(&'j str, &'j str)]) -> Vec<Field> {
        let object = match json {
            Value::Array(items) => return items.iter().flat_map(|item| self.find(item, aliases)).collect(),
            Value::Object(object) => object,
            _ => return Vec::new(),
        };
        let aliases = [aliases, &aliases_of(json)].concat();
        let mut fields = Vec::new();
        for (key, inner) in object.iter().filter(|(key, _)| !STALE.contains(&key.as_str())) {
            let found =
                self.reference(key, inner, &aliases).map_or_else(|| self.find(inner, &aliases), |field| vec![field]);
            let function =
                inner["Function"].as_u64().filter(|_| key == "Aggregation").and_then(|it| AGGREGATES.get(it as usize));
            fields.extend(found.into_iter().map(|field| match function {
                Some(function) => {
                    let trace = field.trace().used_in(Transform::Aggregation);
                    Field::new(&field.name, Formula::new(&format!("{function}([{}])", field.name), trace))
                }
                None => field,
            }));
        }
        fields
    }

    fn reference(&self, kind: &str, json: &Value, aliases: &[(&str, &str)]) -> Option<Field> {
        let table_of = |expression: &Value| {
            let source = &expression["SourceRef"];
            let of_alias =
                || aliases.iter().rfind(|(alias, _)| Some(*alias) == text(&source["Source"])).map(|(_, table)| *table);
            text(&source["Entity"]).or_else(of_alias).map(String::from)
        };
        match kind {
            "Column" | "Measure" | "GroupRef" | "PropertyVariationSource" => {
                let name = text(&json["Property"])?;
                Some(Field::new(name, self.field(&table_of(&json["Expression"])?, name)))
            }
            "HierarchyLevel" => {
                let hierarchy = &json["Expression"]["Hierarchy"];
                let table = table_of(&hierarchy["Expression"])?;
                let level = text(&json["Level"])?;
                let trace = match self.model.level(&table, text(&hierarchy["Hierarchy"])?, level) {
                    Some(column) => self.model.field(&table, column),
                    None => self.model.field(&table, level).at_most(Presence::Likely),
                };
                Some(Field::new(level, trace))
            }
            _ => None,
        }
    }

    /// A calculation that a visual makes from its other fields.
    pub fn visual_calculation(&self, json: &Value, others: &[Field]) -> Option<Field> {
        let dax = text(&json["Expression"])?;
        let tracer =
            Tracer::new(self.model, None).among(others.iter().map(|field| (field.name.clone(), field.trace())));
        Some(Field::new(text(&json["Name"])?, Formula::new(dax, tracer.scalar(dax))))
    }
}
