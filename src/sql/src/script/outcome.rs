//! What a script leaves behind and relies on, apart from its flows.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::state::{Field, Key, TableId, Tables};
use crate::{ColumnUse, Effect, OrderUse, Relation};

/// Whether the table, or another of its name, is there when the script ends. One that the script makes and moves
/// away has nothing to do with the next of its name.
pub fn lasts(tables: &Tables<'_>, id: TableId) -> bool {
    let table = tables.table(id);
    let is_moved_on = table.made && table.moved && tables.successor(id) != id;
    !table.temporary && !is_moved_on && !tables.table(tables.successor(id)).is_dropped()
}

/// Whether anything but this script knows the table.
pub fn is_public(tables: &Tables<'_>, id: TableId) -> bool {
    let table = tables.table(id);
    !table.temporary && (!table.made || lasts(tables, id))
}

pub fn effects(tables: &Tables<'_>) -> Vec<Effect> {
    let lasting = || tables.ids().filter(|id| !tables.table(*id).temporary);
    // `DROP TABLE IF EXISTS t` before making t does not say that t was there, but reading it does.
    let was_read = |id: &TableId| !tables.table(*id).made && tables.known_shape(*id).is_some();
    let existed: FxHashSet<Key> = lasting().filter(was_read).map(|id| tables.table(id).key).collect();
    let effect = |id| {
        let table = tables.table(id);
        if table.is_dropped() {
            return (!table.made || existed.contains(&table.key)).then(|| Effect::Dropped(table.relation.clone()));
        }
        (table.made || table.altered).then(|| defined(tables, id, &[]))
    };
    lasting().filter(|id| tables.current(*id) == Some(*id)).filter_map(effect).collect()
}

fn defined(tables: &Tables<'_>, id: TableId, without: &[Key]) -> Effect {
    let table = tables.table(id);
    let fields = tables.known_shape(id).filter(|shape| shape.is_complete()).map(|shape| shape.without(without));
    let column = |field: &Field| (field.name.clone(), table.types.get(&field.key).cloned());
    Effect::Defined {
        table: table.relation.clone(),
        kind: table.kind,
        columns: fields.map(|shape| shape.fields().iter().map(column).collect()),
        declared: table.declared || !table.made,
    }
}

fn surviving<'t>(tables: &'t Tables<'_>) -> impl Iterator<Item = TableId> + 't {
    tables.ids().filter(|id| tables.current(*id) == Some(*id) && !tables.table(*id).is_dropped())
}

pub fn possible_drops(tables: &Tables<'_>) -> Vec<Relation> {
    let last = surviving(tables).map(|id| tables.table(id));
    last.filter(|table| table.may_be_dropped && !table.made).map(|table| table.relation.clone()).collect()
}

pub fn possible_alterations(tables: &Tables<'_>) -> Vec<Effect> {
    let altered = surviving(tables).filter(|id| !tables.table(*id).may_lose.is_empty());
    altered.map(|id| defined(tables, id, &tables.table(id).may_lose)).collect()
}

fn is_public_table(tables: &Tables<'_>, id: TableId) -> bool {
    is_public(tables, id) && matches!(tables.table(id).relation, Relation::Table { .. })
}

pub fn uses(tables: &Tables<'_>) -> Vec<ColumnUse> {
    let mut uses: Vec<ColumnUse> = Vec::new();
    let mut seen: FxHashMap<(Key, Key), usize> = FxHashMap::default();
    for (id, column) in tables.columns() {
        let Some(line) = column.named.filter(|_| is_public_table(tables, column.table) && !tables.is_star(id)) else {
            continue;
        };
        let table = tables.table(column.table);
        let at = *seen.entry((table.key, Key::of(&column.name))).or_insert(uses.len());
        match uses.get_mut(at) {
            Some(earlier) => earlier.line = earlier.line.min(line),
            None => uses.push(ColumnUse { table: table.relation.clone(), column: column.name.clone(), line }),
        }
    }
    uses
}

pub fn order_uses(tables: &Tables<'_>) -> Vec<OrderUse> {
    let mut seen = FxHashSet::default();
    let used = tables.ids().filter(|id| is_public_table(tables, *id)).map(|id| tables.table(id));
    used.filter_map(|table| {
        let line = table.order_used.filter(|_| seen.insert(table.key))?;
        Some(OrderUse { table: table.relation.clone(), line })
    })
    .collect()
}
