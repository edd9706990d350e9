//! Events as signed HTTP requests, by Standard Webhooks 1.0.

mod client;
mod proxy;
mod resolver;
mod response;
mod signing;
mod trust;

use std::time::Duration;

use http::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue, USER_AGENT};
use http::{Method, Request, Response, Uri};
use secrecy::SecretString;

use self::client::Client;
use self::signing::Signer;
use super::Subscription;
use super::subscriber::Target;
use crate::error::BoxError;
use crate::event::AnyEvent;
use crate::jobs::Retry;

type Transport = dyn Fn(Request<Vec<u8>>) -> Result<Response<Vec<u8>>, BoxError> + Send + Sync;
type Render = dyn Fn(&AnyEvent) -> Result<Vec<u8>, BoxError> + Send + Sync;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(15);

enum Receiver {
    /// A URL can hold a token, so it is shown nowhere.
    Url(SecretString),
    Function(Box<Transport>),
}

/// A receiver of signed requests, with options. Only a 2xx status counts as delivered.
#[must_use]
pub struct Webhook {
    receiver: Receiver,
    secrets: Vec<SecretString>,
    headers: Vec<(String, SecretString)>,
    render: Box<Render>,
    /// Whether `render` is the user's, who may ask for the typed event.
    has_own_payload: bool,
    timeout: Option<Duration>,
    authority: Option<Vec<u8>>,
}

impl Webhook {
    /// Posts to a URL. The secret is `whsec_` and at least 24 random bytes in base64.
    pub fn url(url: impl Into<String>, secret: impl Into<String>) -> Self {
        Self::new(Receiver::Url(url.into().into()), secret)
    }

    /// Hands the same request to a function in this process, such as one of the app's API.
    pub fn function<B: Into<Vec<u8>>>(
        secret: impl Into<String>,
        function: impl Fn(Request<Vec<u8>>) -> Result<Response<B>, BoxError> + Send + Sync + 'static,
    ) -> Self {
        let send = move |request| Ok(function(request)?.map(B::into));
        Self::new(Receiver::Function(Box::new(send)), secret)
    }

    fn new(receiver: Receiver, secret: impl Into<String>) -> Self {
        Self {
            receiver,
            secrets: vec![secret.into().into()],
            headers: Vec::new(),
            render: Box::new(|event| Ok(event.to_json().into())),
            has_own_payload: false,
            timeout: None,
            authority: None,
        }
    }

    /// Signs with this secret too, so that the receiver can move from one to the other.
    pub fn secret(mut self, secret: impl Into<String>) -> Self {
        self.secrets.push(secret.into().into());
        self
    }

    /// Sends this header with every request.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into().into()));
        self
    }

    /// Sends only what identifies the change, and no field but the key.
    pub fn thin(self) -> Self {
        Self { render: Box::new(|event| Ok(event.to_thin_json().into())), ..self }
    }

    /// Sends what `payload` makes of the event, as JSON.
    pub fn payload<T: serde::Serialize>(
        self,
        payload: impl Fn(&AnyEvent) -> Result<T, BoxError> + Send + Sync + 'static,
    ) -> Self {
        let render = Box::new(move |event: &AnyEvent| Ok(serde_json::to_vec(&payload(event)?)?));
        Self { render, has_own_payload: true, ..self }
    }

    /// How long a request to a URL may take, from when it is sent. The default is 15 seconds.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// Trusts the certificates in this PEM text instead of the public and the system's authorities.
    pub fn trust(self, pem: impl Into<Vec<u8>>) -> Self {
        Self { authority: Some(pem.into()), ..self }
    }

    fn into_target(self) -> Result<Target, String> {
        let signer = Signer::new(&self.secrets)?;
        let headers = checked_headers(&self.headers)?;
        let (uri, send): (Uri, Box<Transport>) = match self.receiver {
            Receiver::Function(_) if self.timeout.is_some() => {
                return Err(
                    "`Webhook::timeout` is for a URL: for a function, use `Subscription::timeout`"
                        .into(),
                );
            }
            Receiver::Function(_) if self.authority.is_some() => {
                return Err(
                    "`Webhook::trust` is for a URL, and a function has no certificate: remove it"
                        .into(),
                );
            }
            Receiver::Function(send) => (Uri::default(), send),
            Receiver::Url(url) => {
                let uri = client::checked_url(&url)?;
                let timeout = self.timeout.unwrap_or(DEFAULT_TIMEOUT);
                let client = Client::new(&uri, timeout, self.authority.as_deref())?;
                (uri, Box::new(move |request| client.send(request)))
            }
        };
        let render = self.render;
        Ok(Target::each(move |event, _| {
            let mut request = Request::new(render(event)?);
            *request.method_mut() = Method::POST;
            *request.uri_mut() = uri.clone();
            *request.headers_mut() = headers.clone();
            signer.sign(&mut request, &event.id(), jiff::Timestamp::now())?;
            Ok(response::judge(&send(request)?, jiff::Timestamp::now())?)
        }))
    }
}

fn checked_headers(custom: &[(String, SecretString)]) -> Result<HeaderMap, String> {
    use secrecy::ExposeSecret;
    const OURS: [&str; 5] = [
        "webhook-id",
        "webhook-timestamp",
        "webhook-signature",
        "content-length",
        "transfer-encoding",
    ];
    let mut headers = HeaderMap::new();
    for (name, value) in custom {
        let name = HeaderName::try_from(name.trim())
            .map_err(|_| "a header's name can hold only letters, digits and hyphens".to_string())?;
        if OURS.contains(&name.as_str()) {
            return Err(format!("the header `{name}` is set for each request: remove it"));
        }
        let mut value = HeaderValue::try_from(value.expose_secret().trim()).map_err(|_| {
            format!("the value of the header `{name}` has a line break or a control character")
        })?;
        value.set_sensitive(true);
        headers.append(name, value);
    }
    let agent = concat!("protobase/", env!("CARGO_PKG_VERSION"));
    headers.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static("application/json"));
    headers.entry(USER_AGENT).or_insert(HeaderValue::from_static(agent));
    Ok(headers)
}

impl<E> Subscription<E> {
    /// Posts each event to a URL, signed with a `whsec_` secret. For options, see [`Webhook`].
    pub fn webhook(self, url: impl Into<String>, secret: impl Into<String>) -> Self {
        self.deliver_to(Webhook::url(url, secret))
    }

    /// Sends each event to a [`Webhook`]. Unless [`retry`](Self::retry) says otherwise, there are
    /// ten attempts over about three days.
    pub fn deliver_to(mut self, webhook: Webhook) -> Self {
        self.spec.options.retry = Retry::for_webhooks();
        self.spec.takes_stored_json = !webhook.has_own_payload;
        self.spec.targets.push(webhook.into_target());
        self
    }
}

impl std::fmt::Debug for Webhook {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Webhook").field("timeout", &self.timeout).finish_non_exhaustive()
    }
}
