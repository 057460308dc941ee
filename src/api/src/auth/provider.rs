//! Requests to an OpenID Connect provider. They all block.

use std::time::Duration;

use anyhow::{Context, bail};
use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use lineage_model::{is_loopback_url, quoted, without_secrets};
use lineage_net::http::{HttpClient, Request, Response};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::form_urlencoded::{Serializer, byte_serialize};

const TIMEOUT: Duration = Duration::from_secs(4);
/// A code can be used only once, so its answer is waited for longer.
const TOKEN_TIMEOUT: Duration = Duration::from_secs(15);
const MAX_BYTES: u64 = 10 << 20;

/// What a provider says of itself.
#[derive(Deserialize)]
pub struct Provider {
    issuer: String,
    pub authorization_endpoint: String,
    token_endpoint: String,
    pub jwks_uri: String,
    userinfo_endpoint: Option<String>,
    revocation_endpoint: Option<String>,
    pub scopes_supported: Option<Vec<String>>,
    #[serde(default)]
    token_endpoint_auth_methods_supported: Vec<String>,
}

pub struct Credentials {
    pub client_id: String,
    pub secret: Option<String>,
}

#[derive(Deserialize)]
pub struct Tokens {
    pub access_token: String,
    pub id_token: Option<String>,
    pub refresh_token: Option<String>,
    pub expires_in: Option<Value>,
}

/// The provider said no, so asking again will not help.
#[derive(Debug, thiserror::Error)]
#[error("the sign-in provider refused: {0}")]
pub struct Refused(String);

pub fn require_https(what: &str, url: &str) -> anyhow::Result<()> {
    let parsed = url::Url::parse(url).with_context(|| format!("{what} is not a URL"))?;
    if parsed.scheme() != "https" && !(parsed.scheme() == "http" && is_loopback_url(url)) {
        bail!("{what} must be https, since whoever can alter its answers can sign in");
    }
    Ok(())
}

pub fn get_json<T: DeserializeOwned>(url: &str, token: Option<&str>) -> anyhow::Result<T> {
    let mut request = Request::get(url, &[]).header("accept", "application/json");
    if let Some(token) = token {
        request = request.header("authorization", format!("Bearer {token}"));
    }
    let response = HttpClient::new(url, Some(TIMEOUT)).fetch(&request, MAX_BYTES)?;
    if !response.status().is_success() {
        bail!("the issuer answered {}", response.status());
    }
    Ok(serde_json::from_slice(response.body())?)
}

impl Provider {
    pub fn discover(issuer: &str) -> anyhow::Result<Self> {
        let url = format!("{}/.well-known/openid-configuration", issuer.trim_end_matches('/'));
        let provider: Self = get_json(&url, None).with_context(|| format!("cannot read {}", without_secrets(&url)))?;
        if provider.issuer != issuer {
            bail!("the provider calls itself {}, so [auth] `issuer` must be exactly that", quoted(&provider.issuer));
        }
        let required = [&provider.authorization_endpoint, &provider.token_endpoint, &provider.jwks_uri];
        for url in required.into_iter().chain(&provider.userinfo_endpoint).chain(&provider.revocation_endpoint) {
            require_https(&format!("the provider's address {}", quoted(url)), url)?;
        }
        Ok(provider)
    }

    pub fn tokens(&self, client: &Credentials, grant: &[(&str, &str)]) -> anyhow::Result<Tokens> {
        let response = self.post(&self.token_endpoint, client, grant)?;
        if response.status().is_success() {
            return serde_json::from_slice(response.body()).context("the sign-in provider's answer holds no tokens");
        }
        let body: Value = serde_json::from_slice(response.body()).unwrap_or_default();
        match body["error_description"].as_str().or(body["error"].as_str()) {
            Some(why) if matches!(response.status().as_u16(), 400 | 401 | 403) => Err(Refused(quoted(why)).into()),
            _ => bail!("the sign-in provider answered {}", response.status()),
        }
    }

    /// None if the provider has no such service.
    pub fn user_info(&self, access_token: &str) -> Option<anyhow::Result<Value>> {
        let url = self.userinfo_endpoint.as_ref()?;
        Some(get_json(url, Some(access_token)).context("cannot read the user's details from the sign-in provider"))
    }

    pub fn revoke(&self, client: &Credentials, refresh_token: &str) -> anyhow::Result<()> {
        let Some(url) = &self.revocation_endpoint else { return Ok(()) };
        let response = self.post(url, client, &[("token", refresh_token), ("token_type_hint", "refresh_token")])?;
        anyhow::ensure!(response.status().is_success(), "the sign-in provider answered {}", response.status());
        Ok(())
    }

    fn post(&self, url: &str, client: &Credentials, fields: &[(&str, &str)]) -> anyhow::Result<Response<Vec<u8>>> {
        let methods = &self.token_endpoint_auth_methods_supported;
        let takes_basic = methods.is_empty() || methods.iter().any(|method| method == "client_secret_basic");
        let in_header = client.secret.as_ref().filter(|_| takes_basic);
        let mut form = Serializer::new(String::new());
        form.extend_pairs(fields);
        if in_header.is_none() {
            form.append_pair("client_id", &client.client_id);
            form.extend_pairs(client.secret.iter().map(|secret| ("client_secret", secret)));
        }
        let form = form.finish();
        let mut request = Request::post_form(url, &form).header("accept", "application/json");
        if let Some(secret) = in_header {
            let login = [&client.client_id, secret].map(|part| byte_serialize(part.as_bytes()).collect::<String>());
            request = request.header("authorization", format!("Basic {}", STANDARD.encode(login.join(":"))));
        }
        HttpClient::new(url, Some(TOKEN_TIMEOUT))
            .fetch(&request, MAX_BYTES)
            .context("cannot reach the sign-in provider")
    }
}
