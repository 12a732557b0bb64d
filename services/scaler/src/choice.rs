//! A parallelism for every vertex, and why it is wanted.

use proto_schemas::{Expected, Limit, Motive};

pub(crate) struct Choice {
    pub parallelism: Vec<u32>,
    pub motive: Motive,
    pub limit: Option<Limit>,
    pub expected: Option<Expected>,
}

impl Choice {
    pub fn new(parallelism: Vec<u32>, motive: Motive) -> Self {
        Self { parallelism, motive, limit: None, expected: None }
    }
}
