//! `benchmark [--scale <factor>] [--rounds <count>] [scenario]...` prints Markdown tables.

mod capture;
mod commands;
mod cores;
mod latency;
mod model;
mod operations;
mod peers;
mod queues;
mod report;
mod scale;
mod shapes;
mod stage;
mod tally;
mod throughput;
mod webhooks;

use stage::Stage;

type Scenario = fn(&Stage);

const SCENARIOS: [(&str, Scenario); 15] = [
    ("bulk", capture::bulk_writes),
    ("single", capture::single_writes),
    ("events", throughput::events),
    ("fanout", throughput::fan_out),
    ("targets", throughput::targets),
    ("jobs", queues::jobs),
    ("groups", queues::groups),
    ("latency", latency::own_writes),
    ("polling", latency::other_writers),
    ("webhooks", webhooks::run),
    ("db", operations::run),
    ("shapes", shapes::run),
    ("commands", commands::run),
    ("memory", scale::memory),
    ("sustained", scale::sustained),
];

fn main() {
    let (mut scale, mut rounds, mut chosen) = (1.0, 5, Vec::new());
    let mut arguments = std::env::args().skip(1);
    while let Some(argument) = arguments.next() {
        let mut number =
            || arguments.next().and_then(|it| it.parse::<f64>().ok()).expect("a number");
        match argument.as_str() {
            "--scale" => scale = number(),
            "--rounds" => rounds = number() as usize,
            name => chosen.push(
                *SCENARIOS.iter().find(|(known, _)| *known == name).unwrap_or_else(|| {
                    panic!("`{name}` is not one of {:?}", SCENARIOS.map(|(name, _)| name));
                }),
            ),
        }
    }
    let stage = Stage::new(scale, rounds);
    for (_, scenario) in if chosen.is_empty() { &SCENARIOS[..] } else { &chosen } {
        scenario(&stage);
    }
}
