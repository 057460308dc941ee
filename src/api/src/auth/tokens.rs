//! Verifying JSON Web Tokens: the server's own, and those of an outside issuer.

use std::sync::Arc;
use std::time::{Duration, Instant};

use aws_lc_rs::digest;
use jsonwebtoken::errors::{Error, ErrorKind};
use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use lineage_model::{Actor, Sym, Timestamp};
use quick_cache::sync::Cache;
use serde_json::Value;
use tokio::sync::watch;

use super::jwks::Jwks;
use super::signing::{OWN, id_among};
use super::{AuthSettings, own_key_of};

/// How far an outside issuer's clock may run ahead of ours.
const CLOCK_SKEW: u64 = 60;
const MAX_REMEMBERED: usize = 4_096;
/// An issuer does not tell us when it withdraws a key, so a token in long use is verified again this often.
const REVERIFY_INTERVAL: Duration = Duration::from_secs(60);

/// A verified token.
#[derive(Clone, Debug)]
pub struct Session {
    pub actor: Actor,
    expires_at: Timestamp,
    /// When the issuer's keys were read, if one of them signed it.
    keys_read_at: Option<Instant>,
}

/// Why a request has no session. Safe to show.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct AuthError(pub String);

/// Its clones share their keys and settings.
#[derive(Clone)]
pub struct Authenticator(watch::Sender<Arc<Verifier>>);

impl Authenticator {
    pub fn new(folder_keys: &[Vec<u8>], settings: &AuthSettings) -> anyhow::Result<Self> {
        Ok(Self(watch::Sender::new(Arc::new(Verifier::new(folder_keys, settings, None)?))))
    }

    /// Applies at once, to tokens in use too. After an error nothing has changed.
    pub fn reload(&self, folder_keys: &[Vec<u8>], settings: &AuthSettings) -> anyhow::Result<()> {
        let before = self.0.borrow().clone();
        self.0.send_replace(Arc::new(Verifier::new(folder_keys, settings, Some(&before))?));
        Ok(())
    }

    pub async fn verify(&self, token: &str) -> Result<Session, AuthError> {
        let verifier = self.0.borrow().clone();
        verifier.session(token).await
    }

    /// Resolves once the token is no longer accepted: it has expired or been revoked, or its key is gone.
    pub async fn denial(&self, token: &str) -> AuthError {
        let mut reloads = self.0.subscribe();
        loop {
            let left = match self.verify(token).await {
                Ok(session) => session.expires_at.since(Timestamp::now()),
                Err(denied) => return denied,
            };
            tokio::time::timeout(left.min(REVERIFY_INTERVAL), reloads.changed()).await.ok();
        }
    }
}

/// One state of the keys and settings. What it remembers goes with it, so a reload forgets every token.
struct Verifier {
    own_keys: Vec<DecodingKey>,
    secrets: Vec<DecodingKey>,
    jwks: Option<Arc<Jwks>>,
    settings: AuthSettings,
    /// By the token's SHA-256.
    remembered: Cache<[u8; 32], Session>,
}

impl Verifier {
    fn new(folder_keys: &[Vec<u8>], settings: &AuthSettings, before: Option<&Self>) -> anyhow::Result<Self> {
        let secrets = settings.secrets()?;
        if secrets.iter().any(|secret| secret.len() < 32) {
            tracing::warn!("a shared secret is shorter than 32 bytes, so it may be guessed");
        }
        let own_keys = secrets.iter().map(|secret| own_key_of(secret)).chain(folder_keys.iter().cloned());
        // An issuer that cannot be reached just now must not cost us the keys that we have from it.
        let jwks = match before
            .filter(|before| settings.jwks_url.is_some() && before.settings.jwks_url == settings.jwks_url)
        {
            Some(before) => before.jwks.clone(),
            None => Jwks::new(settings)?.map(Arc::new),
        };
        Ok(Self {
            own_keys: own_keys.map(|key| DecodingKey::from_secret(&key)).collect::<Result<_, _>>()?,
            secrets: secrets.iter().map(|secret| DecodingKey::from_secret(secret)).collect::<Result<_, _>>()?,
            jwks,
            settings: settings.clone(),
            remembered: Cache::new(MAX_REMEMBERED),
        })
    }

    async fn session(&self, token: &str) -> Result<Session, AuthError> {
        let mut hash = [0; 32];
        hash.copy_from_slice(digest::digest(&digest::SHA256, token.as_bytes()).as_ref());
        let known = self.remembered.get(&hash).filter(|session| {
            session.keys_read_at.zip(self.jwks.as_ref()).is_none_or(|(read_at, jwks)| jwks.is_as_read_at(read_at))
        });
        let session = match known {
            Some(session) => session,
            None => {
                let session = self.verify(token).await?;
                self.remembered.insert(hash, session.clone());
                session
            }
        };
        // The leeway is for `nbf` alone: a token ends when it says.
        if session.expires_at <= Timestamp::now() {
            return Err(explain(ErrorKind::ExpiredSignature.into()));
        }
        Ok(session)
    }

    /// The keys are chosen by our settings, and the algorithm by the key: a token chooses neither.
    async fn verify(&self, token: &str) -> Result<Session, AuthError> {
        let header =
            jsonwebtoken::decode_header(token).map_err(|_| AuthError("the token is not a signed JWT".into()))?;
        let is_own = header.alg == Algorithm::HS256 && (header.kid.as_deref() == Some(OWN) || self.secrets.is_empty());
        let issuers;
        let (keys, keys_read_at) = match (header.alg, &self.jwks) {
            (Algorithm::HS256, _) => (if is_own { &self.own_keys[..] } else { &self.secrets[..] }, None),
            (Algorithm::HS384 | Algorithm::HS512, _) | (_, None) => {
                return Err(AuthError(format!("tokens signed with {:?} are not accepted", header.alg)));
            }
            (algorithm, Some(jwks)) => {
                issuers = jwks.key(header.kid.as_deref(), algorithm).await?;
                (std::slice::from_ref(&issuers.0), Some(issuers.1))
            }
        };
        let validation = self.validation(header.alg, is_own);
        let is_other_key = |error: &Error| matches!(error.kind(), ErrorKind::InvalidSignature);
        let mut attempts = keys.iter().map(|key| jsonwebtoken::decode::<Value>(token, key, &validation));
        let decoded = attempts.find(|attempt| !attempt.as_ref().is_err_and(is_other_key));
        let claims = decoded.unwrap_or_else(|| Err(ErrorKind::InvalidSignature.into())).map_err(explain)?.claims;

        let time = |claim: &str| Timestamp::from_micros((claims[claim].as_f64().unwrap_or_default() * 1e6) as i64);
        let actor = self.actor(&claims, is_own);
        if self.settings.revokes(&id_among(&claims, token), &actor.subject, time("iat")) {
            return Err(AuthError("the token has been revoked".into()));
        }
        Ok(Session { actor, expires_at: time("exp"), keys_read_at })
    }

    fn validation(&self, algorithm: Algorithm, is_own: bool) -> Validation {
        let (issuer, audience) = if is_own {
            (Some(OWN), None)
        } else {
            (self.settings.issuer.as_deref(), self.settings.audience.as_deref())
        };
        let mut validation = Validation::new(algorithm);
        validation.leeway = CLOCK_SKEW;
        validation.validate_nbf = true;
        validation.validate_aud = audience.is_some();
        let required = [Some("exp"), Some("sub"), issuer.map(|_| "iss"), audience.map(|_| "aud")];
        validation.set_required_spec_claims(&required.into_iter().flatten().collect::<Vec<_>>());
        if let Some(issuer) = issuer {
            validation.set_issuer(&[issuer]);
        }
        if let Some(audience) = audience {
            validation.set_audience(&[audience]);
        }
        validation
    }

    fn actor(&self, claims: &Value, is_own: bool) -> Actor {
        let groups_claim = self.settings.groups_claim.as_deref().filter(|_| !is_own).unwrap_or("groups");
        let groups =
            claims.get(groups_claim).unwrap_or_else(|| groups_claim.split('.').fold(claims, |value, key| &value[key]));
        let groups = groups.as_array().map_or(std::slice::from_ref(groups), Vec::as_slice);
        Actor {
            subject: claims["sub"].as_str().unwrap_or_default().into(),
            groups: groups.iter().filter_map(Value::as_str).map(Sym::new).collect(),
            // An outside issuer's `admin` claim may mean anything; its users become administrators by a grant.
            admin: is_own && claims["admin"] == true,
        }
    }
}

fn explain(error: Error) -> AuthError {
    AuthError(match error.kind() {
        ErrorKind::ExpiredSignature => "the token has expired".into(),
        ErrorKind::ImmatureSignature => "the token is not valid yet".into(),
        ErrorKind::InvalidSignature => "the token's signature does not match: it was made with another key".into(),
        ErrorKind::InvalidIssuer => "the token is from another issuer".into(),
        ErrorKind::InvalidAudience => "the token is for another audience".into(),
        ErrorKind::MissingRequiredClaim(claim) => format!("the token has no `{claim}` claim"),
        _ => format!("the token is not valid: {error}"),
    })
}
