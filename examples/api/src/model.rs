use diesel::prelude::*;
use protobase::prelude::*;

diesel::table! {
    tickets (id) {
        id -> Int4,
        title -> Text,
    }
}

diesel::table! {
    activity (line) {
        line -> Text,
    }
}

#[derive(Debug, Clone, Queryable, Selectable, Resource, serde::Serialize)]
#[diesel(table_name = tickets)]
#[events(crud)]
pub struct Ticket {
    pub id: i32,
    pub title: String,
}

#[derive(Insertable, serde::Deserialize)]
#[diesel(table_name = tickets)]
pub struct NewTicket {
    pub title: String,
}

/// An event can arrive twice, so a repeated line is ignored.
pub fn note(db: &mut Db, line: &str) -> QueryResult<()> {
    let insert = diesel::insert_into(activity::table).values(activity::line.eq(line));
    insert.on_conflict_do_nothing().execute(db).map(drop)
}
