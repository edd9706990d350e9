use std::io::Read;
use std::time::Duration;

use http::{Request, Response, Uri};
use secrecy::{ExposeSecret, SecretString};
use ureq::tls::{PemItem, RootCerts, TlsConfig};
use ureq::unversioned::transport::DefaultConnector;

use super::resolver::Remembering;
use crate::error::BoxError;

/// The most of a response that is read. A longer one costs its connection.
const BODY_BYTES: u64 = 16 * 1024;
/// As many as a subscription can have threads.
const KEPT_CONNECTIONS: usize = 1024;

pub struct Client(ureq::Agent);

impl Client {
    pub fn new(timeout: Duration, authority: Option<&[u8]>) -> Result<Self, String> {
        let roots = authority.map_or(Ok(RootCerts::WebPki), certificates)?;
        let config = ureq::Agent::config_builder()
            .timeout_global(Some(timeout))
            .max_redirects(0)
            .http_status_as_error(false)
            .max_idle_connections(KEPT_CONNECTIONS)
            .max_idle_connections_per_host(KEPT_CONNECTIONS)
            .tls_config(TlsConfig::builder().root_certs(roots).build());
        Ok(Self(ureq::Agent::with_parts(
            config.build(),
            DefaultConnector::default(),
            Remembering::default(),
        )))
    }

    pub fn send(&self, request: Request<Vec<u8>>) -> Result<Response<Vec<u8>>, BoxError> {
        let response =
            self.0.run(request).map_err(|error| format!("the request failed: {error}"))?;
        Ok(response.map(|body| {
            let mut start = Vec::new();
            // The status has decided the outcome. The body only explains it.
            let _ = body.into_reader().take(BODY_BYTES).read_to_end(&mut start);
            start
        }))
    }
}

fn certificates(pem: &[u8]) -> Result<RootCerts, String> {
    let certificates = Vec::from_iter(ureq::tls::parse_pem(pem).filter_map(|item| match item {
        Ok(PemItem::Certificate(certificate)) => Some(certificate),
        _ => None,
    }));
    if certificates.is_empty() {
        return Err("`trust` needs PEM text that starts with `-----BEGIN CERTIFICATE-----`".into());
    }
    Ok(RootCerts::new_with_certs(&certificates))
}

pub fn checked_url(url: &SecretString) -> Result<Uri, String> {
    let is_complete = |uri: &Uri| {
        let after_host =
            uri.authority().and_then(|it| it.as_str().rsplit('@').next()?.strip_prefix(it.host()));
        matches!(uri.scheme_str(), Some("http" | "https"))
            && uri.host().is_some_and(|host| !host.is_empty())
            && (after_host == Some("") || uri.port_u16().is_some())
    };
    (url.expose_secret().trim().parse().ok().filter(is_complete)).ok_or_else(|| {
        "its URL is malformed: write it like `https://example.com/hooks`, with spaces as %20".into()
    })
}
