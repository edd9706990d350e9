//! `api` serves and works, `api web` only serves, and `api worker` only works.
//!
//! It reads DATABASE_URL and WEBHOOK_SECRET, and optionally ADDRESS and WEBHOOK_URL.

mod events;
mod model;
mod web;

use std::env;
use std::sync::Arc;

use protobase::BoxError;
use tokio::net::TcpListener;
use tokio::runtime::Runtime;

fn main() -> Result<(), BoxError> {
    let (serves, works) = match env::args().nth(1).as_deref() {
        None => (true, true),
        Some("web") => (true, false),
        Some("worker") => (false, true),
        Some(_) => return Err("usage: api [web | worker]".into()),
    };
    let required = |name| env::var(name).map_err(|_| format!("set {name}"));
    let (url, secret) = (required("DATABASE_URL")?, required("WEBHOOK_SECRET")?);
    let tokio = Runtime::new()?;

    let mut address = env::var("ADDRESS").unwrap_or("127.0.0.1:3000".into());
    let listener = serves.then(|| tokio.block_on(TcpListener::bind(&address))).transpose()?;
    if let Some(listener) = &listener {
        address = listener.local_addr()?.to_string();
        println!("http://{address}");
    }
    let hook_url = env::var("WEBHOOK_URL").unwrap_or(format!("http://{address}/hooks"));
    let app = events::application(&url, &hook_url, &secret, tokio.handle().clone())?;
    let worker = works.then(|| app.start()).transpose()?;
    let web =
        Arc::new(web::Web { app, worker, verifier: standardwebhooks::Webhook::new(&secret)? });

    let interrupted = async { drop(tokio::signal::ctrl_c().await) };
    match listener {
        Some(listener) => {
            let server = axum::serve(listener, web::routes(web.clone()));
            tokio.block_on(server.with_graceful_shutdown(interrupted).into_future())?;
        }
        None => tokio.block_on(interrupted),
    }
    // The worker stops here, while the runtime that its handlers use is still there.
    drop(web);
    Ok(())
}
