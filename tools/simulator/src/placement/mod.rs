//! Each placer on one cluster, as it stands. A node on which nothing runs counts as released.

mod topologies;

use anyhow::{Context, Result, ensure};
use config::{Energy, Storm};
use placer::{Problem, Site, erdm, place};
use proto_schemas::{BytesPerSec, Footprint, NodeSnapshot, Watts};
use serde::{Deserialize, Serialize};
pub use topologies::{Cluster, SHAPES, generate};

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Score {
    pub nodes: usize,
    pub watts: Watts,
    pub cross_node_bytes_per_sec: BytesPerSec,
    /// Executors that leave the node that they are on.
    pub moves: usize,
    pub within_limits: bool,
}

impl Cluster {
    /// A built-in topology, or else the file of that name.
    pub fn named(name: &str, nodes: u32, load: f64, link: Option<BytesPerSec>) -> Result<Self> {
        ensure!(load > 0.0 && load <= 1.0, "--load must be above 0 and at most 1");
        let mut cluster = match SHAPES.iter().find(|shape| shape.name == name) {
            Some(shape) => generate(shape, nodes as usize, load, 1),
            None => Self { snapshot: read(name)?, storm: Storm::default() },
        };
        cluster.storm.link = link.unwrap_or(cluster.storm.link);
        Ok(cluster)
    }

    /// Of the topology with the most executors. The others stay where they are.
    pub fn problem<'a>(&'a self, energy: &'a Energy) -> Result<Problem<'a>> {
        let tenants = self.snapshot.tenants.iter().enumerate();
        let largest =
            tenants.max_by_key(|(_, it)| it.layout.as_ref().map(|layout| layout.executors.len()));
        let site = Site { storm: &self.storm, energy, spread: 1 };
        largest
            .and_then(|(at, _)| Problem::new(site, &self.snapshot, at))
            .context("the snapshot has no measured Storm topology")
    }
}

fn read(path: &str) -> Result<NodeSnapshot> {
    #[derive(Deserialize)]
    struct Explanation {
        snapshot: NodeSnapshot,
    }
    let names = SHAPES.map(|shape| shape.name).join(", ");
    let bytes =
        crate::input::read(path.as_ref()).with_context(|| format!("it is none of {names}"))?;
    let read: Explanation = serde_json::from_slice(&bytes)
        .with_context(|| format!("{path} is not what `tidegate explain @nodes --json` prints"))?;
    Ok(read.snapshot)
}

pub fn compare(cluster: &Cluster) -> Result<[(&'static str, Score); 4]> {
    let energy = Energy::default();
    let problem = cluster.problem(&energy)?;
    let score = |Footprint { nodes, watts, cross_node_bytes_per_sec }, moves, within_limits| {
        Score { nodes, watts, cross_node_bytes_per_sec, moves, within_limits }
    };
    let of = |plan: Vec<usize>| {
        score(problem.footprint(&plan), problem.moves(&plan), problem.allows(&plan))
    };
    let in_turn = (0..problem.current.len()).map(|at| at % cluster.snapshot.nodes.len()).collect();
    Ok([
        ("default", of(place(&problem).unwrap_or_else(|| problem.current.clone()))),
        ("erdm", of(erdm::place(&problem))),
        ("round-robin", of(in_turn)),
        ("lower-bound", score(problem.lower_bound(), 0, true)),
    ])
}
