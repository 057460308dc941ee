//! Another tool's REST API. Its credentials go to that address alone, and into no message.

use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use clap::Args;
use lineage_model::{is_loopback_url, quoted};
use serde_json::Value;
use ureq::http::{Response, StatusCode};

/// As MLflow's own client has them. Superset answers 429 when its rate limit is met.
const TIMEOUT: Duration = Duration::from_secs(120);
const TRANSIENT: [u16; 6] = [408, 429, 500, 502, 503, 504];
const RETRIES: u32 = 5;
const INITIAL_BACKOFF: Duration = Duration::from_millis(500);
const MAX_WAIT: Duration = Duration::from_secs(120);
const MAX_REPLY_BYTES: u64 = 256 << 20;

#[derive(Args, Clone, Default)]
pub struct Login {
    /// For Superset or MLflow [env: SUPERSET_USERNAME, MLFLOW_TRACKING_USERNAME]
    #[arg(long)]
    pub username: Option<String>,
    /// That user's password [env: SUPERSET_PASSWORD, MLFLOW_TRACKING_PASSWORD]
    #[arg(long)]
    pub password: Option<String>,
    /// A bearer token for that service [env: SUPERSET_TOKEN, MLFLOW_TRACKING_TOKEN]
    #[arg(long, value_name = "TOKEN")]
    pub api_token: Option<String>,
}

pub struct Service {
    /// Without any login, and without a final slash.
    pub url: String,
    pub login: Login,
    /// Of the environment variables that hold the login.
    prefix: &'static str,
    authorization: Option<String>,
    agent: ureq::Agent,
}

/// An answer that asking again would not change.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Refused {
    pub status: StatusCode,
    message: String,
}

pub fn status_of(error: &anyhow::Error) -> Option<u16> {
    error.downcast_ref::<Refused>().map(|refused| refused.status.as_u16())
}

impl Service {
    /// A flag counts first, then a login in the URL, then the environment.
    pub fn new(address: &str, flags: &Login, prefix: &'static str) -> anyhow::Result<Self> {
        let url = url::Url::parse(address).context("the URL is not valid")?;
        if !matches!(url.scheme(), "http" | "https") {
            bail!("the URL must start with http:// or https://");
        }
        let choose = |flag: &Option<String>, in_url: &str, variable: &str| {
            let in_url = percent_encoding::percent_decode_str(in_url).decode_utf8_lossy().into_owned();
            let given = [flag.clone(), Some(in_url), std::env::var(format!("{prefix}_{variable}")).ok()];
            given.into_iter().flatten().find(|value| !value.is_empty())
        };
        let login = Login {
            username: choose(&flags.username, url.username(), "USERNAME"),
            password: choose(&flags.password, url.password().unwrap_or_default(), "PASSWORD"),
            api_token: choose(&flags.api_token, "", "TOKEN"),
        };
        let url = format!("{}{}", url.origin().ascii_serialization(), url.path().trim_end_matches('/'));
        let config = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(0)
            .timeout_connect(Some(Duration::from_secs(10)))
            .timeout_global(Some(TIMEOUT));
        let agent = if is_loopback_url(&url) { config.proxy(None) } else { config }.build().into();
        let mut service = Self { url, login, prefix, authorization: None, agent };
        service.login.api_token.clone().inspect(|token| service.use_token(token));
        Ok(service)
    }

    pub fn use_token(&mut self, token: &str) {
        self.authorization = Some(format!("Bearer {}", token.trim()));
    }

    /// Sends the user name and password with each request, unless there is a token.
    pub fn use_basic_authentication(&mut self) {
        if let (None, Some(user)) = (&self.authorization, &self.login.username) {
            let pair = format!("{user}:{}", self.login.password.as_deref().unwrap_or_default());
            self.authorization = Some(format!("Basic {}", STANDARD.encode(pair)));
        }
    }

    pub fn get(&self, path: &str, query: &[(&str, &str)]) -> anyhow::Result<Value> {
        self.ask(path, |url| {
            let request = self.agent.get(url).query_pairs(query.iter().copied()).header("accept", "application/json");
            self.authorization.iter().fold(request, |request, value| request.header("authorization", value)).call()
        })
    }

    pub fn post(&self, path: &str, body: &Value) -> anyhow::Result<Value> {
        self.ask(path, |url| self.agent.post(url).send_json(body))
    }

    fn ask(
        &self,
        path: &str,
        send: impl Fn(&str) -> Result<Response<ureq::Body>, ureq::Error>,
    ) -> anyhow::Result<Value> {
        let url = format!("{}{path}", self.url);
        let mut attempt = 0;
        loop {
            let reply = send(&url).and_then(|response| {
                let (head, mut body) = response.into_parts();
                Ok(Response::from_parts(head, body.with_config().limit(MAX_REPLY_BYTES).read_to_vec()?))
            });
            let asked_for = match &reply {
                Ok(reply) if TRANSIENT.contains(&reply.status().as_u16()) && attempt < RETRIES => retry_after(reply),
                Err(error) if is_transient(error) && attempt < RETRIES => None,
                _ => return self.read(&url, &reply.with_context(|| format!("cannot reach {url}"))?),
            };
            std::thread::sleep(asked_for.unwrap_or(INITIAL_BACKOFF * (1 << attempt)).min(MAX_WAIT));
            attempt += 1;
        }
    }

    fn read(&self, url: &str, reply: &Response<Vec<u8>>) -> anyhow::Result<Value> {
        let status = reply.status();
        let body = serde_json::from_slice::<Value>(reply.body()).ok().filter(Value::is_object);
        if status.is_success() {
            return body.ok_or_else(|| anyhow!("{url} did not answer with a JSON object; is this the right address?"));
        }
        let said = body.as_ref().and_then(|body| body["message"].as_str().or(body["msg"].as_str()));
        let said = said.map(|said| format!(", {}", quoted(said))).unwrap_or_default();
        let advice = match status.as_u16() {
            401 => format!("; set {0}_USERNAME and {0}_PASSWORD, or {0}_TOKEN", self.prefix),
            300..=399 => "; a redirect is not followed, so give the final address".into(),
            _ => String::new(),
        };
        let message = format!("{url} answered {status}{said}{advice}");
        Err(if TRANSIENT.contains(&status.as_u16()) { anyhow!(message) } else { Refused { status, message }.into() })
    }
}

fn retry_after(reply: &Response<Vec<u8>>) -> Option<Duration> {
    reply.headers().get("retry-after")?.to_str().ok()?.trim().parse().ok().map(Duration::from_secs)
}

/// A reply that was cut off or too slow; not a wrong address or certificate.
fn is_transient(error: &ureq::Error) -> bool {
    use std::io::ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, TimedOut, UnexpectedEof};
    match error {
        ureq::Error::Io(error) => {
            matches!(error.kind(), BrokenPipe | ConnectionAborted | ConnectionReset | TimedOut | UnexpectedEof)
        }
        error => matches!(error, ureq::Error::Timeout(_)),
    }
}
