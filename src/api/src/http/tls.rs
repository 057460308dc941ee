//! The server's own TLS. A new certificate applies to the connections that come after it.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, bail};
use arc_swap::ArcSwap;
use lineage_net::certificates::read_identity;
use rustls::ServerConfig;
use rustls::sign::SingleCertAndKey;
use serde::Deserialize;
use tokio_rustls::TlsAcceptor;

/// `[tls]` in the configuration.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TlsSettings {
    /// A PEM file with the server's certificate, then any intermediate ones. Relative to this file.
    pub certificate: Option<PathBuf>,
    /// A PEM file with its private key, which must have no passphrase.
    pub key: Option<PathBuf>,
}

/// Its clones share their certificate.
#[derive(Clone)]
pub struct Tls(Arc<ArcSwap<ServerConfig>>);

impl Tls {
    /// None if the settings ask for plain HTTP.
    pub fn new(settings: &TlsSettings) -> anyhow::Result<Option<Self>> {
        let (certificate, key) = match (&settings.certificate, &settings.key) {
            (Some(certificate), Some(key)) => (certificate, key),
            (None, None) => return Ok(None),
            _ => bail!("[tls] needs both `certificate` and `key`"),
        };
        let identity = read_identity(certificate, key).context("[tls] is not valid")?;
        let config = ServerConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()))
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_cert_resolver(Arc::new(SingleCertAndKey::from(identity)));
        Ok(Some(Self(Arc::new(ArcSwap::from_pointee(config)))))
    }

    pub fn replace_with(&self, newer: &Self) {
        self.0.store(newer.0.load_full());
    }

    pub(super) fn acceptor(&self) -> TlsAcceptor {
        self.0.load_full().into()
    }
}
