//! A PostgreSQL connection's settings, with TLS as libpq has it: `prefer` and `require` only encrypt, `verify-*` also check.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use tokio_postgres::Config;
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

pub fn configure(url: &str) -> anyhow::Result<(Config, MakeRustlsConnect)> {
    let (address, parameters) = url.split_once('?').unwrap_or((url, ""));
    let own = |key: &str| {
        url::form_urlencoded::parse(parameters.as_bytes()).find(|(own, _)| own == key).map(|(_, value)| value)
    };
    let verifies = own("sslmode").is_some_and(|mode| mode.starts_with("verify-"));
    let root_file = own("sslrootcert");
    let others =
        parameters.split('&').filter(|it| !(it.starts_with("sslrootcert=") || it.starts_with("sslmode=verify-")));
    let url = format!("{address}?{}", others.collect::<Vec<_>>().join("&"));
    // The parser's message may quote the password.
    let mut config: Config = url
        .trim_end_matches('?')
        .parse()
        .map_err(|_| anyhow!("the URL must be like postgres://USER@HOST:5432/DATABASE"))?;
    if let (None, Ok(password)) = (config.get_password(), std::env::var("PGPASSWORD")) {
        config.password(password);
    }
    if config.get_connect_timeout().is_none() {
        config.connect_timeout(Duration::from_secs(10));
    }
    config.application_name("lineage");

    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let builder = ClientConfig::builder_with_provider(provider.clone()).with_safe_default_protocol_versions()?;
    let builder = if verifies || root_file.is_some() {
        config.ssl_mode(SslMode::Require);
        builder.with_root_certificates(roots(root_file.as_deref().filter(|file| *file != "system"))?)
    } else {
        builder.dangerous().with_custom_certificate_verifier(Arc::new(AnyCertificate(provider)))
    };
    Ok((config, MakeRustlsConnect::new(builder.with_no_client_auth())))
}

fn roots(file: Option<&str>) -> anyhow::Result<RootCertStore> {
    let Some(file) = file else { return Ok(RootCertStore { roots: webpki_roots::TLS_SERVER_ROOTS.to_vec() }) };
    let mut roots = RootCertStore::empty();
    for certificate in CertificateDer::pem_file_iter(file).with_context(|| format!("cannot read {file}"))? {
        roots.add(certificate?)?;
    }
    Ok(roots)
}

#[derive(Debug)]
struct AnyCertificate(Arc<CryptoProvider>);

impl ServerCertVerifier for AnyCertificate {
    fn verify_server_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signed, &self.0.signature_verification_algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signed, &self.0.signature_verification_algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.signature_verification_algorithms.supported_schemes()
    }
}
