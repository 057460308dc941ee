//! Each table of a model as an asset: its partitions' queries, then its DAX.

use lineage_model::{AssetKind, Transform, same_without_case};

use super::dax::{Names, Tracer};
use super::m::{Evaluator, Frame, Script};
use super::model::{Model, ModelTable};
use super::object::Object;
use crate::support::ConnectionSettings;
use crate::support::bi::{Connection, Content, Field, Formula, Node, Trace, dialect_of_driver};

/// In the order of the model's tables.
pub fn nodes(model: &Model<'_>, root: &Object, settings: &ConnectionSettings, content: &mut Content) -> Vec<Node> {
    let mut evaluator = Evaluator::new(settings, content, &model.schema);
    for expression in root.all("expression") {
        evaluator.share(script(&expression.name, expression, expression.expression().unwrap_or_default()));
    }
    for source in root.all("dataSource") {
        evaluator.share_connection(&source.name, connection_of(source).with_settings(settings));
    }
    for table in &model.tables {
        for (name, object, text) in m_queries(table.object) {
            evaluator.share(script(&name, object, text));
        }
    }
    let mut nodes = Vec::new();
    for (place, table) in model.tables.iter().enumerate() {
        let frame = loaded(table.object, root, settings, &mut evaluator);
        nodes.push(TableReader { model, place, table, root }.node(&frame));
    }
    nodes
}

fn script(name: &str, object: &Object, text: &str) -> Script {
    Script { name: name.into(), text: text.into(), place: object.place.clone() }
}

/// With its `source`, and the kind of that.
fn partitions(table: &Object) -> impl Iterator<Item = (&Object, &str)> {
    table.all("partition").filter_map(|partition| {
        let source = partition.child("source")?;
        let usual = if source.child("query").is_some() { "query" } else { "m" };
        Some((
            source,
            Some(partition.value.as_str()).filter(|kind| !kind.is_empty()).or(source.get("type")).unwrap_or(usual),
        ))
    })
}

/// The first has the table's name, by which other queries read it.
fn m_queries(table: &Object) -> Vec<(String, &Object, &str)> {
    let of_partitions = partitions(table).filter(|(_, kind)| *kind == "m").map(|(source, _)| source);
    let sources = of_partitions.chain(table.all("refreshPolicy").filter_map(|policy| policy.child("sourceExpression")));
    let name = |position| if position == 1 { table.name.clone() } else { format!("{} ({position})", table.name) };
    sources
        .filter_map(|source| Some((source, source.expression()?)))
        .zip(1..)
        .map(|((source, text), at)| (name(at), source, text))
        .collect()
}

/// What all its partitions load, but for DAX.
fn loaded(table: &Object, root: &Object, settings: &ConnectionSettings, evaluator: &mut Evaluator<'_>) -> Frame {
    let mut parts: Vec<_> = m_queries(table).iter().map(|(name, ..)| evaluator.table(name)).collect();
    for (source, kind) in partitions(table) {
        match kind {
            "entity" => {
                let origin = source.get("expressionSource").or(source.get("dataSource")).unwrap_or_default();
                parts.push(evaluator.entity(
                    origin,
                    source.get("schemaName"),
                    source.get("entityName").unwrap_or(&table.name),
                ));
            }
            "query" => {
                let named = root.all("dataSource").find(|it| Some(&*it.name) == source.get("dataSource"));
                let connection = named.map(connection_of).unwrap_or_default().with_settings(settings);
                let sql = source.get("query").unwrap_or_default();
                parts.push(evaluator.sql(connection, sql, &script(&table.name, source, "")));
            }
            _ => {}
        }
    }
    if parts.is_empty() {
        Frame::made_from(Trace::unknown_source("its table has no query"))
    } else {
        Frame::append(parts)
    }
}

fn connection_of(source: &Object) -> Connection {
    let connection = match source.child("connectionDetails") {
        Some(details) => {
            // TMDL may hold the details as JSON.
            let json = Object::from_json(&details.value, "").ok();
            let details = json.as_ref().unwrap_or(details);
            let protocol = details.get("protocol").unwrap_or_default();
            let address = |key| details.child("address").and_then(|address| address.get(key)).unwrap_or_default();
            let dialect = dialect_of_driver(if protocol == "tds" { "sqlserver" } else { protocol });
            Connection::new(dialect, address("server")).in_database(address("database"))
        }
        None => {
            let text = source.get("connectionString").unwrap_or_default();
            Connection::from_text(&format!("{text};provider={}", source.get("provider").unwrap_or("sqlserver")))
        }
    };
    connection.labelled(&source.name)
}

struct TableReader<'a> {
    model: &'a Model<'a>,
    place: usize,
    table: &'a ModelTable<'a>,
    root: &'a Object,
}

impl TableReader<'_> {
    fn tracer(&self) -> Tracer<'_> {
        Tracer::new(self.model, Some(self.place))
    }

    fn node(&self, frame: &Frame) -> Node {
        let object = self.table.object;
        let mut node = Node::new(self.table.name.clone(), AssetKind::View, &object.name, object.place.clone());
        node.description = object.get("description").map(String::from);
        let columns: Vec<_> =
            object.all("column").filter(|it| self.model.member(self.place, &it.name).is_some()).collect();
        let sources: Vec<_> = columns.iter().map(|column| column.get("sourceColumn").unwrap_or(&column.name)).collect();
        let calculated = partitions(object).find(|(_, kind)| *kind == "calculated").map(|(source, _)| source);
        let loaded: Vec<Formula> = if let Some(dax) = calculated.map(|source| source.expression().unwrap_or_default()) {
            let (traces, mut rows) = self.tracer().table(dax, &sources);
            node.needs.reads = rows.reads.extract_if(.., |read| read.column.is_none()).collect();
            node.conditions.push(Formula::new(dax, rows));
            traces.into_iter().map(|trace| Formula::new(dax, trace)).collect()
        } else if let Some(group) = object.child("calculationGroup") {
            sources.iter().map(|source| self.calculation_items(group, source)).collect()
        } else {
            let line = partitions(object).next().map_or(0, |(source, _)| source.place.line);
            node.conditions.extend(frame.conditions.iter().map(|condition| condition.clone().on_line(line)));
            node.needs = frame.needs.clone();
            sources.iter().map(|source| frame.load(source).formula()).collect()
        };
        node.fields.extend(columns.into_iter().zip(loaded).map(|(column, loaded)| self.column(column, loaded)));
        node.fields.extend(object.all("measure").map(|measure| self.measure(measure)));

        let permissions = self.root.all("role").flat_map(|role| role.all("tablePermission"));
        for dax in permissions.filter(|it| same_without_case(&it.name, &object.name)).filter_map(Object::expression) {
            node.conditions
                .push(Formula::new(dax, self.tracer().for_each_row().scalar(dax).used_in(Transform::Filter)));
        }
        node
    }

    fn field(&self, object: &Object, formulas: Vec<Formula>, data_type: Option<&str>) -> Field {
        // A table can be spread over several files.
        let line = if object.place.file == self.table.object.place.file { object.place.line } else { 0 };
        Field {
            name: object.name.clone(),
            data_type: data_type.map(String::from),
            description: object.get("description").map(String::from),
            formulas: formulas.into_iter().map(|formula| formula.on_line(line)).collect(),
        }
    }

    fn column(&self, column: &Object, loaded: Formula) -> Field {
        let calculated = column.expression().map(|dax| Formula::new(dax, self.tracer().for_each_row().scalar(dax)));
        let mut formulas = vec![calculated.unwrap_or(loaded)];
        let sibling =
            |name: &str, transform| Formula::from(self.model.field(&self.table.object.name, name).used_in(transform));
        formulas.extend(column.get("sortByColumn").map(|name| sibling(name, Transform::Sort)));
        // A field parameter's label stands for the fields that another column lists.
        let groups = column.all("relatedColumnDetails").flat_map(|details| details.all("groupByColumn"));
        let names = groups.map(|group| group.get("groupingColumn").unwrap_or(&group.value));
        formulas.extend(names.map(|name| sibling(name, Transform::Conditional)));
        self.field(column, formulas, column.get("dataType"))
    }

    fn measure(&self, measure: &Object) -> Field {
        let dax = measure.expression().unwrap_or_default();
        let mut formulas = vec![Formula::new(dax, self.tracer().scalar(dax))];
        let of_kpi = measure.all("kpi").flat_map(|kpi| &kpi.children).filter(|part| part.kind.ends_with("Expression"));
        let extras = measure.all("formatStringDefinition").chain(of_kpi).filter_map(Object::expression);
        formulas.extend(extras.map(|dax| Formula::new(dax, self.tracer().scalar(dax).used_in(Transform::Conditional))));
        self.field(measure, formulas, Some("measure"))
    }

    /// To pick an item by its name is to apply its DAX.
    fn calculation_items(&self, group: &Object, source: &str) -> Formula {
        let items = group.all("calculationItem").filter(|_| !same_without_case(source, "Ordinal"));
        let items: Vec<_> = items.filter_map(|item| Some((&item.name, item.expression()?))).collect();
        let text: Vec<_> = items.iter().map(|(name, dax)| format!("{name} = {dax}")).collect();
        let mut trace: Trace = items.iter().map(|(_, dax)| self.tracer().scalar(dax)).collect();
        // One item may build on another.
        let own = self.model.asset(self.place);
        trace.reads.retain(|read| read.tables != [own.clone()]);
        Formula::new(&text.join("\n"), trace.used_in(Transform::Conditional))
    }
}
