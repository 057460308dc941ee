//! `lineage.toml`. Nothing in it is required, and an unknown key is an error that names its line.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use serde::{Deserialize, Deserializer};

use crate::access::{AuthSettings, Grant};
use crate::model::{
    CatalogSetting, ClassSetting, Forbid, Naming, Pattern, Policy, Rename, check_part, decode_text, into_set,
    normal_namespace, parse_duration, redact,
};
use crate::notify::WebhookSettings;
use crate::plan::Rules;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub ignore: Vec<Pattern>,
    pub accumulate: Vec<String>,
    /// The origins whose pages may call the API from a browser.
    pub cors_origins: Vec<String>,
    pub auth: AuthSettings,
    #[serde(rename = "grant")]
    pub grants: Vec<Grant>,
    #[serde(rename = "catalog")]
    pub catalogs: Vec<CatalogSetting>,
    #[serde(rename = "rename")]
    pub renames: Vec<Rename>,
    #[serde(rename = "class")]
    pub classes: Vec<ClassSetting>,
    #[serde(rename = "forbid")]
    pub forbids: Vec<Forbid>,
    pub keep: Keep,
    pub limits: Limits,
    pub webhooks: WebhookSettings,
    /// As it was written, to tell what has changed.
    #[serde(skip)]
    written: toml::Table,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Keep {
    #[serde(deserialize_with = "days")]
    pub flows: Duration,
    #[serde(deserialize_with = "days")]
    pub history: Duration,
    #[serde(deserialize_with = "days")]
    pub runs: Duration,
}

const DAY: Duration = Duration::from_secs(86_400);

impl Default for Keep {
    fn default() -> Self {
        Self { flows: 30 * DAY, history: 400 * DAY, runs: 90 * DAY }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// After decompression.
    pub body_bytes: usize,
    pub document_bytes: usize,
    pub document_depth: usize,
    /// Once fragments are expanded.
    pub document_fields: usize,
    pub batch: usize,
    pub objects: usize,
    #[serde(deserialize_with = "seconds")]
    pub time: Duration,
    pub page: usize,
    /// Writes waiting for the disk. One more is answered 503.
    pub queue: usize,
    /// All the large bodies that are being received or worked on.
    pub in_flight_bytes: usize,
    pub connections: usize,
    /// How long a client may take over a request's headers, stay silent between requests, or not read its answer.
    #[serde(deserialize_with = "seconds")]
    pub idle: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            body_bytes: 32 << 20,
            document_bytes: 256 << 10,
            document_depth: 64,
            document_fields: 10_000,
            batch: 20,
            objects: 1_000_000,
            time: Duration::from_secs(30),
            page: 10_000,
            queue: 1_024,
            in_flight_bytes: 256 << 20,
            connections: 10_000,
            idle: Duration::from_secs(75),
        }
    }
}

/// A number of `unit`s, or text such as `"12h"`.
fn duration<'de, D: Deserializer<'de>>(deserializer: D, unit: Duration) -> Result<Duration, D::Error> {
    match toml::Value::deserialize(deserializer)? {
        toml::Value::Integer(count) => {
            u32::try_from(count).map(|count| count * unit).map_err(|_| format!("{count} is out of range"))
        }
        toml::Value::String(text) => parse_duration(&text),
        other => Err(format!("expected a length of time such as \"30d\", found {}", other.type_str())),
    }
    .map_err(serde::de::Error::custom)
}

fn days<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    duration(deserializer, DAY)
}

pub fn seconds<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    duration(deserializer, Duration::from_secs(1))
}

impl Config {
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let bytes = std::fs::read(path).with_context(|| format!("cannot read the configuration {}", path.display()))?;
        Self::of_file(path, &bytes)
    }

    pub fn of_file(path: &Path, bytes: &[u8]) -> anyhow::Result<Self> {
        let mut config =
            Self::parse(&decode_text(bytes)).with_context(|| format!("{} is not valid", path.display()))?;
        for file in config.auth.jwks_file.iter_mut().chain(&mut config.auth.secret_file) {
            *file = path.parent().unwrap_or(Path::new("")).join(&*file);
        }
        Ok(config)
    }

    pub fn parse(text: &str) -> anyhow::Result<Self> {
        // The error quotes its line.
        let explain = |error: toml::de::Error| anyhow!("{}", redact(&error.to_string()));
        let mut config =
            Self { written: toml::from_str(text).map_err(explain)?, ..toml::from_str(text).map_err(explain)? };
        for catalog in &mut config.catalogs {
            check_part(&catalog.name).map_err(|why| anyhow!("the name of a [[catalog]] is not valid: {why}"))?;
            catalog.namespaces.iter_mut().for_each(|namespace| *namespace = normal_namespace(namespace));
        }
        if let Some(place) = config.grants.iter().position(|grant| grant.groups.is_empty() && grant.subjects.is_empty())
        {
            bail!("[[grant]] number {} is for nobody: give it `groups` or `subjects`", place + 1);
        }
        config.policy().check().map_err(anyhow::Error::msg)?;
        config.auth.check()?;
        if config.limits.idle.is_zero() || config.limits.connections == 0 {
            bail!("[limits] `idle` and `connections` must be more than zero");
        }
        Ok(config)
    }

    pub fn is_empty(&self) -> bool {
        self.written.is_empty()
    }

    /// The settings that differ from a running server's, and that it cannot take up.
    pub fn needs_restart_for(&self, running: &Self) -> Vec<String> {
        let differs = |key: &&String| self.written.get(*key) != running.written.get(*key);
        let changed = self.written.keys().chain(running.written.keys()).filter(differs);
        into_set(changed.filter(|key| !["auth", "grant"].contains(&key.as_str())).cloned())
    }

    pub fn naming(&self) -> Naming {
        Naming { ignore: self.ignore.clone(), renames: self.renames.clone(), catalogs: self.catalogs.clone() }
    }

    pub fn policy(&self) -> Policy {
        Policy { classes: self.classes.clone(), forbids: self.forbids.clone() }
    }

    pub fn rules(&self) -> Rules {
        Rules { accumulate: self.accumulate.clone(), keep_flows: self.keep.flows }
    }
}
