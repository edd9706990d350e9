use protobase::filter;
use protobase_tests::orders::Order;

fn main() {
    filter!(Order, "customer.country = 'NL'");
    filter!(Order, "number.country = 'NL'");
}
