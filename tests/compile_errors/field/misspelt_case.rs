#[derive(Debug, Clone, protobase::Field)]
#[field(rename_all = "snakecase")]
pub enum Status {
    Open,
}

fn main() {}
