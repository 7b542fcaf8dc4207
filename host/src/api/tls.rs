//! The certificate that the API is served under, read again when its files change.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use rustls::ServerConfig;
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::TlsAcceptor;

use crate::files::Stamp;

pub struct TlsFiles {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

pub struct Identity {
    files: TlsFiles,
    stamps: [Option<Stamp>; 2],
    acceptor: TlsAcceptor,
}

impl TlsFiles {
    fn stamps(&self) -> [Option<Stamp>; 2] {
        [Stamp::of(&self.certificate), Stamp::of(&self.key)]
    }

    fn read(&self) -> Result<TlsAcceptor> {
        let [certificate, key] = [&self.certificate, &self.key].map(|path| path.display());
        let chain = crate::text::read_file(&self.certificate)?;
        let chain = CertificateDer::pem_slice_iter(chain.as_bytes()).collect::<Result<Vec<_>, _>>();
        let chain = (chain.ok().filter(|chain| !chain.is_empty()))
            .with_context(|| format!("{certificate} holds no certificate in PEM form"))?;
        let secret = PrivateKeyDer::from_pem_slice(crate::text::read_file(&self.key)?.as_bytes());
        let secret =
            secret.ok().with_context(|| format!("{key} holds no unencrypted key in PEM form"))?;
        let config = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(chain, secret)
            .with_context(|| format!("{certificate} cannot be served with the key {key}"))?;
        Ok(Arc::new(config).into())
    }
}

impl Identity {
    pub fn load(files: TlsFiles) -> Result<Self> {
        Ok(Self { stamps: files.stamps(), acceptor: files.read()?, files })
    }

    pub fn acceptor(&mut self) -> TlsAcceptor {
        let stamps = self.files.stamps();
        if std::mem::replace(&mut self.stamps, stamps) != stamps {
            match self.files.read() {
                Ok(acceptor) => self.acceptor = acceptor,
                Err(error) => tracing::warn!("the old certificate stays: {error:#}"),
            }
        }
        self.acceptor.clone()
    }
}
