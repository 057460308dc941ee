//! One thing that people see in a BI tool, such as a table of a model, a chart or a page.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Write as _};

use lineage_model::{AssetKind, AssetName, Dependence, Presence, Sym, TableName, Transform, check_part, fold, quoted};
use rustc_hash::FxHashMap;
use serde_json::Value;

use super::trace::{Gap, Read, Table, Trace};
use crate::items::{self, Asset, Column, FormulaGap, Formulas, Reference};

/// As with SQL, so that a formula's text costs a bounded amount on each of its edges.
const MAX_EXPRESSION: usize = 4_000;
const ROWS: &str = "*";

#[derive(Clone, Debug, Default)]
pub struct Place {
    /// Its path from the folder imported.
    pub file: Sym,
    /// 0 where it is not known.
    pub line: u32,
}

impl Place {
    pub fn new(file: &str, line: u32) -> Self {
        Self { file: Sym::new(file), line }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.line == 0 { f.write_str(&self.file) } else { write!(f, "{}:{}", self.file, self.line) }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Formula {
    /// None for a plain copy.
    pub expression: Option<Sym>,
    /// In the node's file. 0 stands for the node's own line.
    pub line: u32,
    pub trace: Trace,
}

impl Formula {
    pub fn new(expression: &str, trace: Trace) -> Self {
        let expression = expression.trim();
        let cut = &expression[..expression.floor_char_boundary(MAX_EXPRESSION)];
        Self { expression: (!cut.is_empty()).then(|| Sym::new(cut)), line: 0, trace }
    }

    pub fn on_line(self, line: u32) -> Self {
        Self { line, ..self }
    }
}

impl From<Trace> for Formula {
    fn from(trace: Trace) -> Self {
        Self { trace, ..Self::default() }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Field {
    pub name: String,
    pub data_type: Option<String>,
    pub description: Option<String>,
    pub formulas: Vec<Formula>,
}

impl Field {
    pub fn new(name: impl Into<String>, formula: impl Into<Formula>) -> Self {
        Self { name: name.into(), formulas: vec![formula.into()], ..Self::default() }
    }

    pub fn trace(&self) -> Trace {
        self.formulas.iter().map(|formula| formula.trace.clone()).collect()
    }
}

pub struct Node {
    pub name: AssetName,
    pub kind: AssetKind,
    pub title: String,
    pub place: Place,
    pub description: Option<String>,
    pub properties: Option<Value>,
    /// Those of one name are one column.
    pub fields: Vec<Field>,
    /// Filters and joins.
    pub conditions: Vec<Formula>,
    /// What it reads without a part in any field, and yet fails without.
    pub needs: Trace,
}

impl Node {
    pub fn new(name: AssetName, kind: AssetKind, title: &str, place: Place) -> Self {
        let (description, properties, fields, conditions, needs) = Default::default();
        Self { name, kind, title: title.into(), place, description, properties, fields, conditions, needs }
    }

    pub fn table(&self) -> Table {
        Table::from(&self.name)
    }

    /// For a dashboard, which has no columns of its own: each field of what it shows affects it as a whole.
    pub fn show(&mut self, shown: &Self) {
        let table = shown.table();
        let fields = shown.named_fields().map(|field| Trace::column(&table, &field.name));
        self.conditions.push(fields.collect::<Trace>().into());
        self.needs.add(Trace::rows(&table));
    }

    /// Every column and table that it reads.
    pub fn reads(&self) -> impl Iterator<Item = &Read> {
        let formulas = self.fields.iter().flat_map(|field| &field.formulas).chain(&self.conditions);
        formulas.flat_map(|formula| &formula.trace.reads).chain(&self.needs.reads)
    }

    fn named_fields(&self) -> impl Iterator<Item = &Field> {
        self.fields.iter().filter(|field| field.name != ROWS && check_part(&field.name).is_ok())
    }

    /// It is not declared, so that it goes when its task is pruned.
    pub(super) fn asset(&self, platform: &str) -> Asset {
        let mut seen = BTreeSet::new();
        let columns = self.named_fields().filter(|field| seen.insert(fold(&field.name))).map(|field| Column {
            data_type: field.data_type.clone(),
            description: field.description.clone(),
            ..Column::named(&field.name)
        });
        let has_columns = self.kind != AssetKind::Dashboard;
        Asset {
            kind: Some(self.kind),
            title: Some(self.title.clone()),
            platform: Some(platform.into()),
            description: Some(self.description.clone().unwrap_or_default()),
            properties: self.properties.clone(),
            columns: has_columns.then(|| columns.collect()),
            columns_complete: has_columns,
            declared: Some(false),
            ..Asset::named(&self.name)
        }
    }

    /// `name_of` gives the graph's name for a table.
    pub(super) fn formulas(&self, name_of: &dyn Fn(&Table) -> TableName) -> Formulas {
        let mut writer = Writer {
            node: self,
            name_of,
            places: FxHashMap::default(),
            gaps: BTreeMap::new(),
            written: Formulas::default(),
        };
        for field in self.named_fields() {
            for formula in &field.formulas {
                writer.add(Some(&field.name), formula);
            }
        }
        let mut seen = BTreeSet::new();
        for condition in self.conditions.iter().filter(|it| !it.trace.is_empty() && seen.insert(*it)) {
            writer.add(Some(ROWS), condition);
        }
        writer.add(None, &self.needs_alone().into());
        writer.finish()
    }

    /// Without what a formula needs just as much.
    fn needs_alone(&self) -> Trace {
        let formulas = || self.named_fields().flat_map(|field| &field.formulas).chain(&self.conditions);
        let reads = formulas().flat_map(|it| &it.trace.reads).filter(|read| read.presence == Presence::Required);
        let covered: BTreeSet<_> =
            reads.flat_map(|read| [(&read.tables, &read.column), (&read.tables, &None)]).collect();
        let told: BTreeSet<_> = formulas().flat_map(|formula| &formula.trace.gaps).collect();
        let mut needs = self.needs.clone();
        needs.reads.retain(|read| !covered.contains(&(&read.tables, &read.column)));
        needs.gaps.retain(|gap| !told.contains(gap));
        needs
    }
}

struct Writer<'a> {
    node: &'a Node,
    name_of: &'a dyn Fn(&Table) -> TableName,
    places: FxHashMap<TableName, u32>,
    /// Each with its first line and the columns that it touches.
    gaps: BTreeMap<Gap, (u32, Vec<String>)>,
    written: Formulas,
}

impl Writer<'_> {
    fn add(&mut self, to: Option<&str>, formula: &Formula) {
        let line = if formula.line == 0 { self.node.place.line } else { formula.line };
        let reads = &formula.trace.reads;
        let is_direct = |read: &&Read| read.dependence() == Dependence::Direct;
        let direct: BTreeSet<_> = reads.iter().filter(is_direct).map(|read| (&read.tables, &read.column)).collect();
        let telling = reads.iter().filter(|read| is_direct(read) || !direct.contains(&(&read.tables, &read.column)));
        let references: Vec<_> = telling.filter_map(|read| self.reference(read, to == Some(ROWS))).collect();
        for gap in &formula.trace.gaps {
            let columns = &mut self.gaps.entry(gap.clone()).or_insert((line, Vec::new())).1;
            columns.extend(to.map(|to| if to == ROWS { "its rows".into() } else { quoted(to) }));
        }
        let text = &mut self.written.text;
        let _ = match (to, &formula.expression, formula.trace.as_copy()) {
            (Some(ROWS), Some(expression), _) => writeln!(text, "rows: {expression}"),
            (Some(ROWS) | None, ..) | (_, None, None) => Ok(()),
            (Some(to), Some(expression), _) => writeln!(text, "{to} = {expression}"),
            (Some(to), None, Some((table, column))) => writeln!(text, "{to} = {}.{column}", table.name.name),
        };
        if !references.is_empty() {
            self.written.formulas.push(items::Formula {
                references,
                to: to.map(String::from),
                expression: formula.expression.as_deref().map(String::from),
                line: Some(line).filter(|line| *line > 0),
            });
        }
    }

    /// What the server takes by default is left out.
    fn reference(&mut self, read: &Read, is_of_rows: bool) -> Option<Reference> {
        if read.column.as_ref().is_some_and(|column| **column == *ROWS || check_part(column).is_err()) {
            return None;
        }
        let named = read.tables.iter().filter(|table| check_part(&table.name.name).is_ok());
        let tables: Vec<_> = named.map(|table| self.place_of(table)).collect();
        let is_indirect = is_of_rows || read.dependence() == Dependence::Indirect;
        let transform =
            if is_indirect && read.dependence() == Dependence::Direct { Transform::Unknown } else { read.transform };
        (!tables.is_empty()).then(|| Reference {
            tables,
            column: read.column.as_deref().map(String::from),
            presence: Some(read.presence).filter(|presence| *presence != Presence::Required),
            kind: is_indirect.then_some(Dependence::Indirect),
            transform: Some(transform).filter(|transform| *transform != Transform::Identity),
        })
    }

    fn place_of(&mut self, table: &Table) -> u32 {
        *self.places.entry((self.name_of)(table)).or_insert_with_key(|name| {
            self.written.tables.push(name.clone());
            self.written.tables.len() as u32 - 1
        })
    }

    fn finish(self) -> Formulas {
        let gaps = self.gaps.into_iter().map(|(gap, (line, mut columns))| {
            columns.dedup();
            let subject = if columns.is_empty() { String::new() } else { columns.join(", ") + ": " };
            let message = format!("{subject}{} (in {})", gap.why, self.node.place.file);
            FormulaGap {
                message,
                may_read_tables: gap.may_read_inputs,
                lacks_column: gap.lacks_column.then_some(true),
                line: Some(line).filter(|line| *line > 0),
            }
        });
        let gaps: Vec<_> = gaps.collect();
        Formulas { output: self.node.name.to_string(), gaps: (!gaps.is_empty()).then_some(gaps), ..self.written }
    }
}
