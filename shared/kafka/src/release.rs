//! Which release a broker runs, and whether replicas can be moved on it.
//!
//! A broker tells neither its release nor its patch level, so a release is safe only if its first
//! patch level has both fixes:
//! - KAFKA-19571, in 4.0.2, 4.1.2 and 4.2.0: `LogManager.replaceCurrentWithFutureLog` leaves the old
//!   log open, so a flush under way cannot take its directory offline.
//! - KAFKA-19458, in 4.2.0: `ReplicaManager.alterReplicaLogDirs` resumes cleaning after a cancel.

/// With this setting a broker also offers the `metadata.version`s of the release after its own.
pub(crate) const UNSTABLE_VERSIONS: &str = "unstable.feature.versions.enable";

/// The first `metadata.version` of each release.
const RELEASES: [(i16, &str); 8] = [
    (15, "3.7"),
    (20, "3.8"),
    (21, "3.9"),
    (22, "4.0"),
    (26, "4.1"),
    (FIRST_SAFE, "4.2"),
    (30, "4.3"),
    (31, "4.4 or newer"),
];
const FIRST_SAFE: i16 = 28;

pub(crate) struct Release {
    pub name: &'static str,
    pub moves_safely: bool,
}

impl Release {
    /// From the newest `metadata.version` that a broker offers.
    pub fn of(level: i16, offers_unstable_versions: bool) -> Self {
        let mut reached = RELEASES.into_iter().rev().filter(|(first, _)| level >= *first);
        let own = reached.nth(offers_unstable_versions.into());
        let (first, name) = own.unwrap_or((0, "3.6 or older, or with ZooKeeper"));
        Self { name, moves_safely: first >= FIRST_SAFE }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn replicas_move_from_4_2_on_whichever_versions_a_broker_offers() {
        // Each release's newest stable and unstable levels, from its `MetadataVersion`.
        for (name, stable, unstable, safe) in
            [("4.1", 27, 29, false), ("4.2", 29, 30, true), ("4.3", 30, 31, true)]
        {
            for release in [Release::of(stable, false), Release::of(unstable, true)] {
                assert_eq!((release.name, release.moves_safely), (name, safe));
            }
        }
        assert!(!Release::of(0, false).moves_safely);
    }
}
