//! The replies about the cluster as a whole, and about its TaskManagers.

use super::layout::{SLOTS_PER_NODE, id, list, node_id};
use super::{Cluster, Job};

const DASHBOARD: &str = r#"{"refresh-interval":3000,"timezone-name":"Coordinated Universal Time","timezone-offset":0,"flink-version":"2.2.0","flink-revision":"stand-in","features":{"web-submit":true,"web-cancel":true,"web-rescale":true,"web-history":false}}"#;
const RESOURCE: &str = r#"{"cpuCores":1.0,"taskHeapMemory":384,"taskOffHeapMemory":0,"managedMemory":64,"networkMemory":128,"extendedResources":{}}"#;
const HARDWARE: &str = r#""hardware":{"cpuCores":16,"physicalMemory":68719476736,"freeMemory":518979584,"managedMemory":67108864},"memoryConfiguration":{"frameworkHeap":134217728,"taskHeap":402653184,"frameworkOffHeap":134217728,"taskOffHeap":0,"networkMemory":134217728,"managedMemory":67108864,"jvmMetaspace":268435456,"jvmOverhead":201326592,"totalFlinkMemory":872415232,"totalProcessMemory":1342177280}"#;
const MEMORY: &str = r#"{"heapUsed":135372264,"heapCommitted":383451136,"heapMax":518979584,"nonHeapUsed":63406808,"nonHeapCommitted":65208320,"nonHeapMax":-1,"directCount":4222,"directUsed":147036240,"directMax":147036239,"mappedCount":0,"mappedUsed":0,"mappedMax":0,"nettyShuffleMemorySegmentsAvailable":3775,"nettyShuffleMemorySegmentsUsed":321,"nettyShuffleMemorySegmentsTotal":4096,"nettyShuffleMemoryAvailable":123699200,"nettyShuffleMemoryUsed":10518528,"nettyShuffleMemoryTotal":134217728,"garbageCollectors":[{"name":"All","count":20,"time":830}]}"#;

impl Cluster {
    pub(super) fn about(&self, path: &[&str], now: i64) -> Option<String> {
        let nodes = self.size.nodes();
        Some(match path {
            ["config"] => DASHBOARD.into(),
            ["jobmanager", "config"] => {
                r#"[{"key":"jobmanager.scheduler","value":"adaptive"}]"#.into()
            }
            ["jobmanager", "metrics"] => {
                format!(r#"[{{"id":"numRunningJobs","value":"{}"}}]"#, self.jobs.len())
            }
            ["overview"] => {
                let total = nodes as u32 * SLOTS_PER_NODE;
                let (free, jobs) =
                    (total.saturating_sub(self.jobs.iter().map(Job::slots).sum()), self.jobs.len());
                format!(
                    r#"{{"taskmanagers":{nodes},"slots-total":{total},"slots-available":{free},"jobs-running":{jobs},"jobs-finished":0,"jobs-cancelled":0,"jobs-failed":0,"flink-version":"2.2.0","flink-commit":"stand-in"}}"#
                )
            }
            ["jobs", "overview"] => {
                format!(r#"{{"jobs":[{}]}}"#, list(self.jobs.iter().map(|job| summary(job, now))))
            }
            ["taskmanagers"] => {
                format!(
                    r#"{{"taskmanagers":[{}]}}"#,
                    list((0..nodes).map(|it| format!("{{{}}}", self.node(it, now))))
                )
            }
            ["taskmanagers", _, "metrics"] => {
                r#"[{"id":"Status.JVM.CPU.Load","value":"0.55"}]"#.into()
            }
            ["taskmanagers", name] => {
                // Its id may be percent-encoded.
                let digits = name.replace("%2D", "-").replace("%3A", ":");
                let number = digits.split(['-', ':']).nth(1)?.parse().ok()?;
                let slots = self
                    .slots_on(number)
                    .map(|job| format!(r#"{{"jobId":"{}","resource":{RESOURCE}}}"#, id(job)));
                format!(
                    r#"{{{},"allocatedSlots":[{}],"metrics":{MEMORY}}}"#,
                    self.node(number, now),
                    list(slots)
                )
            }
            _ => return None,
        })
    }

    /// The job in each of the node's slots that is in use.
    fn slots_on(&self, node: usize) -> impl Iterator<Item = usize> {
        let (size, home) = (self.size, node / self.size.nodes_of_a_job());
        let guests =
            home.checked_sub(size.jobs).map_or(home..home + 1, |spare| 4 * spare..4 * spare + 4);
        let slots = guests
            .filter_map(|it| self.jobs.get(it))
            .flat_map(|job| (0..job.slots()).map(|it| (job.number, it)));
        slots
            .filter(move |(job, slot)| size.node_of(*job, *slot) == node)
            .map(|it| it.0)
            .take(SLOTS_PER_NODE as usize)
    }

    fn node(&self, number: usize, now: i64) -> String {
        let (id, free) = (node_id(number), SLOTS_PER_NODE as usize - self.slots_on(number).count());
        format!(
            r#""id":"{id}","path":"pekko.tcp://flink@node-{number}:36407/user/rpc/taskmanager_0","dataPort":37471,"jmxPort":-1,"timeSinceLastHeartbeat":{now},"slotsNumber":{SLOTS_PER_NODE},"freeSlots":{free},"totalResource":{RESOURCE},"freeResource":{RESOURCE},{HARDWARE}"#
        )
    }
}

fn summary(job: &Job, now: i64) -> String {
    let (number, began, tasks) = (job.number, job.submitted, job.sizes.iter().sum::<u32>());
    format!(
        r#"{{"jid":"{}","name":"job-{number}","start-time":{began},"end-time":-1,"duration":{},"state":"RUNNING","last-modification":{},"tasks":{{"running":{tasks},"canceling":0,"canceled":0,"total":{tasks},"created":0,"scheduled":0,"deploying":0,"reconciling":0,"finished":0,"initializing":0,"failed":0}},"pending-operators":0}}"#,
        id(number),
        now - began,
        job.up_since
    )
}
