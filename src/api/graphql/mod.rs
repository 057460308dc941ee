//! The GraphQL types. Their doc comments are the descriptions in `schema.graphql`.
//!
//! Each object wraps a handle that a `View` made, so a resolver can reach only what its viewer may see.

/// Declares the GraphQL objects that wrap handles.
macro_rules! objects {
    ($($name:ident($item:ty);)*) => {$(
        pub struct $name(pub crate::access::Seen<$item>);

        impl From<crate::access::Seen<$item>> for $name {
            fn from(seen: crate::access::Seen<$item>) -> Self {
                Self(seen)
            }
        }
    )*};
}

mod assets;
mod changes;
mod connections;
mod enums;
mod inputs;
mod lineage;
mod mutation;
mod payloads;
mod query;
mod reports;
mod scalars;
mod tasks;

use async_graphql::SDLExportOptions;

use self::changes::Subscription;
use self::mutation::Mutation;
use self::query::Query;

pub type Schema = async_graphql::Schema<Query, Mutation, Subscription>;

pub fn schema(depth: usize) -> Schema {
    Schema::build(Query::default(), Mutation::default(), Subscription).limit_recursive_depth(depth).finish()
}

/// The text of `schema.graphql`.
pub fn sdl() -> String {
    schema(1)
        .sdl_with_options(SDLExportOptions::new().prefer_single_line_descriptions().use_space_ident().indent_width(2))
}
