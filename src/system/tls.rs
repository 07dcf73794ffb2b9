//! What every TLS client here trusts, and the cryptography that it uses.

use std::sync::Arc;

use rustls::crypto::CryptoProvider;
use rustls::pki_types::CertificateDer;

/// The system's certificate authorities, or those in `SSL_CERT_FILE`.
pub fn authorities() -> Vec<CertificateDer<'static>> {
    rustls_native_certs::load_native_certs().certs
}

#[expect(
    deprecated,
    reason = "ring has no post-quantum key exchange, but needs only a C compiler"
)]
pub fn cryptography() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}
