//! Signed requests to a receiver on the loopback interface.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::time::Duration;

use crate::model::Order;
use protobase::prelude::*;

use crate::report::{contender, interleave, seconds, table};
use crate::stage::{Stage, rest, work_until_idle};
use crate::tally::{Tally, drain};
use crate::throughput::update_orders;

const SECRET: &str = "whsec_cHJvdG9iYXNlIHRlc3RzLCBub3QgYSBzZWNyZXQ=";
/// About the size of an order's event.
const BODY: [u8; 540] = [b' '; 540];

/// So that the receiver has as much to read from either client.
const HEADERS: [(&str, &str); 3] = [
    ("content-type", "application/json"),
    ("webhook-timestamp", "1798891200"),
    ("webhook-signature", "v1,AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA="),
];

/// Returns its URL. It adds up the sequence numbers in the requests' ids.
fn receiver(tally: Tally, latency: Duration) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/hooks", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let (tally, mut stream) = (tally.clone(), BufReader::new(stream));
            std::thread::spawn(move || while answer(&mut stream, &tally, latency).is_some() {});
        }
    });
    url
}

fn answer(stream: &mut BufReader<TcpStream>, tally: &Tally, latency: Duration) -> Option<()> {
    let (mut length, mut sequence) = (None, None);
    for line in stream.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()) {
        length = length.or_else(|| line.strip_prefix("content-length: ")?.parse().ok());
        sequence =
            sequence.or_else(|| line.strip_prefix("webhook-id: ")?.split('_').nth(1)?.parse().ok());
    }
    stream.read_exact(&mut vec![0; length?]).ok()?;
    std::thread::sleep(latency);
    tally.add(sequence?);
    stream.get_mut().write_all(b"HTTP/1.1 204 No Content\r\n\r\n").ok()
}

/// Unless `from_outbox`, the changes are in the log beforehand, so that only delivery is timed.
fn ours(stage: &Stage, count: usize, threads: usize, latency: Duration, from_outbox: bool) -> f64 {
    let (database, tally) = (stage.orders(count), Tally::default());
    let subscription = Subscription::on("hook", Order::UPDATED).concurrency(threads);
    let subscription = subscription.webhook(receiver(tally.clone(), latency), SECRET);
    let app =
        Protobase::builder(crate::stage::pool(&database)).subscribe(subscription).build().unwrap();
    update_orders(&database, count, 100);
    if !from_outbox {
        work_until_idle(&Protobase::builder(crate::stage::pool(&database)).build().unwrap());
    }
    rest(&database);
    drain(&app, &[tally], count)
}

/// The same client with no timeout, posting a fixed body and signature.
fn bare(count: usize, threads: usize) -> f64 {
    let tally = Tally::default();
    let url = &receiver(tally.clone(), Duration::ZERO);
    let config = ureq::Agent::config_builder()
        .max_idle_connections(threads)
        .max_idle_connections_per_host(threads);
    let agent = &config.build().new_agent();
    let post = |first: usize| {
        for sequence in (first..=count).step_by(threads) {
            let request = agent.post(url).header("webhook-id", format!("evt_{sequence}_updated"));
            let request =
                HEADERS.iter().fold(request, |it, (name, value)| it.header(*name, *value));
            request.send(&BODY).unwrap().into_body().read_to_vec().unwrap();
        }
    };
    let took = seconds(|| {
        std::thread::scope(|scope| {
            (1..=threads).for_each(|first| drop(scope.spawn(move || post(first))))
        })
    });
    tally.check(count);
    count as f64 / took
}

pub fn run(stage: &Stage) {
    let count = stage.scaled(100_000);
    let contenders = vec![
        contender("bare HTTP client pool", || bare(count, 8)),
        contender("Protobase, from the log", || ours(stage, count, 8, Duration::ZERO, false)),
        contender("Protobase, from the outbox", || ours(stage, count, 8, Duration::ZERO, true)),
    ];
    table("Webhooks, 8 at a time", "a second", &interleave(stage.rounds, contenders));

    let latency = Duration::from_millis(100);
    let contenders = vec![
        contender("concurrency / latency", || 64.0 / latency.as_secs_f64()),
        contender("Protobase", || ours(stage, 3200, 64, latency, true)),
    ];
    table("To a 100 ms receiver, 64 at a time", "a second", &interleave(stage.rounds, contenders));
}
