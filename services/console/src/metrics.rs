//! The fleet as Prometheus gauges. They hold no state, so every replica gives the same.

use anyhow::Result;
use fleet::{Fleet, Health, JobView};
use prometheus::{GaugeVec, Opts, Registry, TextEncoder};
use proto_schemas::{Blocked, Diagnosis, Record, Target};

#[derive(Default)]
struct Gauges(Registry);

impl Gauges {
    fn add<const LABELS: usize>(
        &self,
        (name, help): (&str, &str),
        labels: [&str; LABELS],
        rows: impl IntoIterator<Item = ([String; LABELS], f64)>,
    ) -> Result<()> {
        let gauges = GaugeVec::new(Opts::new(name, help).namespace("tidegate"), &labels)?;
        rows.into_iter().for_each(|(labels, value)| gauges.with_label_values(&labels).set(value));
        Ok(self.0.register(Box::new(gauges))?)
    }
}

pub fn of(fleet: &Fleet) -> Result<String> {
    let gauges = Gauges::default();
    of_jobs(&gauges, fleet)?;
    of_changes(&gauges, fleet)?;
    of_clusters(&gauges, fleet)?;
    Ok(TextEncoder::new().encode_to_string(&gauges.0.gather())?)
}

/// Prometheus has its own use for a label `job`.
const TARGET: [&str; 2] = ["cluster", "target"];

fn labels(target: &Target) -> [String; 2] {
    [target.cluster.clone(), target.name.clone()]
}

fn labelled(target: &Target, third: impl ToString) -> [String; 3] {
    [target.cluster.clone(), target.name.clone(), third.to_string()]
}

fn of_jobs(gauges: &Gauges, fleet: &Fleet) -> Result<()> {
    let jobs = || fleet.jobs.iter().filter(|job| job.ended.is_none());
    let add = |name, help, value: &dyn Fn(&JobView) -> Option<f64>| {
        gauges.add(
            (name, help),
            TARGET,
            jobs().filter_map(|job| Some((labels(&job.target), value(job)?))),
        )
    };
    add("job_lag_seconds", "How long a record waits.", &|it| Some(it.load()?.lag?.0))?;
    add("job_lag_objective_seconds", "How long it may.", &|it| Some(it.fresh()?.objective.0))?;
    add("job_arrival_rate", "Records a second that arrive.", &|it| Some(it.load()?.arrival.0))?;
    add("job_throughput_rate", "Records a second that are done.", &|it| {
        Some(it.load()?.throughput.0)
    })?;
    add("job_backlog_records", "Records that wait.", &|it| Some(it.load()?.backlog? as f64))?;
    add("job_slots", "Slots in use.", &|it| it.slots().map(f64::from))?;
    add("job_unmeasured", "1 without fresh metrics.", &|it| {
        Some((it.health() == Health::Unknown).into())
    })?;
    add("job_dynamic_watts", "Its modelled share of the power above idle.", &|it| {
        Some(fleet.draw_of_cluster(&it.target.cluster)?.jobs.get(&it.target.name)?.0)
    })?;
    add("job_checkpoint_age_seconds", "Since its last completed checkpoint began.", &|it| {
        Some(it.fresh()?.job.checkpoint?.age.0)
    })?;
    let faults = jobs().flat_map(|job| {
        let causes = job.fresh().into_iter().flat_map(Diagnosis::causes);
        causes.filter(|it| it.is_fault()).map(|it| (labelled(&job.target, wording::label(it)), 1.0))
    });
    let help = "1 for each thing to mend that another size would not.";
    gauges.add(("job_fault", help), ["cluster", "target", "fault"], faults)?;
    let states = jobs().map(|job| (labelled(&job.target, job.state()), 1.0));
    gauges.add(("job_state", "1 for the job's diagnosis."), ["cluster", "target", "state"], states)
}

fn of_changes(gauges: &Gauges, fleet: &Fleet) -> Result<()> {
    let add = |name, help, holds: &dyn Fn(&Record) -> bool| {
        gauges.add(
            (name, help),
            TARGET,
            fleet.targets().map(|(it, record)| (labels(it), holds(record).into())),
        )
    };
    add("paused", "1 while changes are paused.", &|it| {
        it.pause_at(fleet.at).or(fleet.pause_of_all).is_some()
    })?;
    add("change_awaits_approval", "1 while one does.", &|it| {
        it.waiting == Some(Blocked::Approval)
    })?;
    let staged = ["cluster", "target", "stage"];
    let open = fleet
        .targets()
        .filter_map(|(it, record)| Some((labelled(it, record.open.as_ref()?.stage), 1.0)));
    gauges.add(("change_open", "1 for the stage of the open change."), staged, open)?;
    let last = fleet.targets().filter_map(|(target, record)| {
        record
            .last
            .as_ref()
            .map(|it| (labelled(target, it.stage), it.since.millis() as f64 / 1000.0))
    });
    gauges.add(
        ("last_change_timestamp_seconds", "When the last change ended, and how."),
        staged,
        last,
    )
}

fn of_clusters(gauges: &Gauges, fleet: &Fleet) -> Result<()> {
    let clusters = || fleet.clusters.iter().map(|it| ([it.cluster.clone()], it));
    let up = clusters().map(|(name, it)| (name, it.error.is_none().into()));
    gauges.add(("cluster_up", "1 while the cluster can be read."), ["cluster"], up)?;
    let free = clusters()
        .filter(|(_, it)| it.error.is_none())
        .filter_map(|(name, it)| Some((name, it.slots?.free.into())));
    gauges.add(("cluster_free_slots", "Slots that no job holds."), ["cluster"], free)?;
    let watts = clusters().filter_map(|([name], _)| {
        fleet.draw_of_cluster(&name).map(|draw| ([name, draw.basis.to_string()], draw.watts.0))
    });
    gauges.add(("cluster_watts", "What its nodes draw."), ["cluster", "basis"], watts)?;
    let on_ssd = fleet.brokers.iter().filter(|it| !it.stale);
    let on_ssd = on_ssd.filter_map(|it| Some((labels(&it.target), it.verdict.as_ref()?.on_ssd?.0)));
    gauges.add(("broker_ssd_traffic_ratio", "The share of its traffic on SSD."), TARGET, on_ssd)?;
    let replicas = fleet.replicas.iter().map(|(it, all)| ([it.to_string()], all.len() as f64));
    gauges.add(("service_replicas", "Live replicas."), ["service"], replicas)
}
