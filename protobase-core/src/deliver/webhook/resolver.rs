//! ureq looks a host up for every request, on a new thread, even when it then reuses a connection.

use std::time::{Duration, Instant};

use http::Uri;
use http::uri::Authority;
use parking_lot::Mutex;
use ureq::config::Config;
use ureq::unversioned::resolver::{DefaultResolver, ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::NextTimeout;

const REMEMBERED_FOR: Duration = Duration::from_secs(5);

/// Remembers the last answer: a webhook has one host, or one proxy.
#[derive(Default)]
pub struct Remembering(Mutex<Option<(Option<Authority>, Instant, ResolvedSocketAddrs)>>);

impl Resolver for Remembering {
    fn resolve(
        &self,
        uri: &Uri,
        config: &Config,
        timeout: NextTimeout,
    ) -> Result<ResolvedSocketAddrs, ureq::Error> {
        if let Some((host, since, addresses)) = &*self.0.lock()
            && host.as_ref() == uri.authority()
            && since.elapsed() < REMEMBERED_FOR
        {
            return Ok(addresses.clone());
        }
        let addresses = DefaultResolver::default().resolve(uri, config, timeout)?;
        *self.0.lock() = Some((uri.authority().cloned(), Instant::now(), addresses.clone()));
        Ok(addresses)
    }
}

// An authority can hold a password.
impl std::fmt::Debug for Remembering {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Remembering").finish_non_exhaustive()
    }
}
