#[derive(Debug, Clone, protobase::Field)]
pub struct Endpoint(Box<std::net::SocketAddr>);

fn main() {}
