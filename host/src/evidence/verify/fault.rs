//! The first thing wrong with a chain.

#[derive(Debug, serde::Serialize)]
pub struct Fault {
    /// The number of the record at fault.
    pub n: u64,
    /// Follows "record N".
    pub problem: String,
}

impl Fault {
    pub fn new(n: u64, problem: impl Into<String>) -> Self {
        Self { n, problem: problem.into() }
    }
}
