//! `[auth]` in the configuration: whose tokens are accepted, and which of them no longer.

use std::path::PathBuf;

use anyhow::{Context, bail};
use lineage_model::{Timestamp, decode_text};
use serde::{Deserialize, Deserializer};

use super::provider::require_https;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AuthSettings {
    /// The environment variable that holds a shared HS256 secret.
    pub secret_env: Option<String>,
    /// Variables whose secrets sign nothing, but are accepted.
    pub other_secret_envs: Vec<String>,
    /// A file of shared secrets, one a line, the signing one first. Unlike the environment, it can change without a
    /// restart.
    pub secret_file: Option<PathBuf>,
    /// The issuer's URL, exactly as the `iss` of its tokens has it.
    pub issuer: Option<String>,
    /// What the issuer calls this server. With it, people sign in by OpenID Connect.
    pub client_id: Option<String>,
    /// The environment variable that holds the client's secret, if it has one.
    pub client_secret_env: Option<String>,
    /// What signing in asks for. If left out: those of `openid`, `profile`, `email`, `groups` and `offline_access` that
    /// the issuer offers.
    pub scopes: Option<Vec<String>>,
    /// The `aud` of the issuer's tokens that programs send themselves.
    pub audience: Option<String>,
    /// Where the issuer publishes its keys. Needs `issuer` and `audience`. With `client_id` it is discovered.
    pub jwks_url: Option<String>,
    /// The same keys in a file, relative to this one.
    pub jwks_file: Option<PathBuf>,
    /// The claim that lists a viewer's groups, if not a usual one. A dotted path reaches into objects.
    pub groups_claim: Option<String>,
    /// Tokens that are no longer accepted.
    #[serde(rename = "revoke")]
    revocations: Vec<Revocation>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Revocation {
    /// One token's id, as `lineage token --id-of` prints it.
    id: Option<String>,
    /// Or every token of this subject.
    subject: Option<String>,
    /// Spares the subject's tokens that were issued from then on.
    #[serde(deserialize_with = "time")]
    before: Option<Timestamp>,
}

fn time<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Timestamp>, D::Error> {
    let value = toml::Value::deserialize(deserializer)?;
    let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    Timestamp::parse(&text).map(Some).map_err(serde::de::Error::custom)
}

impl AuthSettings {
    pub fn check(&self) -> anyhow::Result<()> {
        if self.jwks_url.is_some() && self.jwks_file.is_some() {
            bail!("[auth] takes `jwks_url` or `jwks_file`, not both");
        }
        match (&self.issuer, &self.client_id) {
            (Some(issuer), Some(_)) => require_https("[auth] `issuer`", issuer)?,
            (None, Some(_)) => bail!("[auth] needs `issuer` beside `client_id`"),
            (_, None) if self.client_secret_env.is_some() || self.scopes.is_some() => {
                bail!("[auth] takes `client_secret_env` and `scopes` only beside `client_id`")
            }
            _ => {}
        }
        let has_audience = self.audience.is_some() || self.client_id.is_some();
        if (self.jwks_url.is_some() || self.jwks_file.is_some()) && (self.issuer.is_none() || !has_audience) {
            bail!(
                "[auth] needs `issuer` and `audience` with a key set, or tokens meant for any other service would be accepted"
            );
        }
        if self.secret_env.is_some() && self.secret_file.is_some() {
            bail!("[auth] takes `secret_env` or `secret_file`, not both");
        }
        if self.secret_env.is_none() && !self.other_secret_envs.is_empty() {
            bail!("[auth] takes `other_secret_envs` only beside `secret_env`");
        }
        for (number, revocation) in (1..).zip(&self.revocations) {
            match revocation {
                Revocation { id: Some(id), subject: None, before: None } if id.starts_with("eyJ") => {
                    bail!("[[auth.revoke]] number {number} holds a token; `lineage token --id-of -` gives its id")
                }
                Revocation { id: Some(_), subject: None, before: None }
                | Revocation { id: None, subject: Some(_), .. } => {}
                _ => bail!("[[auth.revoke]] number {number} needs either `id`, or `subject` and perhaps `before`"),
            }
        }
        Ok(())
    }

    /// The shared secrets as they are now, the signing one first.
    pub fn secrets(&self) -> anyhow::Result<Vec<Vec<u8>>> {
        if let Some(path) = &self.secret_file {
            let bytes = std::fs::read(path).with_context(|| format!("cannot read the secrets {}", path.display()))?;
            let text = decode_text(&bytes).with_context(|| format!("cannot read the secrets {}", path.display()))?;
            let secrets = one_a_line(&text);
            if secrets.is_empty() {
                bail!("{} holds no secret", path.display());
            }
            return Ok(secrets);
        }
        self.secret_env.iter().chain(&self.other_secret_envs).map(|name| Ok(variable(name)?.into_bytes())).collect()
    }

    pub(super) fn client_secret(&self) -> anyhow::Result<Option<String>> {
        self.client_secret_env.as_deref().map(variable).transpose()
    }

    /// Whether both ask the same address for the issuer's keys.
    pub(super) fn reads_same_keys_as(&self, other: &Self) -> bool {
        let address = |it: &Self| {
            let discovered = it.issuer.clone().filter(|_| it.client_id.is_some() && it.jwks_file.is_none());
            it.jwks_url.clone().or(discovered)
        };
        address(self).is_some() && address(self) == address(other)
    }

    /// A token that does not say when it was issued counts as old.
    pub(super) fn revokes(&self, id: &str, subject: &str, issued_at: Timestamp) -> bool {
        self.revocations.iter().any(|revoked| {
            revoked.id.as_deref() == Some(id)
                || (revoked.subject.as_deref() == Some(subject) && revoked.before.is_none_or(|time| issued_at < time))
        })
    }
}

fn variable(name: &str) -> anyhow::Result<String> {
    let secret = std::env::var(name).ok().filter(|secret| !secret.is_empty());
    secret.with_context(|| format!("[auth] names the environment variable {name}, which is not set"))
}

/// The keys or secrets in a file.
pub fn one_a_line(text: &str) -> Vec<Vec<u8>> {
    text.lines().map(str::trim).filter(|line| !line.is_empty()).map(Into::into).collect()
}
