//! Normalises an email, vetoes a delete, reacts to a changed email, and logs with a wildcard.

use std::time::Duration;

use diesel::prelude::*;
use listeners::{User, UserDraft, users};
use protobase::BoxError;
use protobase::listeners::{Before, Create, Delete, Updated};
use protobase::prelude::*;

#[derive(Debug, thiserror::Error)]
#[error("{0} is an administrator")]
struct Protected(String);

struct Accounts;

#[listener]
impl Accounts {
    #[on("before.User.create")]
    fn normalise_email(&self, ctx: &mut Before<User, Create>) -> Result<(), BoxError> {
        if let Some(email) = &mut ctx.data.draft_mut()?.email {
            *email = email.trim().to_lowercase();
        }
        Ok(())
    }

    #[on("before.User.delete", priority = 10)]
    fn protect_admins(&self, ctx: &mut Before<User, Delete>) -> Result<(), BoxError> {
        match ctx.rows()?.into_iter().find(|user| user.is_admin) {
            Some(admin) => Err(Protected(admin.email).into()),
            None => Ok(()),
        }
    }

    // Non-blocking, so that nobody is told of a change that is then rolled back.
    #[on("entity.User.updated", blocking = false)]
    fn tell_old_address(&self, ctx: &mut Updated<User>) {
        if ctx.before.email != ctx.after.email {
            println!("mail to {}: your address is now {}", ctx.before.email, ctx.after.email);
        }
    }
}

fn main() -> Result<(), BoxError> {
    let url =
        std::env::var("DATABASE_URL").map_err(|_| "set DATABASE_URL to a migrated database")?;
    let app = Protobase::connect(&url)?
        .resource::<User>()
        .listen(Accounts)
        .on("after.User", |ctx| {
            let actor = ctx.db.actor().map_or("nobody", |actor| &actor.id);
            println!("log: {} by {actor}", ctx.name());
            Ok(())
        })
        .build()?;
    let mut db = app.db()?.acting_as(Actor::with_id("u_42"));

    let email = Some(" Ada@Example.COM ".into());
    let ada: User = db.create(UserDraft { email, is_admin: Some(true), ..Default::default() })?;
    let refusal = db.delete::<User>(&ada).err();
    db.update::<User>(&ada, (users::email.eq("ada@example.org"), users::is_admin.eq(false)))?;
    db.delete::<User>(&ada)?;

    app.drain_listeners(Duration::from_secs(60));
    println!("created as {}", ada.email);
    if let Some(protected) = refusal.as_ref().and_then(|error| error.veto::<Protected>()) {
        println!("the first delete was vetoed: {protected}");
    }
    Ok(())
}
