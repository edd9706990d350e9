use listeners::User;
use protobase::listeners::*;

struct Accounts;

#[protobase::listener]
impl Accounts {
    #[on("after")]
    async fn asynchronous(&self, _: &mut AnyContext<'_>) {}

    #[on("after")]
    fn exclusive(&mut self, _: &mut AnyContext) {}

    #[on("after")]
    fn no_context(&self) {}

    #[on("after")]
    fn answers(&self, _: &mut AnyContext) -> bool {
        true
    }
}

fn main() {
    let _: Option<User> = None;
}
