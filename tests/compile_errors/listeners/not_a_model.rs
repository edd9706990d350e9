use listeners::User;
use protobase::listeners::*;

struct Accounts;

#[protobase::listener]
impl Accounts {
    #[on("after.Accounts")]
    fn log(&self, _: &mut AnyContext) {}
}

fn main() {
    let _: Option<User> = None;
}
