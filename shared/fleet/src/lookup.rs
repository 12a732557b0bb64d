//! Finding the target that someone means.

use std::collections::BTreeMap;

use proto_schemas::{Change, Record, Target, cluster_key};
use service_kit::owner;

use crate::Fleet;

/// It owns whole clusters.
const COLLECTOR: &str = "metrics-collector";

/// A name or an id that means nothing, or more than one thing.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unknown(pub String);

impl Fleet {
    pub fn targets(&self) -> impl Iterator<Item = (&Target, &Record)> {
        let departed = self.departed.iter().filter_map(|it| Some((it.target.as_ref()?, it)));
        self.jobs
            .iter()
            .map(|it| (&it.target, &it.record))
            .chain(self.brokers.iter().map(|it| (&it.target, &it.record)))
            .chain(self.nodes.iter().map(|it| (&it.target, &it.record)))
            .chain(departed)
    }

    /// The target that `NAME` or `CLUSTER/NAME` means. Failing an exact match, a name also stands
    /// for namesakes, which have a `#` and an id after it.
    pub fn target(&self, name: &str) -> Result<&Target, Unknown> {
        let known = || self.targets().map(|(target, _)| target);
        let tests: [&dyn Fn(&&Target) -> bool; 3] =
            [&|target| target.to_string() == name, &|target| target.name == name, &|target| {
                target.name.rsplit_once('#').is_some_and(|(plain, _)| plain == name)
            }];
        let matches = tests
            .iter()
            .map(|test| known().filter(test).collect::<Vec<_>>())
            .find(|it| !it.is_empty());
        let list = |targets: Vec<&Target>| {
            targets.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
        };
        Err(Unknown(match matches {
            Some(one) if one.len() == 1 => return Ok(one[0]),
            Some(several) => format!("{name:?} could be any of {}", list(several)),
            None if known().next().is_none() => {
                format!("there is no job {name:?}; `tidegate status` says why none is known")
            }
            None => format!(
                "there is no job {name:?}; the jobs include {}",
                list(known().take(10).collect())
            ),
        }))
    }

    pub fn by_key(&self, key: &str) -> Result<(&Target, &Record), Unknown> {
        let found = self.targets().find(|(target, _)| target.key() == key);
        found.ok_or_else(|| Unknown("no cluster lists this target, and it has no history".into()))
    }

    /// The replica of each service that has the target.
    pub fn owners(&self, target: &Target) -> BTreeMap<&str, Option<&str>> {
        let key = |service| {
            if service == COLLECTOR { cluster_key(&target.cluster) } else { target.key() }
        };
        self.replicas
            .iter()
            .map(|(service, members)| (*service, owner(members, &key(*service))))
            .collect()
    }

    /// The target whose open or latest change has this id.
    pub fn target_of_change(&self, id: &str) -> Option<&Target> {
        let has = |change: &Option<Change>| change.as_ref().is_some_and(|change| change.id == id);
        Some(self.targets().find(|(_, record)| has(&record.open) || has(&record.last))?.0)
    }
}
