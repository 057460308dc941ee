//! Typed GraphQL operations. A document that `schema.graphql` does not allow fails the build.

/// The derive does not tell cargo that it reads the schema.
const _: &str = include_str!("../../schema.graphql");

/// The schema's custom scalars, as commands hold them.
#[allow(dead_code, reason = "an operation names only the scalars that it uses")]
pub mod scalars {
    pub type DateTime = String;
    pub type Json = serde_json::Value;
    pub type Moment = String;
}

/// Declares the operation of this name in a document, for `client.run::<Name>(variables)`.
///
/// The path is from the repository's root. The operation's `Variables`, `ResponseData` and other types are in a
/// module named after it in snake case. Further options of `graphql_client` may follow the path: with
/// `extern_enums("AssetKind")`, the calling module's own `AssetKind` is used, such as an alias of `String`.
/// An enum that has a member `OTHER` must be given so, since the generated one has an `Other` of its own.
macro_rules! operation {
    ($name:ident, $path:tt $(, $($options:tt)*)?) => {
        #[derive(graphql_client::GraphQLQuery)]
        #[graphql(
            schema_path = "schema.graphql",
            query_path = $path,
            custom_scalars_module = "crate::cli::graphql::scalars",
            normalization = "rust",
            response_derives = "Clone, PartialEq, Serialize",
            variables_derives = "Clone"
            $(, $($options)*)?
        )]
        pub struct $name;
    };
}

pub(crate) use operation;
