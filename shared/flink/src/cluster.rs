//! The cluster as a whole: its settings, its slots and its list of jobs.

use std::collections::HashMap;

use config::parse_span;
use proto_schemas::{ClusterSettings, Listing, Seconds, Setting, Slots, printable};
use serde::de::IgnoredAny;

use crate::release::Release;
use crate::replies::{ConfigEntry, Dashboard, JobSummary, Jobs, Overview, has_ended};
use crate::{Client, Error};

const MOST_ENDED: usize = 100;
/// Keeps the cluster's list of jobs, and a page of its ledger, within one NATS message.
const MOST_JOBS: usize = 2000;

#[derive(Clone)]
pub struct Settings {
    pub reported: ClusterSettings,
    pub(crate) release: Release,
    pub(crate) autoscaler: bool,
    pub(crate) under_operator: bool,
    pub(crate) reactive: bool,
    /// How long a job keeps a slot that it no longer uses.
    pub(crate) slot_idle_timeout: Seconds,
}

impl Client {
    pub async fn settings(&self) -> Result<Settings, Error> {
        let dashboard: Dashboard = self.get("config").await?;
        let entries: Vec<ConfigEntry> = self.get("jobmanager/config").await?;
        Ok(settings(&dashboard, &entries.into_iter().map(|it| (it.key, it.value)).collect()))
    }

    pub async fn slots(&self) -> Result<Slots, Error> {
        let overview: Overview = self.get("overview").await?;
        Ok(Slots { total: overview.slots_total, free: overview.slots_available })
    }

    /// Every job that has not ended, and the latest that have.
    pub async fn jobs(&self) -> Result<Vec<Listing>, Error> {
        let listings = listings(self.get::<Jobs>("jobs/overview").await?.jobs);
        match listings.iter().filter(|job| job.ended.is_none()).count() {
            ..=MOST_JOBS => Ok(listings),
            count => Err(Error::Unusable(format!(
                "it runs {count} jobs, and the limit is {MOST_JOBS} for one cluster"
            ))),
        }
    }

    /// Flink fetches metrics only when asked, and answers that request from its old copy. This
    /// asks, so that requests a moment later get fresh figures.
    pub async fn refresh_metrics(&self) -> Result<(), Error> {
        self.get::<IgnoredAny>("jobmanager/metrics?get=numRunningJobs").await.map(drop)
    }
}

pub(crate) fn enables_autoscaler(key: &str, value: &str) -> bool {
    key.trim_start_matches("kubernetes.operator.") == "job.autoscaler.enabled"
        && value.eq_ignore_ascii_case("true")
}

fn settings(dashboard: &Dashboard, values: &HashMap<String, String>) -> Settings {
    // A bare number is in milliseconds.
    let span = |text: &String| match text.trim().parse::<u32>() {
        Ok(millis) => Some(Seconds(f64::from(millis) / 1000.0)),
        Err(_) => parse_span(&text.to_lowercase()).ok(),
    };
    let setting = |keys: &[&str], default: f64| Setting {
        key: keys[0].to_owned(),
        value: keys
            .iter()
            .find_map(|key| values.get(*key))
            .and_then(span)
            .unwrap_or(Seconds(default)),
    };
    let cooldown_keys = [
        "jobmanager.adaptive-scheduler.executing.cooldown-after-rescaling",
        "jobmanager.adaptive-scheduler.scaling-interval.min",
    ];
    let release = Release::of(&dashboard.flink_version);
    Settings {
        release,
        // The operator strips its own settings and its autoscaler's, and adds this one.
        under_operator: values.contains_key("$internal.flink.version"),
        reported: ClusterSettings {
            version: printable(&dashboard.flink_version, 40),
            cooldown: setting(&cooldown_keys[release.is_flink_1().into()..], 30.0),
            metric_refresh: setting(&["metrics.fetcher.update-interval"], 10.0),
            graph_refresh: setting(
                &["web.refresh-interval"],
                f64::from(dashboard.refresh_interval) / 1000.0,
            ),
        },
        autoscaler: values.iter().any(|(key, value)| enables_autoscaler(key, value)),
        reactive: values
            .get("scheduler-mode")
            .is_some_and(|mode| mode.eq_ignore_ascii_case("reactive")),
        slot_idle_timeout: setting(&["slot.idle.timeout"], 50.0).value,
    }
}

fn listings(jobs: Vec<JobSummary>) -> Vec<Listing> {
    let (ended, live): (Vec<_>, Vec<_>) = jobs.into_iter().partition(|job| has_ended(&job.state));
    let name_of = |job: &JobSummary| printable(&job.name, 500);
    let mut uses = HashMap::<String, u32>::new();
    for job in &live {
        *uses.entry(name_of(job)).or_default() += 1;
    }
    let mut listings = Vec::new();
    for job in live {
        let (name, run_id) = (name_of(&job), job.jid.0);
        let namesake = uses[&name] > 1;
        let name = if namesake { format!("{name}#{}", &run_id[..8]) } else { name };
        listings.push(Listing { name, run_id, namesake, ended: None });
    }
    let first_of_its_name = |job: &JobSummary| uses.insert(name_of(job), 1).is_none();
    listings.extend(ended.into_iter().filter(first_of_its_name).take(MOST_ENDED).map(|job| {
        Listing {
            name: name_of(&job),
            run_id: job.jid.0,
            namesake: false,
            ended: Some(job.state.to_lowercase()),
        }
    }));
    listings
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::replies::Id;

    #[test]
    fn only_namesakes_that_run_at_once_get_a_suffix() {
        let job = |digit: &str, name: &str, state: &str| JobSummary {
            jid: Id(digit.repeat(32)),
            name: name.into(),
            state: state.into(),
        };
        let jobs = vec![
            job("1", "twin", "RUNNING"),
            job("2", "twin", "RESTARTING"),
            job("3", "orders", "CANCELED"),
            job("4", "orders", "RUNNING"),
            job("5", "red\u{1b}[31m", "FINISHED"),
        ];
        let names: Vec<_> = listings(jobs).into_iter().map(|listing| listing.name).collect();
        assert_eq!(names, ["twin#11111111", "twin#22222222", "orders", "red\\u{1b}[31m"]);
    }

    #[test]
    fn settings_are_read_in_flinks_spellings_for_its_version() {
        let values = [
            ("jobmanager.adaptive-scheduler.executing.cooldown-after-rescaling", "0 s"),
            ("jobmanager.adaptive-scheduler.scaling-interval.min", "2 min"),
            ("metrics.fetcher.update-interval", "1500"),
            ("kubernetes.operator.job.autoscaler.enabled", "True"),
        ];
        let values = values.map(|(key, value)| (key.to_owned(), value.to_owned())).into();
        let of = |version: &str| {
            settings(&Dashboard { flink_version: version.into(), refresh_interval: 3000 }, &values)
        };
        assert_eq!(of("2.2.0").reported.cooldown.value, Seconds(0.0));
        assert_eq!(of("1.20.5").reported.cooldown.value, Seconds(120.0));
        assert_eq!(of("2.2.0").reported.metric_refresh.value, Seconds(1.5));
        assert!(of("2.2.0").autoscaler);
    }
}
