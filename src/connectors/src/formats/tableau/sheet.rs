//! The fields on a sheet's shelves and marks, and those that filter or sort it.

use std::cell::RefCell;

use lineage_model::{AssetKind, AssetName, Transform};
use rustc_hash::FxHashMap;

use super::datasource::{Definition, OBJECT_ID, column_of, computed, filter_condition, instances_in, within_instance};
use super::workbook::{Sources, is_generated};
use super::xml::{Element, last_part, path, paths_in};
use crate::support::bi::syntax::MAX_DEPTH;
use crate::support::bi::{Field, Formula, Node, Trace};

const MEASURE_NAMES: &str = ":Measure Names";
const MEASURE_VALUES: &str = "Multiple Values";

/// A data source's id, and a field's.
type Key = (String, String);

pub struct Sheet<'a, 'x> {
    element: Element<'x>,
    sources: &'a Sources<'x>,
    instances: FxHashMap<Key, Element<'x>>,
    /// Calculations that were typed on a shelf, and that no data source has.
    local: FxHashMap<Key, Definition<'x>>,
    /// Their formulas. None while one is being traced.
    traced: RefCell<FxHashMap<Key, Option<Formula>>>,
}

/// Each `datasource-dependencies` of a sheet, with its data source's id.
pub fn dependencies_of(sheet: Element<'_>) -> impl Iterator<Item = (&str, Element<'_>)> {
    let lists = sheet.listed("table", "view").flat_map(|view| view.all("datasource-dependencies"));
    lists.filter_map(|list| Some((list.get("datasource")?, list)))
}

impl<'a, 'x> Sheet<'a, 'x> {
    pub fn new(element: Element<'x>, sources: &'a Sources<'x>) -> Self {
        let (instances, local, traced) = Default::default();
        let mut sheet = Self { element, sources, instances, local, traced };
        for (source, list) in dependencies_of(element) {
            sheet.instances.extend(instances_in(list).map(|(id, instance)| ((source.into(), id), instance)));
            let calculations = list.all("column").filter_map(Definition::of_column).filter(Definition::is_calculated);
            let local = calculations.filter(|it| sources.get(source).is_some_and(|own| own.field(&it.id).is_none()));
            sheet.local.extend(local.map(|field| ((source.into(), field.id.clone()), field)));
        }
        sheet
    }

    pub fn node(&self, name: AssetName, title: &str) -> Node {
        let mut node = Node::new(name, AssetKind::Chart, title, self.element.place());
        let mut shown = Vec::new();
        let mut open = vec![self.element];
        while let Some(element) = open.pop() {
            match element.tag() {
                // Styles outlive the fields that they were for.
                "datasource-dependencies" | "datasources" | "style" | "repository-location" => {}
                "filter" if last_part(element.get("column").unwrap_or_default()) == MEASURE_NAMES => {}
                "filter" => node.conditions.push(filter_condition(element, &|path| self.resolve("", path))),
                "sort" | "computed-sort" | "manual-sort" | "natural-sort" | "alphabetic-sort" | "shelf-sort-v2" => {
                    node.conditions.extend(self.conditions(element, Transform::Sort));
                }
                // So do the texts of titles and tooltips.
                "run" => {
                    shown.extend(fields_named_by(element).filter(|it| self.has(it)).map(|it| (it, element.line())))
                }
                // It also lists the filters that sheets share.
                "slices" => {
                    node.conditions.extend(element.all("column").flat_map(|it| self.conditions(it, Transform::Filter)))
                }
                "join-lod-include-overrides" | "join-lod-exclude-overrides" => {
                    node.conditions.extend(self.conditions(element, Transform::Join));
                }
                _ => {
                    shown.extend(fields_named_by(element).map(|path| (path, element.line())));
                    open.extend(element.children().collect::<Vec<_>>().into_iter().rev());
                }
            }
        }
        if let Some(line) = shown.iter().find(|(path, _)| path[1] == MEASURE_VALUES).map(|(_, line)| *line) {
            shown.extend(self.measures().into_iter().map(|path| (path, line)));
        }
        for (path, line) in shown {
            let Some(mut field) = self.shown(&path) else { continue };
            let is_same =
                |other: &Field| other.name == field.name && other.formulas[0].trace == field.formulas[0].trace;
            if !node.fields.iter().any(is_same) {
                field.formulas[0].line = line;
                node.fields.push(field);
            }
        }
        node
    }

    fn has(&self, path: &[String]) -> bool {
        let [source, .., id] = path else { return false };
        self.key_of(source, id).is_some() || self.sources.get(source).is_some_and(|own| own.field(id).is_some())
    }

    /// For a filter that a dashboard shows beside the sheet. Until someone sets it, the sheet does not list it.
    pub fn filter_card(&self, zone: Element<'_>) -> Option<Formula> {
        let field = Some(path(zone.get("param")?)).filter(|field| self.has(field))?;
        let (trace, caption) = self.resolve("", &field);
        Some(Formula::new(&format!("filter on {}", caption?), trace.used_in(Transform::Filter)).on_line(zone.line()))
    }

    fn conditions(&self, element: Element<'x>, transform: Transform) -> Option<Formula> {
        let traces = fields_named_by(element).chain(element.all("column").flat_map(fields_named_by));
        let trace: Trace = traces.map(|path| self.resolve("", &path).0).collect();
        (!trace.is_empty()).then(|| Formula::from(trace.used_in(transform)).on_line(element.line()))
    }

    /// What Measure Values shows: the members of the filter on Measure Names, or else every measure of the sheet.
    fn measures(&self) -> Vec<Vec<String>> {
        let filters = self.element.listed("table", "view").flat_map(|view| view.all("filter"));
        let filters = filters.filter(|filter| last_part(filter.get("column").unwrap_or_default()) == MEASURE_NAMES);
        let parts: Vec<_> = filters.flat_map(Element::descendants).collect();
        let members: Vec<_> = parts
            .iter()
            .filter_map(|part| part.get("member"))
            .flat_map(|member| paths_in(&unescaped(member)))
            .collect();
        if !members.is_empty() && parts.iter().all(|part| part.get("function") != Some("except")) {
            return members;
        }
        let instances =
            dependencies_of(self.element).flat_map(|(source, list)| instances_in(list).map(move |it| (source, it)));
        let measures = instances.filter(|(_, (_, instance))| instance.get("type") == Some("quantitative"));
        measures.map(|(source, (id, _))| vec![source.into(), id]).filter(|path| !members.contains(path)).collect()
    }

    /// None for a parameter, or a field that Tableau generates.
    fn shown(&self, path: &[String]) -> Option<Field> {
        let [source, .., id] = path else { return None };
        let (trace, caption) = self.resolve("", path);
        let caption = caption.filter(|_| self.sources.get(source).is_some() || !trace.is_empty())?;
        let instance = self.instances.get(&(source.clone(), id.clone()));
        let derivation = instance.and_then(|it| it.get("derivation")).filter(|it| !matches!(*it, "None" | "User"));
        let name = last_part(&caption);
        let formula = match derivation {
            Some(derivation) => {
                const AGGREGATES: [&str; 12] = [
                    "Sum",
                    "Avg",
                    "Count",
                    "CountD",
                    "Min",
                    "Max",
                    "Median",
                    "Attribute",
                    "Stdev",
                    "StdevP",
                    "Var",
                    "VarP",
                ];
                let transform =
                    if AGGREGATES.contains(&derivation) { Transform::Aggregation } else { Transform::Transformation };
                Formula::new(&format!("{}([{name}])", derivation.to_uppercase()), trace.used_in(transform))
            }
            None => self.key_of(source, id).and_then(|key| self.local_formula(&key)).unwrap_or(trace.into()),
        };
        let order = instance.into_iter().flat_map(|it| it.descendants().skip(1)).flat_map(fields_named_by);
        let order: Trace = order.map(|path| self.resolve("", &path).0.used_in(Transform::Window)).collect();
        Some(Field::new(name, Formula { trace: formula.trace.and(order), ..formula }))
    }

    /// Of the local calculation that is meant, if one is.
    fn key_of(&self, source: &str, id: &str) -> Option<Key> {
        let of_instance = self.instances.get(&(source.into(), id.into())).map(|instance| column_of(*instance));
        let ids = of_instance.as_deref().into_iter().chain([id]).chain(within_instance(id));
        ids.map(|id| (source.into(), id.into())).find(|key| self.local.contains_key(key))
    }

    #[recursive::recursive]
    fn local_formula(&self, key: &Key) -> Option<Formula> {
        let known = self.traced.borrow().get(key).cloned();
        if let Some(known) = known {
            return Some(known.unwrap_or_else(|| Trace::not_understood("the calculation refers to itself").into()));
        }
        if self.traced.borrow().len() > MAX_DEPTH * MAX_DEPTH {
            return Some(Trace::not_understood("the sheet has too many calculations of its own").into());
        }
        self.traced.borrow_mut().insert(key.clone(), None);
        let formula = computed(&self.local[key], &|path| self.resolve(&key.0, path));
        self.traced.borrow_mut().insert(key.clone(), formula.clone());
        formula
    }

    /// `own` is the data source of a name that gives none.
    fn resolve(&self, own: &str, path: &[String]) -> (Trace, Option<String>) {
        let (source, id) = match path {
            [source, .., id] => (source.as_str(), id),
            [id] => (own, id),
            [] => return Default::default(),
        };
        if let Some(key) = self.key_of(source, id) {
            let trace = self.local_formula(&key).unwrap_or_default().trace;
            return (trace, Some(format!("[{}]", self.local[&key].name.replace(']', "]]"))));
        }
        let column = self.instances.get(&(source.into(), id.clone())).map_or(id.clone(), |it| column_of(*it));
        if is_generated(&column) {
            return Default::default();
        }
        // A table's count of rows is a field whether or not the data source lists it.
        if let Some(own) = self.sources.get(source).filter(|_| path.contains(&OBJECT_ID.into()) && !self.has(path)) {
            return (Trace::rows(&own.table()), Some(format!("[{} (Count)]", column.replace(']', "]]"))));
        }
        self.sources.resolve(source, &[column])
    }
}

/// Each `[source].[field]` in an element's attributes, or in its text if it has no children.
fn fields_named_by(element: Element<'_>) -> impl Iterator<Item = Vec<String>> {
    let text = if element.children().next().is_none() { element.text() } else { String::new() };
    let of_attributes = element.values().filter(|value| value.starts_with('[')).map(path);
    of_attributes.chain(paths_in(&text)).filter(|path| path.len() > 1)
}

/// Within a quoted value, a backslash stands before `%`, `#`, a quote or itself.
fn unescaped(value: &str) -> String {
    let mut chars = value.chars();
    std::iter::from_fn(|| chars.next().and_then(|c| if c == '\\' { chars.next() } else { Some(c) })).collect()
}
