//! Certificates and keys in PEM files.

use std::path::Path;

use anyhow::{Context, bail};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;
use rustls::{Error, InconsistentKeys};

/// There is at least one.
pub fn read_certificates(path: &Path) -> anyhow::Result<Vec<CertificateDer<'static>>> {
    let certificates = CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let certificates = certificates.with_context(|| format!("cannot read the certificates in {}", path.display()))?;
    if certificates.is_empty() {
        bail!("{} holds no certificate in PEM form", path.display());
    }
    Ok(certificates)
}

/// A chain of certificates, with the key of its first.
pub fn read_identity(certificate: &Path, key: &Path) -> anyhow::Result<CertifiedKey> {
    let chain = read_certificates(certificate)?;
    let unreadable = || format!("cannot read a private key without a passphrase from {}", key.display());
    let der = PrivateKeyDer::from_pem_file(key).with_context(unreadable)?;
    let identity = CertifiedKey::new(chain, rustls::crypto::aws_lc_rs::sign::any_supported_type(&der)?);
    // Any other error says only that the library does not read such a certificate, which the other side may.
    if identity.keys_match() == Err(Error::InconsistentKeys(InconsistentKeys::KeyMismatch)) {
        bail!("{} is not the key of {}", key.display(), certificate.display());
    }
    Ok(identity)
}
