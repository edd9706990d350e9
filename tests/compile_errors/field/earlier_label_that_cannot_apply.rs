#[derive(Debug, Clone, protobase::Field)]
pub enum Stage {
    #[field(was = "done", was = "draft")]
    Pending,
    #[field(was = "draft")]
    Done,
}

#[derive(Debug, Clone, protobase::Field)]
#[field(integer)]
pub enum Level {
    #[field(was = "small")]
    Low,
}

#[derive(Debug, Clone, serde::Serialize, serde::Deserialize, protobase::Field)]
#[field(json)]
pub enum Theme {
    #[field(was = "Night")]
    Dark,
}

fn main() {}
