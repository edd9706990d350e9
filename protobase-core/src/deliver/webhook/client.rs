use std::io::Read;
use std::time::Duration;

use http::{Request, Response, Uri};
use secrecy::{ExposeSecret, SecretString};
use ureq::tls::TlsConfig;

use super::proxy;
use super::resolver::Remembering;
use super::trust::Trust;
use crate::error::BoxError;

/// The most of a response that is read. A longer one costs its connection.
const BODY_BYTES: u64 = 16 * 1024;
/// As many as a subscription can have threads.
const KEPT_CONNECTIONS: usize = 1024;

pub struct Client {
    agent: ureq::Agent,
    /// For errors: which proxy the requests go through, if any.
    route: String,
}

impl Client {
    pub fn new(url: &Uri, timeout: Duration, authority: Option<&[u8]>) -> Result<Self, String> {
        let trust = authority.map_or_else(|| Ok(Trust::system()), Trust::only)?;
        let proxy = proxy::from_environment(url)?;
        let route = proxy.as_ref().map(|it| format!(" through the proxy in `{}`", it.variable));
        let config = ureq::Agent::config_builder()
            .timeout_global(Some(timeout))
            .proxy(proxy.map(|chosen| chosen.proxy))
            .max_redirects(0)
            .http_status_as_error(false)
            .max_idle_connections(KEPT_CONNECTIONS)
            .max_idle_connections_per_host(KEPT_CONNECTIONS)
            .tls_config(TlsConfig::builder().root_certs(trust.roots.clone()).build());
        let agent = ureq::Agent::with_parts(config.build(), trust, Remembering::default());
        Ok(Self { agent, route: route.unwrap_or_default() })
    }

    pub fn send(&self, request: Request<Vec<u8>>) -> Result<Response<Vec<u8>>, BoxError> {
        let response = self
            .agent
            .run(request)
            .map_err(|error| format!("the request{} failed: {error}", self.route))?;
        Ok(response.map(|body| {
            let mut start = Vec::new();
            // The status has decided the outcome. The body only explains it.
            let _ = body.into_reader().take(BODY_BYTES).read_to_end(&mut start);
            start
        }))
    }
}

pub fn checked_url(url: &SecretString) -> Result<Uri, String> {
    let is_complete = |uri: &Uri| {
        matches!(uri.scheme_str(), Some("http" | "https"))
            && uri.host().is_some_and(|host| !host.is_empty())
            && has_valid_port(uri)
    };
    (url.expose_secret().trim().parse().ok().filter(is_complete)).ok_or_else(|| {
        "its URL is malformed: write it like `https://example.com/hooks`, with spaces as %20".into()
    })
}

/// `Uri` takes a port that is no number, or too large, for none at all.
pub fn has_valid_port(uri: &Uri) -> bool {
    let after_host =
        uri.authority().and_then(|it| it.as_str().rsplit('@').next()?.strip_prefix(it.host()));
    after_host == Some("") || uri.port_u16().is_some()
}
