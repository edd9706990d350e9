use diesel::prelude::*;
use listeners::User;
use protobase_tests::orders::schema::orders;

fn misuse(db: &mut protobase::Db) {
    let _ = db.find_many::<User>(orders::table);
    let _ = db.count::<User>(orders::table);
    let _ = db.delete_many::<User>(orders::table.find(1));
}

fn main() {}
