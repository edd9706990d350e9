use diesel::prelude::*;
use listeners::{User, users};

fn misuse(db: &mut protobase::Db) {
    let _ = db.create::<User>(vec![users::email.eq("a"), users::email.eq("b")]);
}

fn main() {}
