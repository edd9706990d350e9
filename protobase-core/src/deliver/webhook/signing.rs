use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use http::Request;
use jiff::Timestamp;
use secrecy::{ExposeSecret, SecretString};
use sha2::Sha256;

use crate::error::BoxError;

const SHORTEST_KEY: usize = 24;

/// One keyed hash for each secret.
pub struct Signer(Vec<Hmac<Sha256>>);

impl Signer {
    pub fn new(secrets: &[SecretString]) -> Result<Self, String> {
        let key = |secret: &SecretString| {
            let secret = secret.expose_secret().trim();
            let key =
                BASE64_STANDARD.decode(secret.strip_prefix("whsec_").unwrap_or(secret)).ok()?;
            Hmac::new_from_slice(&key).ok().filter(|_| key.len() >= SHORTEST_KEY)
        };
        secrets.iter().map(key).collect::<Option<_>>().map(Self).ok_or_else(|| {
            format!(
                "a webhook's secret must be `whsec_` and at least {SHORTEST_KEY} bytes in base64: \
                 make one with `echo whsec_$(openssl rand -base64 32)`"
            )
        })
    }

    pub fn sign(
        &self,
        request: &mut Request<Vec<u8>>,
        id: &str,
        now: Timestamp,
    ) -> Result<(), BoxError> {
        let seconds = now.as_second();
        let signed = format!("{id}.{seconds}.");
        let signature = |key: &Hmac<Sha256>| {
            let mac = key.clone().chain_update(&signed).chain_update(request.body()).finalize();
            format!("v1,{}", BASE64_STANDARD.encode(mac.into_bytes()))
        };
        let signatures = self.0.iter().map(signature).collect::<Vec<_>>().join(" ");
        let headers = request.headers_mut();
        headers.insert("webhook-id", id.try_into()?);
        headers.insert("webhook-timestamp", seconds.into());
        headers.insert("webhook-signature", signatures.try_into()?);
        Ok(())
    }
}
