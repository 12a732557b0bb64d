//! What a job is, in terms that belong to no engine.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt::Write;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{FailedCheckpoints, Seconds, Split, StalledWatermark, Time};

/// Parallelism by operator id.
pub type Sizes = BTreeMap<String, u32>;

/// A job's graph and circumstances. The graph is empty when it could not be read.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Job {
    #[serde(default, skip_serializing_if = "EngineName::is_flink")]
    pub engine: EngineName,
    pub run: Run,
    pub operators: Vec<Operator>,
    pub edges: Vec<Edge>,
    /// Anything listed here limits Tidegate to advice on the job's size.
    #[serde(rename = "obstacles")]
    pub blockers: Vec<JobBlocker>,
    pub checkpoint: Option<Checkpoint>,
    /// How long the engine refuses another rescale after one.
    pub cooldown: Seconds,
    /// Slots that the job still holds after a scale-down, and can use again.
    pub idle_slots: u32,
    /// Slots that the cluster could add to those.
    pub cluster_offers: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failed_checkpoints: Option<FailedCheckpoints>,
    /// For how long the oldest checkpoint that is still in progress has been.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub checkpointing_for: Option<Seconds>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stalled_watermark: Option<StalledWatermark>,
    /// Turning on unaligned checkpoints is open to the job, and safe on its release.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub could_be_unaligned: bool,
    /// Its release of Flink ignores `pipeline.jobvertex-parallelism-overrides`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ignores_overrides: bool,
    /// Its engine holds a rescale until the next checkpoint.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub rescales_on_checkpoint: bool,
    /// Flink's Kubernetes operator runs its cluster.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub under_operator: bool,
    /// How long its engine takes to answer a request, if that is long enough to set the pace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub slow_replies: Option<Seconds>,
}

/// An engine's name in messages, such as `flink`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct EngineName(pub Cow<'static, str>);

impl EngineName {
    pub const FLINK: Self = Self::new("flink");
    pub const SPARK: Self = Self::new("spark");
    pub const STORM: Self = Self::new("storm");

    pub const fn new(name: &'static str) -> Self {
        Self(Cow::Borrowed(name))
    }

    pub fn is_flink(&self) -> bool {
        *self == Self::FLINK
    }
}

impl Default for EngineName {
    fn default() -> Self {
        Self::FLINK
    }
}

/// One submission of a job.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Run {
    /// The engine's id for the job.
    pub id: String,
    /// Tells submissions apart where the engine reuses the id.
    pub submitted: Time,
    /// Changes whenever any instance restarts.
    pub incarnation: u32,
    pub up_for: Seconds,
    /// From the checkpoint that the last restart began at until every instance ran again.
    pub downtime: Option<Seconds>,
    /// The longest that an instance took from its deployment until it ran.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub start_took: Option<Seconds>,
    /// How long ago each of the latest failures was.
    pub failures_ago: Vec<Seconds>,
    /// The latest failure was of a record that reached a subtask without the state of its key.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub misplaced_keys: bool,
}

impl Run {
    /// Restates its spans as of an earlier moment.
    pub fn rewind(&mut self, by: Seconds) {
        for span in self.failures_ago.iter_mut().chain([&mut self.up_for]) {
            *span = (*span - by).max(Seconds::ZERO);
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Operator {
    pub id: String,
    pub name: String,
    pub parallelism: u32,
    /// The engine's limit, which is also the number of key groups.
    pub max_parallelism: u32,
    /// Operators with the same number share slots.
    pub sharing_group: u32,
    /// For a source, how many partitions it reads.
    pub partitions: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub split: Option<Split>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pin: Option<Pin>,
}

/// Why an operator keeps its parallelism, and with it those that forward edges join it to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Pin {
    /// A legacy source at parallelism 1. If it is not a parallel one, each copy reads everything.
    NonParallelSource,
    /// It has keyed state, and its input is not partitioned by key.
    PrePartitioned,
    /// Its partitioner may have been written for this width.
    CustomPartitioner,
    /// It was submitted at 1 in a job that is wider.
    SetByAuthor,
}

impl Pin {
    /// Whether the user's settings can lift the pin. The other pins guard the job's results.
    pub fn can_be_freed(self) -> bool {
        matches!(self, Self::CustomPartitioner | Self::SetByAuthor)
    }
}

/// `from` and `to` are positions in the job's operators.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Edge {
    pub from: usize,
    pub to: usize,
    pub routing: Routing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Routing {
    /// Instance to instance, so both ends need the same parallelism.
    Forward,
    Keyed,
    /// By key, through routers that can spread one.
    Split,
    Broadcast,
    /// Round-robin or random, without regard to keys.
    Spread,
    /// Flink's `rescale()`: each sender has its own few receivers, or each receiver its own few senders.
    Rescale,
    /// Everything goes to the first instance.
    Global,
    /// By a function of the user's.
    Custom,
}

/// The latest completed checkpoint.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Checkpoint {
    /// Since it was triggered.
    pub age: Seconds,
    pub took: Seconds,
    pub bytes: u64,
}

/// Something about a job that blocks changes to it until its owner deals with it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum JobBlocker {
    DefaultScheduler,
    ReactiveMode,
    CheckpointsOff,
    NoCheckpointYet,
    CheckpointsFailing,
    CannotReplay,
    /// FLINK-38267.
    UnalignedRestoreFault,
    OtherAutoscaler,
    Namesake,
    UnknownRestartStrategy,
    LimitedRestarts,
    Unacked,
    /// Found only in stored records.
    StateInMemory,
    Unserializable,
    /// It rules out only a change that restarts a worker of this bolt.
    BoltState {
        bolt: String,
        kept: StateKept,
    },
    Unpausable,
    Windowed {
        bolt: String,
    },
    Unanchored {
        bolt: String,
    },
}

impl JobBlocker {
    /// Whether it blocks only restarts. Any other blocker forbids every change to the job.
    pub fn is_about_restarts(&self) -> bool {
        !matches!(self, Self::OtherAutoscaler | Self::Namesake)
    }

    /// A rescale by hand would do the same harm, to a job that has state or a position to lose.
    pub fn makes_restarts_harmful(&self) -> bool {
        matches!(self, Self::CheckpointsFailing | Self::CannotReplay | Self::UnalignedRestoreFault)
    }
}

/// Where a job stands with its engine, as the controller reads it around a write.
#[derive(Clone, Debug, PartialEq)]
pub struct Deployment {
    pub run_id: String,
    pub submitted: Time,
    /// Every instance runs.
    pub steady: bool,
    pub running: Sizes,
    pub requested: Sizes,
    /// A resize restarts the job, and so needs a checkpoint.
    pub restarts: bool,
    /// It needs none after all, because its sources replay what was not acknowledged.
    pub replays: bool,
    pub checkpoint: Option<Checkpoint>,
    pub checkpointing: bool,
    /// The latest checkpoint to end has failed.
    pub checkpoints_failing: bool,
    pub savepointing: bool,
    /// The engine holds a rescale until the next checkpoint. Otherwise it restarts at once, and
    /// replays everything since the last one.
    pub rescales_on_checkpoint: bool,
}

impl Job {
    pub fn parallelism(&self) -> Vec<u32> {
        self.operators.iter().map(|operator| operator.parallelism).collect()
    }

    pub fn sizes(&self) -> Sizes {
        self.operators.iter().map(|op| (op.id.clone(), op.parallelism)).collect()
    }

    /// The slots of each sharing group: as many as its widest operator has instances.
    pub fn group_slots(&self, parallelism: &[u32]) -> BTreeMap<u32, u32> {
        let mut groups = BTreeMap::new();
        for (operator, &instances) in self.operators.iter().zip(parallelism) {
            let slots = groups.entry(operator.sharing_group).or_insert(0);
            *slots = instances.max(*slots);
        }
        groups
    }

    pub fn slots_for(&self, parallelism: &[u32]) -> u32 {
        self.group_slots(parallelism).into_values().fold(0, u32::saturating_add)
    }

    pub fn slots(&self) -> u32 {
        self.slots_for(&self.parallelism())
    }

    pub fn is_source(&self, operator: usize) -> bool {
        !self.edges.iter().any(|edge| edge.to == operator)
    }

    pub fn is_sink(&self, operator: usize) -> bool {
        !self.edges.iter().any(|edge| edge.from == operator)
    }

    /// Whether an operator's input is partitioned by key, there or before a forward edge.
    pub fn is_keyed(&self, operator: usize) -> bool {
        // No path in an acyclic graph is longer, and a cycle must not make this loop for ever.
        let mut reached = vec![operator];
        for _ in 0..self.operators.len() {
            let inputs = || self.edges.iter().filter(|edge| reached.contains(&edge.to));
            if inputs().any(|edge| matches!(edge.routing, Routing::Keyed | Routing::Split)) {
                return true;
            }
            let forward = inputs().filter(|edge| edge.routing == Routing::Forward);
            reached = forward.map(|edge| edge.from).collect();
            if reached.is_empty() {
                break;
            }
        }
        false
    }

    /// Whether an operator could hold keyed state that a rescale would part from its records, with
    /// no sign of it in the graph. Flink's SQL planner, which numbers its operators as in `Calc[2]`,
    /// makes none such.
    pub fn may_hide_keyed_state(&self, operator: usize) -> bool {
        let name = &self.operators[operator].name;
        let is_number = |text: &str| text.parse::<u32>().is_ok();
        let from_sql =
            name.split('[').skip(1).any(|it| it.split(']').next().is_some_and(is_number));
        self.engine.is_flink() && !from_sql && !self.is_keyed(operator)
    }

    /// Equal for two jobs with the same operators and edges, whatever their parallelism.
    pub fn shape(&self) -> u64 {
        let mut text = String::with_capacity(40 * self.operators.len());
        for (index, operator) in self.operators.iter().enumerate() {
            text.extend([if index > 0 { "," } else { "" }, &operator.id]);
        }
        for (index, edge) in self.edges.iter().enumerate() {
            let _ = write!(text, "{}{}>{}", if index > 0 { "," } else { "" }, edge.from, edge.to);
        }
        xxhash_rust::xxh3::xxh3_64(text.as_bytes())
    }
}

/// Where a bolt keeps its state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum StateKept {
    /// As its owner declares.
    Stateless,
    Persistent,
    InMemory,
    /// In Storm's state, with a provider that may keep it on the node.
    UnknownProvider,
    Unknown,
}

impl StateKept {
    pub fn survives_a_restart(self) -> bool {
        matches!(self, Self::Stateless | Self::Persistent)
    }
}
