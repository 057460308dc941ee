//! A model: its connection, and the views and explores of the files that it includes, refined and extended.

use std::collections::BTreeMap;
use std::rc::Rc;

use lineage_model::{Sym, quoted};
use rustc_hash::{FxHashMap, FxHashSet};

use super::explore::Explore;
use super::parser::Item;
use super::project::{Files, Project};
use super::view::View;
use crate::support::ConnectionSettings;
use crate::support::bi::syntax::MAX_DEPTH;
use crate::support::bi::{Connection, Content};

/// A view or an explore, with all that refines it and all that it extends.
#[derive(Clone, Default)]
pub struct Definition {
    pub item: Item,
    /// The files and lines that it is made from. By these, two models are seen to mean the same.
    pub parts: Vec<(Sym, u32)>,
    /// Why some of it is not known.
    pub lack: Option<String>,
    /// It extends itself by way of others.
    is_circular: bool,
    /// The first of what it extends, in the end.
    pub ancestor: Option<String>,
}

pub struct Model<'a> {
    pub name: String,
    pub project: &'a Project,
    pub settings: &'a ConnectionSettings,
    pub connection: Connection,
    /// Its SQL quotes names as BigQuery's does, so what stands in double quotes is a string.
    pub uses_backticks: bool,
    pub views: BTreeMap<String, View>,
    pub explores: BTreeMap<String, Explore>,
    /// The views that explores join under other names, by those names.
    pub aliases: FxHashMap<String, String>,
    /// For each view that an explore joins, the first such explore and the view's name there.
    pub joined: FxHashMap<String, (String, String)>,
}

type ViewKey = (Vec<(Sym, u32)>, Vec<String>);

/// The views that earlier models have made assets of.
#[derive(Default)]
struct Known {
    by_parts: FxHashMap<ViewKey, View>,
    files: FxHashSet<usize>,
    names: FxHashSet<String>,
}

/// Adds the assets of a project's views and explores.
pub fn read_all<'a>(
    files: &Files,
    project: &'a Project,
    settings: &'a ConnectionSettings,
    content: &mut Content,
) -> Vec<Model<'a>> {
    let mut named: Vec<_> =
        project.files.iter().filter_map(|place| Some((files.all[*place].model_name()?, *place))).collect();
    named.sort_unstable();
    let mut known = Known::default();
    let mut models = Vec::new();
    for (name, place) in named {
        let mut order = Vec::new();
        files.add_with_includes(place, project, &mut FxHashSet::default(), &mut order);
        known.files.extend(&order);
        let roots: Vec<_> = order.iter().map(|place| &files.all[*place].root).collect();
        let label = roots.iter().rev().find_map(|root| root.get("connection")).unwrap_or_default();
        let connection = Connection::default().labelled(&project.fill_in(label)).with_settings(settings);
        let mut model = Model::new(name, project, settings, connection);
        model.read(&roots, &mut known, false, content);
        models.push(model);
    }
    // Views that no model includes still read tables. A project for others to import has nothing else.
    if project.files.iter().any(|place| !known.files.contains(place) && files.all[*place].root.child("view").is_some())
    {
        let mut order = Vec::new();
        let mut seen = FxHashSet::default();
        for place in &project.files {
            files.add_with_includes(*place, project, &mut seen, &mut order);
        }
        let roots: Vec<_> = order.iter().map(|place| &files.all[*place].root).collect();
        let shared = models
            .first()
            .map(|first| &first.connection)
            .filter(|it| models.iter().all(|model| model.connection == **it));
        let connection = shared.cloned().unwrap_or_else(|| Connection::default().with_settings(settings));
        let mut rest = Model::new(&project.name, project, settings, connection);
        rest.read(&roots, &mut known, !models.is_empty(), content);
        models.push(rest);
    }
    models
}

impl<'a> Model<'a> {
    fn new(name: &str, project: &'a Project, settings: &'a ConnectionSettings, connection: Connection) -> Self {
        let (views, explores, aliases, joined) = Default::default();
        Self {
            name: name.into(),
            project,
            settings,
            connection,
            uses_backticks: false,
            views,
            explores,
            aliases,
            joined,
        }
    }

    /// With `is_leftover`, only the views that no model has had become assets.
    fn read(&mut self, roots: &[&Item], known: &mut Known, is_leftover: bool, content: &mut Content) {
        for (name, definition) in definitions(roots, "explore").into_iter().filter(|(_, it)| !is_abstract(&it.item)) {
            let explore =
                Explore::new(content.new_name(&self.project.name, &format!("{}/{name}", self.name)), definition);
            for join in &explore.joins {
                self.aliases.entry(join.alias.clone()).or_insert_with(|| join.view.clone());
                self.joined.entry(join.view.clone()).or_insert_with(|| (name.clone(), join.alias.clone()));
            }
            self.explores.insert(name, explore);
        }
        let views = definitions(roots, "view");
        let extended: FxHashSet<_> =
            roots.iter().flat_map(|root| root.all("view")).flat_map(|view| view.list("extends")).collect();
        let mut new = Vec::new();
        for (name, definition) in views {
            let item = &definition.item;
            let table = item.get("sql_table_name").or_else(|| item.child("derived_table")?.get("sql"));
            self.uses_backticks |= table.is_some_and(|table| self.project.fill_in(table).contains('`'));
            let has_table = table.is_some() || item.child("derived_table").is_some();
            let is_only_extended = is_abstract(item) || (!has_table && extended.contains(name.as_str()));
            if is_only_extended && !definition.is_circular && !self.joined.contains_key(&name) {
                continue;
            }
            let key = (definition.parts.clone(), if is_leftover { Vec::new() } else { self.connection.labels.clone() });
            let earlier =
                known.by_parts.iter().filter(|_| is_leftover).map(|(_, view)| view).filter(|view| view.id == name);
            let earlier = earlier.min_by_key(|view| &view.name).or(known.by_parts.get(&key)).cloned();
            let view = earlier.unwrap_or_else(|| {
                let object =
                    if known.names.insert(name.clone()) { name.clone() } else { format!("{name} ({})", self.name) };
                new.push(name.clone());
                View::new(&name, content.new_name(&self.project.name, &object), definition, self.project)
            });
            known.by_parts.insert(key, view.clone());
            self.views.insert(name, view);
        }
        for explore in self.explores.values_mut() {
            explore.settle_base(&self.views);
        }
        for name in new {
            self.add_view(&self.views[&name], content);
        }
        if is_leftover {
            self.explores.clear();
        }
        let datagroups = roots.iter().flat_map(|root| root.all("datagroup")).filter(|_| !is_leftover);
        for block in datagroups.map(Rc::as_ref).chain(self.explores.values().map(Explore::block)) {
            self.add_triggers(&format!("{}/{}", self.name, block.value), block, content);
        }
        content.nodes.extend(self.explores.values().map(|explore| explore.node(self)));
    }
}

fn is_abstract(item: &Item) -> bool {
    item.get("extension") == Some("required")
}

/// Of one kind, by name.
fn definitions(roots: &[&Item], kind: &'static str) -> BTreeMap<String, Definition> {
    let part = |item: &Item| (item.place.file.clone(), item.place.line);
    let (refinements, bases): (Vec<&Rc<Item>>, Vec<_>) =
        roots.iter().flat_map(|root| root.all(kind)).partition(|it| it.value.starts_with('+'));
    let definition = |item: &Item| Definition { item: item.clone(), parts: vec![part(item)], ..Definition::default() };
    let mut refined: BTreeMap<_, _> = bases.into_iter().map(|item| (item.value.clone(), definition(item))).collect();
    for refinement in refinements {
        let name = &refinement.value[1..];
        let base = refined.entry(name.into()).or_insert_with(|| Definition {
            item: Item { value: name.into(), place: refinement.place.clone(), ..Item::default() },
            lack: Some(missing(kind, name)),
            ..Definition::default()
        });
        base.item.overlay(refinement);
        base.parts.push(part(refinement));
    }
    let mut extender = Extender { kind, refined: &refined, done: BTreeMap::new(), open: Vec::new() };
    for name in refined.keys() {
        // It fails only for a base, and then says so in the definition.
        let _ = extender.extend(name);
    }
    extender.done
}

pub fn missing(kind: &str, name: &str) -> String {
    format!("the {kind} {} is defined in no file that the model includes; it may be of another project", quoted(name))
}

struct Extender<'a> {
    kind: &'a str,
    refined: &'a BTreeMap<String, Definition>,
    done: BTreeMap<String, Definition>,
    /// Those that wait for their bases.
    open: Vec<&'a str>,
}

impl<'a> Extender<'a> {
    fn extend(&mut self, name: &'a str) -> Result<(), String> {
        if self.done.contains_key(name) {
            return Ok(());
        }
        let own = self.refined.get(name).ok_or_else(|| missing(self.kind, name))?;
        if self.open.contains(&name) || self.open.len() == MAX_DEPTH {
            return Err(format!("the {} {} extends itself, or too many others", self.kind, quoted(name)));
        }
        self.open.push(name);
        let mut whole = Definition { item: Item { children: Vec::new(), ..own.item.clone() }, ..own.clone() };
        for base in own.item.list("extends") {
            match self.extend(base).map(|()| &self.done[base]) {
                Ok(extended) => {
                    whole.item.overlay(&extended.item);
                    whole.parts = lineage_model::into_set(whole.parts.iter().chain(&extended.parts).cloned());
                    whole.lack = whole.lack.or(extended.lack.clone());
                    whole.ancestor = extended.ancestor.clone().or(Some(base.into()));
                }
                Err(why) => {
                    whole.is_circular |= self.open.contains(&base);
                    whole.lack = Some(why);
                }
            }
        }
        whole.item.children.retain(|child| !matches!(&*child.key, "extension" | "extends"));
        whole.item.overlay(&own.item);
        self.open.pop();
        self.done.insert(name.into(), whole);
        Ok(())
    }
}
