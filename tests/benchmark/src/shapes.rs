//! Tables and loads that nothing was tuned for.

use diesel::connection::SimpleConnection;
use diesel::prelude::*;
use protobase::prelude::*;
use uuid::Uuid;

use crate::report::{percentile, seconds};
use crate::stage::{Stage, rest};
use crate::tally::{Tally, drain};

macro_rules! wide {
    ($($column:ident)*) => {
        diesel::table! { wide (id) { id -> Int4, $($column -> Int8,)* } }

        #[derive(Queryable, Resource)]
        #[diesel(table_name = wide)]
        #[events(updated)]
        #[allow(dead_code)]
        struct Wide { id: i32, $($column: i64,)* }

        const WIDE: &str = concat!(
            "create table wide (id int primary key", $(", ", stringify!($column), " int8 not null default 1234567",)* ");"
        );
    };
}

wide!(
    c01 c02 c03 c04 c05 c06 c07 c08 c09 c10 c11 c12 c13 c14 c15 c16 c17 c18 c19 c20
    c21 c22 c23 c24 c25 c26 c27 c28 c29 c30 c31 c32 c33 c34 c35 c36 c37 c38 c39 c40
    c41 c42 c43 c44 c45 c46 c47 c48 c49 c50 c51 c52 c53 c54 c55 c56 c57 c58 c59
);

diesel::table! {
    documents (owner, name) {
        owner -> Uuid,
        name -> Text,
        version -> Int4,
        body -> Text,
    }
}

#[derive(Queryable, Resource)]
#[diesel(table_name = documents)]
#[events(updated)]
#[allow(dead_code)]
struct Document {
    owner: Uuid,
    name: String,
    version: i32,
    body: String,
}

fn documents(rows: usize, body: &str) -> String {
    format!(
        "create table documents (owner uuid, name text, version int not null, body text not null, primary key (owner, name));
         insert into documents select gen_random_uuid(), 'n' || n, 0, {body} from generate_series(1, {rows}) n"
    )
}

fn measure<R: Resource>(stage: &Stage, title: &str, create: &str, write: &str, count: usize) {
    let round = |_| {
        let time = |captured: bool| {
            let database = stage.server.database();
            database.execute(create);
            if captured {
                database.install::<R>();
            }
            rest(&database);
            let mut conn = database.connect();
            conn.batch_execute("set synchronous_commit = off").unwrap();
            (seconds(|| conn.batch_execute(write).unwrap()), database)
        };
        let ((bare, _), (captured, database)) = (time(false), time(true));
        let tally = Tally::default();
        let counted = tally.clone();
        let subscription = Subscription::<Event<R>>::all("count").run(move |event, _| {
            counted.add(event.sequence as usize);
            Ok(())
        });
        let app = Protobase::builder(crate::stage::pool(&database))
            .subscribe(subscription)
            .build()
            .unwrap();
        rest(&database);
        ((captured - bare) * 1e6 / count as f64, drain(&app, &[tally], count))
    };
    let (added, rates) = (0..stage.rounds.min(3)).map(round).unzip();
    println!("| {title} | {count} | {:.1} | {:.0} |", percentile(added, 50), percentile(rates, 50));
}

pub fn run(stage: &Stage) {
    println!(
        "\n| Updates of | changes | µs added to each write | delivered a second |\n|---|--:|--:|--:|"
    );
    let (many, few) = (stage.scaled(50_000), stage.scaled(1_000));
    let create = format!("{WIDE} insert into wide select generate_series(1, {many})");
    measure::<Wide>(stage, "60 columns", &create, "update wide set c30 = 1", many);

    let bump = "update documents set version = version + 1";
    measure::<Document>(
        stage,
        "a key of a uuid and a text",
        &documents(many, "'short'"),
        bump,
        many,
    );
    let large = "(select string_agg(md5(n || '-' || part), '') from generate_series(1, 3125) part)";
    measure::<Document>(stage, "rows with a 100 kB value", &documents(few, large), bump, few);
    let hot = format!("do $$ begin for i in 1..{many} loop {bump}; commit; end loop; end $$");
    measure::<Document>(stage, "one hot record", &documents(1, "'short'"), &hot, many);
}
