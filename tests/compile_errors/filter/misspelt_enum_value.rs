use protobase::filter;
use protobase_tests::orders::Order;

fn main() {
    filter!(Order, "status = 'canceled'");
    filter!(Order, "in(status, 'open', 'lost')");
}
