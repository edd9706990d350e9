use listeners::User;
use protobase::listeners::*;

struct Accounts;

#[protobase::listener]
impl Accounts {
    #[on("after.Usr.create")]
    fn exact(&self, _: &mut After<User, Create>) {}

    #[on("entity.Usr")]
    fn wildcard(&self, _: &mut AnyContext) {}
}

fn main() {
    let _: Option<User> = None;
}
