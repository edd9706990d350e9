//! The subscriptions. Every process describes the same application, whether or not it works.

use std::time::Duration;

use protobase::prelude::*;
use tokio::runtime::Handle;

use crate::model::{Ticket, note};

pub fn application(
    url: &str,
    hook_url: &str,
    secret: &str,
    tokio: Handle,
) -> protobase::Result<Protobase> {
    // Handlers run on the worker's own threads, so they may block on a future.
    let receipts = Subscription::on("receipts", Ticket::CREATED).run(move |event, ctx| {
        let receipt = tokio.block_on(send_receipt(event));
        Ok(note(&mut ctx.db()?, &receipt)?)
    });
    let partner = Subscription::matching("partner", "tickets.*").webhook(hook_url, secret);
    Protobase::connect(url)?.resource::<Ticket>().subscribe(receipts).subscribe(partner).build()
}

async fn send_receipt(event: &Event<Ticket>) -> String {
    // In place of a call to a mail service.
    tokio::time::sleep(Duration::from_millis(5)).await;
    let author = event.actor.as_ref().map_or("nobody", |actor| &actor.id);
    format!("receipt to {author} for ticket {}", event.record().id)
}
