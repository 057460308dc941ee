//! A data source's fields: columns, calculations, bins, groups and sets.

use lineage_model::{AssetKind, AssetName, Transform, fold, quoted};
use rustc_hash::FxHashMap;

use super::formula;
use super::relations::{Relations, join_condition};
use super::xml::{Element, last_part, path, paths_in};
use crate::support::bi::{Field, Formula, Node, Table, Trace, UniqueNames};

pub const PARAMETERS: &str = "Parameters";
/// In front of the field that counts a table's rows.
pub const OBJECT_ID: &str = "__tableau_internal_object_id__";

/// All that the file says of one field, in up to four places.
#[derive(Default)]
pub struct Definition<'x> {
    /// What formulas and sheets call it.
    pub id: String,
    /// What people call it. No two fields of a data source have the same.
    pub name: String,
    /// A `column` or a `group`.
    element: Option<Element<'x>>,
    record: Option<Element<'x>>,
    /// Its relation and its name there.
    mapped: Option<Vec<String>>,
    /// Old files, and the copies of published data sources, list formulas under the connection.
    stored_formula: Option<Element<'x>>,
}

impl<'x> Definition<'x> {
    pub fn of_column(column: Element<'x>) -> Option<Self> {
        let id = last_part(column.get("name")?);
        Some(Self { name: column.get("caption").unwrap_or(&id).into(), id, element: Some(column), ..Self::default() })
    }

    fn calculation(&self) -> Option<Element<'x>> {
        self.element.and_then(|element| element.child("calculation")).or(self.stored_formula)
    }

    pub fn is_calculated(&self) -> bool {
        self.calculation().is_some()
    }

    /// Tableau makes such a group for each action that filters. Nobody sees it.
    pub fn is_of_action(&self) -> bool {
        self.element.is_some_and(|element| element.tag() == "group" && element.get("auto-column").is_some())
    }

    fn line(&self) -> u32 {
        self.element.or(self.record).map_or(0, Element::line)
    }
}

pub struct DataSource<'x> {
    pub element: Element<'x>,
    pub name: AssetName,
    pub title: String,
    pub fields: Vec<Definition<'x>>,
    /// By id, and by id in lower case.
    places: FxHashMap<String, usize>,
    /// The columns that `column-instance`s such as `sum:Sales:qk` stand for.
    instances: FxHashMap<String, String>,
}

/// Where the fields that are not calculated come from.
pub enum Origin<'a> {
    Relations(Relations),
    /// With its fields' names by their ids, if its file is known.
    Published(Table, Option<&'a FxHashMap<String, String>>),
}

/// Gives the trace of a field, and how people would write it.
pub type Resolve<'a> = &'a dyn Fn(&[String]) -> (Trace, Option<String>);

impl<'x> DataSource<'x> {
    pub fn new(element: Element<'x>, name: AssetName, title: String) -> Self {
        let (fields, places, instances) = Default::default();
        let mut source = Self { element, name, title, fields, places, instances };
        if let Some(connection) = element.child("connection") {
            for record in connection.listed("metadata-records", "metadata-record") {
                if let Some(id) = record.text_of("local-name").filter(|_| record.get("class") != Some("capability")) {
                    source.define(&id).record = Some(record);
                }
            }
            for (key, value) in connection.listed("cols", "map").filter_map(|map| map.get("key").zip(map.get("value")))
            {
                source.define(key).mapped = Some(path(value));
            }
            let stored = connection.descendants().filter(|inner| inner.tag() == "calculation");
            for (id, formula) in stored.filter_map(|formula| Some((formula.get("column")?, formula))) {
                source.define(id).stored_formula = Some(formula);
            }
        }
        for field in element.children().filter(|child| matches!(child.tag(), "column" | "group")) {
            if let Some(id) = field.get("name").filter(|id| !id.starts_with("[:")) {
                source.define(id).element = Some(field);
            }
        }
        source.instances = instances_in(element).map(|(name, instance)| (name, column_of(instance))).collect();
        source.name_fields();
        source
    }

    fn define(&mut self, id: &str) -> &mut Definition<'x> {
        let id = last_part(id);
        let place = *self.places.entry(id.clone()).or_insert(self.fields.len());
        if place == self.fields.len() {
            self.fields.push(Definition { id, ..Definition::default() });
        }
        &mut self.fields[place]
    }

    fn name_fields(&mut self) {
        let mut names = UniqueNames::default();
        for (place, field) in self.fields.iter_mut().enumerate() {
            let caption = field.element.and_then(|element| element.get("caption")).map(String::from);
            let caption = caption.or_else(|| field.record?.text_of("caption")).unwrap_or_else(|| field.id.clone());
            field.name = names.claim(&if counts_rows(field) { format!("{caption} (Count)") } else { caption });
            self.places.entry(fold(&field.id).into_owned()).or_insert(place);
        }
    }

    pub fn table(&self) -> Table {
        Table::from(&self.name)
    }

    /// By its id, or by that of an instance of it.
    pub fn field(&self, id: &str) -> Option<&Definition<'x>> {
        let by_id = |id: &str| self.places.get(id).or_else(|| self.places.get(&*fold(id)));
        let place =
            by_id(id).or_else(|| by_id(self.instances.get(id)?)).or_else(|| within_instance(id).find_map(by_id));
        place.map(|place| &self.fields[*place])
    }

    /// The file lists all the columns of its tables, so a field that is not among them is broken.
    pub fn lists_columns(&self) -> bool {
        self.fields.iter().any(|field| field.record.is_some())
    }

    /// For a field that only a formula or a sheet names, as in a file that lists no columns.
    pub fn add_unlisted(&mut self, id: &str) {
        if self.field(id).is_none() {
            self.define(&format!("[{}]", id.replace(']', "]]"))).name = id.into();
        }
    }

    pub fn node(&self, origin: &Origin<'_>, resolve: Resolve<'_>) -> Node {
        let mut node = Node::new(self.name.clone(), AssetKind::View, &self.title, self.element.place());
        let lists_columns = self.lists_columns();
        for field in self.fields.iter().filter(|field| !field.is_of_action()) {
            let data_type = field.element.and_then(|element| element.get("datatype")).map(String::from);
            node.fields.push(Field {
                data_type: data_type.or_else(|| field.record?.text_of("local-type")),
                description: field.element.and_then(|it| it.text_of("desc")).map(|text| text.trim().to_owned()),
                ..Field::new(&field.name, formula_of(field, origin, lists_columns, resolve).on_line(field.line()))
            });
        }
        match origin {
            Origin::Relations(relations) => {
                node.conditions.extend(relations.joins.iter().cloned());
                node.needs = relations.rows();
            }
            Origin::Published(table, _) => node.needs = Trace::rows(table),
        }
        // A key is traced to its table, or each field would seem to be made from another of the same data source.
        let key = |path: &[String]| match path.last().and_then(|id| self.field(id)).filter(|it| !it.is_calculated()) {
            Some(field) => formula_of(field, origin, lists_columns, resolve).trace,
            None => resolve(path).0,
        };
        let relationships = self.element.all("object-graph").flat_map(|it| it.listed("relationships", "relationship"));
        let keys = relationships.filter_map(|relationship| relationship.child("expression"));
        node.conditions.extend(keys.map(|expression| join_condition(expression, &key)));
        let filters = self.element.all("filter").chain(self.element.listed("extract", "filter"));
        node.conditions.extend(filters.map(|filter| filter_condition(filter, resolve)));
        node
    }
}

fn counts_rows(field: &Definition<'_>) -> bool {
    field.element.and_then(|element| element.get("name")).is_some_and(|name| name.contains(OBJECT_ID))
}

fn formula_of(field: &Definition<'_>, origin: &Origin<'_>, lists_columns: bool, resolve: Resolve<'_>) -> Formula {
    let remote = field.record.and_then(|record| record.text_of("remote-name"));
    if let Origin::Published(table, ids) = origin {
        let known = ids.and_then(|names| names.get(remote.as_ref().unwrap_or(&field.id)).or(names.get(&field.id)));
        let is_own = field.is_calculated() || field.element.is_some_and(|element| element.tag() == "group");
        if known.is_some() || remote.is_some() || field.stored_formula.is_some() || !is_own {
            let caption = field.record.and_then(|record| record.text_of("caption"));
            return Trace::column(table, known.or(caption.as_ref()).unwrap_or(&field.name)).into();
        }
    }
    if let Some(computed) = computed(field, resolve) {
        return computed;
    }
    let Origin::Relations(relations) = origin else { return Formula::default() };
    let parent = field.record.and_then(|record| record.text_of("parent-name"));
    Formula::from(match (field.mapped.as_deref(), parent.zip(remote)) {
        _ if counts_rows(field) => Trace::default(),
        (Some([relation, column]), _) => relations.column(relation, column),
        (_, Some((relation, column))) => relations.column(&last_part(&relation), &column),
        _ if lists_columns => Trace::unknown_source("no table of the data source has such a column any more"),
        _ => relations.column_of_any(&field.id),
    })
}

/// None for a field that is a column.
pub fn computed(field: &Definition<'_>, resolve: Resolve<'_>) -> Option<Formula> {
    if let Some(group) = field.element.filter(|element| element.tag() == "group") {
        return Some(members_of(group, resolve).used_in(Transform::Transformation).into());
    }
    let calculation = field.calculation()?;
    let class = calculation.get("class").unwrap_or("tableau");
    let formula = calculated(calculation.get("formula").or(calculation.get("column")).unwrap_or_default(), resolve);
    Some(match class {
        "tableau" => formula,
        "bin" | "categorical-bin" => {
            let verb = if class == "bin" { "bins" } else { "groups" };
            let expression = format!("{verb} of {}", formula.expression.unwrap_or_default());
            Formula::new(&expression, formula.trace.used_in(Transform::Transformation))
        }
        _ => Trace::not_understood(format!("it is a calculation of the class {}", quoted(class))).into(),
    })
}

/// The formula as people see it, with captions in place of ids.
pub fn calculated(text: &str, resolve: Resolve<'_>) -> Formula {
    let calculation = match formula::parse(text) {
        Ok(calculation) => calculation,
        Err(error) => return Formula::new(text, Trace::not_understood(error.explain("the formula"))),
    };
    let mut trace = Trace::default();
    let mut shown = String::new();
    let mut copied = 0;
    for (mention, span) in calculation.mentions.iter().zip(calculation.spans) {
        let (field, caption) = resolve(&mention.path);
        trace.add(field.used_in(mention.transform));
        if let Some(caption) = caption {
            shown.extend([&text[copied..span.start], &caption]);
            copied = span.end;
        }
    }
    if calculation.has_raw_sql {
        trace.add(Trace::not_understood("RAWSQL may name any column"));
    }
    Formula::new(&(shown + &text[copied..]).replace("\r\n", "\n"), trace)
}

/// The fields that decide what a set or a filter lets through.
pub fn members_of(element: Element<'_>, resolve: Resolve<'_>) -> Trace {
    let of_filter = |filter: Element<'_>| {
        let levels = ["level", "field"].into_iter().filter_map(|key| filter.get(key)).flat_map(paths_in);
        let condition =
            filter.get("expression").map(|text| calculated(text, resolve).trace.used_in(Transform::Conditional));
        levels.map(|path| resolve(&path).0).chain(condition).collect::<Trace>()
    };
    element.descendants().filter(|inner| inner.tag() == "groupfilter").map(of_filter).collect()
}

pub fn filter_condition(filter: Element<'_>, resolve: Resolve<'_>) -> Formula {
    let column = path(filter.get("column").unwrap_or_default());
    let (trace, caption) = resolve(&column);
    // The names within a filter are of its own field's data source.
    let within = |path: &[String]| match (&column[..], path) {
        ([source, _, ..], [field]) => resolve(&[source.clone(), field.clone()]),
        _ => resolve(path),
    };
    let trace = trace.and(members_of(filter, &within)).used_in(Transform::Filter);
    Formula::new(&caption.map(|caption| format!("filter on {caption}")).unwrap_or_default(), trace)
        .on_line(filter.line())
}

pub fn instances_in(element: Element<'_>) -> impl Iterator<Item = (String, Element<'_>)> {
    element.all("column-instance").filter_map(|instance| Some((last_part(instance.get("name")?), instance)))
}

pub fn column_of(instance: Element<'_>) -> String {
    last_part(instance.get("column").unwrap_or_default())
}

/// What `pcto:sum:Sales:qk:2` may be an instance of. A field's own name can hold colons too.
pub fn within_instance(id: &str) -> impl Iterator<Item = &str> {
    const MAX_PREFIXES: usize = 5;
    let id = id.trim_end_matches(|c: char| c.is_ascii_digit()).trim_end_matches(':');
    let inner = [":nk", ":ok", ":qk"].iter().find_map(|role| id.strip_suffix(role)).unwrap_or_default();
    inner.match_indices(':').take(MAX_PREFIXES).map(move |(colon, _)| &inner[colon + 1..])
}
