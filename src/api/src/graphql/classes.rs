//! Classes of data: where they are, why, who may select them, and where they meet.

use async_graphql::{Context, Enum, Object, Result, SimpleObject};
use lineage_core::read::{Authorized, ClassFilter, View};
use lineage_core::{analysis, read};
use lineage_model::{self as model, ClassAction, FullName, Operation, Origin, Pattern};

use super::assets::{Asset, Column};
use super::connections::{ClassificationConnection, ViolationConnection};
use super::lineage::Path;
use super::mutation::stated_reason;
use super::payloads::{WritePayload, write_steps};
use super::query::view_at;
use super::reports::At;
use super::scalars::{DateTime, Moment, int};
use crate::call::{Call, bad_input, page, read};

objects! {
    Classification(read::Classification);
    Violation(analysis::classes::Violation);
}

/// How a class stands at a column or an asset.
#[derive(Clone, Copy, PartialEq, Eq, Enum)]
#[graphql(remote = "model::Standing")]
enum Standing {
    /// A person stopped the class here.
    Overridden,
    /// A person set it here.
    Set,
    /// A tag here has the name of a configured class.
    Tagged,
    /// It came along direct column edges and conditions, from a dashboard's chart, or from the whole asset.
    Inherited,
    /// It may have come across a hop that has no column lineage.
    Uncertain,
}

/// One class at one column, or at a whole asset.
#[Object]
impl Classification {
    /// In lower case.
    async fn class(&self) -> &str {
        &self.0.class().0
    }

    /// How it came here.
    async fn standing(&self) -> Standing {
        self.0.standing().into()
    }

    /// It is stated elsewhere.
    async fn inherited(&self) -> bool {
        matches!(self.0.standing(), model::Standing::Inherited | model::Standing::Uncertain)
    }

    /// Its only routes cross a hop that has no column lineage.
    async fn uncertain(&self) -> bool {
        self.0.standing() == model::Standing::Uncertain
    }

    /// The asset, or the column's asset.
    async fn asset(&self) -> Asset {
        self.0.asset().into()
    }

    /// Null for a class on the whole asset.
    async fn column(&self) -> Option<Column> {
        self.0.column().map(Column)
    }

    /// A shortest route from where the class is stated. Null when it is not inherited, or every such place is hidden.
    async fn why(&self, ctx: &Context<'_>) -> Result<Option<Path>> {
        Ok(read(ctx, &self.0, Authorized::cause).await?.map(|(_, route)| Path(route)))
    }

    /// The class where it is stated, at the start of `why`. Null when `why` is.
    async fn source(&self, ctx: &Context<'_>) -> Result<Option<Classification>> {
        Ok(read(ctx, &self.0, Authorized::cause).await?.map(|(source, _)| source.into()))
    }

    /// Who set or overrode it here. Null if nobody did.
    async fn author(&self) -> Option<&str> {
        self.0.mark().map(|mark| mark.author.as_str())
    }

    /// The author's reason.
    async fn reason(&self) -> Option<&str> {
        self.0.mark().map(|mark| mark.reason.as_str())
    }

    /// When the author did so.
    async fn at(&self) -> Option<DateTime> {
        self.0.mark().map(|mark| DateTime(mark.at))
    }
}

pub fn all(found: Vec<Authorized<read::Classification>>) -> Vec<Classification> {
    found.into_iter().map(Classification).collect()
}

pub fn names<'a>(classes: impl IntoIterator<Item = &'a model::Class>) -> Vec<String> {
    classes.into_iter().map(|class| class.0.to_string()).collect()
}

/// Classes that a `[[forbid]]` rule keeps apart meet in an asset, or in the joins and filters that make it.
#[Object]
impl Violation {
    /// Those of the rule that meet.
    async fn classes(&self) -> Vec<String> {
        names(self.0.classes())
    }

    /// The rule's reason.
    async fn reason(&self) -> &str {
        self.0.reason()
    }

    /// Where they meet.
    async fn asset(&self) -> Asset {
        self.0.asset().into()
    }

    /// The visible columns that bring them: the asset's own, and those that its joins and filters read.
    async fn columns(&self, ctx: &Context<'_>) -> Result<Vec<Column>> {
        let columns = self.0.columns();
        Call::of(ctx).spend(ctx, columns.len())?;
        Ok(columns.into_iter().map(Column).collect())
    }

    /// They meet only if a class crosses a hop that has no column lineage.
    async fn uncertain(&self) -> bool {
        self.0.is_uncertain()
    }
}

/// A `[[class]]` of the configuration.
#[derive(SimpleObject)]
struct Class {
    /// A tag of this name follows lineage.
    name: String,
    /// Who may select such data. Null for everyone.
    groups: Option<Vec<String>>,
}

/// Who may select a column's data. Lineage holds no data, so this is for the database to enforce.
#[derive(SimpleObject)]
pub struct Access {
    /// The groups that every class of the column admits. Null for everyone.
    groups: Option<Vec<String>>,
    /// Why not everyone.
    restrictions: Vec<Restriction>,
    /// Each class of the column admits one of the viewer's groups.
    viewer_may_select: bool,
}

/// A class that admits only some groups.
#[derive(SimpleObject)]
struct Restriction {
    /// The class, and how it came to the column.
    classification: Classification,
    /// Whom it admits.
    groups: Vec<String>,
}

impl From<read::Access> for Access {
    fn from(read::Access { groups, restrictions, viewer_may_select }: read::Access) -> Self {
        let restriction = |(found, groups)| Restriction { classification: Classification(found), groups };
        Self { groups, restrictions: restrictions.into_iter().map(restriction).collect(), viewer_may_select }
    }
}

#[derive(Default)]
pub struct ClassQuery;

#[Object]
impl ClassQuery {
    /// The classes that the configuration names.
    async fn classes(&self, ctx: &Context<'_>) -> Vec<Class> {
        let settings = Call::of(ctx).view.class_settings().iter();
        settings.map(|setting| Class { name: setting.name.0.to_string(), groups: setting.groups.clone() }).collect()
    }

    /// How many visible assets and columns have this tag. It is a class, and follows lineage, only if `classes` names it.
    async fn tag_count(&self, ctx: &Context<'_>, tag: String, as_of: Option<Moment>) -> Result<i32> {
        let view = view_at(ctx, as_of).await?;
        Ok(int(read(ctx, &view, move |view, cancellation| view.tag_count(&tag, cancellation)).await?))
    }

    /// Every class of every visible asset and column, by name.
    #[allow(clippy::too_many_arguments, reason = "they are the field's arguments")]
    async fn classifications(
        &self,
        ctx: &Context<'_>,
        class: Option<String>,
        #[graphql(desc = "Only assets or columns that match, such as `shop.mart.*`.")] pattern: Option<String>,
        #[graphql(default = false, desc = "Also list where classes are stopped.")] overrides: bool,
        #[graphql(default = 100)] first: i32,
        after: Option<String>,
        as_of: Option<Moment>,
    ) -> Result<ClassificationConnection> {
        let filter = ClassFilter {
            class: class.as_deref().map(model::Class::parse).transpose().map_err(bad_input)?,
            pattern: pattern.as_deref().map(Pattern::parse).transpose().map_err(bad_input)?,
            with_overrides: overrides,
        };
        page(ctx, &view_at(ctx, as_of).await?, (first, after), move |view, paging| {
            view.classifications(&filter, paging)
        })
        .await
    }

    /// Where classes meet that a `[[forbid]]` rule keeps apart. Certain ones first.
    async fn violations(
        &self,
        ctx: &Context<'_>,
        #[graphql(default = 100)] first: i32,
        after: Option<String>,
        as_of: Option<Moment>,
    ) -> Result<ViolationConnection> {
        page(ctx, &view_at(ctx, as_of).await?, (first, after), View::violations).await
    }
}

async fn classify(ctx: &Context<'_>, action: ClassAction, [name, class, reason]: [String; 3]) -> Result<WritePayload> {
    let step = || {
        Ok(vec![Operation::Classify {
            name: FullName::parse(&name).at("column")?,
            class: model::Class::parse(&class).at("class")?,
            action,
            reason: stated_reason(&reason)?,
        }])
    };
    write_steps(ctx, Origin::manual(), None, step()).await
}

#[derive(Default)]
pub struct ClassMutation;

#[Object]
impl ClassMutation {
    /// Gives a column a class, which follows its direct edges and the conditions that it is in. With an asset's name, it covers all its columns.
    async fn classification_set(
        &self,
        ctx: &Context<'_>,
        column: String,
        class: String,
        reason: String,
    ) -> Result<WritePayload> {
        classify(ctx, ClassAction::Set, [column, class, reason]).await
    }

    /// Stops an inherited or tagged class at this column, or at a whole asset. Needs the right to select that class.
    async fn classification_override(
        &self,
        ctx: &Context<'_>,
        column: String,
        class: String,
        reason: String,
    ) -> Result<WritePayload> {
        classify(ctx, ClassAction::Override, [column, class, reason]).await
    }

    /// Takes back a set or an override. Taking back a set needs the right to select that class.
    async fn classification_clear(
        &self,
        ctx: &Context<'_>,
        column: String,
        class: String,
        reason: String,
    ) -> Result<WritePayload> {
        classify(ctx, ClassAction::Clear, [column, class, reason]).await
    }
}
