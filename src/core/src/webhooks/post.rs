//! One attempt to deliver one message.

use std::time::Duration;

use lineage_model::Timestamp;
use ureq::http::{Response, StatusCode};
use ureq::unversioned::transport::DefaultConnector;

use super::{Webhook, WebhookSettings};
use crate::metrics::METRICS;

pub struct WebhookClient(ureq::Agent);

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
        let retry_after = reply.headers().get("retry-after").and_then(|value| wait_asked(value.to_str().ok()?));
        Self { why: format!("the receiver answered {status}{remark}"), retry_after, gone }
    }
}

/// `Retry-After` is a number of seconds or a date.
fn wait_asked(value: &str) -> Option<Duration> {
    let until = || (chrono::DateTime::parse_from_rfc2822(value).ok()?.to_utc() - chrono::Utc::now()).to_std().ok();
    value.trim().parse().ok().map(Duration::from_secs).or_else(until)
}

impl WebhookClient {
    pub fn new(settings: &WebhookSettings) -> Self {
        let config = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(0)
            // A proxy would resolve the name itself, past the rule.
            .proxy(None)
            .timeout_global(Some(settings.timeout))
            .user_agent(concat!("lineage/", env!("CARGO_PKG_VERSION")))
            .build();
        Self(ureq::Agent::with_parts(config, DefaultConnector::new(), settings.allow_private.clone()))
    }

    pub fn post(&self, webhook: &Webhook, id: &str, body: &str) -> Result<(), Failure> {
        let headers = webhook.secrets.headers(id, body, Timestamp::now());
        let request = self.0.post(&webhook.url).content_type("application/json");
        let outcome =
            match headers.into_iter().fold(request, |request, (name, value)| request.header(name, value)).send(body) {
                Ok(reply) if reply.status().is_success() => Ok(()),
                Ok(reply) => Err(Failure::of_reply(&reply)),
                Err(ureq::Error::Other(private)) => Err(Failure::because(private)),
                Err(ureq::Error::Timeout(_)) => Err(Failure::because("the receiver did not answer in time")),
                Err(ureq::Error::BadUri(_)) => Err(Failure::because("the URL is not valid")),
                Err(error) => Err(Failure::because(format!("cannot reach {}: {error}", webhook.destination()))),
            };
        METRICS.count_delivery(outcome.is_ok());
        outcome
    }
}
