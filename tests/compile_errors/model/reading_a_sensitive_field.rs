use protobase::Change;
use protobase_tests::orders::Order;

pub fn leak(change: &Change<Order>) -> bool {
    change.record().iban.is_some()
}

fn main() {}
