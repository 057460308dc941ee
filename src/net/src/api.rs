//! A client of a Lineage server's API.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use graphql_client::GraphQLQuery;
use lineage_model::{into_set, without_secrets};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::http::{Body, HttpClient, Request, Response, RetryPolicy};

/// A busy server is asked again, which every write allows.
const WHILE_BUSY: RetryPolicy = RetryPolicy {
    statuses: &[503],
    broken_connections: false,
    max_retries: usize::MAX,
    first_wait: Duration::from_secs(1),
    max_wait: Duration::from_secs(1),
    max_elapsed: Duration::from_secs(30),
};

#[derive(Clone)]
pub struct ApiClient {
    url: String,
    /// Asked before each request, so that a token can be short-lived.
    token: Arc<dyn Fn() -> anyhow::Result<Option<String>> + Send + Sync>,
    http: HttpClient,
}

impl ApiClient {
    pub fn new(url: &str, token: impl Fn() -> anyhow::Result<Option<String>> + Send + Sync + 'static) -> Self {
        Self {
            url: url.trim_end_matches('/').trim_end_matches("/graphql").to_owned(),
            token: Arc::new(token),
            http: HttpClient::new(url, None).with_retries(WHILE_BUSY),
        }
    }

    /// For the server that holds the data folder: see [`HttpClient::for_own_server`].
    pub fn of_own_server(self) -> Self {
        Self { http: HttpClient::for_own_server().with_retries(WHILE_BUSY), ..self }
    }

    /// A client of the routes below `path`.
    pub fn under(&self, path: &str) -> Self {
        Self { url: format!("{}{path}", self.url), ..self.clone() }
    }

    /// Runs an operation that was checked against the schema when it was compiled.
    pub fn run<Q: GraphQLQuery>(&self, variables: Q::Variables) -> anyhow::Result<Q::ResponseData> {
        self.graphql(&Q::build_query(variables))
    }

    /// The data for any GraphQL request, `{"query": …, "variables": …}`.
    pub fn graphql<T: DeserializeOwned>(&self, request: &impl Serialize) -> anyhow::Result<T> {
        let mut reply = self.post("/graphql", &serde_json::to_string(request)?)?;
        self.parse(reply.get_mut("data").map(Value::take).unwrap_or_default())
    }

    /// Posts JSON, and gives the reply unless it holds errors.
    pub fn post(&self, path: &str, body: &str) -> anyhow::Result<Value> {
        let reply = self.read_json(self.send(path, body, "application/json")?)?;
        check_errors(&reply)?;
        Ok(reply)
    }

    /// Posts JSON, and gives the response whatever its status.
    pub fn send(&self, path: &str, body: &str, accept: &str) -> anyhow::Result<Response<Body>> {
        let url = format!("{}{path}", self.url);
        let mut request = Request::post_json(&url, body).header("accept", accept);
        if let Some(token) = (self.token)()? {
            request = request.header("authorization", format!("Bearer {token}"));
        }
        self.http.send(&request).with_context(|| format!("cannot reach the server at {}", without_secrets(&self.url)))
    }

    pub fn read_json(&self, mut response: Response<Body>) -> anyhow::Result<Value> {
        let status = response.status();
        let reply = response.body_mut().with_config().limit(u64::MAX).read_to_vec()?;
        serde_json::from_slice(&reply)
            .map_err(|_| anyhow!("{} answered {status}, and not as a Lineage server would", without_secrets(&self.url)))
    }

    /// One of this server's replies as the type that it should have.
    pub fn parse<T: DeserializeOwned>(&self, reply: Value) -> anyhow::Result<T> {
        serde_json::from_value(reply)
            .with_context(|| format!("{} did not answer as a Lineage server would", without_secrets(&self.url)))
    }
}

/// Fails with the messages of a reply's `errors`, if it has any.
pub fn check_errors(reply: &Value) -> anyhow::Result<()> {
    let errors = reply["errors"].as_array().into_iter().flatten();
    match into_set(errors.map(|error| error["message"].as_str().unwrap_or_default())).as_slice() {
        [] => Ok(()),
        messages => bail!("{}", messages.join("; ")),
    }
}
