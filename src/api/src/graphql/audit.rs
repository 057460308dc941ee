//! A column's derivation, as an auditor asks for it.

use std::sync::Arc;

use async_graphql::{Context, Object, Result};
use lineage_core::read::{Authorized, ChangeFilter, ColumnWalk};

use super::changes::ChangeConnection;
use super::connections::TaskConnection;
use super::lineage::ColumnLineage;
use crate::call::{page, read};

objects! {
    Audit(ColumnWalk);
}

/// All that went into a column.
#[Object]
impl Audit {
    /// Everything upstream, with filters, joins and conditions.
    async fn lineage(&self) -> ColumnLineage {
        self.0.clone().into()
    }

    /// The tasks on those edges, nearest first. Each has its versions of code and its runs.
    async fn tasks(
        &self,
        ctx: &Context<'_>,
        #[graphql(default = 100)] first: i32,
        after: Option<String>,
    ) -> Result<TaskConnection> {
        page(ctx, &self.0, (first, after), Authorized::deriving_tasks).await
    }

    /// The changes to those columns, their assets and the tasks, oldest first, as far back as history is kept.
    async fn changes(
        &self,
        ctx: &Context<'_>,
        #[graphql(default = 100)] first: i32,
        after: Option<String>,
    ) -> Result<ChangeConnection> {
        let derivation = Some(Arc::new(read(ctx, &self.0, Authorized::derivation).await?));
        ChangeConnection::read(ctx, ChangeFilter { derivation, ..ChangeFilter::default() }, first, after).await
    }
}
