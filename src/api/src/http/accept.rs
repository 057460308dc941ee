//! Choosing among the media types that a client accepts.

use axum::http::{HeaderMap, header};

pub const JSON: &str = "application/json";
pub const GRAPHQL_RESPONSE: &str = "application/graphql-response+json";

pub struct Accept(String);

impl Accept {
    pub fn of(headers: &HeaderMap) -> Self {
        let lines = headers.get_all(header::ACCEPT).iter().filter_map(|line| line.to_str().ok());
        Self(lines.collect::<Vec<_>>().join(",").to_ascii_lowercase())
    }

    /// None if the client does not name the type, or refuses it.
    fn weight(&self, media_type: &str) -> Option<f32> {
        let mut choices = self.0.split(',').map(|choice| choice.split(';').map(str::trim));
        let mut parameters = choices.find_map(|mut parts| (parts.next()? == media_type).then_some(parts))?;
        let weight = parameters.find_map(|parameter| parameter.strip_prefix("q=")?.parse().ok());
        Some(weight.unwrap_or(1.0)).filter(|weight| *weight > 0.0)
    }

    pub fn names(&self, media_type: &str) -> bool {
        self.weight(media_type).is_some()
    }

    /// The kind of JSON that it prefers.
    pub fn json(&self) -> &'static str {
        if self.weight(GRAPHQL_RESPONSE) >= self.weight(JSON).or(Some(0.0)) { GRAPHQL_RESPONSE } else { JSON }
    }

    pub fn takes_json(&self) -> bool {
        [JSON, GRAPHQL_RESPONSE, "application/*", "*/*"].iter().any(|media_type| self.names(media_type))
    }

    pub fn takes_events(&self) -> bool {
        self.names("text/event-stream")
    }

    /// Apollo's way of subscribing over HTTP.
    pub fn takes_parts(&self) -> bool {
        self.names("multipart/mixed") && self.0.contains("subscriptionspec")
    }
}
