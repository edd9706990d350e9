use listeners::User;
use protobase::listeners::*;

struct Accounts;

#[protobase::listener]
impl Accounts {
    #[on("before.User", blocking = false)]
    fn detached(&self, _: &mut AnyContext) {}

    #[on("after", priorty = 1)]
    fn misspelt(&self, _: &mut AnyContext) {}

    #[on]
    fn nothing(&self, _: &mut AnyContext) {}
}

fn main() {
    let _: Option<User> = None;
}
