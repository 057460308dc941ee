//! A report as assets: each visual is a chart, and each page and the report itself a dashboard.

mod fields;
mod layout;

use std::collections::BTreeSet;

use lineage_model::{AssetKind, Presence, Sym, TableName, Transform, same_without_case};
use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use self::fields::{FieldFinder, aliases_of};
pub use self::layout::Layout;
use self::layout::{Page, Visual};
use super::dax::Names;
use super::model::Model;
use crate::support::bi::{Content, Field, Formula, Node, Trace};
use crate::support::json::{members, text};

pub struct ReportReader<'a> {
    model: &'a Model<'a>,
    finder: FieldFinder<'a>,
    layout: &'a Layout,
    /// The places of the model's tables.
    places: FxHashMap<TableName, usize>,
    /// What each measure reads, by its table's place and its name.
    measures: FxHashMap<(usize, Sym), Trace>,
}

impl<'a> ReportReader<'a> {
    /// `tables` are the model's, in its order.
    pub fn new(layout: &'a Layout, model: &'a Model<'a>, tables: &[Node]) -> Self {
        let places = (0..model.tables.len()).map(|place| (model.asset(place).name, place)).collect();
        let measures = tables.iter().enumerate().flat_map(|(place, table)| {
            let measures = table.fields.iter().filter(|field| field.data_type.as_deref() == Some("measure"));
            measures.map(move |measure| ((place, Sym::new(&measure.name)), measure.trace()))
        });
        Self {
            model,
            finder: FieldFinder::new(model, &layout.extensions),
            layout,
            places,
            measures: measures.collect(),
        }
    }

    pub fn add_to(&self, content: &mut Content, title: &str) {
        let mut report =
            Node::new(content.new_name("report", title), AssetKind::Dashboard, title, self.layout.place.clone());
        let filters = self.filters(&self.layout.filters);
        for page in &self.layout.pages {
            let name = content.new_name("page", &format!("{}/{}", report.name.parts().object, page.title));
            let mut node = Node::new(name, AssetKind::Dashboard, &page.title, page.place.clone());
            let visuals = self.visuals(page, &node.name.parts().object, &filters, content);
            for visual in &visuals {
                node.show(visual);
            }
            if !visuals.is_empty() {
                report.show(&node);
                content.nodes.extend(visuals.into_iter().chain([node]));
            }
        }
        if !report.needs.is_empty() {
            content.nodes.push(report);
        }
    }

    fn visuals(&self, page: &Page, path: &str, of_report: &[Formula], content: &mut Content) -> Vec<Node> {
        let mut shown: Vec<_> = page.visuals.iter().map(|visual| (visual, self.fields(visual))).collect();
        shown.retain(|(_, fields)| !fields.is_empty());
        // So that of two visuals with one title, the same one has the plain name each time.
        shown.sort_by_key(|(visual, _)| &visual.id);
        let slicers = shown.iter().filter(|(visual, _)| visual.is_slicer());
        let slicers: Vec<_> =
            slicers.flat_map(|(visual, fields)| fields.iter().map(|field| (&visual.id, field))).collect();
        let of_page = [of_report, &self.filters(&page.filters)].concat();
        let node = |(visual, fields): &(&Visual, Vec<Field>)| {
            let title = visual.title().unwrap_or_else(|| usual_title(visual, fields));
            let name = content.new_name("visual", &format!("{path}/{title}"));
            let mut node = Node::new(name, AssetKind::Chart, &title, visual.place.clone());
            node.properties = Some(json!({ "visualType": visual.kind(), "id": visual.id }));
            node.fields.clone_from(fields);
            node.conditions = [&of_page[..], &self.own_conditions(visual, fields)].concat();
            let tables = self.tables_behind(fields.iter().map(Field::trace).collect());
            for (slicer, field) in slicers.iter().filter(|(slicer, _)| **slicer != visual.id) {
                let is_off = page.unfiltered.iter().any(|(from, to)| from == *slicer && *to == visual.id);
                if !is_off && self.filters_any(&field.trace(), &tables) {
                    node.conditions.push(Formula::new(
                        &format!("slicer on [{}]", field.name),
                        field.trace().used_in(Transform::Filter),
                    ));
                }
            }
            let keys = self.keys(&node, &tables);
            node.conditions.push(Formula::new("relationship", keys));
            node
        };
        shown.iter().map(node).collect()
    }

    /// Those that it shows, and those that its text or its colours follow.
    fn fields(&self, visual: &Visual) -> Vec<Field> {
        let body = &visual.body;
        let roles = body["query"]["queryState"].as_object().into_iter().flat_map(|roles| roles.values());
        let of_folder = roles.clone().flat_map(|role| members(&role["projections"]));
        let of_folder = of_folder.map(|it| (&it["field"], text(&it["displayName"]), text(&it["nativeQueryRef"])));
        let of_file = members(&body["prototypeQuery"]["Select"]).iter().map(|it| {
            let label = text(&it["Name"]).and_then(|name| text(&body["columnProperties"][name]["displayName"]));
            (it, label, text(&it["NativeReferenceName"]))
        });
        let projections: Vec<_> = of_folder.chain(of_file).collect();
        let aliases = aliases_of(&body["prototypeQuery"]);
        let mut fields = Vec::new();
        let mut operands = Vec::new();
        for (json, label, reference) in &projections {
            let mut found = self.finder.find(json, &aliases);
            if let [only] = &mut found[..] {
                operands.push(Field { name: reference.unwrap_or(&only.name).into(), ..only.clone() });
                only.name = label.unwrap_or(&only.name).into();
            }
            fields.extend(found);
        }
        for (json, ..) in &projections {
            let calculation = self.finder.visual_calculation(&json["NativeVisualCalculation"], &operands);
            operands.extend(calculation.clone());
            fields.extend(calculation);
        }
        let parameters = roles.map(|role| &role["fieldParameters"]).chain([&body["queryFieldParametersByRole"]]);
        let formats = formats_in_use(body);
        for field in parameters.chain(formats).flat_map(|json| self.finder.find(json, &aliases)) {
            let columns = |field: &Field| field.trace().with(|read| read.transform = Transform::Identity);
            if !fields.iter().any(|shown| columns(shown) == columns(&field)) {
                fields.push(field);
            }
        }
        // A slicer is there to filter, and yet it shows its values. As a condition it is indirect, and passes classes on.
        for formula in fields.iter_mut().flat_map(|field| &mut field.formulas).filter(|_| visual.is_slicer()) {
            formula.trace = std::mem::take(&mut formula.trace).used_in(Transform::Conditional);
        }
        fields
    }

    fn filters(&self, filters: &Value) -> Vec<Formula> {
        let condition = |filter: &Value| {
            let fields = self.finder.find(filter, &[]);
            let trace = fields.iter().map(Field::trace).collect::<Trace>().used_in(Transform::Filter);
            // A card on which nothing is set may outlive its field, and does no harm.
            let trace = if is_set(filter) {
                trace
            } else {
                Trace { reads: trace.at_most(Presence::Optional).reads, ..Trace::default() }
            };
            Some(Formula::new(&format!("filter on [{}]", fields.first()?.name), trace))
        };
        members(filters).iter().filter_map(condition).collect()
    }

    fn own_conditions(&self, visual: &Visual, shown: &[Field]) -> Vec<Formula> {
        // Each field that is shown has a card in the filter pane, set or not.
        let is_in_use = |filter: &&Value| {
            let is_shown = |field: &Field| {
                shown.iter().any(|own| same_without_case(&own.name, &field.name) || own.trace() == field.trace())
            };
            is_set(filter) || !self.finder.find(filter, &[]).iter().all(is_shown)
        };
        let mut conditions = self.filters(&members(&visual.filters).iter().filter(is_in_use).cloned().collect());
        let query = &visual.body["prototypeQuery"];
        let order = self.finder.find(&query["OrderBy"], &aliases_of(query));
        let order = order.iter().map(Field::trace).chain([self.finder.trace(&visual.body["query"]["sortDefinition"])]);
        let mut order = order.collect::<Trace>().used_in(Transform::Sort);
        let shown: Trace = shown.iter().map(Field::trace).collect();
        order
            .reads
            .retain(|read| !shown.reads.iter().any(|own| (&own.tables, &own.column) == (&read.tables, &read.column)));
        conditions.push(order.into());
        conditions
    }

    /// The tables whose rows these fields come from. For a measure, those are what its DAX reads.
    fn tables_behind(&self, trace: Trace) -> BTreeSet<usize> {
        let mut tables = BTreeSet::new();
        let mut seen = BTreeSet::new();
        let mut open = Vec::from_iter(&trace.reads);
        while let Some(read) = open.pop() {
            let Some(&table) = read.tables.first().and_then(|table| self.places.get(&table.name)) else { continue };
            match read.column.clone().and_then(|column| self.measures.get_key_value(&(table, column))) {
                Some((key, measure)) if seen.insert(key) => open.extend(&measure.reads),
                Some(_) => {}
                None => drop(tables.insert(table)),
            }
        }
        tables
    }

    /// Without the model, a slicer is taken to filter its whole page.
    fn filters_any(&self, slicer: &Trace, tables: &BTreeSet<usize>) -> bool {
        let reaches = |own: &usize| self.model.filtered_by(*own).keys().any(|table| tables.contains(table));
        self.model.tables.is_empty() || self.tables_behind(slicer.clone()).iter().any(reaches)
    }

    /// Those of the relationships by which its fields and filters reach the tables that it shows.
    fn keys(&self, visual: &Node, shown: &BTreeSet<usize>) -> Trace {
        let filtering = self.tables_behind(visual.conditions.iter().map(|condition| condition.trace.clone()).collect());
        let from = |table: &usize| {
            let reached = self.model.filtered_by(*table);
            shown.iter().map(|target| self.model.keys_to(&reached, *target)).collect::<Trace>()
        };
        filtering.union(shown).map(from).collect()
    }
}

/// The filter of a drill-through or a tooltip page is set by whoever comes to the page.
fn is_set(filter: &Value) -> bool {
    /// As `report.json` has it.
    const DRILLTHROUGH: u8 = 5;
    !filter["filter"].is_null() || filter["howCreated"] == "Drillthrough" || filter["howCreated"] == DRILLTHROUGH
}

/// Much as Power BI titles a visual that has no title of its own.
fn usual_title(visual: &Visual, fields: &[Field]) -> String {
    const MAX_NAMES: usize = 3;
    let mut names: Vec<_> = fields.iter().map(|field| field.name.as_str()).collect();
    names.dedup();
    let more = if names.len() > MAX_NAMES { ", …" } else { "" };
    // A visual from the marketplace has a long id after its name.
    let kind = visual.kind().split(|c: char| c.is_ascii_digit()).next().unwrap_or_default();
    format!("{kind} of {}{more}", names[..names.len().min(MAX_NAMES)].join(", "))
}

/// The format of a field stays in the file when the field leaves the visual.
fn formats_in_use(body: &Value) -> impl Iterator<Item = &Value> {
    let roles = body["query"]["queryState"].as_object().into_iter().flat_map(|roles| roles.values());
    let of_folder = roles.flat_map(|role| members(&role["projections"])).map(|projection| &projection["queryRef"]);
    let shown: Vec<_> =
        of_folder.chain(members(&body["prototypeQuery"]["Select"]).iter().map(|it| &it["Name"])).collect();
    let groups = ["objects", "visualContainerObjects", "vcObjects"].into_iter().filter_map(|key| body[key].as_object());
    groups.flat_map(|group| group.values()).flat_map(members).filter(move |format| {
        let field = &format["selector"]["metadata"];
        field.is_null() || shown.contains(&field)
    })
}
