//! Making the server's own tokens, and sealing what only it may read.

use std::time::Duration;

use anyhow::Context;
use aws_lc_rs::aead::{AES_256_GCM, Aad, NONCE_LEN, Nonce, RandomizedNonceKey};
use aws_lc_rs::{digest, hmac};
use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use lineage_model::{Actor, Sym};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The issuer and key id of the server's own tokens.
pub(super) const OWN: &str = "lineage";

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub(super) struct OwnClaims {
    sub: Sym,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<Sym>,
    groups: Vec<Sym>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    possible_groups: Vec<Sym>,
    admin: bool,
    pub jti: String,
    pub iat: u64,
}

impl OwnClaims {
    pub fn new(actor: &Actor) -> anyhow::Result<Self> {
        let jti = format!("{:016x}", getrandom::u64()?);
        Ok(Self { jti, iat: jsonwebtoken::get_current_timestamp(), ..Self::default() }.renewed_for(actor))
    }

    pub fn renewed_for(self, actor: &Actor) -> Self {
        let Actor { subject, groups, admin, name, possible_groups } = actor.clone();
        Self { sub: subject, name, groups: groups.to_vec(), possible_groups, admin, ..self }
    }

    pub fn actor(&self) -> Actor {
        Actor {
            subject: self.sub.clone(),
            groups: self.groups.as_slice().into(),
            admin: self.admin,
            name: self.name.clone(),
            possible_groups: self.possible_groups.clone(),
        }
    }

    pub fn sign(&self, key: &[u8], lifetime: Duration) -> anyhow::Result<String> {
        let mut claims = serde_json::to_value(self)?;
        claims["iss"] = OWN.into();
        claims["exp"] = (jsonwebtoken::get_current_timestamp() + lifetime.as_secs()).into();
        let header = Header { kid: Some(OWN.into()), ..Header::new(Algorithm::HS256) };
        Ok(jsonwebtoken::encode(&header, &claims, &EncodingKey::from_secret(key)?)?)
    }
}

pub fn issue_token(key: &[u8], actor: &Actor, lifetime: Duration) -> anyhow::Result<String> {
    OwnClaims::new(actor)?.sign(key, lifetime)
}

pub(super) fn random_text() -> anyhow::Result<String> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes)?;
    Ok(URL_SAFE_NO_PAD.encode(bytes))
}

fn sealing_key(key: &[u8]) -> anyhow::Result<RandomizedNonceKey> {
    let derived = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), b"lineage's sessions");
    Ok(RandomizedNonceKey::new(&AES_256_GCM, derived.as_ref())?)
}

pub(super) fn seal(key: &[u8], value: &impl Serialize) -> anyhow::Result<String> {
    let mut bytes = serde_json::to_vec(value)?;
    let nonce = sealing_key(key)?.seal_in_place_append_tag(Aad::empty(), &mut bytes)?;
    Ok(URL_SAFE_NO_PAD.encode([&nonce.as_ref()[..], &bytes].concat()))
}

/// None if it was not sealed with this key.
pub(super) fn unseal<T: DeserializeOwned>(key: &[u8], sealed: &str) -> Option<T> {
    let mut bytes = URL_SAFE_NO_PAD.decode(sealed).ok()?;
    let (nonce, rest) = bytes.split_first_chunk_mut::<NONCE_LEN>()?;
    let plain = sealing_key(key).ok()?.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::empty(), rest);
    serde_json::from_slice(plain.ok()?).ok()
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
