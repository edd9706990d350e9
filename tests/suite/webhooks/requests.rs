use protobase::http::Response;
use protobase_tests::waiting::Seen;
use serde_json::json;

use super::*;

const NEXT_SECRET: &str = "whsec_dGhlIG5leHQgb25lLCBub3QgYSBzZWNyZXQgZWl0aGVy";

#[test]
fn the_reference_verifier_accepts_each_secret_of_a_rotation() {
    let receiver = accepting();
    let webhook = Webhook::url(format!(" {}\n", receiver.url()), format!("{SECRET}\r\n"));
    let (database, _worker) =
        send_one(hook().deliver_to(webhook.secret(NEXT_SECRET).header("X-Token", "t0ken")));
    let request = &receiver.seen.wait_for(1)[0];
    assert!(request.is_signed_with(SECRET) && request.is_signed_with(NEXT_SECRET));
    assert!(!request.is_signed_with("whsec_bmVpdGhlciBvZiB0aGUgdHdvIHNlY3JldHM="));
    assert_eq!(request.request_line, "POST /hooks HTTP/1.1");
    assert_eq!(request.headers["webhook-id"], items::event_id(&database, 1, "created"));
    assert_eq!(request.headers["content-type"], "application/json");
    assert_eq!(request.headers["x-token"], "t0ken");
    assert_eq!(request.json()["data"]["after"], json!({"id": 1, "shop": "north", "n": 0}));
}

#[test]
fn a_payload_can_be_thin_or_custom() {
    let body = |shape: fn(Webhook) -> Webhook| {
        let receiver = accepting();
        let _running = send_one(hook().deliver_to(shape(Webhook::url(receiver.url(), SECRET))));
        let request = &receiver.seen.wait_for(1)[0];
        assert!(request.is_signed_with(SECRET));
        request.json()
    };
    let thin =
        json!({"resource": "items", "operation": "create", "key": {"id": 1}, "sequence": "1"});
    assert_eq!(body(Webhook::thin)["data"], thin);
    let custom = body(|webhook| webhook.payload(|event| Ok(json!({"text": event.name()}))));
    assert_eq!(custom, json!({"text": "items.created"}));
}

#[test]
fn a_function_gets_the_same_signed_request() {
    let verified = Seen::default();
    let noted = verified.clone();
    let function = Webhook::function(SECRET, move |request| {
        standardwebhooks::Webhook::new(SECRET)?.verify(request.body(), request.headers())?;
        noted.push(request.headers()["webhook-id"].clone());
        Ok(Response::builder().status(if noted.count() == 1 { 503 } else { 200 }).body("")?)
    });
    let (database, _worker) = send_one(hook().retry(quickly(2)).deliver_to(function));
    let ids = verified.wait_for(2);
    assert_eq!(ids, [&*items::event_id(&database, 1, "created"); 2]);
}

#[test]
fn connections_are_kept_and_bounded_in_a_bulk_write() {
    let receiver = Receiver::answering(|_| "200 OK".into());
    let (database, worker) = send_one(hook().concurrency(4).webhook(receiver.url(), SECRET));
    database.execute("insert into items select generate_series(2, 500)");
    settle(&worker);
    let requests = receiver.seen.all();
    assert_eq!(requests.len(), 500);
    assert!(requests.iter().all(|request| request.connection < 4));
}

#[test]
fn https_needs_a_trusted_certificate() {
    let (pem, secure) = tls();
    let receiver = Receiver::over(secure, |_, out| Receiver::write("200 OK", out));
    let webhook = || Webhook::url(receiver.url().replace("http:", "https:"), SECRET);
    assert!(error_of(webhook()).contains("certificate"));
    assert_eq!(receiver.seen.count(), 0);
    let _running = send_one(hook().deliver_to(webhook().trust(pem)));
    assert!(receiver.seen.wait_for(1)[0].is_signed_with(SECRET));
}

#[test]
fn what_is_malformed_is_refused_at_build_and_never_shown() {
    let database = items::database();
    let url = "http://127.0.0.1/hunter2";
    let function = || Webhook::function(SECRET, |_| Ok(Response::new("")));
    for (webhook, expected) in [
        (Webhook::url("127.0.0.1/hunter2", SECRET), "URL is malformed"),
        (Webhook::url("ftp://127.0.0.1/hunter2", SECRET), "URL is malformed"),
        (Webhook::url("http://127.0.0.1:99999/hunter2", SECRET), "URL is malformed"),
        (Webhook::url("http://127.0.0.1/a hunter2", SECRET), "URL is malformed"),
        (Webhook::url(url, "hunter2!"), "secret must be `whsec_`"),
        (Webhook::url(url, "whsec_hunter22"), "at least 24 bytes"),
        (Webhook::url(url, SECRET).header("x-a", "hunter2\r\nx-b: 1"), "line break"),
        (Webhook::url(url, SECRET).header("Webhook-Id", "hunter2"), "set for each request"),
        (Webhook::url(url, SECRET).trust("hunter2"), "PEM"),
        (function().timeout(std::time::Duration::from_secs(1)), "use `Subscription::timeout`"),
        (function().trust("hunter2"), "`Webhook::trust` is for a URL"),
    ] {
        let debug = format!("{webhook:?}");
        let app = Protobase::builder(database.pool())
            .resource::<Item>()
            .subscribe(hook().deliver_to(webhook));
        let error = app.build().unwrap_err();
        assert!(error.to_string().contains(expected), "{error}");
        assert!(!format!("{debug} {error} {error:?}").contains("hunter2"), "{error}");
    }
}
