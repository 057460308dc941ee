//! Where the chain of lineage breaks.

use async_graphql::{Context, Enum, Object, Result};
use lineage_core::read;
use lineage_model::Pattern;

use super::assets::Asset;
use super::connections::CoverageGapConnection;
use super::query::view_at;
use super::scalars::Moment;
use super::tasks::Task;
use crate::call::{bad_input, page};

objects! {
    CoverageGap(read::CoverageGap);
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
    async fn fix(&self) -> &str {
        self.0.fix()
    }
}

#[derive(Default)]
pub struct CoverageQuery;

#[Object]
impl CoverageQuery {
    /// Where the chain from source to dashboard breaks: the gravest kind first, then by name.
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
