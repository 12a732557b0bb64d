//! A stand-in cluster's size, and the names of its jobs and nodes.

pub(super) const SLOTS_PER_NODE: u32 = 16;

#[derive(Clone, Copy)]
pub struct Size {
    pub jobs: usize,
    pub operators: usize,
    /// The instances that each operator starts with.
    pub width: u32,
}

impl Size {
    pub(super) fn nodes_of_a_job(self) -> usize {
        self.width.div_ceil(SLOTS_PER_NODE) as usize
    }

    /// A quarter are spare, and at least enough for one job to double.
    pub(super) fn nodes(self) -> usize {
        self.nodes_of_a_job() * (self.jobs + self.jobs.div_ceil(4))
    }

    /// A job has nodes of its own for its first width, and grows onto spare ones.
    pub(super) fn node_of(self, job: usize, instance: u32) -> usize {
        let home = if instance < self.width { job } else { self.jobs + job / 4 };
        home * self.nodes_of_a_job() + (instance % self.width / SLOTS_PER_NODE) as usize
    }
}

/// Ids sort as their numbers do.
pub fn id(number: usize) -> String {
    format!("{number:08x}4db6bb39a6e3d473ae4258f0")
}

pub(super) fn node_id(number: usize) -> String {
    format!("node-{number}:36407-dde7cc")
}

pub(super) fn list(items: impl IntoIterator<Item = String>) -> String {
    Vec::from_iter(items).join(",")
}
