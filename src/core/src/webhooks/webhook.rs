//! A webhook's stored record, and an administrator's edit of it.

use lineage_model::{Actor, AssetName, ChangeKind, Pattern, Timestamp, WriteErrorCode, quoted};
use lineage_net::address::AddressRule;
use minicbor::{Decode, Encode};
use url::{Host, Url};

use super::secret::{Secret, Secrets};
use crate::engine::Engine;
use crate::graph::Cancellation;
use crate::read::{ChangeFilter, ChangeReader, Position, View};
use crate::store::StoreError;

#[derive(Clone, Encode, Decode)]
pub struct Webhook {
    #[n(0)]
    pub name: String,
    /// Its path is often a credential, as Slack's is.
    #[n(1)]
    pub(super) url: String,
    #[n(2)]
    pub(super) secrets: Secrets,
    #[n(3)]
    pub shape: Shape,
    /// Whose rights decide what is sent.
    #[n(4)]
    pub viewer: Actor,
    #[n(5)]
    pub filter: Filter,
    #[n(6)]
    pub paused: bool,
    #[n(7)]
    pub progress: Progress,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Encode, Decode)]
#[cbor(index_only)]
pub enum Shape {
    #[default]
    #[n(0)]
    Json,
    #[n(1)]
    Slack,
}

/// A `ChangeFilter` as it was written.
#[derive(Clone, Default, Encode, Decode)]
pub struct Filter {
    #[n(0)]
    pub kinds: Option<Vec<ChangeKind>>,
    #[n(1)]
    pub pattern: Option<String>,
    #[n(2)]
    pub upstream_of: Option<String>,
    #[n(3)]
    pub downstream_of: Option<String>,
    #[n(4)]
    pub owner: Option<String>,
    #[n(5)]
    pub upstream_of_owner: Option<String>,
}

#[derive(Clone, Default, Encode, Decode)]
pub struct Progress {
    /// A change's cursor or a revision: all up to it has been delivered or passed over.
    #[n(0)]
    pub cursor: String,
    #[n(1)]
    pub delivered: u64,
    #[n(2)]
    pub last_delivered_at: Option<Timestamp>,
    /// In a row.
    #[n(3)]
    pub failures: u32,
    #[n(4)]
    pub last_error: Option<(Timestamp, String)>,
    #[n(5)]
    pub retry_at: Option<Timestamp>,
}

impl Webhook {
    /// The URL's scheme, host and port.
    pub fn destination(&self) -> String {
        Url::parse(&self.url).map(|url| url.origin().ascii_serialization()).unwrap_or_default()
    }

    pub(super) fn view(&self, engine: &Engine) -> View {
        engine.view(&engine.permissions(self.viewer.clone()))
    }
}

impl Filter {
    pub(super) fn reader(&self, view: &View, position: Position) -> Result<ChangeReader, String> {
        let name = |name: &Option<String>| name.as_deref().map(AssetName::parse).transpose();
        let filter = ChangeFilter {
            derivation: None,
            kinds: self.kinds.clone(),
            pattern: self.pattern.as_deref().map(Pattern::parse).transpose()?,
            upstream_of: name(&self.upstream_of)?,
            downstream_of: name(&self.downstream_of)?,
            owner: self.owner.clone(),
            upstream_of_owner: self.upstream_of_owner.clone(),
        };
        let reader = view.change_reader(filter, position, &Cancellation::default());
        reader.map(ChangeReader::for_alerts).map_err(|error| error.to_string())
    }
}

/// What is left out stays as it is.
pub struct WebhookEdit {
    pub name: String,
    pub url: Option<String>,
    pub secret: Option<String>,
    pub rotate_secret: bool,
    pub shape: Option<Shape>,
    pub viewer: Option<Actor>,
    pub filter: Option<Filter>,
    pub paused: Option<bool>,
    pub after: Option<String>,
}

/// Why nothing was written.
pub enum WebhookError {
    Refused { code: WriteErrorCode, field: &'static str, message: String },
    Failed(String),
}

impl WebhookError {
    pub(super) fn unknown(name: &str) -> Self {
        let message = format!("there is no webhook {}", quoted(name));
        Self::Refused { code: WriteErrorCode::NotFound, field: "name", message }
    }
}

impl From<StoreError> for WebhookError {
    fn from(error: StoreError) -> Self {
        Self::Failed(error.to_string())
    }
}

fn invalid<E: ToString>(field: &'static str) -> impl Fn(E) -> WebhookError {
    move |why| WebhookError::Refused { code: WriteErrorCode::Invalid, field, message: why.to_string() }
}

impl WebhookEdit {
    /// The webhook after the edit, and its secret if one was made for it.
    pub(super) fn apply(
        self,
        before: Option<Webhook>,
        engine: &Engine,
        addresses: &AddressRule,
    ) -> Result<(Webhook, Option<String>), WebhookError> {
        let url = self.url.as_deref().map(|url| checked_url(url, addresses)).transpose().map_err(invalid("url"))?;
        let given = self.secret.as_deref().map(Secret::parse).transpose().map_err(invalid("secret"))?;
        let made = (given.is_none() && (before.is_none() || self.rotate_secret)).then(Secret::random);
        let made = made.transpose().map_err(|error| WebhookError::Failed(error.to_string()))?;
        let revealed = made.as_ref().map(Secret::reveal);
        let secret = given.or(made);

        let mut webhook = match (before, url.clone().zip(secret.clone())) {
            (Some(before), _) => before,
            (None, Some((url, secret))) => self.create(url, secret, engine.revision())?,
            (None, None) if self.paused.is_some() => {
                return Err(invalid("name")(format!("there is no webhook {}", quoted(&self.name))));
            }
            (None, None) => {
                return Err(invalid("url")(format!(
                    "there is no webhook {}, and a new one needs a URL",
                    quoted(&self.name)
                )));
            }
        };
        let checks_filter = self.filter.is_some() || self.viewer.is_some();
        if let Some(secret) = secret {
            webhook.secrets.replace(secret, Timestamp::now());
        }
        webhook.url = url.unwrap_or(webhook.url);
        webhook.shape = self.shape.unwrap_or(webhook.shape);
        webhook.viewer = self.viewer.unwrap_or(webhook.viewer);
        webhook.filter = self.filter.unwrap_or(webhook.filter);
        webhook.paused = self.paused.unwrap_or(webhook.paused);
        webhook.progress.retry_at = None;

        let view = webhook.view(engine);
        if let Some(after) = self.after {
            view.position_after(&after).map_err(invalid("after"))?;
            webhook.progress.cursor = after;
        }
        if checks_filter {
            webhook.filter.reader(&view, Position::after_revision(view.revision())).map_err(invalid("filter"))?;
        }
        Ok((webhook, revealed))
    }

    fn create(&self, url: String, secret: Secret, revision: u64) -> Result<Webhook, WebhookError> {
        // The name is part of each message's id, which is signed and must hold no dot.
        let is_plain = self.name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
        if !is_plain || !(1..=64).contains(&self.name.len()) {
            let why = format!("{} is not a name of 1 to 64 letters, digits, `-` and `_`", quoted(&self.name));
            return Err(invalid("name")(why));
        }
        let no_viewer = || invalid("viewer")("a new webhook needs a viewer, whose rights decide what it sends");
        Ok(Webhook {
            name: self.name.clone(),
            url,
            secrets: Secrets::new(secret),
            shape: Shape::default(),
            viewer: self.viewer.clone().ok_or_else(no_viewer)?,
            filter: Filter::default(),
            paused: false,
            progress: Progress { cursor: revision.to_string(), ..Progress::default() },
        })
    }
}

/// An address is judged here to fail early. A name is judged at each delivery, by what it then resolves to.
fn checked_url(text: &str, addresses: &AddressRule) -> Result<String, String> {
    let url = Url::parse(text).map_err(|why| format!("the URL is not valid: {why}"))?;
    if !matches!(url.scheme(), "http" | "https") {
        return Err("the URL must start with https:// or http://".into());
    }
    url.as_str().parse::<lineage_net::http::Uri>().map_err(|why| format!("the URL is not valid: {why}"))?;
    match url.host() {
        Some(Host::Ipv4(address)) => addresses.check(address.into()),
        Some(Host::Ipv6(address)) => addresses.check(address.into()),
        _ => Ok(()),
    }
    .map_err(|private| private.to_string())?;
    Ok(url.into())
}
