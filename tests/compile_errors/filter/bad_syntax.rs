use protobase::filter;
use protobase_tests::orders::Order;

fn main() {
    filter!(Order, "");
    filter!(Order, "total >");
    filter!(Order, "(total > 1");
    filter!(Order, "total > 1)");
    filter!(Order, "notes = 'open");
    filter!(Order, "total 5");
    filter!(Order, "total > 1 AND");
    filter!(Order, "deleted_at > now() - 7");
    filter!(Order, "deleted_at > now() - 7days");
    filter!(Order, "in(status)");
}
