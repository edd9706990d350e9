use listeners::User;
use protobase::listeners::*;

struct Accounts;

#[protobase::listener]
impl Accounts {
    #[on("afer.User.create")]
    fn phase(&self, _: &mut After<User, Create>) {}

    #[on("after.User.find_many")]
    fn operation(&self, _: &mut After<User, FindMany>) {}

    #[on("entity.User.update")]
    fn verb(&self, _: &mut Updated<User>) {}

    #[on("after.User.create.now")]
    fn shape(&self, _: &mut AnyContext) {}
}

fn main() {
    let _: Option<User> = None;
}
