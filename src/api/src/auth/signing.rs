//! Making the server's own tokens.

use std::time::Duration;

use anyhow::Context;
use aws_lc_rs::{digest, hmac};
use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use lineage_model::Actor;
use serde_json::{Value, json};

/// The issuer and key id of the server's own tokens.
pub(super) const OWN: &str = "lineage";

pub fn issue_token(key: &[u8], actor: &Actor, lifetime: Duration) -> anyhow::Result<String> {
    let now = jsonwebtoken::get_current_timestamp();
    let claims = json!({
        "iss": OWN, "sub": actor.subject, "groups": actor.groups, "admin": actor.admin,
        "jti": format!("{:016x}", getrandom::u64()?), "iat": now, "exp": now + lifetime.as_secs(),
    });
    let header = Header { kid: Some(OWN.into()), ..Header::new(Algorithm::HS256) };
    Ok(jsonwebtoken::encode(&header, &claims, &EncodingKey::from_secret(key)?)?)
}

/// The key for our own tokens that a shared secret gives. It is not the secret itself, so that no token which an
/// outside issuer signs with that can pass for ours, whatever its claims.
pub fn own_key_of(secret: &[u8]) -> Vec<u8> {
    hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret), b"lineage's own tokens").as_ref().to_vec()
}

/// What revokes the token: its `jti`, or else a hash of its claims. It is not verified.
pub fn token_id(token: &str) -> anyhow::Result<String> {
    let claims = token.split('.').nth(1).and_then(|claims| URL_SAFE_NO_PAD.decode(claims).ok());
    let claims = claims.and_then(|claims| serde_json::from_slice(&claims).ok()).filter(Value::is_object);
    Ok(id_among(&claims.context("that is not a JWT")?, token))
}

pub(super) fn id_among(claims: &Value, token: &str) -> String {
    // The signature is left out: with some algorithms its holder can make a second valid one.
    let hashed = || {
        let hash = digest::digest(&digest::SHA256, token.split('.').nth(1).unwrap_or_default().as_bytes());
        hash.as_ref()[..16].iter().map(|byte| format!("{byte:02x}")).collect()
    };
    claims["jti"].as_str().map_or_else(hashed, str::to_owned)
}
