/// Stands for the stored changes as they were read. What a worker holds in memory is valid under one.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Epoch {
    /// Differs on another server, which may lack the last commits of the one before.
    pub incarnation: i64,
    /// Raised whenever the catalog changes or stored changes are rewritten.
    pub number: i64,
}
