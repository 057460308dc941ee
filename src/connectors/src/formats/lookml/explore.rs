//! An explore: views under their aliases, and how they are joined.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};

use lineage_model::{AssetKind, AssetName, MAX_COLUMNS, Transform, quoted};

use super::model::{Definition, Model, missing};
use super::parser::Item;
use super::selection::Selection;
use super::sql::{Scope, references_in};
use super::view::View;
use crate::support::bi::{Field, Formula, Node, Table, Trace};

pub struct Join {
    pub alias: String,
    pub view: String,
    pub item: Item,
    /// Its conditions, once they are needed.
    conditions: OnceCell<Vec<Formula>>,
}

pub struct Explore {
    name: AssetName,
    definition: Definition,
    /// The first is the view that it starts from.
    pub joins: Vec<Join>,
}

impl Join {
    fn new(alias: &str, view: &str, item: Item) -> Self {
        Self { alias: alias.into(), view: view.into(), item, conditions: OnceCell::new() }
    }

    fn texts(&self) -> impl Iterator<Item = (&str, Transform)> {
        let keys =
            [("sql_on", Transform::Join), ("sql_foreign_key", Transform::Join), ("sql_where", Transform::Filter)];
        keys.into_iter().filter_map(|(key, transform)| Some((self.item.get(key)?, transform)))
    }

    /// The aliases of the joins that it needs.
    fn needs(&self) -> impl Iterator<Item = &str> {
        let texts = self.texts().map(|(text, _)| text).chain(self.item.get("sql"));
        let fields = texts.flat_map(references_in).chain(self.item.get("foreign_key"));
        fields.filter_map(|field| Some(field.split_once('.')?.0)).chain(self.item.list("required_joins"))
    }
}

impl Explore {
    pub fn new(name: AssetName, definition: Definition) -> Self {
        let item = &definition.item;
        let alias = item.get("view_name").unwrap_or(&item.value);
        let own = Item { children: item.all("sql_table_name").cloned().collect(), ..Item::default() };
        let base = Join::new(alias, item.get("from").unwrap_or(alias), own);
        let joins = item.all("join").map(|join| {
            Join::new(&join.value, join.get("from").or(join.get("view_name")).unwrap_or(&join.value), Item::clone(join))
        });
        let joins = [base].into_iter().chain(joins).collect();
        Self { name, definition, joins }
    }

    /// One that extends another and names no view starts from the other's, unless a view has its own name.
    pub fn settle_base(&mut self, views: &BTreeMap<String, View>) {
        if let Some(ancestor) = self
            .definition
            .ancestor
            .as_ref()
            .filter(|it| !views.contains_key(&self.joins[0].view) && views.contains_key(*it))
        {
            self.joins[0] = Join::new(ancestor, ancestor, Item::default());
        }
    }

    pub fn join(&self, alias: &str) -> Option<&Join> {
        self.joins.iter().find(|join| join.alias == alias)
    }

    pub fn block(&self) -> &Item {
        &self.definition.item
    }

    pub fn table(&self) -> Table {
        Table::from(&self.name)
    }

    /// `alias.field`, or a field of the view that it starts from.
    pub fn field(&self, name: &str, model: &Model<'_>) -> Trace {
        let (alias, field) = name.split_once('.').unwrap_or((&self.joins[0].alias, name));
        let view = self.join(alias).map(|join| (join, model.views.get(&join.view)));
        match (view, &self.definition.lack) {
            (Some((_, Some(view))), _) if view.field(field).is_none() && view.definition.lack.is_some() => {
                view.trace_of(field)
            }
            (Some((join, None)), _) => Trace::unknown_source(missing("view", &join.view)),
            (None, Some(lack)) => Trace::unknown_source(lack),
            _ => Trace::column(&self.table(), &format!("{alias}.{field}")),
        }
    }

    fn scope<'a>(&'a self, model: &'a Model<'a>) -> Scope<'a> {
        Scope { model, view: None, explore: Some(self), hops: 0 }
    }

    pub fn node(&self, model: &Model<'_>) -> Node {
        let item = &self.definition.item;
        let title = model.project.fill_in(item.get("label").unwrap_or(&item.value));
        let mut node = Node::new(self.name.clone(), AssetKind::View, &title, item.place.clone());
        node.description = item.get("description").map(|text| model.project.fill_in(text));
        let of_explore = Selection::of(item, &self.joins[0].alias, self, model);
        for join in &self.joins {
            let Some(view) = model.views.get(&join.view) else {
                node.needs.add(Trace::unknown_source(missing("view", &join.view)));
                continue;
            };
            let of_join = Selection::of(&join.item, &join.alias, self, model);
            let offered = view.fields.iter().filter(|(name, block)| {
                [&of_explore, &of_join].iter().all(|selection| selection.takes(&join.alias, name, block))
            });
            let field = |(name, _): &(String, _)| Field::new(format!("{}.{name}", join.alias), view.trace_of(name));
            node.fields.extend(offered.map(field));
        }
        if node.fields.len() > MAX_COLUMNS {
            node.fields.truncate(MAX_COLUMNS);
            node.needs.add(Trace::unknown_source(format!("{} has more than {MAX_COLUMNS} fields", quoted(&title))));
        }
        let scope = self.scope(model);
        let base = model.views.get(&self.joins[0].view).map(|view| model.base_of(view, 0));
        for condition in ["sql_always_where", "sql_always_having"].into_iter().filter_map(|key| item.child(key)) {
            let trace = base
                .as_ref()
                .map_or_else(|| scope.trace(&condition.value), |base| scope.trace_over(&condition.value, base));
            node.conditions.push(Formula::new(&condition.value, trace.used_in(Transform::Filter)));
        }
        let always = item
            .all("always_filter")
            .chain(item.all("conditionally_filter"))
            .flat_map(|always| always.filtered_fields());
        for name in always.chain(item.all("access_filter").filter_map(|filter| filter.get("field"))) {
            node.conditions
                .push(Formula::new(&format!("filter on {name}"), scope.field(name).used_in(Transform::Filter)));
        }
        node
    }

    /// Looker joins only the views that a query's fields need, so these are the query's and not the explore's.
    pub fn join_conditions(&self, fields: &[&str], model: &Model<'_>) -> Vec<Formula> {
        let mut open: Vec<_> = fields.iter().filter_map(|field| Some(field.split_once('.')?.0)).collect();
        open.extend(self.definition.item.list("always_join"));
        let mut seen = BTreeSet::new();
        let mut conditions = Vec::new();
        while let Some(alias) = open.pop() {
            if let Some(join) = self.join(alias).filter(|_| seen.insert(alias)) {
                open.extend(join.needs());
                conditions.extend(join.conditions.get_or_init(|| self.conditions_of(join, model)).iter().cloned());
            }
        }
        conditions
    }

    fn conditions_of(&self, join: &Join, model: &Model<'_>) -> Vec<Formula> {
        let scope = self.scope(model);
        let view = model.views.get(&join.view);
        let base = view.map(|view| model.base_of(view, 0));
        let within = Scope { view: view.zip(base.as_ref()), ..scope };
        let mut conditions: Vec<_> =
            join.texts().map(|(text, transform)| Formula::new(text, within.trace(text).used_in(transform))).collect();
        if let Some((key, view)) = join.item.get("foreign_key").zip(view) {
            let primary = view.fields.iter().filter(|(_, field)| field.get("primary_key") == Some("yes"));
            let keys = primary.map(|(name, _)| view.trace_of(name)).chain([scope.field(key)]).collect::<Trace>();
            conditions.push(Formula::new(&format!("foreign key {key}"), keys.used_in(Transform::Join)));
        }
        // A join that is written out whole.
        let written = join.item.get("sql").filter(|sql| sql.to_lowercase().split_whitespace().any(|word| word == "on"));
        conditions.extend(written.map(|sql| {
            let fields = references_in(sql).filter(|name| name.contains('.') && !name.ends_with("SQL_TABLE_NAME"));
            Formula::new(sql, fields.map(|name| scope.field(name)).collect::<Trace>().used_in(Transform::Join))
        }));
        conditions
    }
}
