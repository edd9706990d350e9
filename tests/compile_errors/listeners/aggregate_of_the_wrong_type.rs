use diesel::prelude::*;
use listeners::{User, users};

fn misuse(db: &mut protobase::Db) {
    let _ = db.aggregate::<User, i32>(users::table.count());
}

fn main() {}
