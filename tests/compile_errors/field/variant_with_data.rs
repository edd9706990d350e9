#[derive(Debug, Clone, protobase::Field)]
pub enum Status {
    Open,
    Paid(i32),
}

fn main() {}
