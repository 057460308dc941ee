//! One SELECT: its list, and the clauses that decide its rows.

use lineage_model::Sym;
use sqlparser::ast::{
    Distinct, ExcludeSelectItem, Expr, GroupByExpr, Ident, NamedWindowDefinition, NamedWindowExpr, RenameSelectItem,
    Select, SelectFlavor, SelectItem, SelectItemQualifiedWildcardKind, WildcardAdditionalOptions,
};

use super::nodes::NodeId;
use super::query::Tail;
use super::rows::{Field, Rows};
use super::scope::{Calls, Scope};
use super::{Builder, key};
use crate::dialect::semantics::{Aliases, Unnamed};
use crate::resolve::{into_table, own_name, parts};
use crate::state::Key;

/// Stars over joins of themselves can double a query's columns with each CTE.
const MAX_COLUMNS: usize = 100_000;

impl Builder<'_, '_, '_> {
    pub(super) fn select(&mut self, select: Select, tail: Tail) -> Rows {
        let line = self.line_at(select.select_token.0.span);
        let outer = std::mem::replace(&mut self.select_line, line);
        let rows = self.select_clauses(select, tail);
        self.select_line = outer;
        rows
    }

    fn select_clauses(&mut self, mut select: Select, tail: Tail) -> Rows {
        self.scopes.push(Scope::of(Vec::new()));
        let mut rows = self.from(std::mem::take(&mut select.from));
        for view in std::mem::take(&mut select.lateral_views) {
            rows = self.lateral_view(rows, view);
        }
        let order = if let [only] = &self.scope().bindings[..] { only.rows.order } else { None };
        self.windows(std::mem::take(&mut select.named_window));
        let calls = self.select_list(std::mem::take(&mut select.projection));
        if select.flavor == SelectFlavor::FromFirstNoSelect {
            let fields = self.all_columns(None);
            self.scope().output.extend(fields);
        }

        self.scope().aliases = self.script.semantics.aliases_in_where;
        for filter in select.prewhere.take().into_iter().chain(select.selection.take()) {
            let filter = self.condition("", filter);
            rows = self.script.nodes().add("where", [rows, filter]);
        }
        let hierarchy: Vec<_> = select.connect_by.drain(..).map(|clause| self.clause("", clause)).collect();
        rows = self.script.nodes().with("hierarchy", rows, hierarchy);
        self.tie_to_rows(&calls, rows, order);
        rows = self.grouping(&mut select, rows);

        let sorting: Vec<_> = select.sort_by.drain(..).map(|key| self.clause("SORT BY ", key)).collect();
        let spreading = select.cluster_by.drain(..).chain(select.distribute_by.drain(..));
        let sorting: Vec<_> = spreading.map(|key| self.expr("DISTRIBUTE BY ", key)).chain(sorting).collect();
        let order = if sorting.is_empty() { order } else { Some(self.script.nodes().add("order", sorting)) };
        let is_cut = select.top.is_some() || matches!(select.distinct, Some(Distinct::On(_)));
        rows = self.distinct(select.distinct, rows);
        let top = select.top.map(|top| self.clause("", top));
        rows = self.script.nodes().with("top", rows, top);
        let output = &mut self.scope().output;
        (output.rows, output.order) = (rows, order);
        self.sort_and_cut(tail, is_cut || self.script.program.fills_variables);

        if let Some(into) = &select.into {
            self.into = into_table(into).map(|name| (name.to_vec(), into.temporary));
        }
        let mut output = self.scopes.pop().map_or_else(|| Rows::unknown(rows), |scope| scope.output);
        if let Some(exclude) = select.exclude {
            let fields = self.without(output.fields().to_vec(), &excluded(exclude));
            output = output.with_fields(fields);
        }
        let nodes = self.script.nodes();
        if select.value_table_mode.is_some() || output.fields().len() > MAX_COLUMNS {
            let names: Vec<Sym> = output.fields().iter().map(|field| field.name.clone()).collect();
            let whole = output.whole(nodes);
            return Rows::unknown(nodes.add((names, select.value_table_mode.map(|mode| mode.to_string())), [whole]));
        }
        output.with_few_stars(nodes)
    }

    fn windows(&mut self, windows: Vec<NamedWindowDefinition>) {
        for NamedWindowDefinition(name, window) in windows {
            let (base, own) = match window {
                NamedWindowExpr::NamedWindow(base) => (Some(base), NodeId::NOTHING),
                NamedWindowExpr::WindowSpec(mut window) => (window.window_name.take(), self.clause("WINDOW ", window)),
            };
            let base = base.and_then(|base| self.scope().windows.get(&key(&base)).copied());
            let node = self.script.nodes().with("window", own, base);
            self.scope().windows.insert(key(&name), node);
        }
    }

    /// Adds the items to the scope's output. Gives the place of each that reads other rows than its own.
    pub(super) fn select_list(&mut self, items: Vec<SelectItem>) -> Vec<(usize, Calls)> {
        self.scope().aliases = self.script.semantics.aliases_in_select;
        let mut places = Vec::new();
        for item in items {
            let fields = match item {
                SelectItem::UnnamedExpr(expr) => vec![self.unnamed_item(expr)],
                SelectItem::ExprWithAlias { expr, alias } => vec![Field::new(&alias.value, self.expr("", expr))],
                SelectItem::ExprWithAliases { expr, aliases } => {
                    let node = self.expr("", expr);
                    let field =
                        |(at, alias): (usize, &Ident)| Field::new(&alias.value, self.script.nodes().add(at, [node]));
                    aliases.iter().enumerate().map(field).collect()
                }
                SelectItem::Wildcard(options) => {
                    let fields = self.all_columns(None);
                    self.adjusted(fields, options)
                }
                SelectItem::QualifiedWildcard(of, options) => {
                    let fields = self.columns_of(of);
                    self.adjusted(fields, options)
                }
            };
            let scope = self.scope();
            let calls = std::mem::take(&mut scope.item);
            scope.all.add(calls);
            let first = scope.output.fields().len();
            places.extend((first..first + fields.len()).filter(|_| calls.reads_other_rows).map(|at| (at, calls)));
            scope.aggregated.extend((first..first + fields.len()).filter(|_| calls.aggregates));
            scope.output.extend(fields);
        }
        places
    }

    fn columns_of(&mut self, of: SelectItemQualifiedWildcardKind) -> Vec<Field> {
        match of {
            SelectItemQualifiedWildcardKind::ObjectName(name) => {
                let path: Vec<Ident> = parts(&name).into_iter().cloned().collect();
                match path.last().filter(|last| !self.bindings_named(last).is_empty()) {
                    Some(table) => self.all_columns(Some(table)),
                    None => vec![Field::unknown(self.path(&path))],
                }
            }
            SelectItemQualifiedWildcardKind::Expr(expr) => vec![Field::unknown(self.expr("", expr))],
        }
    }

    fn unnamed_item(&mut self, expr: Expr) -> Field {
        let position = self.scope().output.fields().len();
        let own = own_name(&expr).map(Sym::new);
        let name = match (&own, self.script.semantics.unnamed, &expr) {
            (Some(own), ..) => own.to_string(),
            (_, Unnamed::Numbered(prefix, suffix), _) => format!("{prefix}{position}{suffix}"),
            (_, Unnamed::Text, _) => self.text.expression(&expr).into_owned(),
            (_, Unnamed::Function, Expr::Function(call)) if let Some(name) = parts(&call.name).pop() => {
                name.value.to_lowercase()
            }
            (_, Unnamed::Function, _) => format!("_col{position}"),
        };
        let gives_several =
            matches!(&expr, Expr::Function(call) if call.name.to_string().eq_ignore_ascii_case("columns"));
        let end = self.end_of(&expr);
        let first_reference = self.script.structure.references.len();
        let node = self.expr("", expr);
        if let Some(own) = own {
            self.note_item(first_reference, &own, end);
        }
        if gives_several { Field::unknown(node) } else { Field::new(&name, node) }
    }

    fn without(&mut self, mut fields: Vec<Field>, names: &[Ident]) -> Vec<Field> {
        for name in names {
            let origin = fields.iter().find(|field| Key::of(&field.name) == key(name)).and_then(|it| it.origin);
            self.note_reference(name, origin, None);
            let count = fields.len();
            fields.retain(|field| Key::of(&field.name) != key(name));
            let is_unlisted = fields.len() == count;
            for star in fields.iter_mut().filter(|field| is_unlisted && field.star.is_some()) {
                let node = self.script.nodes().add(("except", key(name)), [star.node]);
                star.node = self.script.nodes().shown(node, format!("EXCEPT ({name})"), self.select_line);
            }
        }
        fields
    }

    /// Applies EXCEPT, REPLACE and RENAME.
    fn adjusted(&mut self, fields: Vec<Field>, options: WildcardAdditionalOptions) -> Vec<Field> {
        let mut left_out = options.opt_exclude.map(excluded).unwrap_or_default();
        left_out.extend(
            options.opt_except.into_iter().flat_map(|it| [vec![it.first_element], it.additional_elements].concat()),
        );
        let mut rows = Rows::new(NodeId::NOTHING, self.without(fields, &left_out));
        for item in options.opt_replace.into_iter().flat_map(|replace| replace.items) {
            self.note_reference(&item.column_name, rows.find(&item.column_name.value).and_then(|it| it.origin), None);
            let node = self.expr("", item.expr);
            rows.assign(&item.column_name.value, node);
        }
        let mut fields = rows.fields().to_vec();
        let renames = match options.opt_rename {
            Some(RenameSelectItem::Single(one)) => vec![one],
            Some(RenameSelectItem::Multiple(several)) => several,
            None => Vec::new(),
        };
        for rename in renames {
            let old = rows.column(&rename.ident.value, self.script.nodes());
            self.note_reference(&rename.ident, old.origin, None);
            let new = Field::new(&rename.alias.value, old.node);
            match rows.position(&rename.ident.value) {
                Some(at) => fields[at] = new,
                None => fields.push(new),
            }
        }
        if let Some(pattern) = options.opt_ilike {
            let all = self.script.nodes().add(pattern.to_string(), fields.iter().map(|field| field.node));
            fields = vec![Field::unknown(all)];
        }
        fields
    }

    /// An aggregate or a window gives another value if a filter moves from inside its query to outside.
    fn tie_to_rows(&mut self, calls: &[(usize, Calls)], rows: NodeId, order: Option<NodeId>) {
        let mut fields = self.scope().output.fields().to_vec();
        for (at, calls) in calls {
            let inputs = [rows].into_iter().chain(order.filter(|_| calls.reads_order));
            fields[*at].node = self.script.nodes().with("over", fields[*at].node, inputs);
        }
        self.scope().output = Rows::new(rows, fields);
    }

    fn grouping(&mut self, select: &mut Select, mut rows: NodeId) -> NodeId {
        if self.scope().aliases != Aliases::First {
            self.scope().aliases = Aliases::AfterColumns;
        }
        match std::mem::replace(&mut select.group_by, GroupByExpr::All(Vec::new())) {
            GroupByExpr::Expressions(keys, modifiers) if keys.is_empty() && modifiers.is_empty() => {
                let aggregates = self.scope().all.aggregates;
                rows = if aggregates { self.script.nodes().add("one row", [rows]) } else { rows };
            }
            GroupByExpr::Expressions(keys, modifiers) => {
                let keys: Vec<_> = keys.into_iter().map(|key| self.shown_key("GROUP BY ", key, false)).collect();
                // The order of a ROLLUP's keys counts.
                let keys = if modifiers.is_empty() {
                    self.script.nodes().set("keys", keys)
                } else {
                    self.script.nodes().add("keys", keys)
                };
                let modifiers: Vec<_> = modifiers.into_iter().map(|it| self.clause("GROUP BY … ", it)).collect();
                rows = self.script.nodes().add("group", [rows, keys].into_iter().chain(modifiers));
            }
            all @ GroupByExpr::All(_) => {
                let scope = &self.scopes[self.scopes.len() - 1];
                let plain = scope
                    .output
                    .fields()
                    .iter()
                    .enumerate()
                    .filter(|(at, _)| scope.aggregated.binary_search(at).is_err());
                let keys = self.script.structure.nodes.set("keys", plain.map(|(_, field)| field.node));
                let is_plain = all == GroupByExpr::All(Vec::new());
                let modifiers = (!is_plain).then(|| self.clause("", all));
                rows = self.script.nodes().add("group", [rows, keys].into_iter().chain(modifiers));
            }
        }
        let generators = std::mem::take(&mut self.scope().generators);
        rows = self.script.nodes().with("generate", rows, generators);
        let order = if let [only] = &self.scope().bindings[..] { only.rows.order } else { None };
        for (prefix, filter) in [("HAVING ", select.having.take()), ("QUALIFY ", select.qualify.take())] {
            if let Some(filter) = filter.map(|filter| self.condition(prefix, filter)) {
                let order = order.filter(|_| self.scope().item.reads_order);
                rows = self.script.nodes().add(prefix, [rows, filter].into_iter().chain(order));
            }
        }
        rows
    }

    fn shown_key(&mut self, prefix: &str, key: Expr, prefers_alias: bool) -> NodeId {
        let text = format!("{prefix}{}", self.text.expression(&key));
        let line = self.line_of(&key);
        // Within ROLLUP and its kin a number may be a position too.
        let is_nested = matches!(key, Expr::Rollup(_) | Expr::Cube(_) | Expr::GroupingSets(_));
        let has_position = is_nested && text.split(['(', ',', ')']).any(|word| word.trim().parse::<u16>().is_ok());
        let row = has_position.then(|| self.scopes[self.scopes.len() - 1].output.row(self.script.nodes()));
        let node = self.key(key, prefers_alias);
        let node = self.script.nodes().with("positions", node, row);
        self.script.nodes().shown(node, text, line)
    }

    fn distinct(&mut self, distinct: Option<Distinct>, rows: NodeId) -> NodeId {
        let (keys, text): (Vec<_>, _) = match distinct {
            None | Some(Distinct::All) => return rows,
            Some(Distinct::On(keys)) => {
                (keys.into_iter().map(|key| self.shown_key("DISTINCT ON ", key, true)).collect(), None)
            }
            Some(Distinct::Distinct) => {
                (self.scope().output.fields().iter().map(|field| field.node).collect(), Some("DISTINCT"))
            }
        };
        let nodes = self.script.nodes();
        let keys = nodes.set("keys", keys);
        let node = nodes.add("distinct", [rows, keys]);
        text.map_or(node, |text| nodes.shown(node, text, self.select_line))
    }
}

fn excluded(exclude: ExcludeSelectItem) -> Vec<Ident> {
    let names = match exclude {
        ExcludeSelectItem::Single(one) => vec![one],
        ExcludeSelectItem::Multiple(several) => several,
    };
    names.iter().filter_map(|name| parts(name).pop().cloned()).collect()
}
