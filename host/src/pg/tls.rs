//! TLS as libpq's `sslmode` means it.

use std::path::Path;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
};
use sha2::{Digest, Sha256, Sha384, Sha512};
use x509_cert::Certificate;
use x509_cert::der::oid::db::rfc5912;
use x509_cert::der::{Decode, Encode};

use super::dsn::SslMode;
use super::{Dsn, Error, server_name};

/// The one that is linked, for every use of TLS.
pub fn crypto_provider() -> Arc<crypto::CryptoProvider> {
    Arc::new(crypto::aws_lc_rs::default_provider())
}

pub fn client_config(dsn: &Dsn) -> Result<Arc<ClientConfig>, Error> {
    let provider = crypto_provider();
    let roots = roots(dsn)?;
    let mut store = RootCertStore::empty();
    store.add_parsable_certificates(roots.iter().cloned());
    let check_name = dsn.ssl_mode == SslMode::VerifyFull;
    let verifier = Verifier {
        roots,
        store,
        check_name,
        algorithms: provider.signature_verification_algorithms,
    };
    let refused = |error: rustls::Error| Error::Refused(format!("TLS cannot be set up: {error}"));
    let builder = (ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(refused)?)
    .dangerous()
    .with_custom_certificate_verifier(Arc::new(verifier));
    Ok(Arc::new(match identity(dsn)? {
        None => builder.with_no_client_auth(),
        Some(identity) => {
            builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity)))
        }
    }))
}

/// The certificate is passed on unread, so that one of X.509 version 1 serves, as in libpq.
fn identity(dsn: &Dsn) -> Result<Option<CertifiedKey>, Error> {
    let chain = dsn.file("sslcert", ".postgresql/postgresql.crt").filter(|path| path.exists());
    let Some(chain) = chain else { return Ok(None) };
    let path = dsn.file("sslkey", ".postgresql/postgresql.key").ok_or_else(|| {
        Error::Refused(format!("the certificate {} has no key; set sslkey", chain.display()))
    })?;
    let not_a_key = |error: &dyn std::fmt::Display| unreadable(&path, "an unencrypted key", error);
    let key = PrivateKeyDer::from_pem_file(&path).map_err(|error| not_a_key(&error))?;
    let key = crypto_provider().key_provider.load_private_key(key);
    Ok(Some(CertifiedKey::new(certificates(&chain)?, key.map_err(|error| not_a_key(&error))?)))
}

/// Empty when the certificate is not to be verified. As in libpq, any mode uses roots that are there.
fn roots(dsn: &Dsn) -> Result<Vec<CertificateDer<'static>>, Error> {
    let must_verify = dsn.ssl_mode >= SslMode::VerifyCa;
    let roots = match dsn.file("sslrootcert", ".postgresql/root.crt") {
        Some(path) if path.as_os_str() != "system" => {
            if must_verify || path.exists() {
                certificates(&path)?
            } else {
                Vec::new()
            }
        }
        Some(_) if dsn.ssl_mode == SslMode::VerifyFull => {
            rustls_native_certs::load_native_certs().certs
        }
        Some(_) => {
            return Err(Error::Refused("sslrootcert=system needs sslmode=verify-full".into()));
        }
        None => Vec::new(),
    };
    if must_verify && roots.is_empty() {
        let advice = "set sslrootcert to the CA's PEM file, or to `system`";
        return Err(Error::Refused(format!(
            "sslmode={} has no root certificate to trust; {advice}",
            dsn.ssl_mode
        )));
    }
    Ok(roots)
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, Error> {
    match CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
        Ok(all) if all.is_empty() => Err(unreadable(path, "a certificate", &"it holds none")),
        read => read.map_err(|error| unreadable(path, "a certificate", &error)),
    }
}

fn unreadable(path: &Path, what: &str, cause: &dyn std::fmt::Display) -> Error {
    Error::Refused(format!("cannot read {what} in PEM form from {}: {cause}", path.display()))
}

/// The `tls-server-end-point` channel binding of RFC 5929, where the certificate defines one.
pub fn end_point_hash(certificate: &CertificateDer<'_>) -> Option<Vec<u8>> {
    Some(match Certificate::from_der(certificate).ok()?.signature_algorithm.oid {
        rfc5912::SHA_1_WITH_RSA_ENCRYPTION
        | rfc5912::SHA_256_WITH_RSA_ENCRYPTION
        | rfc5912::ECDSA_WITH_SHA_256 => Sha256::digest(certificate).to_vec(),
        rfc5912::SHA_384_WITH_RSA_ENCRYPTION | rfc5912::ECDSA_WITH_SHA_384 => {
            Sha384::digest(certificate).to_vec()
        }
        rfc5912::SHA_512_WITH_RSA_ENCRYPTION | rfc5912::ECDSA_WITH_SHA_512 => {
            Sha512::digest(certificate).to_vec()
        }
        _ => return None,
    })
}

#[derive(Debug)]
struct Verifier {
    roots: Vec<CertificateDer<'static>>,
    store: RootCertStore,
    check_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

fn parse(certificate: &CertificateDer<'_>) -> Result<x509_cert::TbsCertificate, rustls::Error> {
    Ok(Certificate::from_der(certificate)
        .map_err(|_| CertificateError::BadEncoding)?
        .tbs_certificate)
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if self.roots.contains(certificate) {
            // A self-signed certificate given as its own root, which the web's rules do not allow.
            if parse(certificate)?.validity.not_after.to_unix_duration().as_secs() < now.as_secs() {
                return Err(CertificateError::Expired.into());
            }
        } else if !self.roots.is_empty() {
            let parsed = ParsedCertificate::try_from(certificate)?;
            rustls::client::verify_server_cert_signed_by_trust_anchor(
                &parsed,
                &self.store,
                intermediates,
                now,
                self.algorithms.all,
            )?;
        }
        if self.check_name && !server_name::is_in(&parse(certificate)?, &name.to_str()) {
            rustls::client::verify_server_name(&ParsedCertificate::try_from(certificate)?, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    /// By the bare key, so that an X.509 version 1 certificate serves where it need not be verified.
    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let key = parse(certificate)?
            .subject_public_key_info
            .to_der()
            .map_err(|_| CertificateError::BadEncoding)?;
        crypto::verify_tls13_signature_with_raw_key(
            message,
            &key.into(),
            signature,
            &self.algorithms,
        )
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
