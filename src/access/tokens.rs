//! JSON Web Tokens: those signed with the data folder's own key, and those of an outside issuer.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};
use jsonwebtoken::errors::{Error, ErrorKind};
use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey, Header, Validation};
use serde::Deserialize;
use serde_json::{Value, json};

use super::jwks::Jwks;
use crate::model::{Actor, Sym, Timestamp};

/// The issuer and key id of the server's own tokens.
const OWN: &str = "lineage";
/// How far an outside issuer's clock may run ahead of ours.
const CLOCK_SKEW: u64 = 60;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AuthSettings {
    /// The environment variable that holds a shared HS256 secret.
    pub secret_env: Option<String>,
    pub jwks_url: Option<String>,
    pub jwks_file: Option<PathBuf>,
    pub issuer: Option<String>,
    pub audience: Option<String>,
    /// A dotted path reaches into objects. `groups` if left out.
    pub groups_claim: Option<String>,
}

impl AuthSettings {
    pub fn check(&self) -> anyhow::Result<()> {
        if self.jwks_url.is_some() && self.jwks_file.is_some() {
            bail!("[auth] takes `jwks_url` or `jwks_file`, not both");
        }
        if (self.jwks_url.is_some() || self.jwks_file.is_some()) && (self.issuer.is_none() || self.audience.is_none()) {
            bail!(
                "[auth] needs `issuer` and `audience` with a key set, or tokens meant for any other service would be accepted"
            );
        }
        Ok(())
    }
}

/// A verified token.
#[derive(Clone, Debug)]
pub struct Session {
    pub actor: Actor,
    pub expires_at: Option<Timestamp>,
}

/// Why a request has no session. Safe to show.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Denied(pub String);

pub fn issue_token(key: &[u8], actor: &Actor, lifetime: Duration) -> anyhow::Result<String> {
    let now = jsonwebtoken::get_current_timestamp();
    let expires = now + lifetime.as_secs();
    let claims = json!({ "iss": OWN, "sub": actor.subject, "groups": actor.groups, "admin": actor.admin, "iat": now, "exp": expires });
    let header = Header { kid: Some(OWN.into()), ..Header::new(Algorithm::HS256) };
    Ok(jsonwebtoken::encode(&header, &claims, &EncodingKey::from_secret(key)?)?)
}

pub struct Authenticator {
    own_key: DecodingKey,
    secret: Option<DecodingKey>,
    jwks: Option<Arc<Jwks>>,
    settings: AuthSettings,
}

impl Authenticator {
    pub fn new(own_key: &[u8], settings: &AuthSettings) -> anyhow::Result<Self> {
        let secret = settings.secret_env.as_ref().map(|name| {
            let secret = std::env::var(name).ok().filter(|secret| !secret.is_empty());
            let secret =
                secret.with_context(|| format!("[auth] names the environment variable {name}, which is not set"))?;
            if secret.len() < 32 {
                tracing::warn!("the secret in {name} is shorter than 32 bytes, so it may be guessed");
            }
            anyhow::Ok(DecodingKey::from_secret(secret.as_bytes())?)
        });
        Ok(Self {
            own_key: DecodingKey::from_secret(own_key)?,
            secret: secret.transpose()?,
            jwks: Jwks::new(settings)?.map(Arc::new),
            settings: settings.clone(),
        })
    }

    /// The key is chosen by our settings, and the algorithm by the key: a token chooses neither.
    pub async fn verify(&self, token: &str) -> Result<Session, Denied> {
        let header = jsonwebtoken::decode_header(token).map_err(|_| Denied("the token is not a signed JWT".into()))?;
        let is_own = header.kid.as_deref() == Some(OWN);
        let key = match (header.alg, &self.secret, &self.jwks) {
            (Algorithm::HS256, Some(secret), _) if !is_own => secret.clone(),
            (Algorithm::HS256, ..) => self.own_key.clone(),
            (Algorithm::HS384 | Algorithm::HS512, ..) | (.., None) => {
                return Err(Denied(format!("tokens signed with {:?} are not accepted", header.alg)));
            }
            (algorithm, _, Some(jwks)) => jwks.key(header.kid.as_deref(), algorithm).await?,
        };
        let is_own = header.alg == Algorithm::HS256 && (is_own || self.secret.is_none());
        let (issuer, audience) = if is_own {
            (Some(OWN), None)
        } else {
            (self.settings.issuer.as_deref(), self.settings.audience.as_deref())
        };

        let mut validation = Validation::new(header.alg);
        (validation.leeway, validation.validate_nbf, validation.validate_aud) = (CLOCK_SKEW, true, audience.is_some());
        let required = [Some("exp"), Some("sub"), issuer.map(|_| "iss"), audience.map(|_| "aud")];
        validation.set_required_spec_claims(&required.into_iter().flatten().collect::<Vec<_>>());
        issuer.into_iter().for_each(|issuer| validation.set_issuer(&[issuer]));
        audience.into_iter().for_each(|audience| validation.set_audience(&[audience]));
        let claims = jsonwebtoken::decode::<Value>(token, &key, &validation).map_err(explain)?.claims;

        // The leeway is for `nbf` alone: a token ends when it says.
        let expires_at = Timestamp::from_micros((claims["exp"].as_f64().unwrap_or_default() * 1e6) as i64);
        if expires_at <= Timestamp::now() {
            return Err(explain(ErrorKind::ExpiredSignature.into()));
        }
        let groups_claim = self.settings.groups_claim.as_deref().filter(|_| !is_own).unwrap_or("groups");
        let groups =
            claims.get(groups_claim).unwrap_or_else(|| groups_claim.split('.').fold(&claims, |value, key| &value[key]));
        let groups = groups.as_array().map_or(std::slice::from_ref(groups), Vec::as_slice);
        let actor = Actor {
            subject: claims["sub"].as_str().unwrap_or_default().into(),
            groups: groups.iter().filter_map(Value::as_str).map(Sym::new).collect(),
            // An outside issuer's `admin` claim may mean anything; its users become administrators by a grant.
            admin: is_own && claims["admin"] == true,
        };
        Ok(Session { actor, expires_at: Some(expires_at) })
    }
}

fn explain(error: Error) -> Denied {
    Denied(match error.kind() {
        ErrorKind::ExpiredSignature => "the token has expired".into(),
        ErrorKind::ImmatureSignature => "the token is not valid yet".into(),
        ErrorKind::InvalidSignature => "the token's signature does not match: it was made with another key".into(),
        ErrorKind::InvalidIssuer => "the token is from another issuer".into(),
        ErrorKind::InvalidAudience => "the token is for another audience".into(),
        ErrorKind::MissingRequiredClaim(claim) => format!("the token has no `{claim}` claim"),
        _ => format!("the token is not valid: {error}"),
    })
}
