mod answers;
mod environment;
mod requests;

use std::net::TcpStream;
use std::sync::Arc;

use protobase::prelude::*;
use protobase::testing::TestDatabase;
use protobase::{Webhook, Worker};
use protobase_tests::items::{self, Item};
use protobase_tests::receiver::{Receiver, SECRET};
use protobase_tests::waiting::eventually;
use rustls::{ServerConnection, StreamOwned};

use crate::delivery::{job_states, quickly, settle};

fn hook() -> Subscription<AnyEvent> {
    Subscription::matching("hook", "items.*")
}

/// Starts a worker and creates item 1.
fn send_one(subscription: Subscription<AnyEvent>) -> (TestDatabase, Worker) {
    let database = items::database();
    let app = Protobase::builder(database.pool()).resource::<Item>().subscribe(subscription);
    let worker = app.build().unwrap().start().unwrap();
    database.execute("insert into items values (1)");
    (database, worker)
}

/// The error of the first attempt.
fn error_of(webhook: Webhook) -> String {
    let (database, _worker) = send_one(hook().retry(Retry::never()).deliver_to(webhook));
    eventually("it fails", || job_states(&database) == ["dead"]);
    database.value("select last_error from jobs.jobs")
}

fn accepting() -> Receiver {
    Receiver::answering(|_| "204 No Content".into())
}

/// A new certificate for 127.0.0.1 as PEM, and what serves a connection with it.
fn tls() -> (String, impl Fn(TcpStream) -> StreamOwned<ServerConnection, TcpStream> + Clone) {
    let certified = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    let key =
        rustls::pki_types::PrivateKeyDer::try_from(certified.signing_key.serialize_der()).unwrap();
    let provider = rustls::crypto::aws_lc_rs::default_provider().into();
    let config = rustls::ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth();
    let config =
        Arc::new(config.with_single_cert(vec![certified.cert.der().clone()], key).unwrap());
    let secure = move |tcp| StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), tcp);
    (certified.cert.pem(), secure)
}
