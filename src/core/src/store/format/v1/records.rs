//! The records of format 1, as release 0.1.0 declared them. Never edit them: postcard reads fields by position, and
//! variants by their place in the list.
//!
//! They use no type of the model, so no later change can alter how they are read. The number before each field and
//! after each variant is the one that format 2 gives it.

use lineage_model::stored::is_default;
use minicbor::encode::{Error, Write};
use minicbor::{Encode, Encoder};
use serde::Deserialize;

use super::secrets::{Expression, Name, Text};

macro_rules! structs {
    ($($name:ident { $($(#[$attribute:meta])* $number:literal $field:ident: $type:ty,)* })*) => {$(
        #[derive(Deserialize, Encode)]
        pub struct $name { $(#[n($number)] $(#[$attribute])* $field: $type,)* }
    )*};
}

macro_rules! enums {
    ($($name:ident { $($member:ident = $number:tt,)* })*) => {$(
        #[derive(Clone, Copy, PartialEq, Deserialize, Encode)]
        #[cbor(index_only)]
        enum $name { $(#[n($number)] $member,)* }
    )*};
}

type AssetId = u32;
type ColumnId = u32;
type TaskId = u32;
type CodeKey = u64;
type RunKey = u64;
pub type Timestamp = u64;

enums! {
    AssetKind {
        Table = 0, View = 1, MaterializedView = 2, FeatureTable = 3, InferenceTable = 4, ModelVersion = 5, Topic = 6,
        Index = 7, File = 8, Chart = 9, Dashboard = 10, Api = 11, Metric = 12,
    }
    Tier { Core = 0, Standard = 1, Edge = 2, }
    TaskKind {
        Sql = 0, Notebook = 1, Workflow = 2, WorkflowTask = 3, SparkJob = 4, BatchIntegration = 5,
        StreamIntegration = 6, Bi = 7, Training = 8, ModelService = 9, Other = 10,
    }
    RunState { Running = 0, Succeeded = 1, Aborted = 2, Failed = 3, }
    Dependence { Direct = 0, Indirect = 1, }
    Transform {
        Unknown = 0, Identity = 1, Transformation = 2, Aggregation = 3, Sort = 4, GroupBy = 5, Join = 6, Filter = 7,
        Window = 8, Conditional = 9,
    }
    Dialect {
        Generic = 0, Postgres = 1, Mysql = 2, Sqlite = 3, Duckdb = 4, Snowflake = 5, Bigquery = 6, Redshift = 7,
        Databricks = 8, Spark = 9, Hive = 10, Trino = 11, Mssql = 12, Oracle = 13, Clickhouse = 14,
    }
    ChangeKind {
        AssetCreated = 0, AssetUpdated = 1, AssetRenamed = 2, AssetDeleted = 3, SchemaChanged = 4, EdgeAdded = 5,
        EdgeRemoved = 6, ColumnEdgesChanged = 7, TaskCreated = 8, TaskUpdated = 9, TaskDeleted = 10, CodeChanged = 11,
        ModelAliasMoved = 12, RunFailed = 13, RunRecovered = 14, QualityFailed = 15, ClassificationChanged = 16,
    }
    Field {
        Kind = 0, Title = 1, Platform = 2, Workspace = 3, Domain = 4, Description = 5, Owners = 6, Tags = 7, Tier = 8,
        Certified = 9, Location = 10, Url = 11, Properties = 12, Creator = 13, Parent = 14, ModelAliases = 15,
    }
    Rank { Observation = 0, Definition = 1, Person = 2, }
    Standing { Overridden = 0, Set = 1, Tagged = 2, Inherited = 3, Uncertain = 4, }
    WebhookShape { Json = 0, Slack = 1, }
}

structs! {
    Asset {
        0 name: Name,
        1 facts: Vec<Fact>,
        2 columns: Columns,
        3 created_at: Timestamp,
        4 schema_changed_at: Timestamp,
        5 data_changed_at: Timestamp,
        6 writes: Vec<DataWrite>,
        7 written_at: Timestamp,
        8 declared_at: Timestamp,
        9 extras: Option<AssetExtras>,
    }
    AssetExtras {
        0 aliases: Vec<Name>,
        1 named_at: Timestamp,
        2 former_names: Vec<(u64, Name)>,
        3 merged: Option<Merged>,
        4 dropped_at: Timestamp,
        5 deleted_at: Timestamp,
        6 model_aliases: Vec<(String, Timestamp)>,
        7 edits: Vec<EdgeEdit>,
        8 marks: Vec<ClassMark>,
        9 checks: Vec<QualityCheck>,
        10 check_failed_at: Timestamp,
        11 failure: Option<Failure>,
        12 schema_changes: Vec<SchemaChange>,
        13 diagnostics: Vec<Diagnostic>,
        14 usage: Option<Vec<(Reading, Vec<Reads>)>>,
    }
    Fact { 0 field: Field, 1 origin: Origin, 2 at: Timestamp, 3 value: Value, }
    Columns { 0 slots: Vec<Column>, 1 list: Option<ListStamp>, }
    Column {
        0 id: ColumnId,
        1 name: String,
        2 position: u16,
        3 listed: bool,
        #[cbor(skip_if = "is_default")] 6 added_at: Timestamp,
        #[cbor(skip_if = "is_default")] 7 mentioned: bool,
        4 data_type: Option<Text>,
        #[cbor(skip_if = "is_untyped")] 5 typed: (Rank, Timestamp),
        8 facts: Option<Vec<Fact>>,
    }
    ListStamp { 0 at: Timestamp, 1 stated: bool, 2 source: u64, }
    DataWrite { 0 at: Timestamp, 1 rows: u64, }
    Merged { 0 into: AssetId, 1 columns: Vec<ColumnId>, }
    EdgeEdit {
        0 from: AssetId,
        1 columns: Option<(ColumnId, ColumnId)>,
        2 added: bool,
        3 author: String,
        4 reason: Text,
        5 at: Timestamp,
    }
    ClassMark {
        0 column: Option<ColumnId>,
        1 class: String,
        2 overrides: bool,
        3 author: String,
        4 reason: Text,
        5 at: Timestamp,
    }
    QualityCheck { 0 name: Text, 1 column: Option<String>, 2 passed: bool, 3 at: Timestamp, }
    Failure { 0 at: Timestamp, 1 run: RunKey, 2 task: TaskId, }
    SchemaChange { 0 at: Timestamp, 1 author: String, 2 edits: Vec<Edit>, }
    Diagnostic { 0 line: Option<u32>, 1 code: String, 2 message: Text, }
    Reading { 0 column: Option<String>, 1 user: Option<String>, 2 origin: Origin, }
    Reads { 0 first: Timestamp, 1 last: Timestamp, 2 count: u64, }

    TaskRecord { 0 task: Task, 1 flow_columns: Vec<FlowColumns>, }
    Task {
        0 name: TaskName,
        1 facts: Vec<Fact>,
        2 created_at: Timestamp,
        3 updated_at: Timestamp,
        4 seen_at: Timestamp,
        5 deleted_at: Timestamp,
        6 claims: Vec<Claim>,
        7 flows: Vec<Flow>,
        8 versions: Vec<CodeVersion>,
        9 runs: Option<RunStatus>,
        10 last_assets: Vec<AssetId>,
    }
    TaskName { 0 namespace: Text, 1 name: Text, }
    Claim { 0 origin: Origin, 1 at: Timestamp, 2 run: Option<RunKey>, 3 succeeded: bool, 4 shape: Shape, }
    Shape {
        0 reads: Vec<AssetId>,
        1 writes: Vec<AssetId>,
        2 pairings: Vec<Pairing>,
        3 script: Option<Script>,
        4 analysis: Option<Analysis>,
    }
    Pairing { 0 output: Option<AssetId>, 1 inputs: Vec<AssetId>, 2 exact: bool, 3 columns: Option<ColumnLineage>, }
    ColumnLineage { 0 links: Links, 1 expressions: Vec<Expression>, }
    Script {
        0 code: CodeKey,
        1 dialect: Dialect,
        2 catalog: Option<String>,
        3 schema: Option<String>,
        4 output: Option<Name>,
        5 explains_only: bool,
        6 submitter: Actor,
    }
    Actor { 0 subject: String, 1 groups: Vec<String>, 2 admin: bool, }
    Analysis {
        0 depends: Vec<(AssetId, u64)>,
        1 pairings: Vec<Pairing>,
        2 gaps: Vec<Diagnostic>,
        #[serde(skip, default = "first_analyser")] 3 analyser: u32,
    }
    Flow {
        0 origin: Origin,
        1 output: Option<AssetId>,
        2 inputs: Vec<Input>,
        3 first_seen: Timestamp,
        4 last_seen: Timestamp,
    }
    Input { 0 asset: AssetId, 1 assumed: bool, }
    CodeVersion {
        0 number: u32,
        1 code: CodeKey,
        2 first_seen: Timestamp,
        3 last_seen: Timestamp,
        4 author: Option<String>,
        5 observed: bool,
        6 names: Vec<AssetId>,
        7 opaque: bool,
    }
    RunStatus { 0 latest: RunMark, 1 finished: Option<RunMark>, }
    RunMark { 0 at: Timestamp, 1 key: RunKey, 2 state: RunState, }

    Run {
        0 id: Text,
        1 started_at: Timestamp,
        2 at: Timestamp,
        3 end: Option<(Timestamp, RunState)>,
        4 ever_succeeded: bool,
        5 error: Option<(Timestamp, Text)>,
        6 restated_at: Timestamp,
        7 reads: Vec<(AssetId, Timestamp)>,
        8 writes: Vec<(AssetId, Timestamp)>,
        9 pairings: Vec<(Pairing, Timestamp)>,
        10 script: Option<(Script, Timestamp)>,
        11 rows_written: Vec<(AssetId, Timestamp, u64)>,
    }
    CatalogOwner { 0 server: String, 1 database: String, }

    Revision { 0 number: u64, 1 at: Timestamp, 2 actor: String, 3 reason: Option<Text>, 4 changes: Vec<Change>, }
    Change {
        0 kind: ChangeKind,
        1 asset: Option<AssetId>,
        2 from: Option<AssetId>,
        3 task: Option<TaskId>,
        4 edits: Vec<Edit>,
    }
    Undo { 0 assets: Vec<(AssetId, Option<EarlierAsset>)>, 1 tasks: Vec<(TaskId, Option<EarlierTask>)>, }
    EarlierAsset { 0 asset: Asset, }
    EarlierTask { #[serde(deserialize_with = "nested")] 0 record: TaskRecord, }
    Horizon { 0 revision: u64, 1 at: Timestamp, 2 changes: u32, }

    Webhook {
        0 name: String,
        1 url: String,
        2 secrets: Secrets,
        3 shape: WebhookShape,
        4 viewer: Actor,
        5 filter: Filter,
        6 paused: bool,
        7 progress: Progress,
    }
    Secrets { 0 current: Vec<u8>, 1 previous: Option<(Vec<u8>, Timestamp)>, }
    Filter {
        0 kinds: Option<Vec<ChangeKind>>,
        1 pattern: Option<String>,
        2 upstream_of: Option<String>,
        3 downstream_of: Option<String>,
        4 owner: Option<String>,
        5 upstream_of_owner: Option<String>,
    }
    Progress {
        0 cursor: String,
        1 delivered: u64,
        2 last_delivered_at: Option<Timestamp>,
        3 failures: u32,
        4 last_error: Option<(Timestamp, String)>,
        5 retry_at: Option<Timestamp>,
    }
}

#[derive(Deserialize, Encode)]
#[cbor(flat)]
#[rustfmt::skip]
enum Value {
    #[n(0)] Withdrawn,
    #[n(1)] Text(#[n(0)] Text),
    #[n(2)] List(#[n(0)] Vec<Text>),
    #[n(3)] Flag(#[n(0)] bool),
    #[n(4)] AssetKind(#[n(0)] AssetKind),
    #[n(5)] TaskKind(#[n(0)] TaskKind),
    #[n(6)] Tier(#[n(0)] Tier),
    #[n(7)] Task(#[n(0)] TaskId),
}

#[derive(Deserialize, Encode)]
#[cbor(flat)]
#[rustfmt::skip]
enum Edit {
    #[n(0)] Field(#[n(0)] Option<ColumnId>, #[n(1)] Field, #[n(2)] Value, #[n(3)] Value),
    #[n(1)] Name(#[n(0)] Name, #[n(1)] Name),
    #[n(2)] Alias(#[n(0)] Name, #[n(1)] bool),
    #[n(3)] Dropped(#[n(0)] bool),
    #[n(4)] Column(#[n(0)] ColumnId, #[n(1)] bool),
    #[n(5)] ColumnType(#[n(0)] ColumnId, #[n(1)] Option<Text>, #[n(2)] Option<Text>),
    #[n(6)] ColumnOrder(#[n(0)] Vec<ColumnId>, #[n(1)] Vec<ColumnId>),
    #[n(7)] ColumnEdge(#[n(0)] ColumnId, #[n(1)] Option<ColumnId>, #[n(2)] bool),
    #[n(8)] CodeVersion(#[n(0)] Option<u32>, #[n(1)] Option<u32>),
    #[n(9)] ModelAlias(#[n(0)] String, #[n(1)] Option<AssetId>),
    #[n(10)] Check(#[n(0)] Text, #[n(1)] Option<String>),
    #[n(11)] Class(#[n(0)] Option<ColumnId>, #[n(1)] String, #[n(2)] Option<Standing>, #[n(3)] Option<Standing>),
    #[n(12)] Input(#[n(0)] AssetId, #[n(1)] bool),
}

#[derive(Deserialize, Encode)]
#[cbor(flat)]
#[rustfmt::skip]
enum FlowColumns {
    #[n(0)] None,
    #[n(1)] OfClaim(#[n(0)] u32),
    #[n(2)] Own(#[n(0)] ColumnLineage),
}

fn is_untyped(typed: &(Rank, Timestamp)) -> bool {
    *typed == (Rank::Observation, 0)
}

fn first_analyser() -> u32 {
    1
}

/// An undo entry held each task as a string of bytes.
fn nested<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<TaskRecord, D::Error> {
    postcard::from_bytes(<&[u8]>::deserialize(deserializer)?).map_err(serde::de::Error::custom)
}

/// Only a name, from which its role followed.
#[derive(Deserialize)]
struct Origin(String);

impl<C> Encode<C> for Origin {
    fn encode<W: Write>(&self, encoder: &mut Encoder<W>, context: &mut C) -> Result<(), Error<W::Error>> {
        const OBSERVES: u8 = 1;
        const MANIFEST: u8 = 2;
        const PERSON: u8 = 3;
        let name = lineage_model::redact(&self.0);
        let role = match self.0.split(':').next() {
            Some("openlineage" | "query-log" | "unity-catalog") => OBSERVES,
            Some("dbt") => MANIFEST,
            Some("manual") => PERSON,
            _ => return [&*name].encode(encoder, context),
        };
        (&*name, role).encode(encoder, context)
    }
}

#[derive(Deserialize)]
struct Links(Vec<Link>);

#[derive(Deserialize)]
struct Link {
    to: u32,
    from: ColumnId,
    kind: Dependence,
    transform: Transform,
    expression: u16,
}

/// Format 2 stores each id as a difference from the link before.
#[derive(Encode)]
#[rustfmt::skip]
struct LinkStep {
    #[n(0)] to: u32,
    #[n(1)] from: i32,
    #[n(2)] transform: Transform,
    #[cbor(n(3), skip_if = "is_default")] expression: u16,
    #[cbor(n(4), skip_if = "is_default")] indirect: bool,
}

impl<C> Encode<C> for Links {
    fn encode<W: Write>(&self, encoder: &mut Encoder<W>, context: &mut C) -> Result<(), Error<W::Error>> {
        encoder.array(self.0.len() as u64)?;
        let mut to = 0;
        let mut from = 0;
        for link in &self.0 {
            let step = LinkStep {
                to: link.to.wrapping_sub(to),
                from: link.from.wrapping_sub(from).cast_signed(),
                transform: link.transform,
                expression: link.expression,
                indirect: link.kind == Dependence::Indirect,
            };
            step.encode(encoder, context)?;
            to = link.to;
            from = link.from;
        }
        Ok(())
    }
}
