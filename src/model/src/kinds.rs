//! The closed sets of the model. New members go last, because the store keeps their positions.

use serde::{Deserialize, Serialize};

macro_rules! kinds {
    ($($(#[$doc:meta])* $name:ident { $($member:ident),* $(,)? })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub enum $name { $($member),* }
    )*};
}

kinds! {
    AssetKind {
        Table, View, MaterializedView, FeatureTable, InferenceTable, ModelVersion, Topic, Index, File, Chart,
        Dashboard, Api, Metric,
    }
    Tier { Core, Standard, Edge }
    /// Upstream is always where data came from.
    Direction { Upstream, Downstream }
    TaskKind {
        Sql, Notebook, Workflow, WorkflowTask, SparkJob, BatchIntegration, StreamIntegration, Bi, Training,
        ModelService, Other,
    }
    /// Of two ends reported for the same instant, the later member counts.
    RunState { Running, Succeeded, Aborted, Failed }
    /// Direct: the value is made from it. Indirect: it picks rows or branches.
    Dependence { Direct, Indirect }
    /// Of two transforms on one edge, the later member says more.
    Transform { Unknown, Identity, Transformation, Aggregation, Sort, GroupBy, Join, Filter, Window, Conditional }
    Dialect {
        Generic, Postgres, Mysql, Sqlite, Duckdb, Snowflake, Bigquery, Redshift, Databricks, Spark, Hive, Trino,
        Mssql, Oracle, Clickhouse,
    }
    ChangeKind {
        AssetCreated, AssetUpdated, AssetRenamed, AssetDeleted, SchemaChanged, EdgeAdded, EdgeRemoved,
        ColumnEdgesChanged, TaskCreated, TaskUpdated, TaskDeleted, CodeChanged, ModelAliasMoved, RunFailed,
        RunRecovered, QualityFailed, ClassificationChanged,
    }
}

impl Direction {
    pub fn reversed(self) -> Self {
        match self {
            Self::Upstream => Self::Downstream,
            Self::Downstream => Self::Upstream,
        }
    }
}

impl Dialect {
    pub const NAMES: [(&str, Self); 15] = [
        ("generic", Self::Generic),
        ("postgres", Self::Postgres),
        ("mysql", Self::Mysql),
        ("sqlite", Self::Sqlite),
        ("duckdb", Self::Duckdb),
        ("snowflake", Self::Snowflake),
        ("bigquery", Self::Bigquery),
        ("redshift", Self::Redshift),
        ("databricks", Self::Databricks),
        ("spark", Self::Spark),
        ("hive", Self::Hive),
        ("trino", Self::Trino),
        ("mssql", Self::Mssql),
        ("oracle", Self::Oracle),
        ("clickhouse", Self::Clickhouse),
    ];

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize].0
    }

    /// By its own name, or by what other tools call it.
    pub fn parse(name: &str) -> Result<Self, String> {
        let lower = name.trim().to_ascii_lowercase();
        let own = match lower.as_str() {
            "postgresql" => "postgres",
            "mariadb" => "mysql",
            "tsql" | "sqlserver" | "synapse" | "fabric" => "mssql",
            "presto" | "athena" | "awsathena" => "trino",
            "sparksql" => "spark",
            "unitycatalog" => "databricks",
            "ansi" => "generic",
            other => other,
        };
        Self::NAMES.iter().find(|(name, _)| *name == own).map(|(_, dialect)| *dialect).ok_or_else(|| {
            format!(
                "{} is not a dialect; choose from {}",
                super::quoted(name),
                Self::NAMES.map(|(name, _)| name).join(", ")
            )
        })
    }
}

/// `MaterializedView` as `materialized view`.
pub fn in_words(member: impl std::fmt::Debug) -> String {
    let mut words = String::new();
    for c in format!("{member:?}").chars() {
        if c.is_ascii_uppercase() && !words.is_empty() {
            words.push(' ');
        }
        words.push(c.to_ascii_lowercase());
    }
    words
}
