//! Signing secrets, and signatures as Standard Webhooks 1.0 describes them.

use std::time::Duration;

use aws_lc_rs::hmac;
use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use lineage_model::Timestamp;
use minicbor::{Decode, Encode};

const PREFIX: &str = "whsec_";
/// How long a replaced secret goes on signing beside the new one, so that the receiver has time to change over.
const OVERLAP: Duration = Duration::from_secs(24 * 3_600);

/// Has no `Debug`, so that it cannot reach a log.
#[derive(Clone, PartialEq, Encode, Decode)]
#[cbor(transparent)]
pub struct Secret(Vec<u8>);

impl Secret {
    pub fn random() -> Result<Self, getrandom::Error> {
        let mut bytes = vec![0; 32];
        getrandom::fill(&mut bytes)?;
        Ok(Self(bytes))
    }

    pub fn parse(text: &str) -> Result<Self, String> {
        let bytes = text.trim().strip_prefix(PREFIX).and_then(|encoded| STANDARD.decode(encoded).ok());
        bytes
            .filter(|bytes| (24..=64).contains(&bytes.len()))
            .map(Self)
            .ok_or_else(|| format!("a secret is `{PREFIX}` followed by 24 to 64 bytes in base64"))
    }

    pub fn reveal(&self) -> String {
        format!("{PREFIX}{}", STANDARD.encode(&self.0))
    }
}

#[derive(Clone, Encode, Decode)]
pub struct Secrets {
    #[n(0)]
    current: Secret,
    /// With the time when it was replaced.
    #[n(1)]
    previous: Option<(Secret, Timestamp)>,
}

impl Secrets {
    pub fn new(current: Secret) -> Self {
        Self { current, previous: None }
    }

    pub fn replace(&mut self, secret: Secret, now: Timestamp) {
        if secret != self.current {
            self.previous = Some((std::mem::replace(&mut self.current, secret), now));
        }
    }

    /// The three headers of a signed message.
    pub fn headers(&self, id: &str, body: &str, now: Timestamp) -> [(&'static str, String); 3] {
        let seconds = now.micros() / 1_000_000;
        let content = format!("{id}.{seconds}.{body}");
        let sign = |secret: &Secret| {
            let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &secret.0), content.as_bytes());
            format!("v1,{}", STANDARD.encode(tag))
        };
        let previous = self.previous.iter().filter(|(_, replaced)| *replaced > now.minus(OVERLAP));
        let signatures: Vec<_> = [&self.current].into_iter().chain(previous.map(|(old, _)| old)).map(sign).collect();
        [
            ("webhook-id", id.to_owned()),
            ("webhook-timestamp", seconds.to_string()),
            ("webhook-signature", signatures.join(" ")),
        ]
    }
}
