use diesel::prelude::*;
use listeners::{User, users};

fn misuse(db: &mut protobase::Db) {
    let _ = db.delete_many::<User>(users::table.limit(10));
}

fn main() {}
