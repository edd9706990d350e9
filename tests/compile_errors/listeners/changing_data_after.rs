use listeners::User;
use protobase::listeners::*;

struct Accounts;

#[protobase::listener]
impl Accounts {
    #[on("after.User.create")]
    fn too_late(&self, ctx: &mut After<User, Create>) {
        ctx.data.draft_mut().unwrap().email = None;
    }
}

fn main() {
    let _: Option<User> = None;
}
