//! Certificates and keys from their files, and the settings of each side's TLS.

use std::path::Path;
use std::sync::Arc;

use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, ClientConnection, ServerConfig, ServerConnection};

use super::verify::{Verifier, public_key_info};
use crate::replay::conninfo::{Conninfo, RootCertificates, SslMode};
use crate::replay::error::Error;

/// The protocol's name in ALPN, which `sslnegotiation=direct` requires.
const ALPN: &[u8] = b"postgresql";

#[expect(deprecated, reason = "ring lacks post-quantum key exchange, but is small to build")]
fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

/// TLS towards consumers.
pub(in crate::replay) struct Acceptor {
    config: Arc<ServerConfig>,
    certificate: CertificateDer<'static>,
}

impl Acceptor {
    pub(in crate::replay) fn new(certificate_file: &Path, key_file: &Path) -> Result<Self, Error> {
        let chain = read_certificates(certificate_file)?;
        let certificate = chain[0].clone();
        let key = PrivateKeyDer::from_pem_file(key_file).map_err(|error| match error {
            pem::Error::Io(error) => file_error(key_file, error),
            _ => file_error(key_file, "it holds no unencrypted private key in PEM form"),
        })?;
        let key = provider().key_provider.load_private_key(key);
        let key = key.map_err(|error| file_error(key_file, error))?;
        if key.public_key().map(|key| key.to_vec()) != public_key_info(&certificate) {
            let cause = format!("it is not the key of {}", certificate_file.display());
            return Err(file_error(key_file, cause));
        }
        let resolver = SingleCertAndKey::from(CertifiedKey::new(chain, key));
        let mut config = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_cert_resolver(Arc::new(resolver));
        config.alpn_protocols = vec![ALPN.to_vec()];
        config.send_tls13_tickets = 0;
        Ok(Self { config: Arc::new(config), certificate })
    }

    pub(in crate::replay) fn accept(&self) -> Result<ServerConnection, rustls::Error> {
        ServerConnection::new(Arc::clone(&self.config))
    }

    pub(in crate::replay) fn certificate(&self) -> &CertificateDer<'static> {
        &self.certificate
    }
}

/// TLS towards the server.
pub(in crate::replay) struct Connector {
    config: Arc<ClientConfig>,
    name: ServerName<'static>,
}

impl Connector {
    pub(in crate::replay) fn new(conninfo: &Conninfo) -> Result<Self, Error> {
        // As in libpq, root certificates are used in every mode if there are any.
        let roots = match &conninfo.roots {
            Some(RootCertificates::System) => Some(rustls_native_certs::load_native_certs().certs),
            Some(RootCertificates::File(path)) => Some(read_certificates(path)?),
            None => None,
        };
        let name = ServerName::try_from(conninfo.host.clone())
            .map_err(|_| Error::Conninfo("the host is not a valid name or address".to_owned()))?;
        let verifier = Verifier {
            roots,
            checks_name: conninfo.sslmode == SslMode::VerifyFull,
            algorithms: provider().signature_verification_algorithms,
        };
        let mut config = ClientConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier))
            .with_no_client_auth();
        config.alpn_protocols = vec![ALPN.to_vec()];
        config.resumption = rustls::client::Resumption::disabled();
        Ok(Self { config: Arc::new(config), name })
    }

    pub(in crate::replay) fn connect(&self) -> Result<ClientConnection, rustls::Error> {
        ClientConnection::new(Arc::clone(&self.config), self.name.clone())
    }
}

fn file_error(path: &Path, cause: impl ToString) -> Error {
    Error::TlsFile { path: path.to_owned(), cause: cause.to_string() }
}

/// At least one.
fn read_certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, Error> {
    match CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
        Ok(certificates) if !certificates.is_empty() => Ok(certificates),
        Err(pem::Error::Io(error)) => Err(file_error(path, error)),
        _ => Err(file_error(path, "it holds no certificate in PEM form")),
    }
}
