//! Where the chain of lineage breaks.

use async_graphql::{Context, Enum, Object, Result};
use lineage_core::read;
use lineage_model::Pattern;

use super::assets::Asset;
use super::connections::CoverageGapConnection;
use super::query::{path_ends, view_at};
use super::scalars::{Moment, int};
use super::tasks::Task;
use crate::call::{Call, bad_input, page, read};

objects! {
    CoverageGap(read::CoverageGap);
    PathBreak(read::PathBreak);
}

/// How the chain breaks.
#[derive(Clone, Copy, PartialEq, Eq, Enum)]
#[graphql(remote = "lineage_core::read::GapKind")]
pub enum CoverageGapKind {
    /// A core asset or a dashboard has no source upstream: no file, topic, loaded table, dbt source or asset tagged `source`.
    NoSource,
    /// Two names are probably one table.
    ProbablySame,
    /// Part of a task's SQL was not understood or not resolved.
    SqlNotUnderstood,
    /// Nobody is known to write a table, and it is not tagged `source`.
    NoWriter,
    /// An edge has no column lineage.
    NoColumnLineage,
}

/// One place where the chain of lineage breaks.
#[Object]
impl CoverageGap {
    /// How it breaks.
    async fn kind(&self) -> CoverageGapKind {
        self.0.kind().into()
    }

    /// For an edge, its target. Null for a task's SQL.
    async fn asset(&self) -> Option<Asset> {
        self.0.asset().map(Asset)
    }

    /// The edge's source, or the table that the asset probably is. Otherwise null.
    async fn other(&self) -> Option<Asset> {
        self.0.other().map(Asset)
    }

    /// The task whose SQL it is. Otherwise null.
    async fn task(&self) -> Option<Task> {
        self.0.task().map(Task)
    }

    /// What is missing, for people.
    async fn message(&self) -> String {
        self.0.message()
    }

    /// The step that would mend it.
    async fn fix(&self) -> String {
        self.0.fix().advice
    }

    /// A shell command that takes that step as it stands. Null where it needs something that the graph does not know.
    async fn command(&self) -> Option<String> {
        self.0.fix().command
    }

    /// How many visible dashboards and core assets lie at or below the break. 0 for a gap that loses only columns.
    async fn reconnects(&self) -> i32 {
        int(self.0.reconnects().count)
    }

    /// `reconnects` is an estimate, as it is for a large count in a large graph.
    async fn reconnects_estimated(&self) -> bool {
        self.0.reconnects().is_estimate
    }
}

/// Why a route may be missing.
#[derive(Clone, Copy, PartialEq, Eq, Enum)]
#[graphql(remote = "lineage_core::read::BreakKind")]
pub enum PathBreakKind {
    /// There is a route the other way round.
    Reversed,
    /// A table's name holds a placeholder that was given no value.
    UnsetVariable,
    /// A statement or a whole file was not understood.
    SqlNotUnderstood,
    /// Two names are probably one table.
    ProbablySame,
    /// Nobody is known to write a table.
    NoWriter,
    /// The assets are joined, but nothing says which columns cross an edge.
    NoColumnLineage,
    /// Someone removed an edge by hand.
    EdgeRemoved,
}

/// A likely reason why there is no route.
#[Object]
impl PathBreak {
    /// How it breaks.
    async fn kind(&self) -> PathBreakKind {
        self.0.details().kind.into()
    }

    /// The asset just downstream of the break. Null if that is not known, or not in the graph.
    async fn asset(&self) -> Option<Asset> {
        self.0.asset().map(Asset)
    }

    /// The asset just upstream of the break. Null if that is not known, or not in the graph.
    async fn other(&self) -> Option<Asset> {
        self.0.other().map(Asset)
    }

    /// The task whose lineage lacks something. Otherwise null.
    async fn task(&self) -> Option<Task> {
        self.0.task().map(Task)
    }

    /// What is missing, for people.
    async fn message(&self) -> &str {
        &self.0.details().message
    }

    /// The flag, setting or step that would mend it. Several breaks may share one.
    async fn fix(&self) -> &str {
        &self.0.details().fix.advice
    }

    /// A shell command that mends it as it stands. Null where it needs something that the graph does not know.
    async fn command(&self) -> Option<&str> {
        self.0.details().fix.command.as_deref()
    }

    /// Mending all the breaks of this answer would join the two ends. If false, they are alternatives.
    async fn completes_route(&self) -> bool {
        self.0.details().completes_route
    }
}

#[derive(Default)]
pub struct CoverageQuery;

#[Object]
impl CoverageQuery {
    /// Why `path` finds no route: the breaks of the likeliest one, source first; else up to five suspects, the likeliest first. Empty if there is a route, or no break is known.
    async fn path_breaks(
        &self,
        ctx: &Context<'_>,
        from: String,
        to: String,
        as_of: Option<Moment>,
    ) -> Result<Vec<PathBreak>> {
        let (from, to) = path_ends(&from, &to)?;
        let view = view_at(ctx, as_of).await?;
        let breaks = read(ctx, &view, move |view, cancellation| view.path_breaks(&from, &to, cancellation)).await?;
        Call::of(ctx).spend(ctx, breaks.len())?;
        Ok(breaks.into_iter().map(PathBreak).collect())
    }

    /// Where the chain from source to dashboard breaks: first the gaps whose fix would reconnect the most.
    async fn coverage(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "Only these kinds.")] kinds: Option<Vec<CoverageGapKind>>,
        #[graphql(desc = "Only assets that match, such as `shop.mart.*`, and their writers.")] pattern: Option<String>,
        #[graphql(default = 100)] first: i32,
        after: Option<String>,
        as_of: Option<Moment>,
    ) -> Result<CoverageGapConnection> {
        let kinds: Option<Vec<read::GapKind>> = kinds.map(|kinds| kinds.into_iter().map(Into::into).collect());
        let pattern = pattern.as_deref().map(Pattern::parse).transpose().map_err(bad_input)?;
        page(ctx, &view_at(ctx, as_of).await?, (first, after), move |view, paging| {
            view.coverage(kinds.as_deref(), pattern.as_ref(), paging)
        })
        .await
    }
}
