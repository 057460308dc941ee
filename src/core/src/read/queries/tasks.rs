//! Tasks and their code as a viewer sees them.

use lineage_model::{
    AssetId, CodeKey, CodeVersion, Facts, Flow, Task, TaskId, TaskKind, TaskName, Timestamp, fold, into_set,
};

use crate::graph::{Cancellation, Graph, Query, Records};
use crate::plan::Authority;
use crate::read::view::{Authorized, Key, Keyed, Listing, Owner, Page, Paging, ReadError, View, VisibilityFilter};

impl Keyed for TaskId {
    fn key<'a>(&'a self, graph: &'a Graph) -> Key<'a> {
        let name = &graph.task(*self).name;
        Key::of([&name.name, &name.namespace])
    }
}

impl Owner for TaskId {
    fn in_earlier(&self, graph: &Graph) -> Option<Self> {
        graph.try_task(*self).filter(|task| task.exists()).map(|_| *self)
    }
}

impl VisibilityFilter<'_> {
    /// Whether the viewer may know of the task, whether or not it still exists.
    pub fn may_know_task(&self, id: TaskId) -> bool {
        let graph = self.view.graph();
        let permissions = self.view.permissions();
        let task = graph.task(id);
        if task.name.is_anonymous() {
            return false;
        }
        if permissions.reads_everything() {
            return true;
        }
        if let Some(shown) = self.shown_by_assets(task) {
            return shown;
        }
        // A task that names no asset is a workflow, visible with any child, or else only to those who report it.
        let mut pending = vec![id];
        let mut seen = rustc_hash::FxHashSet::default();
        let mut has_lineage = false;
        while let Some(parent) = pending.pop() {
            for child in graph.children(parent).iter().filter(|child| seen.insert(**child)) {
                let record = graph.task(*child);
                match self.shown_by_assets(record).filter(|_| record.exists() || !task.exists()) {
                    Some(true) => return true,
                    Some(false) => has_lineage = true,
                    None => pending.push(*child),
                }
            }
        }
        !has_lineage && permissions.may_report(&task.name.namespace)
    }

    /// Tasks are often named after what they write, so one output must be visible; without any, one input.
    /// None for a task that names no asset.
    fn shown_by_assets(&self, task: &Task) -> Option<bool> {
        let mut outputs = task.flows.iter().filter_map(|flow| flow.output).peekable();
        if outputs.peek().is_some() {
            return Some(outputs.any(|output| self.shows(output)));
        }
        let mut others = task.flows.iter().flat_map(Flow::assets).chain(task.last_assets.iter().copied()).peekable();
        others.peek().is_some().then(|| others.any(|asset| self.shows(asset)))
    }

    pub fn shows_task(&self, id: TaskId) -> bool {
        self.view.graph().try_task(id).is_some_and(|task| task.exists()) && self.may_know_task(id)
    }

    /// A flow into a hidden asset is hidden whole.
    pub fn flows_of(&self, task: TaskId) -> impl Iterator<Item = &Flow> {
        self.view.graph().task(task).flows.iter().filter(|flow| flow.output.is_none_or(|output| self.shows(output)))
    }

    pub fn producers(&self, asset: AssetId) -> impl Iterator<Item = TaskId> {
        self.view.graph().producers(asset).iter().copied().filter(|task| self.shows_task(*task))
    }

    pub fn consumers(&self, asset: AssetId) -> impl Iterator<Item = TaskId> {
        let reads =
            move |task: &TaskId| self.shows_task(*task) && self.flows_of(*task).any(|flow| flow.input(asset).is_some());
        self.view.graph().consumers(asset).iter().copied().filter(reads)
    }
}

impl View {
    pub(in crate::read) fn task_by_id(&self, id: TaskId) -> Option<Authorized<TaskId>> {
        VisibilityFilter::new(self).shows_task(id).then(|| self.seen(id))
    }

    pub fn task(&self, name: &TaskName) -> Option<Authorized<TaskId>> {
        self.task_by_id(self.graph().find_task(name)?)
    }

    /// Only ever decides whether SQL is analysed before a write or after it.
    pub fn has_seen_code(&self, task: &TaskName, code: CodeKey) -> bool {
        self.graph()
            .find_task(task)
            .is_some_and(|id| self.graph().task(id).versions.iter().any(|version| version.code == code))
    }

    /// Best match first; without text, by name.
    pub fn tasks(
        &self,
        text: Option<&str>,
        kinds: Option<&[TaskKind]>,
        paging: Paging<'_>,
    ) -> Result<Page<TaskId>, ReadError> {
        self.page(("tasks", (text, kinds)), paging, |view| {
            paging.cancellation.check_size(view.graph().task_count())?;
            let visibility = VisibilityFilter::new(view);
            let query = text.map(Query::new).filter(|query| !query.is_empty());
            let tasks = view.graph().task_records().filter(|(id, task)| {
                kinds.is_none_or(|kinds| kinds.contains(&task.kind())) && visibility.shows_task(*id)
            });
            Ok(Listing::ranked(tasks.filter_map(|(id, task)| {
                let score =
                    query.as_ref().map_or(Some(0), |query| query.score(&task.name.name, &[&task.name.namespace]))?;
                Some((u64::from(u32::MAX - score), id))
            })))
        })
    }

    /// Whether the viewer may read text that comes from a task: code, expressions, errors. That takes the `code`
    /// grant and the right to read all that the text may name. `version` is None for the task as it is now.
    pub(in crate::read) fn may_read_text(&self, task: TaskId, version: Option<&CodeVersion>, text: &str) -> bool {
        let permissions = self.permissions();
        let record = self.graph().task(task);
        if !permissions.reads_code() || permissions.reads_everything() {
            return permissions.reads_code();
        }
        let version = version.or(record.code());
        let claimed = record.claims.iter().flat_map(|claim| claim.shape.datasets());
        let named = record
            .flows
            .iter()
            .flat_map(Flow::assets)
            .chain(claimed)
            .chain(version.into_iter().flat_map(|version| version.names.iter().copied()));
        let text = fold(text);
        let names_nothing_hidden = |id: AssetId| {
            let asset = self.judged(id);
            let mut hidden =
                asset.columns.slots.iter().filter(|column| !permissions.may_read_column(asset, &column.name));
            permissions.may_read(asset)
                && !(permissions.hides_columns_of(asset) && hidden.any(|column| text.contains(&*fold(&column.name))))
        };
        !version.is_some_and(|version| version.opaque) && into_set(named).into_iter().all(names_nothing_hidden)
    }
}

impl Authorized<TaskId> {
    pub(in crate::read) fn record(&self) -> &Task {
        self.graph().task(self.item)
    }

    pub fn id(&self) -> String {
        self.view.dated(self.key())
    }

    pub fn key(&self) -> String {
        self.view.sources().ids.id("task", self.item.0)
    }

    pub fn name(&self) -> &TaskName {
        &self.record().name
    }

    pub fn kind(&self) -> TaskKind {
        self.record().kind()
    }

    pub fn facts(&self) -> &Facts {
        &self.record().facts
    }

    pub fn created_at(&self) -> Timestamp {
        self.record().created_at
    }

    pub fn updated_at(&self) -> Timestamp {
        self.record().updated_at.max(self.created_at())
    }

    pub fn parent(&self) -> Option<Authorized<TaskId>> {
        self.view.task_by_id(self.record().parent()?)
    }

    pub fn children(&self, paging: Paging<'_>) -> Result<Page<TaskId>, ReadError> {
        self.page(("children", ()), paging, |task| {
            let visibility = VisibilityFilter::new(&task.view);
            let children = task.graph().children(task.item);
            paging.cancellation.check_size(children.len())?;
            Ok(Listing::by_key(children.iter().copied().filter(|child| visibility.shows_task(*child))))
        })
    }

    pub fn inputs(&self, paging: Paging<'_>) -> Result<Page<AssetId>, ReadError> {
        self.page(("inputs", ()), paging, |task| {
            let visibility = VisibilityFilter::new(&task.view);
            let inputs = visibility.flows_of(task.item).flat_map(|flow| &flow.inputs).map(|input| input.asset);
            Ok(Listing::by_key(into_set(inputs.filter(|input| visibility.shows(*input)))))
        })
    }

    pub fn outputs(&self, paging: Paging<'_>) -> Result<Page<AssetId>, ReadError> {
        self.page(("outputs", ()), paging, |task| {
            Ok(Listing::by_key(into_set(
                VisibilityFilter::new(&task.view).flows_of(task.item).filter_map(|flow| flow.output),
            )))
        })
    }

    /// Newest first.
    pub fn versions(&self, paging: Paging<'_>) -> Result<Page<Version>, ReadError> {
        self.page(("task versions", ()), paging, |task| {
            let versions =
                task.record().versions.iter().map(|version| Version { task: task.item, version: version.clone() });
            Ok(Listing::ranked(versions.map(|version| (u64::from(u32::MAX - version.version.number), version))))
        })
    }

    /// Oldest first.
    pub(in crate::read) fn all_versions(&self) -> impl DoubleEndedIterator<Item = Authorized<Version>> {
        self.record().versions.iter().map(|it| self.view.seen(Version { task: self.item, version: it.clone() }))
    }

    pub fn current_version(&self) -> Option<Authorized<Version>> {
        Some(self.view.seen(Version { task: self.item, version: self.record().code()?.clone() }))
    }
}

impl Authorized<AssetId> {
    pub fn producers(&self, paging: Paging<'_>) -> Result<Page<TaskId>, ReadError> {
        self.page(("producers", ()), paging, |asset| {
            paging.cancellation.check_size(asset.graph().producers(asset.item).len())?;
            Ok(Listing::by_key(VisibilityFilter::new(&asset.view).producers(asset.item)))
        })
    }

    pub fn consumers(&self, paging: Paging<'_>) -> Result<Page<TaskId>, ReadError> {
        self.page(("consumers", ()), paging, |asset| {
            paging.cancellation.check_size(asset.graph().consumers(asset.item).len())?;
            Ok(Listing::by_key(VisibilityFilter::new(&asset.view).consumers(asset.item)))
        })
    }
}

/// One version of a task's code.
#[derive(Clone)]
pub struct Version {
    task: TaskId,
    version: CodeVersion,
}

impl Keyed for Version {
    fn key<'a>(&'a self, _: &'a Graph) -> Key<'a> {
        Key::of([])
    }
}

impl Authorized<Version> {
    pub fn number(&self) -> u32 {
        self.item.version.number
    }

    pub fn at(&self) -> Timestamp {
        self.item.version.first_seen
    }

    pub fn author(&self) -> Option<&str> {
        self.item.version.author.as_deref()
    }

    pub fn code(&self, cancellation: &Cancellation) -> Result<Option<String>, ReadError> {
        let Version { task, version } = &self.item;
        if !self.view.permissions().reads_code() {
            return Ok(None);
        }
        cancellation.check()?;
        let code = self.view.sources().archive.code(*task, version.code)?;
        Ok(code.filter(|code| self.view.may_read_text(*task, Some(version), code)))
    }
}
