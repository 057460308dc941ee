//! What all statements that differ only in their literals have in common.

use std::collections::BTreeMap;
use std::rc::Rc;

use lineage_model::{Dialect, Sym, fold, into_set};
use lineage_sql::{
    self as sql, Analysis, Effect, NOT_UNDERSTOOD, NoSchemas, NormalizedQuery, Relation, STAR, SessionEffects,
};
use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_64_with_seed;

#[derive(Clone, Copy, PartialEq)]
pub enum Transaction {
    Begin,
    Commit,
    Rollback,
}

/// Its relations have only the parts that the SQL gives, so one shape serves every database and schema.
pub struct Shape {
    pub text: String,
    pub key: u64,
    pub dialect: Dialect,
    pub session: SessionEffects,
    pub transaction: Option<Transaction>,
    /// What its plain queries read, each with its columns.
    pub reads: Vec<(Relation, Vec<Sym>)>,
    /// What it fills, makes or alters.
    pub writes: Vec<Relation>,
    pub drops: Vec<Relation>,
    /// The last part of every table's name, in lower case.
    pub names: Vec<Sym>,
    /// Why it was not understood.
    pub error: Option<String>,
}

#[derive(Default)]
pub struct Shapes {
    known: FxHashMap<u64, Rc<Shape>>,
    bytes: usize,
}

fn joined<'a>(parts: impl Iterator<Item = (&'a str, u64)>) -> NormalizedQuery {
    let (texts, keys): (Vec<_>, Vec<_>) = parts.map(|(text, key)| (text, key.to_le_bytes())).unzip();
    NormalizedQuery { text: texts.join(";\n"), key: xxh3_64_with_seed(keys.as_flattened(), 1) }
}

impl Shapes {
    /// Roughly what they take in memory.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// PostgreSQL runs a message's statements one by one. Elsewhere several are a script, which may have blocks.
    pub fn of(&mut self, sql: &str, dialect: Dialect) -> Vec<Rc<Shape>> {
        let mut normalized_queries = sql::normalized_queries(sql, dialect);
        if normalized_queries.len() > 1 && dialect != Dialect::Postgres {
            normalized_queries =
                vec![joined(normalized_queries.iter().map(|normalized| (normalized.text.as_str(), normalized.key)))];
        }
        normalized_queries.into_iter().map(|normalized| self.shape(normalized, dialect, Shape::of_statement)).collect()
    }

    /// The statements as one script, whose temporary tables are stepped over.
    pub fn of_script(&mut self, statements: &[&Shape], dialect: Dialect) -> Rc<Shape> {
        let script = joined(statements.iter().map(|shape| (shape.text.as_str(), shape.key)));
        self.shape(script, dialect, |script, dialect| {
            Shape::new(&sql::analyze(&script.text, options(dialect), &mut NoSchemas), script, dialect)
        })
    }

    fn shape(
        &mut self,
        normalized: NormalizedQuery,
        dialect: Dialect,
        analyse: fn(NormalizedQuery, Dialect) -> Shape,
    ) -> Rc<Shape> {
        let shape = self.known.entry(normalized.key ^ dialect as u64).or_insert_with(|| {
            self.bytes += 2 * normalized.text.capacity() + 512;
            Rc::new(analyse(normalized, dialect))
        });
        shape.clone()
    }
}

fn options(dialect: Dialect) -> sql::Options<'static> {
    sql::Options { dialect, catalog: None, schema: None }
}

pub fn object(relation: &Relation) -> Option<Sym> {
    match relation {
        Relation::Table { name, .. } => Some(Sym::new(&fold(name))),
        Relation::Location(_) => None,
    }
}

impl Shape {
    fn of_statement(mut normalized: NormalizedQuery, dialect: Dialect) -> Self {
        normalized.text.shrink_to_fit();
        let lower = normalized.text.to_ascii_lowercase();
        let words: Vec<_> = lower.split_whitespace().take(5).collect();
        let is_routine = |word: &&str| ["procedure", "function", "trigger", "task"].contains(word);
        let defines_code = words.first() == Some(&"create")
            && words.iter().take_while(|word| !["table", "view"].contains(word)).any(is_routine);
        // Defining a routine runs nothing of it, and neither does asking for a plan.
        if defines_code || (words.first() == Some(&"explain") && !lower.contains("analyze")) {
            return Self::new(&Analysis::default(), normalized, dialect);
        }
        let mut shape =
            Self::new(&sql::analyze_alone(&normalized.text, options(dialect), &mut NoSchemas), normalized, dialect);
        shape.transaction = match words[..] {
            ["begin"] | ["begin", "transaction" | "work" | "isolation" | "read", ..] | ["start", "transaction", ..] => {
                Some(Transaction::Begin)
            }
            ["commit" | "end"] | ["commit", "work" | "transaction"] => Some(Transaction::Commit),
            ["rollback" | "abort"] | ["rollback", "work" | "transaction"] => Some(Transaction::Rollback),
            _ => None,
        };
        match words.first().copied() {
            Some("select") if !shape.writes.is_empty() => {
                shape.session.makes = shape.writes.iter().filter_map(object).collect();
                shape.session.makes_temporary = lower.contains("into temp ") || lower.contains("into temporary ");
            }
            Some("select" | "with" | "insert" | "update" | "delete" | "merge") => {}
            _ => shape.session = sql::session_effects(&shape.text, dialect),
        }
        shape.names = into_set(shape.names.iter().chain(&shape.session.makes).chain(&shape.session.removes).cloned());
        shape
    }

    fn new(analysis: &Analysis, NormalizedQuery { text, key }: NormalizedQuery, dialect: Dialect) -> Self {
        let mut writes: Vec<_> = analysis.flows.iter().filter_map(|flow| flow.output.clone()).collect();
        let mut drops = Vec::new();
        for effect in &analysis.effects {
            match effect {
                Effect::Defined { table, .. } => writes.push(table.clone()),
                Effect::Dropped(table) => drops.push(table.clone()),
            }
        }
        let inputs = analysis.flows.iter().flat_map(|flow| &flow.inputs);
        let error = analysis.diagnostics.iter().find(|diagnostic| *diagnostic.code == *NOT_UNDERSTOOD);
        Self {
            names: into_set(inputs.chain(&writes).chain(&drops).filter_map(object)),
            reads: reads(analysis, writes.is_empty()),
            writes: into_set(writes),
            error: error.map(|error| error.message.to_string()),
            session: SessionEffects::default(),
            transaction: None,
            drops,
            text,
            key,
            dialect,
        }
    }

    pub fn only_reads(&self) -> bool {
        self.writes.is_empty()
            && self.drops.is_empty()
            && self.session.makes.is_empty()
            && self.session.removes.is_empty()
    }
}

fn reads(analysis: &Analysis, only_reads: bool) -> Vec<(Relation, Vec<Sym>)> {
    let mut reads = BTreeMap::<&Relation, Vec<Sym>>::new();
    for flow in analysis.flows.iter().filter(|flow| flow.output.is_none()) {
        flow.inputs.iter().for_each(|input| _ = reads.entry(input).or_default());
        for source in flow.columns.iter().flat_map(|column| &column.sources).chain(&flow.rows) {
            reads.entry(&source.table).or_default().push(Sym::new(&fold(&source.column)));
        }
    }
    for used in analysis.uses.iter().filter(|_| only_reads) {
        reads.entry(&used.table).and_modify(|columns| columns.push(Sym::new(&fold(&used.column))));
    }
    let distinct = |columns: Vec<Sym>| {
        if columns.iter().any(|column| **column == *STAR) { vec![STAR.into()] } else { into_set(columns) }
    };
    reads.into_iter().map(|(table, columns)| (table.clone(), distinct(columns))).collect()
}
