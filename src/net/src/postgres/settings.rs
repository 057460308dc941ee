//! libpq's settings for TLS. Each comes from the URL, or else the environment, or else `~/.postgresql`.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, bail};
use lineage_model::quoted;
use rustls::pki_types::CertificateRevocationListDer;
use rustls::pki_types::pem::PemObject;
use rustls::sign::SingleCertAndKey;
use rustls::version::TLS13;
use rustls::{ClientConfig, RootCertStore};
use tokio_postgres::config::ChannelBinding;

use super::verifier::{Trust, Verifier};
use crate::certificates::{read_certificates, read_identity};

/// Each parameter with its variable.
const PARAMETERS: [(&str, &str); 8] = [
    ("sslmode", "PGSSLMODE"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcrl", "PGSSLCRL"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
    ("sslsni", "PGSSLSNI"),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION"),
    ("channel_binding", "PGCHANNELBINDING"),
];

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Mode {
    Disable,
    Allow,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

pub struct TlsSettings {
    values: HashMap<&'static str, String>,
    url_names_roots: bool,
}

impl TlsSettings {
    /// With the URL that is left.
    pub fn take_from(url: &str) -> (Self, String) {
        let from_environment =
            PARAMETERS.iter().filter_map(|(name, variable)| Some((*name, std::env::var(variable).ok()?)));
        let mut settings = Self { values: from_environment.collect(), url_names_roots: false };
        let (address, parameters) = url.split_once('?').unwrap_or((url, ""));
        let mut others = Vec::new();
        for parameter in parameters.split('&').filter(|parameter| !parameter.is_empty()) {
            let (name, value) = parameter.split_once('=').unwrap_or((parameter, ""));
            match PARAMETERS.iter().find(|(known, _)| *known == name) {
                Some((name, _)) => {
                    settings
                        .values
                        .insert(name, percent_encoding::percent_decode_str(value).decode_utf8_lossy().into());
                    settings.url_names_roots |= *name == "sslrootcert";
                }
                None => others.push(parameter),
            }
        }
        (settings, if others.is_empty() { address.into() } else { format!("{address}?{}", others.join("&")) })
    }

    fn get(&self, name: &str) -> Option<&str> {
        self.values.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// The file that is named, or the usual one. None if it is not there.
    fn file(&self, name: &str, usual: &str) -> Option<PathBuf> {
        let path =
            self.get(name).map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(".postgresql").join(usual)));
        path.filter(|path| path.exists())
    }

    fn uses_public_roots(&self) -> bool {
        self.get("sslrootcert") == Some("system")
    }

    pub fn mode(&self) -> anyhow::Result<Mode> {
        let mode = match self.get("sslmode") {
            None if self.uses_public_roots() => Mode::VerifyFull,
            // libpq would go on without TLS if the check failed, which nobody who names an authority means.
            None if self.url_names_roots => Mode::VerifyCa,
            None | Some("prefer") => Mode::Prefer,
            Some("disable") => Mode::Disable,
            Some("allow") => Mode::Allow,
            Some("require") => Mode::Require,
            Some("verify-ca") => Mode::VerifyCa,
            Some("verify-full") => Mode::VerifyFull,
            Some(other) => bail!(
                "sslmode is {}, but must be disable, allow, prefer, require, verify-ca or verify-full",
                quoted(other)
            ),
        };
        if self.uses_public_roots() && mode != Mode::VerifyFull {
            bail!("sslrootcert=system needs sslmode=verify-full, since anyone can get a public certificate");
        }
        Ok(mode)
    }

    pub fn channel_binding(&self) -> anyhow::Result<ChannelBinding> {
        Ok(match self.get("channel_binding") {
            None | Some("prefer") => ChannelBinding::Prefer,
            Some("disable") => ChannelBinding::Disable,
            Some("require") => ChannelBinding::Require,
            Some(other) => bail!("channel_binding is {}, but must be disable, prefer or require", quoted(other)),
        })
    }

    pub fn client_config(&self, mode: Mode) -> anyhow::Result<ClientConfig> {
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let verifier = Verifier { trust: self.trust(mode)?, algorithms: provider.signature_verification_algorithms };
        let newest = [&TLS13];
        let only_newest = self.get("ssl_min_protocol_version").is_some_and(|it| it.eq_ignore_ascii_case("TLSv1.3"));
        let builder = ClientConfig::builder_with_provider(provider)
            .with_protocol_versions(if only_newest { &newest } else { rustls::DEFAULT_VERSIONS })?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let mut config = match self.file("sslcert", "postgresql.crt").filter(|_| mode != Mode::Disable) {
            Some(certificate) => {
                let key = self.file("sslkey", "postgresql.key");
                let key = key.with_context(|| format!("{} has no key; name it with sslkey", certificate.display()))?;
                builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(read_identity(&certificate, &key)?)))
            }
            None => builder.with_no_client_auth(),
        };
        config.enable_sni = self.get("sslsni") != Some("0");
        config.alpn_protocols = vec![b"postgresql".into()];
        Ok(config)
    }

    fn trust(&self, mode: Mode) -> anyhow::Result<Trust> {
        let roots = self.file("sslrootcert", "root.crt").filter(|_| !self.uses_public_roots());
        Ok(match (roots, self.get("sslrootcert")) {
            _ if mode == Mode::Disable => Trust::Any,
            (Some(roots), _) => Trust::Authorities {
                certificates: read_certificates(&roots)?,
                revocations: self.revocations()?,
                checks_name: mode == Mode::VerifyFull,
            },
            (None, _) if mode < Mode::VerifyCa => Trust::Any,
            (None, None | Some("system")) => {
                Trust::Public(RootCertStore { roots: webpki_roots::TLS_SERVER_ROOTS.to_vec() })
            }
            (None, Some(missing)) => bail!("the root certificate file {} does not exist", quoted(missing)),
        })
    }

    fn revocations(&self) -> anyhow::Result<Vec<CertificateRevocationListDer<'static>>> {
        let Some(path) = self.file("sslcrl", "root.crl") else { return Ok(Vec::new()) };
        let lists = CertificateRevocationListDer::pem_file_iter(&path).and_then(Iterator::collect);
        lists.with_context(|| format!("cannot read the revocations in {}", path.display()))
    }
}
