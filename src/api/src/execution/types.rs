//! The schema's types, those of introspection included. A reference to a type is its text, such as `[String!]`.

use std::sync::{Arc, OnceLock};

use async_graphql::extensions::{Extension, ExtensionContext, ExtensionFactory, NextRequest};
use async_graphql::parser::types::OperationType;
use async_graphql::registry::{MetaType, Registry};
use async_graphql::{Pos, Response, SchemaEnv, ServerError};
use futures_util::FutureExt;
use lineage_model::quoted;

use crate::call::error;

static SCHEMA: OnceLock<SchemaEnv> = OnceLock::new();

/// The library shows its registry only to extensions, and they would slow down every field of the real schema.
struct KeepRegistry;

impl ExtensionFactory for KeepRegistry {
    fn create(&self) -> Arc<dyn Extension> {
        Arc::new(Self)
    }
}

#[async_graphql::async_trait::async_trait]
impl Extension for KeepRegistry {
    async fn request(&self, ctx: &ExtensionContext<'_>, _: NextRequest<'_>) -> Response {
        SCHEMA.get_or_init(|| ctx.schema_env.clone());
        Response::default()
    }
}

pub fn registry() -> &'static Registry {
    if SCHEMA.get().is_none() {
        crate::graphql::builder().extension(KeepRegistry).finish().execute("").now_or_never();
    }
    &SCHEMA.get().expect("the extension has run").registry
}

/// The type that a reference names, inside any lists.
pub fn named(reference: &str) -> Option<&'static MetaType> {
    registry().types.get(reference.trim_matches(['[', ']', '!']))
}

pub fn root(kind: OperationType) -> &'static MetaType {
    let name = match kind {
        OperationType::Query => "Query",
        OperationType::Mutation => "Mutation",
        OperationType::Subscription => "Subscription",
    };
    named(name).expect("the schema has all three roots")
}

pub fn is_required(reference: &str) -> bool {
    reference.ends_with('!')
}

/// None if it is no list.
pub fn item_of(reference: &str) -> Option<&str> {
    reference.trim_end_matches('!').strip_prefix('[')?.strip_suffix(']')
}

pub fn invalid(at: Pos, message: impl Into<String>) -> ServerError {
    error("GRAPHQL_VALIDATION_FAILED", message).into_server_error(at)
}

/// Says that `owner` has no `kind` of this name, and which it has that is spelled nearly so.
pub fn unknown<'a>(owner: &str, kind: &str, name: &str, known: impl IntoIterator<Item = &'a String>) -> String {
    const MAX_TYPOS: usize = 2;
    let known = known.into_iter().filter(|known| known.len().abs_diff(name.len()) <= MAX_TYPOS);
    let nearest = known.map(|known| (strsim::osa_distance(&known.to_lowercase(), &name.to_lowercase()), known)).min();
    let hint = nearest.filter(|(typos, _)| *typos <= MAX_TYPOS).map(|(_, near)| format!("; did you mean `{near}`?"));
    format!("{owner} has no {kind} {}{}", quoted(name), hint.unwrap_or_default())
}
