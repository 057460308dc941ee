//! Signing in by OpenID Connect's code flow with PKCE, for the explorer and for `lineage login` alike.
//!
//! The client keeps the state and the verifier, and the server talks to the provider. It then issues one of its own
//! tokens, and gives the client the provider's refresh token, sealed. It keeps nothing, so any replica can take any step.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow};
use aws_lc_rs::digest;
use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use lineage_model::{Actor, Timestamp};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::Semaphore;

use super::claims::{self, Absence};
use super::provider::{Credentials, Provider, Refused, Tokens};
use super::signing::{OwnClaims, random_text, seal, unseal};
use super::tokens::Verifier;
use super::{AuthError, AuthSettings};

/// A session that can be renewed asks the provider this often, so that a change of groups or a departure takes effect.
const RENEWED_LIFETIME: Duration = Duration::from_secs(15 * 60);
/// A working day, where the provider gives no refresh token.
const FIXED_LIFETIME: Duration = Duration::from_secs(12 * 3_600);
const DISCOVERY_AGE: Duration = Duration::from_secs(300);
/// Anyone may start to sign in, and each request to the provider holds a thread.
const MAX_REQUESTS: usize = 16;
const USUAL_SCOPES: [&str; 5] = ["openid", "profile", "email", "groups", "offline_access"];

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Start {
    /// The server's `/auth/callback`, as the client reaches it. The provider knows which are ours.
    pub redirect_uri: String,
    /// Where a command waits on its own machine for the provider's answer.
    pub port: Option<u16>,
    /// After signing out, the provider must ask who it is.
    #[serde(default)]
    pub afresh: bool,
}

#[derive(Deserialize, Serialize)]
pub struct Started {
    pub url: String,
    pub state: String,
    pub verifier: String,
}

#[derive(Deserialize, Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
pub enum Proof {
    Code { code: String, verifier: String, redirect_uri: String },
    Renewal { renewal: String },
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SignedIn {
    pub token: String,
    /// In seconds.
    pub expires_in: u64,
    /// What gets the next token, if anything does.
    pub renewal: Option<String>,
    pub name: String,
    pub subject: String,
}

#[derive(Deserialize, Serialize)]
struct Renewal {
    refresh_token: String,
    /// Each token of a session has its id and its time, so that revoking one ends it.
    claims: OwnClaims,
}

pub enum SignInError {
    NotOffered,
    Refused(String),
    /// The provider cannot be reached or understood.
    Failed(anyhow::Error),
}

impl From<anyhow::Error> for SignInError {
    fn from(error: anyhow::Error) -> Self {
        if error.is::<Refused>() { Self::Refused(error.to_string()) } else { Self::Failed(error) }
    }
}

impl From<AuthError> for SignInError {
    fn from(error: AuthError) -> Self {
        Self::Refused(error.0)
    }
}

/// This server as a client of the provider.
pub(super) struct OidcClient {
    issuer: String,
    credentials: Credentials,
    discovered: Mutex<Option<(Arc<Provider>, Instant)>>,
    requests: Semaphore,
}

impl OidcClient {
    pub fn new(settings: &AuthSettings) -> anyhow::Result<Option<Self>> {
        let Some((issuer, client_id)) = settings.issuer.clone().zip(settings.client_id.clone()) else {
            return Ok(None);
        };
        let credentials = Credentials { client_id, secret: settings.client_secret()? };
        Ok(Some(Self { issuer, credentials, discovered: Mutex::default(), requests: Semaphore::new(MAX_REQUESTS) }))
    }

    async fn ask<T>(&self, ask: impl FnOnce(&Provider) -> anyhow::Result<T>) -> anyhow::Result<T> {
        let _turn = self.requests.acquire().await?;
        tokio::task::block_in_place(|| {
            let known = self.discovered.lock().clone().filter(|(_, at)| at.elapsed() < DISCOVERY_AGE);
            if let Some((provider, _)) = known {
                return ask(&provider);
            }
            let provider = Arc::new(Provider::discover(&self.issuer)?);
            *self.discovered.lock() = Some((provider.clone(), Instant::now()));
            ask(&provider)
        })
    }
}

fn hashed(text: &str) -> String {
    URL_SAFE_NO_PAD.encode(digest::digest(&digest::SHA256, text.as_bytes()))
}

/// It follows from the verifier, so that nothing more must be kept.
fn nonce_of(verifier: &str) -> String {
    hashed(&format!("nonce {verifier}"))
}

/// The port of the command that waits for the answer with this state, if one does.
pub fn waiting_port(state: &str) -> Option<u16> {
    state.split_once('.')?.1.parse().ok()
}

impl Verifier {
    fn client(&self) -> Result<&OidcClient, SignInError> {
        self.client.as_ref().ok_or(SignInError::NotOffered)
    }

    pub async fn start(&self, start: &Start) -> Result<Started, SignInError> {
        let client = self.client()?;
        let (endpoint, supported) =
            client.ask(|it| Ok((it.authorization_endpoint.clone(), it.scopes_supported.clone()))).await?;
        let is_offered = |scope: &&str| match &supported {
            Some(supported) => *scope == "openid" || supported.iter().any(|it| it == scope),
            None => USUAL_SCOPES[..3].contains(scope),
        };
        let usual = || USUAL_SCOPES.into_iter().filter(is_offered).collect::<Vec<_>>().join(" ");
        let verifier = random_text()?;
        let state = random_text()? + &start.port.map(|port| format!(".{port}")).unwrap_or_default();
        let mut url = url::Url::parse(&endpoint).context("the provider's address is not a URL")?;
        url.query_pairs_mut()
            .append_pair("response_type", "code")
            .append_pair("client_id", &client.credentials.client_id)
            .append_pair("redirect_uri", &start.redirect_uri)
            .append_pair("scope", &self.settings.scopes.as_ref().map_or_else(usual, |scopes| scopes.join(" ")))
            .append_pair("state", &state)
            .append_pair("nonce", &nonce_of(&verifier))
            .append_pair("code_challenge", &hashed(&verifier))
            .append_pair("code_challenge_method", "S256")
            .extend_pairs(start.afresh.then_some(("prompt", "login")));
        Ok(Started { url: url.into(), state, verifier })
    }

    pub async fn sign_in(&self, proof: &Proof) -> Result<SignedIn, SignInError> {
        match proof {
            Proof::Code { code, verifier, redirect_uri } => self.redeem(code, verifier, redirect_uri).await,
            Proof::Renewal { renewal } => self.renew(self.open(renewal)?).await,
        }
    }

    pub async fn sign_out(&self, renewal: &str) -> Result<(), SignInError> {
        let client = self.client()?;
        let renewal = self.open(renewal)?;
        Ok(client.ask(|provider| provider.revoke(&client.credentials, &renewal.refresh_token)).await?)
    }

    fn open(&self, renewal: &str) -> Result<Renewal, SignInError> {
        let opened = self.own_keys.iter().find_map(|key| unseal(key, renewal));
        opened.ok_or_else(|| SignInError::Refused("the session is not this server's; sign in again".into()))
    }

    async fn redeem(&self, code: &str, verifier: &str, redirect_uri: &str) -> Result<SignedIn, SignInError> {
        let client = self.client()?;
        let grant = [
            ("grant_type", "authorization_code"),
            ("code", code),
            ("code_verifier", verifier),
            ("redirect_uri", redirect_uri),
        ];
        let tokens = client.ask(|provider| provider.tokens(&client.credentials, &grant)).await?;
        let id_token =
            tokens.id_token.as_ref().context("the provider gave no ID token; `scopes` must hold `openid`")?;
        let identity = self.issuers_claims(id_token, &client.credentials.client_id).await?;
        if identity["nonce"] != nonce_of(verifier) {
            return Err(SignInError::Refused("the provider's answer is for another sign-in".into()));
        }
        let actor = self.describe(identity, &tokens).await?;
        self.issue(OwnClaims::new(&actor)?, tokens, None)
    }

    async fn renew(&self, Renewal { refresh_token, claims }: Renewal) -> Result<SignedIn, SignInError> {
        let client = self.client()?;
        let grant = [("grant_type", "refresh_token"), ("refresh_token", &refresh_token)];
        let tokens = client.ask(|provider| provider.tokens(&client.credentials, &grant)).await?;
        let mut actor = claims.actor();
        if let Some(id_token) = &tokens.id_token {
            let identity = self.issuers_claims(id_token, &client.credentials.client_id).await?;
            if identity["sub"] != *actor.subject {
                return Err(SignInError::Refused("the provider's answer is for someone else".into()));
            }
            actor = self.describe(identity, &tokens).await?;
        }
        self.issue(claims.renewed_for(&actor), tokens, Some(refresh_token))
    }

    /// Providers put groups and names in the ID token, in the user's details, or in the access token.
    async fn describe(&self, mut identity: Value, tokens: &Tokens) -> Result<Actor, SignInError> {
        let details = self.client()?.ask(|provider| provider.user_info(&tokens.access_token).transpose()).await?;
        if details.as_ref().is_some_and(|details| details["sub"] != identity["sub"]) {
            return Err(anyhow!("the provider gave someone else's details").into());
        }
        // It came straight from the provider, so it needs no signature.
        let access = jsonwebtoken::dangerous::insecure_decode_claims::<Value>(&tokens.access_token).ok();
        for more in details.into_iter().chain(access) {
            for (claim, value) in more.as_object().into_iter().flatten() {
                if identity[claim].is_null() {
                    identity[claim] = value.clone();
                }
            }
        }
        Ok(claims::actor(&identity, self.settings.groups_claim.as_deref(), Absence::Unknown))
    }

    fn issue(&self, claims: OwnClaims, tokens: Tokens, earlier: Option<String>) -> Result<SignedIn, SignInError> {
        let actor = claims.actor();
        let signed_in_at = Timestamp::from_micros(claims.iat.cast_signed() * 1_000_000);
        if self.settings.revokes(&claims.jti, &actor.subject, signed_in_at) {
            return Err(SignInError::Refused("the session has been revoked".into()));
        }
        let refresh_token = tokens.refresh_token.or(earlier);
        let providers = tokens.expires_in.as_ref().and_then(Value::as_u64).map_or(Duration::MAX, Duration::from_secs);
        let lifetime = if refresh_token.is_some() { RENEWED_LIFETIME.min(providers) } else { FIXED_LIFETIME };
        let key = self.own_keys.first().context("the server has no signing key")?;
        Ok(SignedIn {
            token: claims.sign(key, lifetime)?,
            expires_in: lifetime.as_secs(),
            renewal: refresh_token.map(|refresh_token| seal(key, &Renewal { refresh_token, claims })).transpose()?,
            name: actor.label().to_string(),
            subject: actor.subject.to_string(),
        })
    }
}
