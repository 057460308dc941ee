//! Answering what an adapter would ask the warehouse: which columns a table has.

use lineage_model::defaults::dialect_defaults;
use lineage_model::{AssetName, Dialect, Sym, holds_placeholder};
use lineage_sql::{self as sql, STAR};

use super::relation::Relation;
use super::workspace::{Node, Workspace};
use crate::items::Column;
use crate::support::json::members;
use crate::support::yaml::word;

pub type Columns = Vec<Column>;

impl Workspace<'_> {
    /// Those that are known, and whether they are all. The YAML's columns do where no complete list is known.
    pub fn columns_of(&self, relation: &Relation) -> anyhow::Result<(Columns, bool)> {
        let key = relation.key();
        let place = self.node_at(&key);
        if let Some(place) = place {
            self.analyse_upstream(place);
        }
        let listed = self.listed_columns(&key)?;
        let are_all = listed.is_some();
        let mut columns = listed.or(place.map(|place| documented(&self.nodes[place]))).unwrap_or_default();
        if matches!(self.target.dialect, Dialect::Snowflake | Dialect::Oracle) {
            for column in &mut columns {
                column.name.make_ascii_uppercase();
            }
        }
        Ok((columns, are_all))
    }

    /// Of a seed, of a model that has been analysed, or of any other table that the graph knows.
    fn listed_columns(&self, key: &[String; 3]) -> anyhow::Result<Option<Columns>> {
        if let Some(known) = self.columns.borrow().get(key) {
            return Ok(known.clone());
        }
        let node = self.node_at(key).map(|place| &self.nodes[place]);
        let columns = match node {
            Some(node) if node.kind == "seed" => seed_columns(node),
            // What the graph has of a model may be out of date.
            Some(node) if node.template.is_some() => return Ok(None),
            _ => {
                let [catalog, schema, name] = key;
                let usual = dialect_defaults(self.target.dialect).0.unwrap_or_default();
                let name = AssetName::new(if catalog.is_empty() { usual } else { catalog }, schema, name);
                let columns = name.ok().map(|name| self.known.columns(&name)).transpose()?.flatten();
                columns.map(|columns| columns.into_iter().filter(|column| !column.name.contains('.')).collect())
            }
        };
        self.columns.borrow_mut().insert(key.clone(), columns.clone());
        Ok(columns)
    }

    /// Works out a model's columns, and first those of the models that a `*` in it may stand for.
    fn analyse_upstream(&self, start: usize) {
        let mut stack = vec![(start, false)];
        while let Some((place, is_ready)) = stack.pop() {
            let node = &self.nodes[place];
            let Some(text) = node.rendered.as_ref().and_then(|rendered| rendered.texts.first()) else { continue };
            let key = node.relation.key();
            if is_ready {
                let columns = self.columns_of_query(node, &text.sql);
                self.columns.borrow_mut().insert(key, columns);
            } else if !self.columns.borrow().contains_key(&key) {
                self.columns.borrow_mut().insert(key, None);
                stack.push((place, true));
                stack.extend(node.parents.iter().filter(|_| text.sql.contains(STAR)).map(|parent| (*parent, false)));
            }
        }
    }

    fn columns_of_query(&self, node: &Node, query: &str) -> Option<Columns> {
        let [catalog, schema, _] = &node.relation.parts;
        let options = sql::Options { dialect: self.target.dialect, catalog: Some(catalog), schema: Some(schema) };
        let analysis = sql::analyze(query, options, &mut Known(self));
        let columns = &analysis.flows.iter().rfind(|flow| flow.output.is_none())?.columns;
        let documented = documented(node);
        let column = |column: &sql::OutputColumn| {
            let described = documented.iter().find(|it| it.name.eq_ignore_ascii_case(&column.name));
            let named =
                Column { data_type: described.and_then(|it| it.data_type.clone()), ..Column::named(&column.name) };
            (*column.name != *STAR && !holds_placeholder(&column.name)).then_some(named)
        };
        columns.iter().map(column).collect()
    }
}

struct Known<'a, 'w>(&'a Workspace<'w>);

impl sql::Schemas for Known<'_, '_> {
    fn columns(&mut self, table: &sql::Relation) -> Option<Vec<Sym>> {
        let sql::Relation::Table { catalog, schema, name } = table else { return None };
        let key =
            [catalog.as_deref(), schema.as_deref(), Some(name)].map(|part| part.unwrap_or_default().to_lowercase());
        // A server that fails here fails the import's first write too.
        let columns = self.0.listed_columns(&key).ok()??;
        Some(columns.iter().map(|column| Sym::new(&column.name)).collect())
    }
}

fn documented(node: &Node) -> Columns {
    let columns = members(&node.properties["columns"]).iter().map(|column| Column {
        data_type: column["data_type"].as_str().map(String::from),
        ..Column::named(word(&column["name"]).trim_matches(['"', '`']))
    });
    columns.filter(|column| !column.name.is_empty() && !column.name.contains('.')).collect()
}

/// From its header. None if that cannot be read.
pub fn seed_columns(node: &Node) -> Option<Columns> {
    let delimiter = node.config["delimiter"].as_str().and_then(|text| text.bytes().next()).unwrap_or(b',');
    let mut reader = csv::ReaderBuilder::new().delimiter(delimiter).from_reader(node.file.open(|_| ()).ok()?);
    let documented = documented(node);
    let column = |name: &str| {
        // dbt writes a header into its DDL as it is, quotes included.
        let name = name.trim_matches(['"', '`']);
        lineage_model::check_part(name).ok()?;
        lineage_model::check_text(name).ok()?;
        let described = documented.iter().find(|it| it.name.eq_ignore_ascii_case(name));
        let set = node.config["column_types"][name].as_str().map(String::from);
        Some(Column { data_type: set.or(described.and_then(|it| it.data_type.clone())), ..Column::named(name) })
    };
    let columns: Option<Columns> = reader.headers().ok()?.iter().map(str::trim).map(column).collect();
    columns.filter(|columns| !columns.is_empty())
}
