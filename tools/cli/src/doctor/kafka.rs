//! A Kafka cluster's releases, labels, pins and permissions.

use std::collections::BTreeMap;

use config::Kafka;
use fleet::BrokerView;
use proto_schemas::{Broker, BrokerBlocker, BytesPerSec, LogDir, Partition, Target, Tier};
use wording::Wording;

use super::finding::{Finding, Level};

fn finding(subject: impl Into<String>, level: Level, message: impl Into<String>) -> Finding {
    Finding { subject: subject.into(), level, message: message.into(), setting: None }
}

pub fn from_brokers(name: &str, settings: &Kafka, brokers: &BTreeMap<i32, Broker>) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (id, broker) in brokers {
        let blockers =
            [broker.blockers.clone(), tier_manager::pins_that_do_not_fit(settings, broker)]
                .concat();
        findings.extend(check(
            &Target::broker(name, *id),
            &broker.release,
            &broker.dirs,
            &blockers,
        ));
        let unused = broker.throttle.own.filter(|_| broker.copies.is_empty());
        findings.extend(unused.map(|limit| left_throttle(&Target::broker(name, *id), limit)));
    }
    let partitions = || brokers.values().flat_map(|it| &it.replicas).map(|it| &it.partition);
    let unused = settings
        .pins
        .keys()
        .filter(|pin| !partitions().any(|it: &Partition| Kafka::covers(pin, it)));
    let unused = unused.map(|pin| format!("The pin {pin:?} covers no partition that can be seen."));
    findings
        .extend(unused.map(|message| finding(format!("cluster {name}"), Level::Warning, message)));
    findings
}

pub fn from_view(broker: &BrokerView) -> Vec<Finding> {
    match broker.verdict.as_ref().filter(|_| !broker.stale) {
        Some(it) => {
            let unused =
                it.throttle.filter(|_| it.copying.is_empty() && broker.record.transfer.is_none());
            let mut findings = check(&broker.target, &it.release, &it.dirs, &it.blockers);
            findings.extend(unused.map(|limit| left_throttle(&broker.target, limit)));
            findings
        }
        None => vec![finding(
            broker.target.to_string(),
            Level::Problem,
            "No tier-manager has reported on it lately.",
        )],
    }
}

/// A broker does not say who set its throttle.
fn left_throttle(broker: &Target, limit: u64) -> Finding {
    let message = format!(
        "Its copies are throttled to {}, and nothing is being copied. If a change that was cut off \
         left that, remove it: kafka-configs.sh --bootstrap-server BROKER --alter --entity-type \
         brokers --entity-name {} --delete-config {}",
        BytesPerSec(limit as f64),
        broker.broker_id().unwrap_or_default(),
        kafka::THROTTLE
    );
    finding(broker.to_string(), Level::Warning, message)
}

fn check(
    target: &Target,
    release: &Option<String>,
    dirs: &[LogDir],
    blockers: &[BrokerBlocker],
) -> Vec<Finding> {
    let finding = |level, message: String| finding(target.to_string(), level, message);
    let mut findings = Vec::from_iter(
        release.as_ref().map(|it| finding(Level::Ok, format!("Kafka {it} answers."))),
    );
    for dir in dirs {
        let labelled = |tier| {
            format!("{:?} is {tier}, and holds {} of {}.", dir.path, dir.stored, dir.capacity)
        };
        findings.extend(dir.tier.map(|tier| finding(Level::Ok, labelled(tier))));
    }
    findings.extend(blockers.iter().map(|it| finding(Level::Problem, it.text())));
    if blockers.is_empty() {
        findings
            .push(finding(Level::Ok, "Tidegate's user has every permission that it needs.".into()));
        let lacking = [Tier::Ssd, Tier::Hdd]
            .into_iter()
            .find(|tier| dirs.iter().all(|it| it.tier != Some(*tier)));
        findings.extend(lacking.map(|tier| {
            finding(Level::Warning, format!("It has no {tier}, so nothing can move."))
        }));
    }
    findings
}
