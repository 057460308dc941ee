//! SQL that a BI file holds. It is an asset of its own, since it fails as a whole and others may read it.

use lineage_model::defaults::identifier;
use lineage_model::{AssetName, Dialect, Presence, Sym, TableName, holds_placeholder, into_set, same_without_case};
use lineage_sql::{self as sql, Analysis, Flow, NoSchemas, Options, Relation, STAR, Schemas};

use super::{Connection, Place, Table, Trace};
use crate::items::{Rendering, Sql, TemplateGap};

/// The first dialect that reads all of the SQL, where `certain` does not say. Else the likeliest.
pub fn analyse_in_some_dialect(
    text: &str,
    certain: Option<Dialect>,
    prefers_backticks: bool,
    schemas: &mut dyn Schemas,
) -> (Dialect, Analysis) {
    use Dialect::{Bigquery, Databricks, Generic, Mssql, Mysql, Postgres, Redshift, Snowflake};
    let dialects = match &certain {
        Some(certain) => std::slice::from_ref(certain),
        None if prefers_backticks || text.contains('`') => &[Bigquery, Databricks, Mysql][..],
        None => &[Generic, Snowflake, Redshift, Postgres, Bigquery, Mssql],
    };
    let mut analyse =
        |dialect| (dialect, sql::analyze(text, Options { dialect, catalog: None, schema: None }, schemas));
    let first = analyse(dialects[0]);
    if first.1.is_whole() {
        return first;
    }
    dialects[1..].iter().map(|dialect| analyse(*dialect)).find(|(_, analysis)| analysis.is_whole()).unwrap_or(first)
}

/// A table that SQL names, completed as the connection would. None for a name that is only a placeholder.
pub fn table_of(relation: &Relation, connection: &Connection) -> Option<Table> {
    match relation {
        Relation::Location(location) => Table::at(location),
        Relation::Table { catalog, schema, name } => {
            connection.table(&[catalog.as_deref().unwrap_or(""), schema.as_deref().unwrap_or(""), name])
        }
    }
}

/// For statements that give no result, as a query's asset must have one.
pub fn with_result(statements: &str) -> String {
    format!("{statements}\n;\nSELECT 1 AS done")
}

pub struct Query {
    pub name: AssetName,
    pub title: String,
    pub place: Place,
    /// Why its template may give SQL that is not among the variants.
    pub doubt: Option<&'static str>,
    pub(super) connection: Connection,
    /// Several, where a template chooses among them.
    pub(super) variants: Vec<Variant>,
    /// What is read of it may be meant of another branch.
    is_branch: bool,
}

pub(super) struct Variant {
    text: String,
    dialect: Dialect,
    /// Knowing no table's columns.
    analysis: Analysis,
}

impl Variant {
    fn result(&self) -> Option<&Flow> {
        self.analysis.flows.iter().rfind(|flow| flow.output.is_none())
    }

    /// The columns that it gives, and those that it reads.
    fn lineage(&self) -> (Vec<&Sym>, Vec<(&Relation, &Sym)>, Vec<&Relation>) {
        let columns = self.result().iter().flat_map(|flow| &flow.columns).map(|column| &column.name).collect();
        let uses = into_set(self.analysis.uses.iter().map(|used| (&used.table, &used.column)));
        (columns, uses, into_set(self.analysis.flows.iter().flat_map(|flow| &flow.inputs)))
    }
}

impl Query {
    /// Of texts that give the same lineage, the first stands for all. `connection` has its settings.
    pub fn new(
        name: AssetName,
        title: &str,
        place: Place,
        connection: Connection,
        texts: impl IntoIterator<Item = String>,
        prefers_backticks: bool,
    ) -> Self {
        let mut variants = Vec::<Variant>::new();
        for text in texts {
            let (dialect, analysis) =
                analyse_in_some_dialect(&text, connection.dialect, prefers_backticks, &mut NoSchemas);
            let variant = Variant { text, dialect, analysis };
            if !variants.iter().any(|known| known.lineage() == variant.lineage()) {
                variants.push(variant);
            }
        }
        Self { name, title: title.into(), place, doubt: None, connection, variants, is_branch: false }
    }

    /// An asset has one list of columns. So if its texts give different ones, each becomes a query of its own, and it
    /// unites them. `name_of` names a branch by its number.
    pub(super) fn take_branches(&mut self, name_of: impl Fn(usize) -> AssetName) -> Vec<Self> {
        if self.variants.windows(2).all(|pair| pair[0].lineage().0 == pair[1].lineage().0) {
            return Vec::new();
        }
        let branch = |(variant, number)| Self {
            name: name_of(number),
            title: format!("{}, branch {number}", self.title),
            place: self.place.clone(),
            doubt: self.doubt,
            connection: self.connection.clone(),
            variants: vec![variant],
            is_branch: true,
        };
        let branches: Vec<_> = std::mem::take(&mut self.variants).into_iter().zip(1..).map(branch).collect();
        let select = |branch: &Self| {
            let parts = branch.name.parts();
            let parts = [parts.catalog, parts.schema, parts.object].map(|part| identifier(&part, Dialect::Duckdb));
            format!("SELECT * FROM {}", parts.join("."))
        };
        let selects: Vec<_> = branches.iter().map(select).collect();
        let text = format!("-- A template chooses one of these.\n{}", selects.join("\nUNION ALL BY NAME\n"));
        let (dialect, analysis) = analyse_in_some_dialect(&text, Some(Dialect::Duckdb), false, &mut NoSchemas);
        self.variants.push(Variant { text, dialect, analysis });
        self.doubt = None;
        branches
    }

    pub fn table(&self) -> Table {
        Table::from(&self.name)
    }

    /// As `SELECT CURRENT_DATE` or `SET ROLE x` does.
    pub fn reads_nothing(&self) -> bool {
        let is_idle =
            |it: &Analysis| it.is_whole() && it.uses.is_empty() && it.flows.iter().all(|it| it.inputs.is_empty());
        self.doubt.is_none() && self.variants.iter().all(|variant| is_idle(&variant.analysis))
    }

    /// None unless the SQL alone tells all of them.
    pub fn columns(&self) -> Option<Vec<Sym>> {
        let [only] = &self.variants[..] else { return None };
        let names = only.result().filter(|_| only.analysis.is_whole())?.columns.iter().map(|it| it.name.clone());
        Some(names.collect::<Vec<_>>()).filter(|names| names.iter().all(|name| **name != *STAR))
    }

    /// Each column that it names of a table whose name is complete.
    pub(super) fn uses(&self) -> impl Iterator<Item = (TableName, Sym)> {
        let uses = self.variants.iter().flat_map(|variant| &variant.analysis.uses);
        uses.filter_map(|used| Some((table_of(&used.table, &Connection::default())?.name, used.column.clone())))
    }

    /// The tables that it reads, as it names them.
    pub(super) fn inputs(&self) -> impl Iterator<Item = TableName> {
        let inputs = self.variants.iter().flat_map(|variant| &variant.analysis.flows).flat_map(|flow| &flow.inputs);
        inputs.filter_map(|input| Some(table_of(input, &Connection::default())?.name))
    }

    /// One of the tables that it reads on its connection's own database.
    pub(super) fn some_table(&self) -> Option<Table> {
        let inputs = self.variants.iter().flat_map(|variant| &variant.analysis.flows).flat_map(|flow| &flow.inputs);
        let mut own = inputs
            .filter(|input| matches!(input, Relation::Table { catalog: None, name, .. } if !holds_placeholder(name)));
        table_of(own.next()?, &self.connection)
    }

    /// Where a column comes from that the SQL does not name, and that a `*` must therefore give.
    ///
    /// The server cannot tell that while it lacks the table's columns. But whoever reads the column shows that it is there.
    pub(super) fn through_star(&self, column: &str) -> Trace {
        self.variants.iter().map(|variant| self.through_star_of(variant, column)).collect()
    }

    fn through_star_of(&self, variant: &Variant, column: &str) -> Trace {
        let Some(result) = variant.result() else {
            let is_told = !variant.analysis.diagnostics.is_empty();
            return if is_told {
                Trace::default()
            } else {
                Trace::unknown_source("the SQL has no query that gives them")
            };
        };
        let outermost = column.split('.').next().unwrap_or(column);
        if result
            .columns
            .iter()
            .any(|own| same_without_case(&own.name, column) || same_without_case(&own.name, outermost))
        {
            return Trace::default();
        }
        let tables_of = |star: &sql::OutputColumn| {
            let sources = star.sources.iter().filter(|source| *source.column == *STAR);
            into_set(sources.filter_map(|source| table_of(&source.table, &self.connection)))
        };
        let stars: Vec<_> = result.columns.iter().filter(|own| *own.name == *STAR).map(tables_of).collect();
        // A table function, such as ML.PREDICT, adds columns of its own to those of its table.
        let presence = if variant.text.to_uppercase().contains("ML.") {
            Presence::Possible
        } else if self.variants.len() > 1 || self.is_branch {
            Presence::Likely
        } else {
            Presence::Required
        };
        let is_union = || variant.text.to_lowercase().contains("union");
        match &stars[..] {
            [] => Trace::default(),
            [tables] if tables.len() > 1 && is_union() => tables
                .iter()
                .map(|table| Trace::column(table, column).at_most(presence.max(Presence::Likely)))
                .collect(),
            _ if stars.iter().all(Vec::is_empty) => Trace::default(),
            _ => Trace::column_of_any(into_set(stars.concat()), column).at_most(presence),
        }
    }

    /// `catalog` is what the graph calls the connection's.
    pub(super) fn scripts(&self, catalog: Option<String>) -> impl Iterator<Item = Sql> {
        self.variants.iter().map(move |variant| Sql {
            text: variant.text.clone(),
            dialect: Some(variant.dialect),
            catalog: catalog.clone(),
            schema: self.connection.schema.clone(),
            output: Some(self.name.to_string()),
            finds_tables: Some(true),
            rendering: self.doubt.map(|why| Rendering {
                lines: Vec::new(),
                gaps: vec![TemplateGap { line: self.place.line, message: format!("{why} (in {})", self.place.file) }],
            }),
            ..Sql::default()
        })
    }
}
