//! What a change affects, and how two versions of a model differ.

use async_graphql::{Context, Object, Result, SimpleObject};
use lineage_core::read;
use lineage_core::read::Authorized;
use lineage_model::{Sym, quoted};

use super::assets::{Asset, Column};
use super::connections::{AffectedConnection, DiagnosticConnection, ReachedAssetConnection, TaskConnection};
use super::enums::{AssetKind, all_into};
use super::lineage::Path;
use super::scalars::int;
use super::usage::Usage;
use crate::call::{Call, error, page, read};

objects! {
    Impact(read::Impact);
    Affected(read::Affected);
}

/// What a change would affect, most important first: by tier, then by use, then dashboards, APIs and models before tables.
///
/// From a column it follows filters and joins too, and past a hop without column lineage it takes in every asset.
#[Object]
impl Impact {
    /// Most important first, then nearest.
    async fn assets(
        &self,
        ctx: &Context<'_>,
        #[graphql(default = 100)] first: i32,
        after: Option<String>,
    ) -> Result<ReachedAssetConnection> {
        page(ctx, &self.0, (first, after), Authorized::<read::Impact>::assets).await
    }

    /// The same assets, each with its route and its affected columns.
    async fn affected(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "Any of these kinds.")] kinds: Option<Vec<AssetKind>>,
        #[graphql(default = 100)] first: i32,
        after: Option<String>,
    ) -> Result<AffectedConnection> {
        let kinds = all_into(kinds);
        page(ctx, &self.0, (first, after), move |impact, paging| impact.affected(kinds.as_deref(), paging)).await
    }

    /// The tasks that read anything affected, by the most important of their outputs.
    async fn tasks(
        &self,
        ctx: &Context<'_>,
        #[graphql(default = 100)] first: i32,
        after: Option<String>,
    ) -> Result<TaskConnection> {
        page(ctx, &self.0, (first, after), Authorized::<read::Impact>::tasks).await
    }

    /// Whom to tell: the owners of the affected assets, most important first, and then of the tasks.
    async fn owners(&self, ctx: &Context<'_>) -> Result<Vec<String>> {
        Ok(read(ctx, &self.0, Authorized::<read::Impact>::owners).await?.iter().map(Sym::to_string).collect())
    }

    /// The last 30 days' reads of the start and of all that is affected. A query counts once for each that it reads.
    async fn usage(&self, ctx: &Context<'_>) -> Result<Usage> {
        read(ctx, &self.0, Authorized::<read::Impact>::usage).await.map(Usage)
    }

    /// It also affects what the viewer may not see.
    async fn reaches_hidden(&self, ctx: &Context<'_>) -> Result<bool> {
        read(ctx, &self.0, Authorized::<read::Impact>::reaches_hidden).await
    }

    /// What the answer does not know: assumed edges, hops without column lineage, and SQL that was not fully resolved.
    async fn gaps(
        &self,
        ctx: &Context<'_>,
        #[graphql(default = 100)] first: i32,
        after: Option<String>,
    ) -> Result<DiagnosticConnection> {
        page(ctx, &self.0, (first, after), Authorized::<read::Impact>::gaps).await
    }
}

/// One asset that a change reaches.
#[Object]
impl Affected {
    /// The asset itself.
    async fn asset(&self) -> Asset {
        self.0.asset().into()
    }

    /// The fewest visible hops from the start.
    async fn depth(&self) -> i32 {
        int(self.0.depth())
    }

    /// Those that the changed column reaches. Empty where the asset is affected only as a whole.
    async fn columns(&self, ctx: &Context<'_>) -> Result<Vec<Column>> {
        let columns = read(ctx, &self.0, Authorized::<read::Affected>::columns).await?;
        Call::of(ctx).spend(ctx, columns.len())?;
        Ok(columns.into_iter().map(Column).collect())
    }

    /// A shortest route from the start. Its column edges end where column lineage does.
    async fn path(&self, ctx: &Context<'_>) -> Result<Path> {
        read(ctx, &self.0, Authorized::<read::Affected>::route).await.map(Path)
    }
}

/// What to know before an alias moves from one version of a model to another.
#[derive(SimpleObject)]
pub struct ModelComparison {
    /// The present version.
    from: Asset,
    /// The version that would replace it.
    to: Asset,
    /// The services and tables that use the present version.
    impact: Impact,
    /// What only `to` was trained on.
    added_training_data: Vec<Asset>,
    /// What only `from` was trained on.
    removed_training_data: Vec<Asset>,
    /// The features that only `to` has. Its users must supply them.
    added_features: Vec<Column>,
    /// The features that only `from` has.
    removed_features: Vec<Column>,
    /// The features of `to` that keep their name, but have another type or other sources.
    changed_features: Vec<Column>,
    /// A version was trained on something that the viewer may not see.
    reaches_hidden: bool,
}

impl ModelComparison {
    pub async fn read(ctx: &Context<'_>, model: &Authorized<read::Model>, from: &str, to: &str) -> Result<Self> {
        fn all<T, Object: From<Authorized<T>>>(items: Vec<Authorized<T>>) -> Vec<Object> {
            items.into_iter().map(Object::from).collect()
        }
        let version = |version: &str| {
            let missing = || format!("model {} has no version {}", quoted(model.name().as_str()), quoted(version));
            model.version(version).ok_or_else(|| error("NOT_FOUND", missing()))
        };
        let versions = (version(from)?, version(to)?);
        let read::Comparison { training_data, features, changed_features, reaches_hidden } =
            read(ctx, &versions, |(from, to), cancellation| from.compare_with(to, cancellation)).await?;
        Ok(Self {
            impact: versions.0.impact().into(),
            from: versions.0.into(),
            to: versions.1.into(),
            added_training_data: all(training_data.added),
            removed_training_data: all(training_data.removed),
            added_features: all(features.added),
            removed_features: all(features.removed),
            changed_features: all(changed_features),
            reaches_hidden,
        })
    }
}
