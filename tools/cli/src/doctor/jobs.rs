//! The checks of each cluster and its jobs.

use config::{Config, Policy};
use engine::cadence::needed_period;
use proto_schemas::{
    Cause, ClusterSnapshot, EngineName, Gap, Job, JobBlocker, Limit, NoChange, Pin, Seconds,
    Setting, Target, TargetKind,
};
use wording::Wording;
use wording::{cure_for_queued_barriers, setting_against};

use super::finding::{Finding, Level};

/// No setting is worth taking below this: the requests would cost more than the time gained.
const FINEST: Seconds = Seconds(1.0);

/// A job, whether it was read from its cluster or from the bus.
pub struct CheckedJob {
    pub target: Target,
    pub job: Job,
    pub gap: Option<Gap>,
    pub objective: Seconds,
}

pub fn examine(
    config: &Config,
    clusters: &[ClusterSnapshot],
    checked_jobs: &[CheckedJob],
) -> Vec<Finding> {
    let mut findings = Vec::new();
    for cluster in clusters {
        let own =
            || checked_jobs.iter().filter(|checked| checked.target.cluster == cluster.cluster);
        let objective = own().map(|checked| checked.objective).reduce(Seconds::min);
        findings.extend(check_cluster(cluster, objective.unwrap_or(config.defaults.lag_objective)));
        findings
            .extend(own().flat_map(|checked| check_job(checked, config.policy(&checked.target))));
    }
    let runs = |name: &&String| {
        checked_jobs.iter().any(|it| it.target.name == **name || it.target.to_string() == **name)
    };
    let unused = config.jobs.keys().filter(|name| names_a_job(name) && !runs(name));
    findings.extend(unused.map(|name| Finding {
        subject: format!("[jobs.{name:?}]"),
        level: Level::Warning,
        message: "No running job has this name, so these settings apply to nothing.".into(),
        setting: None,
    }));
    findings
}

/// `[jobs.NAME]` also holds the settings of a broker, or of a cluster's nodes.
fn names_a_job(name: &str) -> bool {
    TargetKind::suggested_by(name.rsplit_once('/').map_or(name, |(_, last)| last)).is_job()
}

fn check_cluster(cluster: &ClusterSnapshot, objective: Seconds) -> Vec<Finding> {
    let finding = |level, message, setting| Finding {
        subject: format!("cluster {}", cluster.cluster),
        level,
        message,
        setting,
    };
    if cluster.error.is_none() && cluster.settings.is_none() {
        let who =
            if cluster.brokers.is_some() { "brokers answer" } else { "plugins answer on the bus" };
        return vec![finding(Level::Ok, format!("Its {who}."), None)];
    }
    let (None, Some(settings)) = (&cluster.error, &cluster.settings) else {
        return vec![finding(Level::Problem, cluster.error.clone().unwrap_or_default(), None)];
    };
    let check = |what: &str, setting: &Setting, most: Seconds| {
        let message = format!("{what} is {}", setting.value);
        if setting.value <= most {
            return finding(Level::Ok, format!("{message}."), None);
        }
        let line = format!("{}: {} ms", setting.key, most.duration().as_millis());
        finding(
            Level::Warning,
            format!("{message}, which is too long for a lag objective of {objective}."),
            Some(line),
        )
    };
    let period = needed_period(objective).max(FINEST);
    vec![
        finding(Level::Ok, format!("Flink {} answers.", settings.version), None),
        check(
            "The cooldown after a rescale",
            &settings.cooldown,
            Seconds((objective.0 / 2.0).floor()),
        ),
        check("The time between metric refreshes", &settings.metric_refresh, period),
        check("The time for which the job graph is cached", &settings.graph_refresh, period / 2.0),
    ]
}

fn check_job(
    CheckedJob { target, job, gap, objective }: &CheckedJob,
    policy: &Policy,
) -> Vec<Finding> {
    let finding = |level, message, setting: Option<&str>| Finding {
        subject: format!("job {target}"),
        level,
        message,
        setting: setting.map(Into::into),
    };
    match gap {
        Some(gap @ Gap::Batch) => return vec![finding(Level::Ok, gap.text(), None)],
        Some(gap @ Gap::NotRunning { .. }) => {
            return vec![finding(Level::Warning, gap.text(), None)];
        }
        Some(gap @ (Gap::Unreadable { .. } | Gap::CrashLoop { .. })) => {
            return vec![finding(Level::Problem, gap.text(), None)];
        }
        _ => {}
    }
    let slow = |span| {
        format!(
            "Its JobManager takes {span} to reply. A measurement is several requests in a row, so \
             the job is measured at a slower pace, which `tidegate status` shows."
        )
    };
    let mut findings =
        Vec::from_iter(job.slow_replies.map(|it| finding(Level::Warning, slow(it), None)));
    if job.engine == EngineName::STORM && job.blockers.is_empty() {
        findings.push(finding(
            Level::Ok,
            "Its tuples are acknowledged, and its state is safe.".into(),
            None,
        ));
    }
    if job.engine.is_flink()
        && !job
            .blockers
            .iter()
            .any(|it| matches!(it, JobBlocker::DefaultScheduler | JobBlocker::ReactiveMode))
    {
        findings.push(finding(Level::Ok, "It runs on the adaptive scheduler.".into(), None));
    }
    findings.extend(
        job.blockers
            .iter()
            .map(|blocker| finding(Level::Problem, blocker.text(), setting_against(blocker))),
    );
    if let Some(cause) = Cause::of_failing_checkpoints(job) {
        findings.push(finding(Level::Problem, cause.text(), None));
    } else if let Some(checkpoint) = job.checkpoint {
        let mut message = format!(
            "Its last checkpoint began {} ago and took {}.",
            checkpoint.age, checkpoint.took
        );
        let longer =
            job.checkpointing_for.filter(|span| *span > checkpoint.took.max(*objective / 2.0));
        message.extend(longer.map(|span| format!(" The next has taken {span} so far.")));
        findings.push(if longer.unwrap_or(checkpoint.took) > *objective / 2.0 {
            let message = format!(
                "{message} A rescale waits for one, which is slow for an objective of {objective}."
            );
            finding(Level::Warning, message, Some(cure_for_queued_barriers(job.could_be_unaligned)))
        } else {
            finding(Level::Ok, message, None)
        });
    }
    for operator in &job.operators {
        let pinned = policy.pin(operator).filter(|pin| *pin != Pin::SetByAuthor).map(|pin| {
            Limit::Pinned { operator: operator.name.clone(), pinned: operator.name.clone(), pin }
        });
        findings.extend(pinned.map(|limit| finding(Level::Warning, limit.text(), None)));
    }
    let unknown =
        policy.unknown_operator(job).map(|name| NoChange::UnknownOperator { name: name.into() });
    findings.extend(unknown.map(|hold| finding(Level::Problem, hold.text(), None)));
    findings
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_settings_of_a_broker_or_of_nodes_are_not_taken_for_those_of_a_missing_job() {
        let names = ["prod/@nodes", "events/broker-1", "prod/broker-feed"];
        let jobs = names.map(|name| (name.to_owned(), Policy::default())).into();
        let findings = examine(&Config { jobs, ..Config::default() }, &[], &[]);
        let subjects = Vec::from_iter(findings.iter().map(|it| it.subject.as_str()));
        assert_eq!(subjects, [r#"[jobs."prod/broker-feed"]"#]);
    }
}
