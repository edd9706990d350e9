use protobase::filter;
use protobase_tests::orders::Order;

fn main() {
    filter!(Order, "id = 1 AND total > 5 OR notes:*");
}
