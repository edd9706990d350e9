//! `#[listener]`.

use super::fixture::*;

struct Shipped;

struct Accounts<Label> {
    heard: Heard,
    label: Label,
}

#[listener]
impl<Label: std::fmt::Display> Accounts<Label> {
    #[on("before.User.create")]
    fn normalise(ctx: &mut Before<User, Create>) -> protobase::Result<()> {
        ctx.data.draft_mut()?.email.iter_mut().for_each(|email| email.make_ascii_lowercase());
        Ok(())
    }

    #[on("after.User.create", blocking, once)]
    fn welcome(&self, ctx: &mut After<User, Create>) {
        self.note(&ctx.result.email);
    }

    #[on("entity.User.deleted")]
    fn keep(&self, _: &mut Deleted<User>) -> Result<(), Refused> {
        Err(Refused("kept"))
    }

    #[on("before.User", priority = 5 + 5)]
    #[on("entity.created", blocking = false)]
    fn log(&self, ctx: &mut AnyContext) {
        self.note(&ctx.name());
    }

    #[on(Shipped)]
    fn shipped(&self, _: &mut Custom<Shipped>) {
        self.note("shipped");
    }

    #[cfg(any())]
    #[on("after")]
    fn compiled_out(&self, _: &mut AnyContext) {}

    fn note(&self, what: &str) {
        self.heard.push(format!("{} {what}", self.label));
    }
}

#[test]
fn methods_listen_with_their_options() {
    let heard = Heard::default();
    let (_database, app) = app(|app| app);
    let handle = app.listen(Accounts { heard: heard.clone(), label: '>' }).unwrap();
    let mut db = app.db().unwrap();

    db.transaction(|db| {
        db.create::<User>(user("ANN")).and_then(|_| db.create::<User>(user("BOB")))
    })
    .unwrap();
    let (before, entity) = ("> before.User.create", "> entity.User.created");
    assert_eq!(heard.drained(&app), [before, "> ann", before, entity, entity]);
    assert_eq!(db.delete_many::<User>(users::table).unwrap_err().veto(), Some(&Refused("kept")));
    db.emit(Shipped).unwrap();
    assert_eq!(heard.take(), ["> before.User.deleteMany", "> shipped"]);

    handle.remove();
    assert_eq!(db.delete_many::<User>(users::table).unwrap(), 2);
    assert!(heard.drained(&app).is_empty());
}
