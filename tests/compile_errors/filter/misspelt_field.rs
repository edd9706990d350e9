use protobase::filter;
use protobase_tests::orders::Order;

fn main() {
    filter!(Order, "total > 5 AND stauts = 'open'");
    filter!(Order, "colour = 'red'");
}
