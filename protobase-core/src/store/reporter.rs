//! To the server, a handler that is busy looks like one whose statement was lost on the way. Only
//! Diesel's instrumentation tells them apart.

use std::ptr;
use std::sync::{Arc, Weak};

use diesel::connection::{Instrumentation, InstrumentationEvent};
use diesel::prelude::*;

use super::calls::{Call, Stage};

struct Reporter(Weak<Call>);

impl Instrumentation for Reporter {
    fn on_connection_event(&mut self, event: InstrumentationEvent<'_>) {
        let stage = match event {
            InstrumentationEvent::StartQuery { .. } => Stage::HandlerStatement,
            InstrumentationEvent::FinishQuery { .. } => Stage::Handler,
            _ => return,
        };
        self.0.upgrade().inspect(|call| call.enter(stage));
    }
}

/// For as long as the call lasts, keeps its stage up to date with the connection's statements. An
/// application's own instrumentation can be neither wrapped nor put back, so it is left alone.
pub fn report_statements(conn: &mut PgConnection, call: &Arc<Call>) {
    if conn.instrumentation().is::<Reporter>() || has_no_instrumentation(conn) {
        conn.set_instrumentation(Reporter(Arc::downgrade(call)));
    }
}

/// Diesel boxes an instrumentation, and otherwise gives a stand-in that is part of the connection.
fn has_no_instrumentation(conn: &mut PgConnection) -> bool {
    let start = ptr::from_ref(conn).addr();
    (start..=start + size_of::<PgConnection>())
        .contains(&ptr::from_mut(conn.instrumentation()).addr())
}
