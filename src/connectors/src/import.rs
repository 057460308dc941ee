//! `graphImport`'s input as importers build it. `schema.graphql` describes each field.
//!
//! None leaves a value as it is; empty text or an empty list takes this origin's value back.

use std::fmt::Display;

use lineage_model::{AssetKind, Dependence, Dialect, RunState, TaskKind, Tier, Timestamp, Transform};
use serde::{Serialize, Serializer};

/// A member of one of the model's closed sets, spelled as GraphQL spells it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Member<T>(pub T);

impl<T: Serialize> Serialize for Member<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(serializer)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Time(pub Timestamp);

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&self.0)
    }
}

/// Declares input objects. Their optional fields follow the semicolon, and are left out when None.
macro_rules! inputs {
    ($($name:ident { $($field:ident: $type:ty),* $(; $($optional:ident: $inner:ty),* $(,)?)? })*) => {$(
        #[derive(Clone, Debug, Default, Serialize)]
        #[serde(rename_all = "camelCase")]
        pub struct $name {
            $(pub $field: $type,)*
            $($(#[serde(skip_serializing_if = "Option::is_none")] pub $optional: Option<$inner>,)*)?
        }
    )*};
}

inputs! {
    Asset {
        name: String, columns_complete: bool;
        server: String, title: String, kind: Member<AssetKind>, platform: String, workspace: String, domain: String,
        description: String, owners: Vec<String>, tags: Vec<String>, tier: Member<Tier>, certified: bool,
        location: String, url: String, properties: serde_json::Value, aliases: Vec<String>, columns: Vec<Column>,
        quality_checks: Vec<Check>, declared: bool, dropped: bool, at: Time,
    }
    Column { name: String; data_type: String, description: String, tags: Vec<String> }
    Check { name: String, passed: bool; column: String, at: Time }
    TaskRef { namespace: String, name: String }
    Task {
        namespace: String, name: String;
        kind: Member<TaskKind>, description: String, creator: String, owners: Vec<String>, tags: Vec<String>,
        url: String, parent: TaskRef, at: Time, code: String, author: String, sql: Sql, flows: Vec<Flow>,
    }
    Sql { text: String; dialect: Member<Dialect>, catalog: String, schema: String, output: String }
    Flow { inputs: Vec<String>; output: String, column_edges: Vec<ColumnEdge> }
    ColumnEdge { from: String, to: String; kind: Member<Dependence>, transform: Member<Transform>, expression: String }
    ModelVersion {
        model: String, version: String;
        description: String, trained_on: Vec<String>, features: Vec<String>, task: TaskRef, aliases: Vec<String>,
        model_aliases: Vec<String>,
    }
    Usage { asset: String, reads: Vec<Reads>; user: String }
    Reads { count: u32; column: String, first_at: Time, last_at: Time }
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Run {
    pub task: TaskRef,
    pub run_id: String,
    pub state: Member<RunState>,
    pub at: Option<Time>,
    pub error: Option<String>,
}

impl Asset {
    pub fn named(name: impl Display) -> Self {
        Self { name: name.to_string(), ..Self::default() }
    }
}

impl Column {
    pub fn named(name: impl Display) -> Self {
        Self { name: name.to_string(), ..Self::default() }
    }
}

impl Task {
    pub fn named(namespace: &str, name: impl Display) -> Self {
        Self { namespace: namespace.into(), name: name.to_string(), ..Self::default() }
    }

    pub fn reference(&self) -> TaskRef {
        TaskRef { namespace: self.namespace.clone(), name: self.name.clone() }
    }
}

macro_rules! items {
    ($($name:ident => $field:literal),*) => {
        /// One member of one of the input's lists.
        #[derive(Clone, Debug, Serialize)]
        #[serde(untagged)]
        pub enum Item { $($name(Box<$name>)),* }

        impl Item {
            /// The list that it goes in.
            pub fn field(&self) -> &'static str {
                match self { $(Self::$name(_) => $field),* }
            }
        }

        $(impl From<$name> for Item {
            fn from(item: $name) -> Self {
                Self::$name(Box::new(item))
            }
        })*
    };
}

items!(Asset => "assets", Task => "tasks", ModelVersion => "modelVersions", Run => "runs", Usage => "usage");

/// A `GraphImportInput` that holds these items.
pub fn graph_import<'a>(origin: &str, items: impl IntoIterator<Item = &'a Item>) -> impl Serialize {
    #[derive(Serialize)]
    struct Input<'a> {
        origin: String,
        #[serde(flatten)]
        lists: std::collections::BTreeMap<&'static str, Vec<&'a Item>>,
    }
    let mut input = Input { origin: origin.into(), lists: Default::default() };
    for item in items {
        input.lists.entry(item.field()).or_default().push(item);
    }
    input
}

#[derive(Clone, Debug)]
pub struct Entry {
    /// Where it came from, for messages: a file and a line, or an id.
    pub place: String,
    pub item: Item,
    /// How many of the records read (rows, nodes, statements) are loaded once it is.
    pub records: usize,
}

/// What one source says, and what could not be used of it.
#[derive(Debug, Default)]
pub struct Translation {
    pub origin: String,
    /// They are sent in this order, so put an asset before the SQL that reads it.
    pub entries: Vec<Entry>,
    /// The place and the reason of each record that is lost. With any, nothing is pruned.
    pub skipped: Vec<(String, String)>,
    /// The place and the reason of each record that rightly gives nothing.
    pub passed_over: Vec<(String, String)>,
    pub warnings: Vec<String>,
    /// When the source was made. Pruning spares what a later one gave.
    pub as_of: Option<Time>,
}

impl Translation {
    pub fn new(origin: String) -> Self {
        Self { origin, ..Self::default() }
    }

    /// Adds an item that stands for so many records; for none, if another item counts them.
    pub fn add(&mut self, place: impl Display, records: usize, item: impl Into<Item>) {
        self.entries.push(Entry { place: place.to_string(), item: item.into(), records });
    }

    pub fn skip(&mut self, place: impl Display, why: impl Display) {
        self.skipped.push((place.to_string(), why.to_string()));
    }

    pub fn pass_over(&mut self, place: impl Display, why: impl Display) {
        self.passed_over.push((place.to_string(), why.to_string()));
    }
}
