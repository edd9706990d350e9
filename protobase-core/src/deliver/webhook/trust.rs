//! Which certificate authorities a webhook trusts.

use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock};

use ureq::tls::{Certificate, PemItem, RootCerts};
use ureq::unversioned::transport::{ConnectionDetails, Connector, DefaultConnector, Transport};

/// Authorities, and the connector that uses them. ureq keeps its parsed copy of the authorities in
/// the connector, so webhooks that share this hold one copy between them.
#[derive(Debug, Clone)]
pub struct Trust {
    pub roots: RootCerts,
    connector: Arc<DefaultConnector>,
}

impl Trust {
    /// The system's authorities, and Mozilla's, since an image may have none or only its company's.
    pub fn system() -> Self {
        static SYSTEM: LazyLock<Trust> = LazyLock::new(|| {
            let system = rustls_native_certs::load_native_certs();
            for error in &system.errors {
                tracing::warn!(%error, "some of the system's certificates cannot be read");
            }
            let all = system.certs.iter().chain(webpki_root_certs::TLS_SERVER_ROOT_CERTS);
            let distinct = BTreeSet::from_iter(all.map(|der| &der[..]));
            Trust::of(distinct.into_iter().map(|der| Certificate::from_der(der).to_owned()))
        });
        SYSTEM.clone()
    }

    pub fn only(pem: &[u8]) -> Result<Self, String> {
        let certificates =
            Vec::from_iter(ureq::tls::parse_pem(pem).filter_map(|item| match item {
                Ok(PemItem::Certificate(certificate)) => Some(certificate),
                _ => None,
            }));
        if certificates.is_empty() {
            return Err(
                "`trust` needs PEM text that starts with `-----BEGIN CERTIFICATE-----`".into()
            );
        }
        Ok(Self::of(certificates))
    }

    fn of(certificates: impl IntoIterator<Item = Certificate<'static>>) -> Self {
        Self { roots: RootCerts::from(certificates), connector: Arc::default() }
    }
}

impl Connector for Trust {
    type Out = Box<dyn Transport>;

    fn connect(
        &self,
        details: &ConnectionDetails,
        chained: Option<()>,
    ) -> Result<Option<Self::Out>, ureq::Error> {
        self.connector.connect(details, chained)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_public_authorities_are_trusted_whatever_the_system_has() {
        let RootCerts::Specific(roots) = Trust::system().roots else { panic!("there is no list") };
        for public in webpki_root_certs::TLS_SERVER_ROOT_CERTS {
            assert!(roots.iter().any(|root| root.der() == &public[..]));
        }
    }
}
