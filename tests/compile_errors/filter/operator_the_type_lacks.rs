use protobase::filter;
use protobase_tests::orders::Order;

fn main() {
    filter!(Order, "status > 'open'");
    filter!(Order, "notes:'RUSH'");
    filter!(Order, "regex(total, '1')");
    filter!(Order, "notes");
    filter!(Order, "id = null");
    filter!(Order, "status = 'p*'");
}
