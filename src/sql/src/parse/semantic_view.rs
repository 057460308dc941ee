//! Snowflake's semantic views, as views with a column for each fact, dimension and metric.

use lineage_model::AssetKind;

use super::define::plain;
use super::pattern::{Run, Tokens, build};
use super::token::Token;
use super::{Outcome, Reader};

/// How far the definitions may grow as one is put in place of its name in another.
const MAX_TOKENS: usize = 200_000;

/// `orders.total AS sum(price)`
struct Item<'t, 'a> {
    table: &'t Token<'a>,
    name: &'t Token<'a>,
    expression: Tokens<'t, 'a>,
}

fn same(one: &Token, other: &Token) -> bool {
    one.is_name() && one.text.eq_ignore_ascii_case(other.text)
}

/// The items in the brackets after each of these words.
fn section<'t, 'a>(tokens: Tokens<'t, 'a>, words: &'t str) -> impl Iterator<Item = Tokens<'t, 'a>> {
    let starts = tokens.outer().filter(move |&at| tokens[at].is(words));
    starts.filter_map(|at| tokens[at + 1..].group()).flat_map(|(list, _)| list.items())
}

impl<'a> Reader<'a, '_> {
    /// `tokens` start at its name.
    pub(super) fn semantic_view(&mut self, tokens: Tokens<'_, 'a>) -> Outcome {
        let (name, rest) = tokens.name()?;
        let tables: Vec<_> = section(rest, "TABLES").filter_map(aliased_table).collect();
        let items: Vec<_> = section(rest, "FACTS|DIMENSIONS|METRICS").filter_map(item).collect();
        let view = View { tables, items };
        let mut room = MAX_TOKENS;
        let mut list = Vec::new();
        for (at, item) in view.items.iter().enumerate() {
            let value = view.value(&mut vec![at], &mut room).ok_or("the semantic view's expressions are too large")?;
            list.extend(build(", $0 AS $1", &[&value, &[*item.name]]));
        }
        let from: Vec<_> = view.tables.iter().flat_map(|table| build(", $0", &[table])).skip(1).collect();
        let template = if list.is_empty() { "AS SELECT 0 FROM $1" } else { "AS SELECT $0 FROM $1" };
        self.define(plain(name, AssetKind::View), &build(template, &[list.get(1..).unwrap_or_default(), &from]), false)
    }
}

/// `table AS alias`
fn aliased_table<'a>(entry: Tokens<'_, 'a>) -> Option<Vec<Token<'a>>> {
    let named = entry.past("<word> AS");
    let table = named.until(named.after("<name>|()")?);
    let alias = if named.len() < entry.len() { entry.first() } else { table.last() };
    Some(build("$0 AS $1", &[table, &[*alias?]]))
}

fn item<'t, 'a>(entry: Tokens<'t, 'a>) -> Option<Item<'t, 'a>> {
    let (name, expression) = entry.past("PUBLIC|PRIVATE").around("AS")?;
    let name = name.until(name.past("<name>"));
    let expression = expression.cut("WITH|COMMENT SYNONYMS|TAG|CORTEX|=").0;
    Some(Item { table: name.first()?, name: name.last()?, expression })
}

struct View<'t, 'a> {
    tables: Vec<Vec<Token<'a>>>,
    items: Vec<Item<'t, 'a>>,
}

impl<'a> View<'_, 'a> {
    /// The last of the `open` items as a subquery of its table, with the other items that it names in place.
    fn value(&self, open: &mut Vec<usize>, room: &mut usize) -> Option<Vec<Token<'a>>> {
        const MAX_DEPTH: usize = 16;
        let own = &self.items[*open.last()?];
        let mut expression = Vec::new();
        let mut rest = own.expression;
        while let Some(first) = rest.first() {
            let after = rest.after("<name>").unwrap_or(&rest[1..]);
            let used = rest.until(after);
            let table = if used.len() > 1 { first } else { own.table };
            let is_it = |item: &Item| same(&used[used.len() - 1], item.name) && same(table, item.table);
            *room = room.checked_sub(1 + self.items.len() / 64)?;
            match self.items.iter().position(is_it).filter(|at| !open.contains(at) && !after.opens("(")) {
                Some(other) if open.len() < MAX_DEPTH => {
                    open.push(other);
                    expression.extend(self.value(open, room)?);
                    open.pop();
                }
                _ => expression.extend_from_slice(used),
            }
            rest = after;
        }
        Some(match self.tables.iter().find(|table| same(&table[table.len() - 1], own.table)) {
            Some(table) => build("( SELECT $0 FROM $1 )", &[&expression, table]),
            None => build("( $0 )", &[&expression]),
        })
    }
}
