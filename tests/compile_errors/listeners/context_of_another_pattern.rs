use listeners::User;
use protobase::listeners::*;

struct Accounts;

#[protobase::listener]
impl Accounts {
    #[on("after.User.update")]
    fn welcome(&self, _: &mut After<User, Create>) {}
}

fn main() {
    let _: Option<User> = None;
}
