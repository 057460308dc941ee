//! An issuer's public keys, read again when a token names an unknown one and when they grow old.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context;
use arc_swap::ArcSwap;
use jsonwebtoken::jwk::{Jwk, PublicKeyUse};
use jsonwebtoken::{Algorithm, DecodingKey};
use lineage_model::without_secrets;
use serde::Deserialize;

use super::provider::{Provider, get_json, require_https};
use super::{AuthError, AuthSettings};

/// A key that the issuer withdraws is refused after at most this long.
const MAX_AGE: Duration = Duration::from_secs(300);
/// Tokens with made-up key ids cannot make us ask more often than this.
const MIN_AGE: Duration = Duration::from_secs(1);

enum Source {
    Url(String),
    File(PathBuf),
    /// An issuer that says where its keys are.
    Discovered(String),
}

pub(super) struct Jwks {
    source: Source,
    keys: ArcSwap<(Vec<Jwk>, Option<Instant>)>,
    reading: Arc<tokio::sync::Mutex<()>>,
}

impl Jwks {
    pub fn new(settings: &AuthSettings) -> anyhow::Result<Option<Self>> {
        let (source, keys) = match (&settings.jwks_url, &settings.jwks_file) {
            (Some(url), _) => {
                require_https("[auth] `jwks_url`", url)?;
                (Source::Url(url.clone()), (Vec::new(), None))
            }
            (_, Some(path)) => {
                let source = Source::File(path.clone());
                let keys = source.read()?;
                (source, (keys, Some(Instant::now())))
            }
            _ => match settings.issuer.as_ref().filter(|_| settings.client_id.is_some()) {
                Some(issuer) => (Source::Discovered(issuer.clone()), (Vec::new(), None)),
                None => return Ok(None),
            },
        };
        Ok(Some(Self { source, keys: ArcSwap::from_pointee(keys), reading: Arc::default() }))
    }

    /// Whether what the keys said when they were read then still holds.
    pub fn is_as_read_at(&self, read_at: Instant) -> bool {
        self.keys.load().1 == Some(read_at) && read_at.elapsed() <= MAX_AGE
    }

    /// With the time when it was read.
    pub async fn key(
        self: &Arc<Self>,
        id: Option<&str>,
        algorithm: Algorithm,
    ) -> Result<(DecodingKey, Instant), AuthError> {
        let age = || self.keys.load().1.map_or(Duration::MAX, |read_at| read_at.elapsed());
        if age() > MAX_AGE || self.find(id, algorithm).is_none() {
            let asked_at = Instant::now();
            let iteration = self.reading.clone().lock_owned().await;
            // One reading serves every request that was waiting for it.
            if age() > asked_at.elapsed() {
                tokio::time::sleep(MIN_AGE.saturating_sub(age())).await;
                let jwks = self.clone();
                tokio::task::spawn_blocking(move || (jwks.refresh(), iteration)).await.ok();
            }
        }
        self.find(id, algorithm).ok_or_else(|| AuthError("the token's key is not among the issuer's keys".into()))
    }

    fn find(&self, id: Option<&str>, algorithm: Algorithm) -> Option<(DecodingKey, Instant)> {
        let fits = |key: &&Jwk| {
            (id.is_none() || key.common.key_id.as_deref() == id)
                && key.common.public_key_use != Some(PublicKeyUse::Encryption)
                && key.common.key_algorithm.as_ref().is_none_or(|own| own.to_string() == format!("{algorithm:?}"))
        };
        let (keys, read_at) = &**self.keys.load();
        let mut keys = keys.iter().filter(fits).filter_map(|key| DecodingKey::from_jwk(key).ok());
        keys.find(|key| key.family().algorithms().contains(&algorithm)).zip(*read_at)
    }

    /// While the issuer cannot be reached, its last known keys go on working.
    fn refresh(&self) {
        let keys = self.source.read().unwrap_or_else(|error| {
            tracing::warn!("{error:#}");
            self.keys.load().0.clone()
        });
        self.keys.store(Arc::new((keys, Some(Instant::now()))));
    }
}

impl Source {
    fn read(&self) -> anyhow::Result<Vec<Jwk>> {
        #[derive(Deserialize)]
        struct KeySet {
            keys: Vec<serde_json::Value>,
        }
        let read = || -> anyhow::Result<KeySet> {
            Ok(match self {
                Self::File(path) => serde_json::from_str(&lineage_model::decode_text(&std::fs::read(path)?)?)?,
                Self::Url(url) => get_json(url, None)?,
                Self::Discovered(issuer) => get_json(&Provider::discover(issuer)?.jwks_uri, None)?,
            })
        };
        let set = read().with_context(|| match self {
            Self::File(path) => format!("cannot read the key set {}", path.display()),
            Self::Url(url) => format!("cannot read the key set {}", without_secrets(url)),
            Self::Discovered(issuer) => format!("cannot read the key set of {}", without_secrets(issuer)),
        })?;
        // A key of a kind that we do not know must not cost us the others.
        Ok(set.keys.into_iter().filter_map(|key| serde_json::from_value(key).ok()).collect())
    }
}
