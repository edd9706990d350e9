mod groups;
mod running;
mod schedules;

use protobase::prelude::*;
use protobase::{BoxError, Builder, Context};
use protobase_tests::waiting::Seen;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
struct Count {
    n: i32,
}

impl Job for Count {
    const KIND: &'static str = "count";
}

fn count(n: i32) -> NewJob {
    NewJob::new(Count { n })
}

fn note(seen: &Seen<i32>) -> impl Fn(Count, &Context<'_>) -> Result<(), BoxError> + use<> {
    let seen = seen.clone();
    move |job, _| {
        seen.push(job.n);
        Ok(())
    }
}

fn builder(database: &protobase::testing::TestDatabase) -> Builder {
    Protobase::connect(database.url()).unwrap()
}
