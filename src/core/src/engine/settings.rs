//! What the engine is started with.

use std::sync::Arc;
use std::time::Duration;

use lineage_model::duration::{DAY, days};
use lineage_model::{Naming, Policy};
use serde::Deserialize;

use crate::plan::Rules;
use crate::policy::Grant;

#[derive(Clone)]
pub struct EngineSettings {
    pub naming: Arc<Naming>,
    pub policy: Arc<Policy>,
    pub rules: Rules,
    pub grants: Vec<Grant>,
    /// How many writes may wait for the disk.
    pub queue: usize,
}

/// `[keep]` in the configuration.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Retention {
    /// How long a task must go on succeeding without a flow before that flow ends. The default spares a quarterly output.
    #[serde(deserialize_with = "days")]
    pub flows: Duration,
    /// The past that `asOf`, `diff` and the feed of changes can read.
    #[serde(deserialize_with = "days")]
    pub history: Duration,
    /// A task's runs, counted back from its latest.
    #[serde(deserialize_with = "days")]
    pub runs: Duration,
}

impl Default for Retention {
    fn default() -> Self {
        Self { flows: 100 * DAY, history: 400 * DAY, runs: 90 * DAY }
    }
}
