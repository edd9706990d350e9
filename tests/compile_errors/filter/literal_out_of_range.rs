use protobase::filter;
use protobase_tests::orders::Order;

fn main() {
    filter!(Order, "id < 3000000000");
}
