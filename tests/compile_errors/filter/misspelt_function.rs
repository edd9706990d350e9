use protobase::filter;
use protobase_tests::orders::Order;

fn main() {
    filter!(Order, "isNul(notes)");
    filter!(Order, "lower(notes) = 'a'");
}
