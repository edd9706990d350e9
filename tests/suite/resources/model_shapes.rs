//! The shapes that models have in real applications, each through a real event.

use diesel::deserialize::{self, FromSql, FromSqlRow};
use diesel::pg::{Pg, PgValue};
use diesel::prelude::*;
use diesel::sql_types::Text;
use protobase::prelude::*;
use protobase_tests::orders::{self as shop, CREATE_SQL};

use super::feed::Feed;

const PEOPLE_SQL: &str = "create table people (
    id int primary key, \"fullName\" text not null default 'Ada', age int not null default 36,
    city text, zip text, door_code text, removed bool not null default false)";

diesel::table! {
    people (id) {
        id -> Int4,
        #[sql_name = "fullName"]
        full_name -> Text,
        age -> Int4,
        city -> Nullable<Text>,
        zip -> Nullable<Text>,
        door_code -> Nullable<Text>,
        removed -> Bool,
    }
}

#[test]
fn schema_in_another_crate_and_derives_behind_cfg_attr() {
    #[cfg_attr(test, derive(Queryable, Selectable, Identifiable, Resource))]
    #[cfg_attr(test, diesel(table_name = shop::schema::orders, check_for_backend(diesel::pg::Pg)))]
    #[cfg_attr(test, events(created))]
    struct Slim {
        id: i32,
        #[cfg(not(test))]
        absent: String,
        #[cfg_attr(test, resource(sensitive))]
        #[allow(dead_code)]
        number: String,
    }
    let event =
        Feed::<Slim>::new(CREATE_SQL).one("insert into orders (number, total) values ('a', 1)");
    assert_eq!(format!("{:?}", event.record()), "SlimRecord { id: 1 }");
}

#[test]
fn has_query_with_renamed_and_computed_fields() {
    #[derive(HasQuery, Resource)]
    #[diesel(table_name = people, base_query = people::table.filter(people::removed.eq(false)))]
    #[events(updated("renamed", changed(name), when = "name = 'G*'"))]
    struct Person {
        id: i32,
        #[diesel(column_name = "full_name")]
        name: String,
        #[diesel(select_expression = people::age.ge(18), select_expression_type = diesel::dsl::GtEq<people::age, i32>)]
        adult: bool,
    }
    let feed = Feed::<Person>::new(&format!("{PEOPLE_SQL}; insert into people (id) values (1)"));
    let event = feed.one("update people set \"fullName\" = 'Grace', age = 40");
    let read = Person::query().first(&mut feed.database.connect()).unwrap();
    assert_eq!((event.record().id, &event.record().name, read.adult), (read.id, &read.name, true));
    assert_eq!(event.changed, ["name"]);
}

#[test]
fn deserialize_as_gives_what_diesel_reads() {
    #[derive(Debug, Clone, FromSqlRow, Field)]
    struct Shouted(String);

    impl FromSql<Text, Pg> for Shouted {
        fn from_sql(value: PgValue<'_>) -> deserialize::Result<Self> {
            FromSql::<Text, Pg>::from_sql(value).map(Self)
        }
    }

    impl From<Shouted> for String {
        fn from(text: Shouted) -> Self {
            text.0.to_uppercase()
        }
    }

    #[derive(Queryable, Selectable, Resource)]
    #[diesel(table_name = people)]
    #[events(created(when = "age > 30 AND full_name = 'ADA'"))]
    struct Person {
        #[diesel(deserialize_as = i32)]
        id: u64,
        #[diesel(deserialize_as = Shouted)]
        full_name: String,
        #[diesel(deserialize_as = i32)]
        age: u8,
    }
    let feed = Feed::<Person>::new(PEOPLE_SQL);
    let event = feed.one("insert into people (id) values (1)");
    let read =
        people::table.select(Person::as_select()).first(&mut feed.database.connect()).unwrap();
    assert_eq!(
        (event.record().id, &event.record().full_name, event.record().age),
        (read.id, &read.full_name, read.age)
    );
    assert_eq!(Person::encode_key(&1_u64), ["1"]);
}

#[test]
fn embedded_structs_are_captured_and_keep_their_secrets() {
    #[derive(Queryable, Selectable, Field)]
    #[diesel(table_name = people)]
    #[allow(dead_code)]
    struct Address {
        city: Option<String>,
        #[resource(sensitive)]
        door_code: Option<String>,
        zip: Option<String>,
    }

    #[derive(Queryable, Selectable, Resource)]
    #[diesel(table_name = people)]
    #[events(
        created(when = "address.zip = '1011' AND age = 36"),
        updated("moved", changed(address))
    )]
    #[allow(dead_code)]
    struct Person {
        id: i32,
        #[diesel(embed)]
        address: Address,
        age: i32,
    }
    let feed = Feed::<Person>::new(PEOPLE_SQL);
    let created = feed
        .one("insert into people (id, city, zip, door_code) values (1, 'Delft', '1011', '9876')");
    assert_eq!(
        format!("{:?}", created.record()),
        r#"PersonRecord { id: 1, address: AddressRecord { city: Some("Delft"), zip: Some("1011") }, age: 36 }"#
    );
    assert_eq!(Person::encode(created.record()), ["1", r#""Delft""#, r#""1011""#, "36"]);
    assert_eq!(feed.one("update people set door_code = '5432'").changed, ["address.door_code"]);
}

#[test]
fn an_optional_embedded_struct_is_none_when_a_required_column_is_null() {
    #[derive(Field)]
    #[diesel(table_name = people)]
    #[allow(dead_code)]
    struct Address {
        city: String,
        zip: Option<String>,
    }

    #[derive(Resource)]
    #[diesel(table_name = people)]
    #[events(created(when = "address.city = null"), updated)]
    #[allow(dead_code)]
    struct Person {
        #[diesel(embed)]
        address: Option<Address>,
        id: i32,
    }
    let feed = Feed::<Person>::new(PEOPLE_SQL);
    let created = feed.one("insert into people (id, zip) values (7, '1011')");
    assert_eq!(Person::encode(created.record()), ["null", "null", "7"]);
    assert_eq!(
        feed.one("update people set city = 'Delft'").record().address.as_ref().unwrap().city,
        "Delft"
    );
}

#[test]
fn a_bool_soft_delete_and_fields_of_any_type_when_hidden() {
    /// Implements nothing.
    struct Secret;

    #[derive(Resource)]
    #[diesel(table_name = people)]
    #[events(crud)]
    #[allow(dead_code)]
    struct Person {
        id: i32,
        #[resource(soft_delete)]
        removed: bool,
        #[resource(sensitive)]
        door_code: Secret,
        #[resource(skip)]
        cache: std::cell::Cell<u8>,
    }
    let feed = Feed::<Person>::new(&format!("{PEOPLE_SQL}; insert into people (id) values (1)"));
    assert_eq!(feed.one("update people set removed = true").operation, Operation::Delete);
    assert_eq!(feed.one("update people set removed = false").operation, Operation::Undelete);
}

/// Stands for a type of another crate, for which `Field` cannot be implemented.
mod ltree {
    use std::path::{Path, PathBuf};

    #[derive(diesel::SqlType)]
    #[diesel(postgres_type(name = "ltree"))]
    pub struct Ltree;

    pub fn from_text(text: &str) -> Result<PathBuf, std::convert::Infallible> {
        Ok(text.split('.').collect())
    }

    pub fn to_text(path: &Path) -> String {
        path.to_string_lossy().replace('/', ".")
    }
}

diesel::table! {
    use diesel::sql_types::*;
    use super::ltree::Ltree;

    comments (thread, path) {
        path -> Ltree,
        parent -> Nullable<Ltree>,
        thread -> Uuid,
    }
}

#[test]
fn a_foreign_type_in_a_composite_key() {
    use std::path::PathBuf;

    #[derive(Debug, Clone, Copy, PartialEq, Field)]
    struct ThreadId(uuid::Uuid);

    #[derive(Resource)]
    #[events(created(when = "path = '0.*' AND parent = '0'"))]
    #[allow(dead_code)]
    struct Comment {
        #[resource(with = ltree)]
        path: PathBuf,
        #[resource(with = ltree)]
        parent: Option<PathBuf>,
        #[resource(tenant)]
        thread: ThreadId,
    }
    let feed = Feed::<Comment>::new(
        "create extension ltree; create table comments (path ltree, parent ltree, thread uuid, primary key (thread, path))",
    );
    let thread = uuid::Uuid::from_u128(7);
    let event = feed.one(&format!("insert into comments values ('0.12', '0', '{thread}')"));
    assert_eq!((&event.record().path, &event.record().parent), (&"0/12".into(), &Some("0".into())));
    assert_eq!(event.tenant, Some(thread.to_string()));
    assert_eq!(
        Comment::encode_key(&(ThreadId(thread), "0/12".into())),
        [format!("\"{thread}\""), r#""0.12""#.into()]
    );
}
