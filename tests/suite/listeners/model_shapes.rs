//! Drafts and operations on models that are more than a list of plain columns.

use diesel::dsl::Concat;
use protobase::Field;

use super::fixture::*;

/// Diesel can read it, and nothing more.
pub struct Digest(String);

impl From<Option<String>> for Digest {
    fn from(text: Option<String>) -> Self {
        Self(text.unwrap_or_default())
    }
}

#[derive(Debug, Clone, PartialEq, Field)]
pub struct Address(String);

impl From<String> for Address {
    fn from(text: String) -> Self {
        Self(text)
    }
}

impl From<Address> for String {
    fn from(address: Address) -> Self {
        address.0.to_lowercase()
    }
}

#[derive(Debug, Clone, Queryable, Selectable, Field)]
#[diesel(table_name = users)]
pub struct Profile {
    pub name: Option<String>,
}

#[derive(HasQuery, Resource)]
#[diesel(table_name = users)]
#[resource(draft = AccountValues, patch = AccountChanges)]
pub struct Account {
    pub id: i32,
    #[diesel(column_name = email, deserialize_as = String, serialize_as = String)]
    pub address: Address,
    #[diesel(embed)]
    pub profile: Profile,
    #[resource(skip)]
    pub logins: i32,
    #[diesel(select_expression = users::email.concat(users::email))]
    #[diesel(select_expression_type = Concat<users::email, users::email>)]
    pub doubled: String,
    #[resource(sensitive)]
    #[diesel(deserialize_as = Option<String>)]
    pub password: Digest,
}

/// Read by position, so a skipped field can have any name.
#[derive(PartialEq, Queryable, Resource)]
#[diesel(table_name = notes)]
pub struct Positional {
    pub id: i32,
    #[resource(skip)]
    pub author: i32,
}

#[test]
fn a_draft_writes_renamed_converted_embedded_and_skipped_fields() {
    let heard = Heard::default();
    let (database, app) = app(|app| {
        app.listen(heard.on(updated::<Account>(), |ctx| {
            format!("{} {} {:?}", ctx.before.doubled, ctx.after.doubled, ctx.after.profile.name)
        }))
    });
    let mut db = app.db().unwrap();
    let account: Account = db
        .create(AccountValues {
            address: Some(Address("A".into())),
            profile: ProfileDraft { name: Some(Some("Ann".into())) },
            logins: Some(3),
            ..Default::default()
        })
        .unwrap();
    assert_eq!((account.id, account.logins, account.password.0.as_str()), (1, 3, ""));
    assert_eq!(account.address, Address("a".into()));
    assert_eq!(database.value("select name from users"), "Ann");

    let moved = AccountChanges { address: Some(Address("b".into())), ..Default::default() };
    db.update::<Account>(users::table.find(1), moved).unwrap();
    db.upsert::<Account>(users::email, users::email.eq("b"), users::email.eq("c")).unwrap();
    assert_eq!(heard.take(), [r#"aa bb Some("Ann")"#, r#"bb cc Some("Ann")"#]);
    assert_eq!(db.find_many::<Account>(Account::query()).unwrap().len(), 1);
}

#[test]
fn setting_a_field_that_diesel_cannot_write_is_an_error() {
    let (_database, app) = app(|app| app);
    let patch = AccountChanges { password: Some(Digest("x".into())), ..Default::default() };
    let error = app.db().unwrap().update_many::<Account>(users::table, patch).unwrap_err();
    assert!(error.to_string().starts_with("field `password` cannot be written"), "{error}");
}

#[test]
fn debug_output_shows_no_sensitive_or_skipped_value() {
    let draft = UserDraft { password: Some(Some("hunter2".into())), ..user("a") };
    assert_eq!(format!("{:?}", draft.clone()), r#"UserDraft { email: "a", password: .., .. }"#);
    let skipped = PositionalDraft { id: None, author: Some(7) };
    assert_eq!(format!("{skipped:?}"), "PositionalDraft { author: .., .. }");
}
