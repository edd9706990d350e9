#[derive(protobase::Resource)]
pub enum Order {
    Open,
}

fn main() {}
