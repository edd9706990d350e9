#[derive(Debug, Clone, protobase::Field)]
pub struct Point {
    pub x: i32,
    pub y: i32,
}

fn main() {}
