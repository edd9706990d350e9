use listeners::users;

#[derive(diesel::Queryable, protobase::Resource)]
#[diesel(table_name = users)]
struct Contact {
    id: i32,
}

fn misuse(db: &mut protobase::Db) {
    let _ = db.find_many::<Contact>(users::table);
}

fn main() {}
