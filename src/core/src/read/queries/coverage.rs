//! Where the chain from source to dashboard breaks, and what would mend each break.
//!
//! Whether an asset has a writer or reaches a source is judged on the whole graph. Only visible things are named.

use lineage_model::{AssetId, AssetKind, DenseId, Direction, Pattern, TaskId, Tier, into_set, quoted};

use crate::analysis::coverage::{fed_by_a_source, is_root, is_table, is_tagged_source, namesakes};
use crate::analysis::impact::lacks_column_lineage;
use crate::graph::{Graph, Records};
use crate::read::view::{About, Authorized, Key, Keyed, Listing, Page, Paging, ReadError, View, VisibilityFilter};

/// The gravest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum GapKind {
    NoSource,
    ProbablySame,
    SqlNotUnderstood,
    NoWriter,
    NoColumnLineage,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct CoverageGap {
    kind: GapKind,
    asset: Option<AssetId>,
    other: Option<AssetId>,
    task: Option<TaskId>,
    /// What the analyser said.
    detail: String,
}

impl About for CoverageGap {
    type Subject = ((Option<AssetId>, Option<AssetId>), Option<TaskId>);

    fn subject(&self) -> Self::Subject {
        ((self.asset, self.other), self.task)
    }
}

impl Keyed for CoverageGap {
    fn key<'a>(&'a self, graph: &'a Graph) -> Key<'a> {
        let name = |asset: Option<AssetId>| asset.map_or("", |asset| graph.asset(asset).name.as_str());
        let [task, namespace, ..] = self.task.as_ref().map_or([""; 5], |task| task.key(graph).0);
        Key::of([name(self.asset), name(self.other), task, namespace, &self.detail])
    }
}

impl Authorized<CoverageGap> {
    pub fn kind(&self) -> GapKind {
        self.item.kind
    }

    pub fn asset(&self) -> Option<Authorized<AssetId>> {
        self.view.asset_by_id(self.item.asset?)
    }

    pub fn other(&self) -> Option<Authorized<AssetId>> {
        self.view.asset_by_id(self.item.other?)
    }

    pub fn task(&self) -> Option<Authorized<TaskId>> {
        self.view.task_by_id(self.item.task?)
    }

    pub fn message(&self) -> String {
        let [asset, other] =
            [self.asset(), self.other()].map(|it| it.map(|it| quoted(it.name().as_str())).unwrap_or_default());
        match self.item.kind {
            GapKind::NoSource => format!("{asset} reaches no source"),
            GapKind::ProbablySame => format!("{asset} is probably {other}"),
            GapKind::SqlNotUnderstood => self.item.detail.clone(),
            GapKind::NoWriter => format!("nobody is known to write {asset}"),
            GapKind::NoColumnLineage => format!("nothing says which columns of {other} reach {asset}"),
        }
    }

    pub fn fix(&self) -> &'static str {
        match self.item.kind {
            GapKind::NoSource => {
                "see where `lineage upstream` ends, and import what writes that table or tag it `source`"
            }
            GapKind::ProbablySame => {
                "import again with --catalog and --schema, add a [[catalog]] setting, or join them with assetAliasAdd"
            }
            GapKind::SqlNotUnderstood if self.item.detail.contains("--") => "import it again as the message says",
            GapKind::SqlNotUnderstood => {
                "give its tables' columns with `lineage import columns`, check --dialect, or state its edges with `lineage import csv`"
            }
            GapKind::NoWriter => "import its writer with `lineage import query-log` or `sql`, or tag it `source`",
            GapKind::NoColumnLineage => {
                "import the task's SQL and its inputs' columns, or state the columns with `lineage import csv`"
            }
        }
    }
}

impl View {
    /// The gravest kind first, then by name. `pattern` narrows it to the gaps of some assets and of their writers.
    pub fn coverage(
        &self,
        kinds: Option<&[GapKind]>,
        pattern: Option<&Pattern>,
        paging: Paging<'_>,
    ) -> Result<Page<CoverageGap>, ReadError> {
        self.page(("coverage", (kinds, pattern)), paging, |view| {
            let graph = &**view.graph();
            let visibility = VisibilityFilter::new(view);
            let mut assets = view.all_assets(paging.cancellation)?;
            assets.retain(|id| graph.asset(*id).dropped_at().is_none());
            let is_wanted = |id: &AssetId| {
                pattern.is_none_or(|pattern| graph.naming().matches(pattern, &graph.asset(*id).name.parts()))
            };
            let gap =
                |kind, asset, other| CoverageGap { kind, asset: Some(asset), other, task: None, detail: String::new() };

            let is_fed = fed_by_a_source(graph);
            let mut gaps = Vec::new();
            for (iteration, id) in assets.iter().copied().filter(is_wanted).enumerate() {
                paging.cancellation.check_at(iteration)?;
                let kind = graph.asset(id).kind();
                let tier = graph.asset(id).tier();
                if (tier == Tier::Core || kind == AssetKind::Dashboard) && !is_fed[id.index()] {
                    gaps.push(gap(GapKind::NoSource, id, None));
                }
                if is_table(kind)
                    && is_root(graph, id)
                    && graph.producers(id).is_empty()
                    && !is_tagged_source(graph, id)
                {
                    gaps.push(gap(GapKind::NoWriter, id, None));
                }
                // A dashboard has no columns of its own, and neither has a metric.
                let has_columns = !matches!(kind, AssetKind::Dashboard | AssetKind::Metric);
                let inputs = graph.next_assets(id, Direction::Upstream).iter().copied();
                let untraced = inputs.filter(|from| {
                    has_columns
                        && *from != id
                        && visibility.shows(*from)
                        && lacks_column_lineage(graph, *from, id)
                        && graph.is_blind_hop(*from, id)
                });
                gaps.extend(untraced.map(|from| gap(GapKind::NoColumnLineage, id, Some(from))));
            }
            let pairs = namesakes(graph, assets.iter().copied().filter(|id| is_table(graph.asset(*id).kind())));
            let pairs = pairs.into_iter().filter(|(one, other)| is_wanted(one) || is_wanted(other));
            gaps.extend(pairs.map(|(one, other)| gap(GapKind::ProbablySame, one, Some(other))));

            let unclear =
                graph.task_records().filter(|(id, task)| !task.gaps().is_empty() && visibility.shows_task(*id));
            for (id, task) in unclear {
                if pattern.is_none()
                    || task.outputs().iter().any(|output| visibility.shows(*output) && is_wanted(output))
                {
                    gaps.extend(view.sql_gaps(id));
                }
            }
            gaps.retain(|gap| kinds.is_none_or(|kinds| kinds.contains(&gap.kind)));
            Ok(Listing::ranked(into_set(gaps).into_iter().map(|gap| (gap.kind as u64, gap))))
        })
    }

    fn sql_gaps(&self, task: TaskId) -> impl Iterator<Item = CoverageGap> {
        self.gaps_of_task(task).into_iter().map(move |finding| {
            let line = finding.diagnostic.line.map(|line| format!("line {line}: ")).unwrap_or_default();
            let detail = format!("{line}{}", finding.diagnostic.message);
            CoverageGap { kind: GapKind::SqlNotUnderstood, asset: None, other: None, task: Some(task), detail }
        })
    }
}
