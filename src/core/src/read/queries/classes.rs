//! Classes as a viewer sees them. They are worked out on the whole graph; only their hidden reasons are withheld.

use lineage_model::{
    AssetId, Class, ClassMark, ClassSetting, ColumnId, DenseId, Facts, Field, Pattern, Standing, into_set,
};

use super::Route;
use crate::analysis::classes::{Violation, violations};
use crate::graph::{Cancellation, Graph, Place, Records};
use crate::plan::Authority;
use crate::read::view::{About, Authorized, Key, Keyed, Listing, Page, Paging, ReadError, View, VisibilityFilter};

/// One class at one column or whole asset.
#[derive(Clone)]
pub struct Classification {
    place: Place,
    class: Class,
    standing: Standing,
}

impl About for Classification {
    type Subject = Place;

    fn subject(&self) -> Self::Subject {
        self.place
    }
}

impl Keyed for Classification {
    fn key<'a>(&'a self, graph: &'a Graph) -> Key<'a> {
        let (asset, column) = self.place;
        Key::of([graph.asset(asset).name.as_str(), column.map_or("", |id| &graph.column(id).name), &self.class.0])
    }
}

#[derive(Clone, Debug, Hash)]
pub struct ClassFilter {
    pub class: Option<Class>,
    pub pattern: Option<Pattern>,
    pub with_overrides: bool,
}

/// Who may select a column.
pub struct Access {
    /// None where everyone may.
    pub groups: Option<Vec<String>>,
    /// The classes that narrow it, each with its groups.
    pub restrictions: Vec<(Authorized<Classification>, Vec<String>)>,
    pub viewer_may_select: bool,
}

impl View {
    pub fn class_settings(&self) -> &[ClassSetting] {
        &self.graph().policy().classes
    }

    /// Those of the asset and of its visible columns, overrides too.
    fn classifications_in(&self, asset: AssetId) -> impl Iterator<Item = Classification> {
        let all = self.graph().standings(asset).into_iter();
        all.map(move |((column, class), standing)| Classification { place: (asset, column), class, standing })
            .filter(|found| self.shows_place(found.place))
    }

    fn classifications_at(&self, place: Place, overrides: bool) -> Vec<Authorized<Classification>> {
        let graph = self.graph();
        let (asset, column) = place;
        let marks = graph.asset(asset).extras().marks.iter().filter(|mark| mark.column == column);
        let found = |class: &Class, standing| self.authorize(Classification { place, class: class.clone(), standing });
        if overrides {
            let classes = into_set(marks.filter(|mark| mark.overrides).map(|mark| &mark.class));
            return classes.into_iter().filter_map(|class| found(class, Standing::Overridden)).collect();
        }
        let held = graph.holdings_at(place).iter().filter_map(|((_, class), distance)| {
            let is_set = || marks.clone().any(|mark| mark.class == *class);
            found(
                class,
                distance.inheritance().unwrap_or_else(|| if is_set() { Standing::Set } else { Standing::Tagged }),
            )
        });
        held.collect()
    }

    /// By asset, column and class.
    pub fn classifications(&self, filter: &ClassFilter, paging: Paging<'_>) -> Result<Page<Classification>, ReadError> {
        self.page(("classifications", filter), paging, |view| {
            let graph = view.graph();
            let visibility = VisibilityFilter::new(view);
            paging.cancellation.check_size(graph.asset_count())?;
            let has_any = |id: &AssetId| {
                let is_marked = || graph.try_asset(*id).is_some_and(|asset| !asset.extras().marks.is_empty());
                !graph.holdings(*id).is_empty() || (filter.with_overrides && is_marked())
            };
            let assets = (0..graph.asset_count()).map(AssetId::from_index).filter(has_any);
            let assets = assets.filter(|id| graph.exists(*id) && visibility.shows(*id));
            let all = assets.flat_map(|id| view.classifications_in(id));
            Ok(Listing::by_key(all.filter(|found| filter.passes(graph, found))))
        })
    }

    /// How many visible assets and columns have this tag, in any case.
    pub fn tag_count(&self, tag: &str, cancellation: &Cancellation) -> Result<usize, ReadError> {
        let has_tag = |facts: &Facts| facts.lists(Field::Tags, tag.trim());
        let mut count = 0;
        for (iteration, id) in self.all_assets(cancellation)?.into_iter().enumerate() {
            cancellation.check_at(iteration)?;
            let asset = self.graph().asset(id);
            let tagged = asset.columns.present().filter(|column| has_tag(column.facts()));
            count += usize::from(has_tag(&asset.facts)) + tagged.filter(|it| self.may_read_column(it.id)).count();
        }
        Ok(count)
    }

    /// Certain ones first, then by asset.
    pub fn violations(&self, paging: Paging<'_>) -> Result<Page<Violation>, ReadError> {
        self.page(("violations", ()), paging, |view| {
            Ok(view.list_violations(violations(view.graph(), paging.cancellation)?))
        })
    }

    pub(in crate::read) fn list_violations(&self, violations: Vec<Violation>) -> Listing<Violation> {
        let visible = violations.into_iter().filter(|violation| self.may_read(violation.asset));
        Listing::ranked(visible.map(|found| (u64::from(found.uncertain) << 32 | found.rule as u64, found)))
    }
}

impl ClassFilter {
    fn passes(&self, graph: &Graph, found: &Classification) -> bool {
        let (asset, column) = found.place;
        let matches = |pattern: &Pattern| {
            graph.naming().matches(pattern, &graph.asset(asset).name.parts())
                && column.map_or(!pattern.names_columns(), |id| pattern.matches_column(&graph.column(id).name))
        };
        (self.with_overrides || found.standing != Standing::Overridden)
            && self.class.as_ref().is_none_or(|class| *class == found.class)
            && self.pattern.as_ref().is_none_or(matches)
    }
}

impl Authorized<AssetId> {
    /// The classes on the asset as a whole, or else the overrides there.
    pub fn classifications(&self, overrides: bool) -> Vec<Authorized<Classification>> {
        self.view.classifications_at((self.item, None), overrides)
    }

    /// The classes of the asset and of its visible columns.
    pub fn classes(&self) -> Vec<&Class> {
        let holdings = self.graph().holdings(self.item).iter();
        into_set(holdings.filter(|((column, _), _)| self.view.shows_place((self.item, *column))).map(|(at, _)| &at.1))
    }
}

impl Authorized<ColumnId> {
    /// Its classes, or else its overrides.
    pub fn classifications(&self, overrides: bool) -> Vec<Authorized<Classification>> {
        self.view.classifications_at((self.asset().item, Some(self.item)), overrides)
    }

    /// An uncertain class restricts as much as any other.
    pub fn access(&self) -> Access {
        let policy = self.graph().policy();
        let classes = self.classifications(false);
        let groups = policy.groups_of_all(classes.iter().map(Authorized::class));
        let restrictions: Vec<_> = classes
            .into_iter()
            .filter_map(|found| policy.groups_of(found.class()).map(|to| (found, to.to_vec())))
            .collect();
        let viewer_may_select = restrictions.iter().all(|(_, groups)| self.view.permissions().may_select(Some(groups)));
        Access { groups, restrictions, viewer_may_select }
    }
}

impl Authorized<Classification> {
    pub fn class(&self) -> &Class {
        &self.item.class
    }

    pub fn standing(&self) -> Standing {
        self.item.standing
    }

    pub fn asset(&self) -> Authorized<AssetId> {
        self.subject().first()
    }

    pub fn column(&self) -> Option<Authorized<ColumnId>> {
        self.subject().second().transpose()
    }

    /// What a person said at this very place.
    pub fn mark(&self) -> Option<&ClassMark> {
        let Classification { place: (asset, column), class, .. } = &self.item;
        self.graph().asset(*asset).extras().marks.iter().find(|mark| mark.column == *column && mark.class == *class)
    }

    /// Where the class is stated, and its route from there. None if it is not inherited, or every such place is hidden.
    pub fn cause(&self, cancellation: &Cancellation) -> Result<Option<(Authorized<Classification>, Route)>, ReadError> {
        let view = &self.view;
        let Classification { place, class, standing } = &self.item;
        if !matches!(standing, Standing::Inherited | Standing::Uncertain) {
            return Ok(None);
        }
        let found = view.class_origin(*place, class, *standing == Standing::Uncertain, cancellation)?;
        let stated_at = |origin| view.classifications_at(origin, false).into_iter().find(|it| it.class() == class);
        Ok(found.and_then(|(origin, route)| Some((stated_at(origin)?, route))))
    }
}

impl About for Violation {
    type Subject = AssetId;

    fn subject(&self) -> Self::Subject {
        self.asset
    }
}

impl Keyed for Violation {
    fn key<'a>(&'a self, graph: &'a Graph) -> Key<'a> {
        self.asset.key(graph)
    }
}

impl Authorized<Violation> {
    pub fn classes(&self) -> &[Class] {
        &self.item.classes
    }

    pub fn reason(&self) -> &str {
        &self.graph().policy().forbids[self.item.rule].reason
    }

    pub fn asset(&self) -> Authorized<AssetId> {
        self.subject()
    }

    /// The visible ones, by name.
    pub fn columns(&self) -> Vec<Authorized<ColumnId>> {
        let mut columns: Vec<_> = self.item.columns.iter().filter_map(|id| self.view.column_by_id(*id)).collect();
        columns.sort_by(|a, b| a.item.key(self.graph()).cmp(&b.item.key(self.graph())));
        columns
    }

    pub fn is_uncertain(&self) -> bool {
        self.item.uncertain
    }
}
