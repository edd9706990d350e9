use protobase::filter;
use protobase_tests::orders::Order;

fn main() {
    filter!(Order, "search(notes, 'a')");
}
