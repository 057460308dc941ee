//! One attempt to deliver one message.

use std::time::Duration;

use lineage_model::Timestamp;
use lineage_net::http::{self, HttpClient, Request, Response, StatusCode, retry_after};

use super::{Webhook, WebhookSettings};
use crate::metrics::METRICS;

pub struct WebhookClient(HttpClient);

/// It holds nothing that the receiver wrote, and nothing of the URL.
pub struct Failure {
    pub why: String,
    /// How long the receiver asked to be left alone.
    pub retry_after: Option<Duration>,
    /// The receiver wants no more.
    pub gone: bool,
}

impl Failure {
    pub fn because(why: impl ToString) -> Self {
        Self { why: why.to_string(), retry_after: None, gone: false }
    }

    fn of_reply<Body>(reply: &Response<Body>) -> Self {
        let status = reply.status();
        let gone = status == StatusCode::GONE;
        let remark = match status.is_redirection() {
            true => "; redirects are not followed",
            false if gone => "; the webhook is paused",
            false => "",
        };
        Self { why: format!("the receiver answered {status}{remark}"), retry_after: retry_after(reply), gone }
    }
}

impl WebhookClient {
    pub fn new(settings: &WebhookSettings) -> Self {
        Self(HttpClient::guarded(settings.allow_private.clone(), settings.timeout))
    }

    pub fn post(&self, webhook: &Webhook, id: &str, body: &str) -> Result<(), Failure> {
        let mut request = Request::post_json(&webhook.url, body);
        for (name, value) in webhook.secrets.headers(id, body, Timestamp::now()) {
            request = request.header(name, value);
        }
        let outcome = match self.0.send(&request) {
            Ok(reply) if reply.status().is_success() => Ok(()),
            Ok(reply) => Err(Failure::of_reply(&reply)),
            Err(http::Error::Other(private)) => Err(Failure::because(private)),
            Err(http::Error::Timeout(_)) => Err(Failure::because("the receiver did not answer in time")),
            Err(http::Error::BadUri(_)) => Err(Failure::because("the URL is not valid")),
            Err(error) => Err(Failure::because(format!("cannot reach {}: {error}", webhook.destination()))),
        };
        METRICS.count_delivery(outcome.is_ok());
        outcome
    }
}
