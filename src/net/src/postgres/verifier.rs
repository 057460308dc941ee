//! Checking a server's certificate as libpq does.
//!
//! The PostgreSQL manual's recipes make certificates that the web's rules, and so rustls, refuse: of version 1, or
//! their own authority, and with the host only in their common name. Those are checked here, and the others by rustls.

use std::net::IpAddr;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls13_signature_with_raw_key};
use rustls::pki_types::{CertificateDer, CertificateRevocationListDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use x509_parser::prelude::{GeneralName, X509Certificate, X509Version};
use x509_parser::{parse_x509_certificate, parse_x509_crl};

/// Longer than any chain in use.
const MAX_CHAIN: u32 = 8;

#[derive(Debug)]
pub enum Trust {
    /// It only encrypts.
    Any,
    /// The web's authorities and rules.
    Public(RootCertStore),
    Authorities {
        certificates: Vec<CertificateDer<'static>>,
        revocations: Vec<CertificateRevocationListDer<'static>>,
        checks_name: bool,
    },
}

#[derive(Debug)]
pub struct Verifier {
    pub trust: Trust,
    pub algorithms: WebPkiSupportedAlgorithms,
}

fn parse<'a>(der: &'a CertificateDer<'_>) -> Result<X509Certificate<'a>, Error> {
    parse_x509_certificate(der).map(|(_, certificate)| certificate).map_err(|_| CertificateError::BadEncoding.into())
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        der: &CertificateDer<'_>,
        sent: &[CertificateDer<'_>],
        host: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        match &self.trust {
            Trust::Any => {}
            Trust::Public(roots) => {
                let certificate = ParsedCertificate::try_from(der)?;
                verify_server_cert_signed_by_trust_anchor(&certificate, roots, sent, now, self.algorithms.all)?;
                verify_server_name(&certificate, host)?;
            }
            Trust::Authorities { certificates, revocations, checks_name } => {
                let certificate = parse(der)?;
                let chain = self.chain(der, sent, certificates, now)?;
                if chain.iter().any(|link| is_revoked(link, revocations)) {
                    return Err(CertificateError::Revoked.into());
                }
                if *checks_name && !is_for(&certificate, &host.to_str()) {
                    return Err(CertificateError::NotValidForName.into());
                }
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        der: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let certificate = parse(der)?;
        let key = &certificate.public_key().subject_public_key.data;
        let of_scheme = self.algorithms.mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme);
        let mut algorithms = of_scheme.flat_map(|(_, algorithms)| *algorithms);
        if algorithms.any(|algorithm| algorithm.verify_signature(key, message, signed.signature()).is_ok()) {
            return Ok(HandshakeSignatureValid::assertion());
        }
        Err(CertificateError::BadSignature.into())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        der: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature_with_raw_key(message, &parse(der)?.public_key().raw.into(), signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

impl Verifier {
    /// From the server's certificate to a trusted one that signed itself.
    fn chain<'a>(
        &self,
        der: &'a CertificateDer<'_>,
        sent: &'a [CertificateDer<'a>],
        trusted: &'a [CertificateDer<'a>],
        now: UnixTime,
    ) -> Result<Vec<X509Certificate<'a>>, Error> {
        let candidates = trusted.iter().chain(sent).filter_map(|der| parse(der).ok());
        let candidates: Vec<_> = candidates.filter(|candidate| check_dates(candidate, now).is_ok()).collect();
        let is_root =
            |it: &X509Certificate<'_>| it.subject() == it.issuer() && trusted.iter().any(|der| **der == *it.as_raw());
        let mut chain = vec![parse(der)?];
        check_dates(&chain[0], now)?;
        for depth in 0..MAX_CHAIN {
            let last = &chain[chain.len() - 1];
            if is_root(last) {
                self.check_constraints(&chain, der, now)?;
                return Ok(chain);
            }
            let has_issued = |issuer: &&X509Certificate<'_>| {
                issuer.subject() == last.issuer()
                    && may_issue(issuer, depth, is_root(issuer))
                    && last.verify_signature(Some(issuer.public_key())).is_ok()
            };
            chain.push(candidates.iter().find(has_issued).ok_or(CertificateError::UnknownIssuer)?.clone());
        }
        Err(CertificateError::UnknownIssuer.into())
    }

    /// A certificate that rustls can read must pass its rules too, which know purposes and limits on names.
    fn check_constraints(
        &self,
        chain: &[X509Certificate<'_>],
        der: &CertificateDer<'_>,
        now: UnixTime,
    ) -> Result<(), Error> {
        let [own, between @ .., root] = chain else { return Ok(()) };
        if own.version() != X509Version::V3 || own.is_ca() {
            let limits_names = chain.iter().any(|link| !matches!(link.name_constraints(), Ok(None)));
            return if limits_names { Err(CertificateError::UnhandledCriticalExtension.into()) } else { Ok(()) };
        }
        let mut roots = RootCertStore::empty();
        roots.add(root.as_raw().into())?;
        let between: Vec<_> = between.iter().map(|link| link.as_raw().into()).collect();
        let own = ParsedCertificate::try_from(der)?;
        verify_server_cert_signed_by_trust_anchor(&own, &roots, &between, now, self.algorithms.all)
    }
}

fn check_dates(certificate: &X509Certificate<'_>, now: UnixTime) -> Result<(), CertificateError> {
    let validity = certificate.validity();
    match now.as_secs().cast_signed() {
        now if now < validity.not_before.timestamp() => Err(CertificateError::NotValidYet),
        now if now > validity.not_after.timestamp() => Err(CertificateError::Expired),
        _ => Ok(()),
    }
}

/// `depth` is the number of authorities between it and the server. Version 1 cannot say that it is an authority.
fn may_issue(issuer: &X509Certificate<'_>, depth: u32, is_root: bool) -> bool {
    let is_authority = match issuer.basic_constraints() {
        Ok(Some(constraints)) => {
            constraints.value.ca && constraints.value.path_len_constraint.is_none_or(|most| depth <= most)
        }
        Ok(None) => is_root && issuer.version() == X509Version::V1,
        Err(_) => false,
    };
    is_authority && issuer.key_usage().is_ok_and(|usage| usage.is_none_or(|usage| usage.value.key_cert_sign()))
}

fn is_revoked(certificate: &X509Certificate<'_>, lists: &[CertificateRevocationListDer<'_>]) -> bool {
    let lists = lists.iter().filter_map(|der| parse_x509_crl(der).ok()).map(|(_, list)| list);
    lists
        .filter(|list| list.issuer() == certificate.issuer())
        .any(|list| list.iter_revoked_certificates().any(|revoked| *revoked.serial() == certificate.serial))
}

/// The common name counts only if there is no alternative name of the host's own kind.
fn is_for(certificate: &X509Certificate<'_>, host: &str) -> bool {
    let address = host.parse::<IpAddr>().ok().map(|address| match address {
        IpAddr::V4(address) => address.octets().to_vec(),
        IpAddr::V6(address) => address.octets().to_vec(),
    });
    let extension = certificate.subject_alternative_name().ok().flatten();
    let names = extension.map_or(&[][..], |extension| &extension.value.general_names);
    let matches = |name: &GeneralName<'_>| match name {
        GeneralName::DNSName(name) => is_host(name, host),
        GeneralName::IPAddress(octets) => address.as_deref() == Some(*octets),
        _ => false,
    };
    let is_of_own_kind = |name: &GeneralName<'_>| match name {
        GeneralName::DNSName(_) => address.is_none(),
        GeneralName::IPAddress(_) => address.is_some(),
        _ => false,
    };
    let common_name = certificate.subject().iter_common_name().next().and_then(|name| name.as_str().ok());
    names.iter().any(matches) || (!names.iter().any(is_of_own_kind) && common_name.is_some_and(|it| is_host(it, host)))
}

/// A `*` stands for the first label.
fn is_host(name: &str, host: &str) -> bool {
    let domains = name.strip_prefix("*.").zip(host.split_once('.'));
    name.eq_ignore_ascii_case(host) || domains.is_some_and(|(own, (_, hosts))| own.eq_ignore_ascii_case(hosts))
}
