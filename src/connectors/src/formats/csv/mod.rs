//! Lineage that people keep in a spreadsheet: rows of edges, and rows that describe an asset or a column.

use std::collections::{BTreeMap, BTreeSet};

use lineage_model::defaults::Defaults;
use lineage_model::{AssetKind, AssetName, Dependence, FullName, Role, Tier, fold, quoted};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::input::Input;
use crate::items::{Asset, Column, ColumnEdge, Flow, Task};
use crate::runner::{Connector, Coverage, Emitter, Evidence, Format};
use crate::source::Identity;
use crate::support::DefaultNames;
use crate::support::rows::{Layout, RowOutcome, read_rows};
use crate::support::tabular::{Header, Row};

#[derive(Deserialize)]
pub struct Spreadsheets {
    #[serde(flatten)]
    pub names: DefaultNames,
}

impl Connector for Spreadsheets {
    const FORMAT: Format = Format {
        name: "csv",
        description: "A spreadsheet of edges, or of owners, tags, tiers and descriptions: CSV, TSV or xlsx",
        record: "row",
        role: Role::Defines,
        identity: Identity::Sheet,
        without_lineage: "its rows only describe assets; an edge needs the columns source and target",
        extensions: &["csv", "tsv", "xlsx"],
        url_schemes: &[],
        signatures: &[
            (Evidence::CommonWords, &["source", "target"]),
            (Evidence::CommonWords, &["asset", "owner"]),
            (Evidence::CommonWords, &["asset", "tier"]),
            (Evidence::CommonWords, &["[content_types].xml"]),
        ],
    };

    fn read(&self, inputs: &[&Input], emitter: &mut Emitter<'_>) -> anyhow::Result<Coverage> {
        let mut sheet = Sheet::new(self.names.as_defaults());
        for input in inputs {
            read_rows(input, &LAYOUT, emitter, |place, row| sheet.add(place, row).map(|()| RowOutcome::Used));
        }
        sheet.emit(emitter);
        Ok(Coverage::Complete)
    }
}

/// The headers under which one name may be written, whole or in parts.
struct NameCells {
    object: &'static [&'static str],
    catalog: &'static [&'static str],
    schema: &'static [&'static str],
    column: &'static [&'static str],
}

const SOURCE: NameCells = NameCells {
    object: &["source_table", "source_asset", "source_name", "source", "from_table", "from", "upstream", "input"],
    catalog: &["source_catalog", "source_database"],
    schema: &["source_schema"],
    column: &["source_column", "source_field", "from_column"],
};
const TARGET: NameCells = NameCells {
    object: &["target_table", "target_asset", "target_name", "target", "to_table", "to", "downstream", "output"],
    catalog: &["target_catalog", "target_database"],
    schema: &["target_schema"],
    column: &["target_column", "target_field", "to_column"],
};
const DESCRIBED: NameCells = NameCells {
    object: &["asset", "table", "table_name", "name"],
    catalog: &["catalog", "database", "table_catalog"],
    schema: &["schema", "table_schema"],
    column: &["column", "column_name", "field"],
};
const TASK: &[&str] = &["task", "job", "process"];
const NOTE: &[&str] = &["note", "notes", "comment", "transformation", "expression"];
const OWNERS: &[&str] = &["owners", "owner"];
const TAGS: &[&str] = &["tags", "tag"];
const DETAILS: &[&str] = &["owners", "owner", "tags", "tag", "tier", "description", "domain", "title", "kind"];

const LAYOUT: Layout =
    Layout { is_header, needs: Some("source and target, or asset with owners, tags, tier or description") };

fn is_header(header: &Header) -> bool {
    has_edges(header) || (header.has_any(DESCRIBED.object) && header.has_any(DETAILS))
}

fn has_edges(header: &Header) -> bool {
    header.has_any(SOURCE.object) && header.has_any(TARGET.object)
}

/// An item that several rows add to.
#[derive(Default)]
struct Gathered<T> {
    /// Of the first row.
    place: String,
    rows: usize,
    item: T,
}

#[derive(Default)]
struct Work {
    /// As its first row spells it.
    name: Option<String>,
    flows: BTreeMap<String, (BTreeSet<String>, Vec<ColumnEdge>)>,
    notes: BTreeSet<String>,
}

struct Sheet<'a> {
    defaults: Defaults<'a>,
    tasks: BTreeMap<String, Gathered<Work>>,
    assets: BTreeMap<String, Gathered<Asset>>,
}

impl<'a> Sheet<'a> {
    fn new(defaults: Defaults<'a>) -> Self {
        Self { defaults, tasks: BTreeMap::new(), assets: BTreeMap::new() }
    }

    /// Details in a row of an edge describe its target.
    fn add(&mut self, place: &str, row: &Row) -> Result<(), String> {
        if !has_edges(row.header()) {
            return self.describe(place, &self.name(row, &DESCRIBED, "asset")?, row, 1);
        }
        let source = self.name(row, &SOURCE, "source")?;
        let target = self.name(row, &TARGET, "target")?;
        let note = cell(row, NOTE);
        let edge = column_edge(&source, &target, note)?;
        if row.any(DETAILS).is_some() {
            self.describe(place, &target, row, 0)?;
        }
        let unnamed = format!("to {}", fold(target.asset.as_str()));
        for (number, task) in cell(row, TASK).unwrap_or(&unnamed).split("; ").enumerate() {
            let work = gather(&mut self.tasks, &fold(task), place, usize::from(number == 0));
            work.name.get_or_insert_with(|| task.into());
            let (inputs, edges) = work.flows.entry(target.asset.to_string()).or_default();
            inputs.insert(source.asset.to_string());
            edges.extend(edge.clone());
            work.notes.extend(note.filter(|_| edge.is_none()).map(String::from));
        }
        Ok(())
    }

    fn name(&self, row: &Row, cells: &NameCells, role: &str) -> Result<FullName, String> {
        let defaults = Defaults {
            catalog: cell(row, cells.catalog).or(self.defaults.catalog),
            schema: cell(row, cells.schema).or(self.defaults.schema),
        };
        let name = defaults.complete(cell(row, cells.object).ok_or_else(|| format!("the {role} is empty"))?)?;
        match (&name.column, cell(row, cells.column)) {
            (Some(_), Some(_)) => Err(format!("the {role} has more than three parts, and a column besides")),
            (_, column) => Ok(FullName { column: name.column.or(column.map(String::from)), asset: name.asset }),
        }
    }

    fn describe(&mut self, place: &str, name: &FullName, row: &Row, rows: usize) -> Result<(), String> {
        let tier = row.get("tier").map(tier).transpose()?;
        let text = |header| cell(row, &[header]).map(String::from);
        let asset = asset_of(&mut self.assets, &name.asset, place, rows);
        add_to_list(&mut asset.owners, cell(row, OWNERS));
        asset.tier = tier.or(asset.tier);
        asset.domain = text("domain").or(asset.domain.take());
        let Some(column) = &name.column else {
            asset.kind = row.get("kind").and_then(member).or(asset.kind);
            asset.title = text("title").or(asset.title.take());
            asset.description = text("description").or(asset.description.take());
            add_to_list(&mut asset.tags, cell(row, TAGS));
            return Ok(());
        };
        let columns = asset.columns.get_or_insert_default();
        let known = columns.iter().position(|known| known.name == *column).unwrap_or_else(|| {
            columns.push(Column::named(column));
            columns.len() - 1
        });
        columns[known].description = text("description").or(columns[known].description.take());
        add_to_list(&mut columns[known].tags, cell(row, TAGS));
        Ok(())
    }

    fn emit(self, emitter: &mut Emitter<'_>) {
        for Gathered { place, rows, item } in self.assets.into_values() {
            emitter.add(place, rows, item);
        }
        for Gathered { place, rows, item: work } in self.tasks.into_values() {
            let flows = work.flows.into_iter().map(|(output, (inputs, edges))| Flow {
                inputs: inputs.into_iter().collect(),
                output: Some(output),
                column_edges: Some(edges),
            });
            let task = Task {
                description: Some(Vec::from_iter(work.notes).join("\n")),
                flows: Some(flows.collect()),
                ..Task::named(emitter.origin(), work.name.unwrap_or_default())
            };
            emitter.add(place, rows, task);
        }
    }
}

fn gather<'m, T: Default>(
    all: &'m mut BTreeMap<String, Gathered<T>>,
    key: &str,
    place: &str,
    rows: usize,
) -> &'m mut T {
    let gathered = all.entry(key.to_owned()).or_insert_with(|| Gathered { place: place.into(), ..Gathered::default() });
    gathered.rows += rows;
    &mut gathered.item
}

/// Rows that spell a table's name in another case add to one asset.
fn asset_of<'m>(
    all: &'m mut BTreeMap<String, Gathered<Asset>>,
    name: &AssetName,
    place: &str,
    rows: usize,
) -> &'m mut Asset {
    let key = if name.implied_kind() == AssetKind::Table { fold(name.as_str()) } else { name.as_str().into() };
    let asset = gather(all, &key, place, rows);
    if asset.name.is_empty() {
        asset.name = name.to_string();
    }
    asset
}

/// Without the apostrophe that keeps an exported cell from being a formula.
fn cell<'r>(row: &'r Row, headers: &[&str]) -> Option<&'r str> {
    let text = row.any(headers)?;
    let unguarded = text.strip_prefix('\'').filter(|rest| rest.trim_start().starts_with(['=', '+', '-', '@']));
    Some(unguarded.unwrap_or(text))
}

fn add_to_list(list: &mut Option<Vec<String>>, cell: Option<&str>) {
    for member in cell.unwrap_or_default().split([',', ';', '\n']).map(str::trim).filter(|member| !member.is_empty()) {
        list.get_or_insert_default().push(member.to_owned());
    }
}

/// A member of one of the model's closed sets, from words such as `materialized view` or `GROUP_BY`.
fn member<T: DeserializeOwned>(text: &str) -> Option<T> {
    serde_json::from_value(text.replace(' ', "_").to_ascii_uppercase().into()).ok()
}

fn tier(text: &str) -> Result<Tier, String> {
    member(text).ok_or_else(|| format!("{} is not a tier; write core, standard or edge", quoted(text)))
}

/// The note is the expression, after any of the remarks that an export puts in front of it.
fn column_edge(source: &FullName, target: &FullName, note: Option<&str>) -> Result<Option<ColumnEdge>, String> {
    let to = match (&source.column, &target.column) {
        (None, None) => return Ok(None),
        (Some(_), Some(to)) => to.clone(),
        (Some(_), None) => return Err("the target has no column; write * for a filter or a join key".into()),
        (None, Some(_)) => return Err("the target has a column, and the source has none".into()),
    };
    let mut edge = ColumnEdge { from: source.to_string(), to, ..ColumnEdge::default() };
    let mut rest = note;
    while let Some(note) = rest {
        let (remark, after) = note.split_once("; ").map_or((note, None), |(remark, after)| (remark, Some(after)));
        match remark.split_once(": ").unwrap_or((remark, "")) {
            ("indirect", how) => {
                (edge.kind, edge.transform) = (Some(Dependence::Indirect), member(how));
            }
            ("assumed" | "through hidden assets" | "by hand", _) => {}
            _ => break,
        }
        rest = after;
    }
    Ok(Some(ColumnEdge { expression: rest.map(String::from), ..edge }))
}
