use diesel::prelude::*;
use listeners::{User, users};
use protobase_tests::orders::schema::orders;

fn misuse(db: &mut protobase::Db) {
    let _ = db.create::<User>(orders::number.eq("A-1"));
    let _ = db.update::<User>(users::table.find(1), orders::number.eq("A-1"));
    let _ = db.upsert::<User>(orders::id, users::id.eq(1), users::id.eq(1));
}

fn main() {}
