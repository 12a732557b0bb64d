//! What differs between releases of Flink.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Release(u32, u32, u32);

impl Release {
    /// From such as `1.20.3`, `2.1-SNAPSHOT` or `1.20.1-amzn-0`. A part that is missing is 0.
    pub fn of(version: &str) -> Self {
        let mut parts = version.split(['.', '-']).map(|part| part.parse().unwrap_or(0));
        let mut next = || parts.next().unwrap_or(0);
        Self(next(), next(), next())
    }

    pub fn is_flink_1(self) -> bool {
        self.0 == 1
    }

    /// Flink 2 holds a rescale until the next checkpoint.
    pub fn rescales_on_checkpoint(self) -> bool {
        !self.is_flink_1()
    }

    /// FLINK-38267: some jobs cannot be restored from an unaligned checkpoint at another parallelism.
    pub fn has_unaligned_restore_fault(self) -> bool {
        self < Self(1, 20, 3) || [Self(2, 0, 0), Self(2, 1, 0)].contains(&self)
    }

    /// FLINK-38770: Flink 2 submits a stream graph, to which it does not apply
    /// `pipeline.jobvertex-parallelism-overrides`.
    pub fn ignores_overrides(self) -> bool {
        !self.is_flink_1()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_unaligned_restore_fault_is_in_the_releases_before_each_lines_fix() {
        let has = |version: &&str| Release::of(version).has_unaligned_restore_fault();
        assert!(
            ["1.20.0", "1.20.2", "1.20.1-amzn-0", "2.0.0", "2.1.0", "2.1-SNAPSHOT"].iter().all(has)
        );
        assert!(!["1.20.3", "1.20.10", "2.0.1", "2.1.1", "2.2.0"].iter().any(has));
    }
}
