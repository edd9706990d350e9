//! The routes.

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::{get, post};
use axum::{Json, Router};
use diesel::prelude::*;
use protobase::prelude::*;
use protobase::{BoxError, Worker};

use crate::model::{NewTicket, Ticket, activity, note};

pub struct Web {
    pub app: Protobase,
    pub worker: Option<Worker>,
    pub verifier: standardwebhooks::Webhook,
}

type Shared = State<Arc<Web>>;

pub fn routes(web: Arc<Web>) -> Router {
    Router::new()
        .route("/tickets", post(create_ticket))
        .route("/hooks", post(receive_webhook))
        .route("/activity", get(list_activity))
        .route("/ready", get(ready))
        .with_state(web)
}

async fn create_ticket(
    State(web): Shared,
    headers: HeaderMap,
    Json(ticket): Json<NewTicket>,
) -> Result<Json<Ticket>, StatusCode> {
    // In place of real authentication.
    let user = headers.get("x-user").and_then(|user| user.to_str().ok());
    let actor = Actor::new(user.ok_or(StatusCode::UNAUTHORIZED)?, ["customer"]);
    with_db(&web, |db| Ok(db.acting_as(actor).create(ticket)?)).await.map(Json)
}

/// The receiving end, as a partner would write it.
async fn receive_webhook(
    State(web): Shared,
    headers: HeaderMap,
    body: Bytes,
) -> Result<(), StatusCode> {
    web.verifier.verify(&body, &headers).map_err(|_| StatusCode::UNAUTHORIZED)?;
    let Json(event) =
        Json::<serde_json::Value>::from_bytes(&body).map_err(|error| error.status())?;
    let line = format!("webhook {} by {}", event["type"], event["data"]["actor"]["id"]);
    with_db(&web, move |mut db| Ok(note(&mut db, &line)?)).await
}

async fn list_activity(State(web): Shared) -> Result<Json<Vec<String>>, StatusCode> {
    let lines = activity::table.select(activity::line).order(activity::line);
    with_db(&web, move |mut db| Ok(lines.load(&mut db)?)).await.map(Json)
}

async fn ready(State(web): Shared) -> Result<(), StatusCode> {
    match &web.worker {
        Some(worker) if !worker.health().is_ready() => Err(StatusCode::SERVICE_UNAVAILABLE),
        Some(_) => Ok(()),
        None => with_db(&web, |_| Ok(())).await,
    }
}

/// Diesel blocks, so it runs off the async threads.
async fn with_db<T: Send + 'static>(
    web: &Web,
    work: impl FnOnce(Db) -> Result<T, BoxError> + Send + 'static,
) -> Result<T, StatusCode> {
    let app = web.app.clone();
    let done = tokio::task::spawn_blocking(move || work(app.db()?)).await;
    done.unwrap_or_else(|panic| Err(panic.into())).map_err(|error| {
        eprintln!("error: {error}");
        StatusCode::INTERNAL_SERVER_ERROR
    })
}
