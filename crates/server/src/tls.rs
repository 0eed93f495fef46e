//! The certificates of the devices' own port.

use std::{fmt::Display, sync::Arc};

use hermes_runtime::{
    api::{Error, Result},
    config::{Project, TlsConfig},
};
use rustls::{
    RootCertStore, ServerConfig,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::WebPkiClientVerifier,
};
use tokio_rustls::TlsAcceptor;

pub(crate) fn acceptor(project: &Project, tls: &TlsConfig) -> Result<TlsAcceptor> {
    let wrong = |key: &str, cause: &dyn Display| -> Error {
        let (message, remedy) =
            (format!("`hub.tls.{key}` can't be used: {cause}"), "name a readable PEM file of that kind");
        project.main().problem(&format!("/hub/tls/{key}"), message, remedy).into()
    };
    let certificates = |key, file: &str| {
        let all = CertificateDer::pem_file_iter(project.path(file))
            .and_then(Iterator::collect::<Result<Vec<_>, _>>);
        all.map_err(|cause| wrong(key, &cause))
    };
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds with a C compiler alone")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let clients = match &tls.client_ca {
        None => WebPkiClientVerifier::no_client_auth(),
        Some(file) => {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(certificates("client_ca", file)?);
            let verifier =
                WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone()).build();
            verifier.map_err(|cause| wrong("client_ca", &cause))?
        }
    };
    let key = PrivateKeyDer::from_pem_file(project.path(&tls.private_key))
        .map_err(|cause| wrong("private_key", &cause))?;
    let chain = certificates("certificate", &tls.certificate)?;
    let config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_client_cert_verifier(clients).with_single_cert(chain, key));
    Ok(Arc::new(config.map_err(|cause| wrong("certificate", &cause))?).into())
}
