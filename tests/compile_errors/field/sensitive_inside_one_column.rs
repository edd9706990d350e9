#[derive(Debug, Clone, protobase::Field)]
pub struct Iban(#[resource(sensitive)] pub String);

fn main() {}
