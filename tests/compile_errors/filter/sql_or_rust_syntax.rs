use protobase::filter;
use protobase_tests::orders::Order;

fn main() {
    filter!(Order, "id == 1");
    filter!(Order, "id = 1 && id = 2");
    filter!(Order, "notes IS NULL");
    filter!(Order, "status NOT IN ('open')");
    filter!(Order, "notes LIKE 'a%'");
    filter!(Order, "total + 1 > 2");
}
