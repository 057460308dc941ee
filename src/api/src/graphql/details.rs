//! Editing the details of what exists, as a form does.

use async_graphql::{Context, InputObject, MaybeUndefined, Object, Result};
use lineage_model::{AssetName, DetailsEdit, Field, FullName, ListEdit, Operation, Origin, Value, quoted};

use super::enums::Tier;
use super::payloads::{AssetPayload, WritePayload, write_steps};
use super::reports::{At, Invalid};

/// A field that is left out stays as it is. Null takes people's value back, so that an import's shows again. An empty text clears the value, whatever imports say.
#[derive(InputObject)]
pub struct AssetUpdateInput {
    /// catalog.schema.object
    name: String,
    /// What people call it.
    title: MaybeUndefined<String>,
    /// What it is for.
    description: MaybeUndefined<String>,
    /// The part of the business it belongs to.
    domain: MaybeUndefined<String>,
    /// Its page in its own tool.
    url: MaybeUndefined<String>,
    /// How much the business depends on it.
    tier: MaybeUndefined<Tier>,
    /// Whether someone vouches for it.
    certified: MaybeUndefined<bool>,
    /// Its other owners stay.
    add_owners: Option<Vec<String>>,
    /// One that an import reports stays removed until it is added again.
    remove_owners: Option<Vec<String>>,
    /// Its other tags stay.
    add_tags: Option<Vec<String>>,
    /// One that an import reports stays removed until it is added again.
    remove_tags: Option<Vec<String>>,
    /// What the editor saw.
    expected: Option<ExpectedDetails>,
}

/// As `AssetUpdateInput`, for a column.
#[derive(InputObject)]
pub struct ColumnUpdateInput {
    /// catalog.schema.object.column
    name: String,
    /// What it holds.
    description: MaybeUndefined<String>,
    /// Its other tags stay.
    add_tags: Option<Vec<String>>,
    /// One that an import reports stays removed until it is added again.
    remove_tags: Option<Vec<String>>,
    /// What the editor saw.
    expected: Option<ExpectedDetails>,
}

/// Values as they were read before an edit; null for none. If one that the edit changes has changed since, nothing is written, and the error is CONFLICT.
#[derive(Default, InputObject)]
pub struct ExpectedDetails {
    /// Its title.
    title: MaybeUndefined<String>,
    /// Its description.
    description: MaybeUndefined<String>,
    /// Its domain.
    domain: MaybeUndefined<String>,
    /// Its page.
    url: MaybeUndefined<String>,
    /// Its tier.
    tier: Option<Tier>,
    /// Whether it was certified.
    certified: Option<bool>,
}

/// `null` is what null stands for.
fn value<T>(field: Field, given: MaybeUndefined<T>, null: Value, of: fn(T) -> Value) -> Option<(Field, Value)> {
    Option::<Option<T>>::from(given).map(|given| (field, given.map_or(null, of)))
}

/// What a person means by a text.
pub fn typed(text: String) -> Value {
    if text.trim().is_empty() { Value::Cleared } else { Value::text(&text) }
}

fn list_edit(field: Field, added: Option<Vec<String>>, removed: Option<Vec<String>>) -> ListEdit {
    let items = |given: Option<Vec<String>>| Value::list(given.unwrap_or_default()).items().to_vec();
    ListEdit { field, added: items(added), removed: items(removed) }
}

impl ExpectedDetails {
    fn into_values(self) -> Vec<(Field, Value)> {
        let values = [
            value(Field::Title, self.title, Value::Cleared, typed),
            value(Field::Description, self.description, Value::Cleared, typed),
            value(Field::Domain, self.domain, Value::Cleared, typed),
            value(Field::Url, self.url, Value::Cleared, typed),
            self.tier.map(|tier| (Field::Tier, Value::Tier(tier.into()))),
            self.certified.map(|certified| (Field::Certified, Value::Flag(certified))),
        ];
        values.into_iter().flatten().collect()
    }
}

impl AssetUpdateInput {
    fn into_edit(self) -> Result<DetailsEdit, Invalid> {
        let values = [
            value(Field::Title, self.title, Value::Withdrawn, typed),
            value(Field::Description, self.description, Value::Withdrawn, typed),
            value(Field::Domain, self.domain, Value::Withdrawn, typed),
            value(Field::Url, self.url, Value::Withdrawn, typed),
            value(Field::Tier, self.tier, Value::Withdrawn, |tier| Value::Tier(tier.into())),
            value(Field::Certified, self.certified, Value::Withdrawn, Value::Flag),
        ];
        Ok(DetailsEdit {
            name: FullName { asset: AssetName::parse(&self.name).at("name")?, column: None },
            values: values.into_iter().flatten().collect(),
            expected: self.expected.unwrap_or_default().into_values(),
            lists: vec![
                list_edit(Field::Owners, self.add_owners, self.remove_owners),
                list_edit(Field::Tags, self.add_tags, self.remove_tags),
            ],
        })
    }
}

impl ColumnUpdateInput {
    fn into_edit(self) -> Result<DetailsEdit, Invalid> {
        let name = FullName::parse(&self.name).at("name")?;
        if name.column.is_none() {
            return Err(format!("{} names an asset, which `assetUpdate` edits", quoted(&self.name))).at("name");
        }
        Ok(DetailsEdit {
            name,
            values: value(Field::Description, self.description, Value::Withdrawn, typed).into_iter().collect(),
            expected: self.expected.unwrap_or_default().into_values(),
            lists: vec![list_edit(Field::Tags, self.add_tags, self.remove_tags)],
        })
    }
}

async fn write_edit(ctx: &Context<'_>, edit: Result<DetailsEdit, Invalid>) -> Result<WritePayload> {
    let steps = edit.map(|edit| vec![Operation::EditDetails(Box::new(edit))]).at("input");
    write_steps(ctx, Origin::manual(), Some("input"), steps).await
}

#[derive(Default)]
pub struct DetailsMutation;

#[Object]
impl DetailsMutation {
    /// Changes some details of an asset that exists, and leaves others' changes alone. An unknown name is NOT_FOUND.
    async fn asset_update(&self, ctx: &Context<'_>, input: AssetUpdateInput) -> Result<AssetPayload> {
        let name = AssetName::parse(&input.name).ok();
        Ok(write_edit(ctx, input.into_edit()).await?.with_asset(name))
    }

    /// The same for a column.
    async fn column_update(&self, ctx: &Context<'_>, input: ColumnUpdateInput) -> Result<WritePayload> {
        write_edit(ctx, input.into_edit()).await
    }
}
