//! Checking the server's certificate as libpq does.
//!
//! rustls follows the rules of the web, and those refuse the certificates that PostgreSQL's manual
//! has people make: one that is its own root, one of X.509 version 1, and one that bears its
//! host's name only as the common name. Those three cases are handled here.

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::WebPkiSupportedAlgorithms;
use rustls::pki_types::{CertificateDer, ServerName, SignatureVerificationAlgorithm, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use x509_cert::der::asn1::AnyRef;
use x509_cert::der::{Decode, Encode};
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::ext::pkix::{BasicConstraints, NameConstraints, SubjectAltName};
use x509_cert::spki::AlgorithmIdentifierOwned;
use x509_cert::{Certificate, Version};

#[derive(Debug)]
pub(super) struct Verifier {
    /// With none, any certificate is accepted, and TLS only encrypts.
    pub(super) roots: Option<Vec<CertificateDer<'static>>>,
    pub(super) checks_name: bool,
    pub(super) algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    /// Whether `issuer`'s key made the signature on `certificate`.
    fn has_signed(&self, issuer: &Certificate, certificate: &Certificate) -> bool {
        let signed = certificate.tbs_certificate().to_der().unwrap_or_default();
        let signature = certificate.signature().raw_bytes();
        let mut algorithms = self.algorithms.all.iter().filter(|algorithm| {
            is_algorithm(certificate.signature_algorithm(), &algorithm.signature_alg_id())
        });
        issuer.tbs_certificate().subject() == certificate.tbs_certificate().issuer()
            && algorithms.any(|&algorithm| is_signed_by(issuer, algorithm, &signed, signature))
    }

    /// Whether one of `roots` has signed `certificate` itself, with no chain between them.
    fn is_signed_by_root(&self, certificate: &Certificate, roots: &[CertificateDer<'_>]) -> bool {
        let mut roots = roots.iter().filter_map(|root| parse(root).ok());
        roots.any(|root| is_authority(&root) && self.has_signed(&root, certificate))
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        der: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some(roots) = &self.roots else { return Ok(ServerCertVerified::assertion()) };
        let certificate = parse(der)?;
        if roots.contains(der) {
            check_dates(&certificate, now)?;
        } else if certificate.tbs_certificate().version() == Version::V1 {
            check_dates(&certificate, now)?;
            if !self.is_signed_by_root(&certificate, roots) {
                return Err(CertificateError::UnknownIssuer.into());
            }
        } else {
            let mut store = RootCertStore::empty();
            store.add_parsable_certificates(roots.iter().cloned());
            let (parsed, all) = (ParsedCertificate::try_from(der)?, self.algorithms.all);
            verify_server_cert_signed_by_trust_anchor(&parsed, &store, intermediates, now, all)?;
        }
        if self.checks_name && !has_common_name(&certificate, name) {
            let parsed = ParsedCertificate::try_from(der);
            verify_server_name(&parsed.map_err(|_| CertificateError::NotValidForName)?, name)?;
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
        let mut algorithms = (self.algorithms.mapping.iter())
            .filter(|(scheme, _)| *scheme == signed.scheme)
            .flat_map(|(_, algorithms)| algorithms.iter());
        algorithms
            .any(|&algorithm| is_signed_by(&certificate, algorithm, message, signed.signature()))
            .then(HandshakeSignatureValid::assertion)
            .ok_or(CertificateError::BadSignature.into())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        der: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let key = public_key_info(der).ok_or(CertificateError::BadEncoding)?.into();
        rustls::crypto::verify_tls13_signature_with_raw_key(message, &key, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

fn parse(der: &CertificateDer<'_>) -> Result<Certificate, CertificateError> {
    Certificate::from_der(der).map_err(|_| CertificateError::BadEncoding)
}

/// A certificate's SubjectPublicKeyInfo.
pub(super) fn public_key_info(der: &CertificateDer<'_>) -> Option<Vec<u8>> {
    parse(der).ok()?.tbs_certificate().subject_public_key_info().to_der().ok()
}

fn is_algorithm(found: &AlgorithmIdentifierOwned, expected: &[u8]) -> bool {
    let der = found.to_der().unwrap_or_default();
    AnyRef::from_der(&der).is_ok_and(|sequence| sequence.value() == expected)
}

fn is_signed_by(
    signer: &Certificate,
    algorithm: &dyn SignatureVerificationAlgorithm,
    message: &[u8],
    signature: &[u8],
) -> bool {
    let key = signer.tbs_certificate().subject_public_key_info();
    is_algorithm(&key.algorithm, &algorithm.public_key_alg_id())
        && algorithm
            .verify_signature(key.subject_public_key.raw_bytes(), message, signature)
            .is_ok()
}

/// Whether it may sign for any name. Version 1 has no way to say that it may not.
fn is_authority(certificate: &Certificate) -> bool {
    let body = certificate.tbs_certificate();
    let is_marked =
        matches!(body.get_extension(), Ok(Some((_, BasicConstraints { ca: true, .. }))));
    (is_marked || body.version() == Version::V1)
        && matches!(body.get_extension::<NameConstraints>(), Ok(None))
}

fn check_dates(certificate: &Certificate, now: UnixTime) -> Result<(), CertificateError> {
    let validity = certificate.tbs_certificate().validity();
    match now.as_secs() {
        now if now < validity.not_before.to_unix_duration().as_secs() => {
            Err(CertificateError::NotValidYet)
        }
        now if now > validity.not_after.to_unix_duration().as_secs() => {
            Err(CertificateError::Expired)
        }
        _ => Ok(()),
    }
}

/// The common name counts only if there is no alternative name of the host's kind.
fn has_common_name(certificate: &Certificate, host: &ServerName<'_>) -> bool {
    let Ok(alternatives) = certificate.tbs_certificate().get_extension::<SubjectAltName>() else {
        return false;
    };
    let is_of_its_kind = |name: &GeneralName| match host {
        ServerName::IpAddress(_) => matches!(name, GeneralName::IpAddress(_)),
        _ => matches!(name, GeneralName::DnsName(_)),
    };
    let common_name = certificate.tbs_certificate().subject().common_name().ok().flatten();
    !alternatives.is_some_and(|(_, names)| names.0.iter().any(is_of_its_kind))
        && common_name.is_some_and(|name| covers(name.value().as_bytes(), &host.to_str()))
}

/// A leading `*` stands for one label.
fn covers(pattern: &[u8], host: &str) -> bool {
    match pattern.strip_prefix(b"*.").zip(host.split_once('.')) {
        Some((pattern, (_, domain))) => pattern.eq_ignore_ascii_case(domain.as_bytes()),
        None => pattern.eq_ignore_ascii_case(host.as_bytes()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wildcard_stands_for_one_label() {
        assert!(covers(b"DB.example.com", "db.example.com"));
        assert!(covers(b"*.example.com", "db.example.com"));
        assert!(!covers(b"*.example.com", "a.db.example.com"));
        assert!(!covers(b"*.example.com", "example.com"));
    }
}
