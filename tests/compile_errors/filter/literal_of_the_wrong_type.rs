use protobase::filter;
use protobase_tests::orders::Order;

fn main() {
    filter!(Order, "total > '1000'");
    filter!(Order, "number = 7");
    filter!(Order, "id = 1.5");
    filter!(Order, "deleted_at > 'yesterday'");
    filter!(Order, "total > now()");
}
