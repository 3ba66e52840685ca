//! TLS that reads its root certificates at the first handshake, because reading them takes longer than the rest of
//! start-up.

use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, ring, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

/// Trusts the system's roots, or those of `SSL_CERT_FILE` and `SSL_CERT_DIR`, and those in `extra_roots` besides.
pub fn config(extra_roots: Option<PathBuf>) -> ClientConfig {
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is far smaller and quicker to build")]
    let provider = Arc::new(ring::default_provider());
    let verifier = LazyVerifier { provider: provider.clone(), extra_roots, loaded: OnceLock::new() };
    let mut config = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .expect("ring has the default versions")
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier))
        .with_no_client_auth();
    config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    config
}

#[derive(Debug)]
struct LazyVerifier {
    provider: Arc<CryptoProvider>,
    extra_roots: Option<PathBuf>,
    loaded: OnceLock<Result<Arc<WebPkiServerVerifier>, Error>>,
}

impl LazyVerifier {
    fn load(&self) -> Result<Arc<WebPkiServerVerifier>, Error> {
        let mut roots = RootCertStore::empty();
        let system = rustls_native_certs::load_native_certs();
        roots.add_parsable_certificates(system.certs);
        if let Some(path) = &self.extra_roots {
            let extra = rustls_native_certs::load_certs_from_paths(Some(path), None);
            if roots.add_parsable_certificates(extra.certs).0 == 0 {
                tracing::warn!(
                    "NODE_EXTRA_CA_CERTS is ignored: no PEM certificate could be read from {}",
                    path.display()
                );
            }
        }
        WebPkiServerVerifier::builder_with_provider(roots.into(), self.provider.clone()).build().map_err(|_| {
            let cause = system.errors.first().map(|error| format!(" ({error})")).unwrap_or_default();
            Error::General(format!("no CA certificates were found{cause}; install them, or set SSL_CERT_FILE"))
        })
    }
}

impl ServerCertVerifier for LazyVerifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let verifier = self.loaded.get_or_init(|| self.load()).clone()?;
        verifier.verify_server_cert(certificate, intermediates, name, ocsp_response, now)
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.provider.signature_verification_algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.provider.signature_verification_algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}
