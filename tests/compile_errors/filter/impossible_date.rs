use protobase::filter;
use protobase_tests::orders::Order;

fn main() {
    filter!(Order, "deleted_at > '2027-02-30'");
    filter!(Order, "deleted_at > '2027-01-01T25:00:00Z'");
}
