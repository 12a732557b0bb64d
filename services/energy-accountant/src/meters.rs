//! Reading watts from Linux powercap, or from the Prometheus endpoint of an exporter.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use config::{Energy, Host};
use prometheus_parse::{Sample, Scrape, Value};
use proto_schemas::{NodeSnapshot, Seconds, Time, Watts};

/// A counter could wrap twice in longer.
const LONGEST_SPAN: Seconds = Seconds(120.0);
const MOST_BYTES: usize = 16 << 20;
/// No one machine draws more.
const MOST_WATTS: f64 = 50_000.0;
/// Counters of joules, best first. Those in one group add up.
const COUNTERS: [&[&str]; 4] = [
    &["kepler_node_platform_joules_total"],
    &["kepler_node_package_joules_total", "kepler_node_dram_joules_total"],
    &["kepler_node_cpu_joules_total"],
    &["node_rapl_package_joules_total", "node_rapl_dram_joules_total"],
];
const GAUGE: &str = "scaph_host_power_microwatts";

#[derive(Debug, PartialEq)]
enum Reading {
    Watts(f64),
    /// For each zone, its joules and where they wrap.
    Joules(BTreeMap<String, (f64, Option<f64>)>),
}

pub struct Meters {
    http: reqwest::Client,
    /// By cluster and host.
    last: HashMap<(String, String), (Time, Result<Reading, String>)>,
}

impl Meters {
    pub fn new(settings: &Energy) -> Result<Self> {
        let mut http = reqwest::Client::builder().timeout(Duration::from_secs(2));
        if !settings.hosts.values().flat_map(|it| &it.prometheus).any(|it| it.starts_with("https"))
        {
            // Spares loading the system's roots, which a small image may not have.
            http = http.tls_certs_only([]);
        }
        Ok(Self { http: http.build()?, last: HashMap::new() })
    }

    /// Reloaded settings may name the first meter that needs the system's roots.
    pub fn follow(&mut self, settings: &Energy) -> Result<()> {
        self.http = Self::new(settings)?.http;
        Ok(())
    }

    /// By host. A host is missing until its meter has given two readings in a row, with no reset between.
    pub async fn read(
        &mut self,
        settings: &Energy,
        cluster: &NodeSnapshot,
    ) -> BTreeMap<String, Watts> {
        let hosts: BTreeSet<_> = cluster.nodes.iter().map(|node| node.host.clone()).collect();
        let http = &self.http;
        let take = |host: String| async move {
            let reading = read_meter(http, settings.host(&host)?, &host).await?;
            Some((host, Time::now(), reading.map_err(|error| format!("{error:#}"))))
        };
        let mut watts = BTreeMap::new();
        for (host, at, reading) in
            futures::future::join_all(hosts.into_iter().map(take)).await.into_iter().flatten()
        {
            let key = (cluster.cluster.clone(), host.clone());
            match (self.last.get(&key), &reading) {
                (Some((then, Ok(before))), Ok(now)) => {
                    watts.extend(power(before, now, at - *then).map(|it| (host, it)))
                }
                (Some((_, Err(known))), Err(error)) if known == error => {}
                (_, Err(error)) => tracing::warn!(
                    "the power of {host} is modelled, since its meter fails: {error}"
                ),
                _ => {}
            }
            self.last.insert(key, (at, reading));
        }
        watts
    }

    pub fn forget_old(&mut self, now: Time) {
        self.last.retain(|_, (at, _)| now - *at < LONGEST_SPAN);
    }
}

/// `None` if the host has no meter.
async fn read_meter(http: &reqwest::Client, entry: &Host, host: &str) -> Option<Result<Reading>> {
    if let Some(folder) = &entry.powercap {
        return Some(powercap(folder).with_context(|| format!("cannot read {}", folder.display())));
    }
    let url = entry.prometheus.as_ref()?;
    let scrape = async {
        // The engine names the host, and must not be able to rewrite the rest of the URL.
        let plain = host.chars().all(|c| c.is_ascii_alphanumeric() || ".-_[]:".contains(c));
        ensure!(plain || !url.contains("{host}"), "its name cannot be put in a URL");
        // The URL may hold a password.
        let sent =
            http.get(url.replace("{host}", host)).send().await.and_then(|it| it.error_for_status());
        let (mut response, mut body) = (sent.map_err(reqwest::Error::without_url)?, Vec::new());
        while let Some(chunk) = response.chunk().await.map_err(reqwest::Error::without_url)? {
            body.extend(chunk);
            ensure!(body.len() <= MOST_BYTES, "its reply is over 16 MiB");
        }
        exported(&String::from_utf8_lossy(&body))
    };
    Some(scrape.await)
}

/// Packages and memory. The other zones are parts of those, or repeat them.
fn powercap(folder: &Path) -> Result<Reading> {
    let mut zones = BTreeMap::new();
    for entry in folder.read_dir()?.flatten() {
        let (zone, path) = (entry.file_name().to_string_lossy().into_owned(), entry.path());
        let text = |file: &str| std::fs::read_to_string(path.join(file));
        if zone.starts_with("intel-rapl:")
            && ["package", "dram"]
                .iter()
                .any(|it| text("name").is_ok_and(|name| name.starts_with(it)))
        {
            let joules = |file| anyhow::Ok(text(file)?.trim().parse::<u64>()? as f64 / 1e6);
            zones.insert(zone, (joules("energy_uj")?, Some(joules("max_energy_range_uj")?)));
        }
    }
    ensure!(!zones.is_empty(), "it has no RAPL package");
    Ok(Reading::Joules(zones))
}

fn exported(text: &str) -> Result<Reading> {
    let is_wanted = |line: &&str| {
        line.starts_with(GAUGE) || COUNTERS.concat().iter().any(|it| line.starts_with(it))
    };
    let samples =
        Scrape::parse(text.lines().filter(is_wanted).map(|line| Ok(line.to_owned())))?.samples;
    let value = |sample: &Sample| match sample.value {
        Value::Untyped(value) | Value::Counter(value) | Value::Gauge(value) => Some(value),
        _ => None,
    };
    // Kepler also exports estimates, and zones that lie within the package.
    let is_a_meter = |sample: &&Sample| {
        !sample
            .labels
            .get("source")
            .is_some_and(|it| it.contains("model") || it.contains("estimat") || it == "none")
            && sample.labels.get("zone").is_none_or(|it| ["package", "dram"].contains(&it))
    };
    for group in COUNTERS {
        let own =
            samples.iter().filter(is_a_meter).filter(|it| group.contains(&it.metric.as_str()));
        let zone =
            |it: &Sample| format!("{}{:?}", it.metric, BTreeMap::from_iter(it.labels.iter()));
        let zones: BTreeMap<_, _> =
            own.filter_map(|it| Some((zone(it), (value(it)?, None)))).collect();
        if zones.values().any(|(joules, _)| *joules > 0.0) {
            return Ok(Reading::Joules(zones));
        }
    }
    let gauge = samples.iter().find(|it| it.metric == GAUGE).and_then(value);
    gauge
        .map(|it| Reading::Watts(it / 1e6))
        .context("it exports no measured power of Kepler, Scaphandre or node_exporter")
}

fn power(before: &Reading, now: &Reading, span: Seconds) -> Option<Watts> {
    let watts = match (before, now) {
        (Reading::Watts(before), Reading::Watts(now)) => (before + now) / 2.0,
        (Reading::Joules(before), Reading::Joules(now)) if before.keys().eq(now.keys()) => {
            // A counter with no range that goes back has been reset, by an unknown amount.
            let gained = |((old, _), (new, range)): (&(f64, _), &(f64, Option<f64>))| {
                if new >= old { Some(new - old) } else { range.map(|range| range - old + new) }
            };
            before.values().zip(now.values()).map(gained).sum::<Option<f64>>()? / span.0
        }
        _ => return None,
    };
    (watts > 0.0 && watts < MOST_WATTS && span <= LONGEST_SPAN).then_some(Watts(watts))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_powercap_counter_that_wraps_has_used_200_joules_and_its_cores_are_not_added() {
        let folder = tempfile::tempdir().unwrap();
        let [before, after] = ["262000000000\n", "56671150\n"].map(|energy| {
            for (zone, name) in [
                ("intel-rapl:0", "package-0\n"),
                ("intel-rapl:0:0", "core\n"),
                ("intel-rapl-mmio:0", "package-0\n"),
            ] {
                std::fs::create_dir_all(folder.path().join(zone)).unwrap();
                for (file, text) in [
                    ("name", name),
                    ("energy_uj", energy),
                    ("max_energy_range_uj", "262143328850\n"),
                ] {
                    std::fs::write(folder.path().join(zone).join(file), text).unwrap();
                }
            }
            powercap(folder.path()).unwrap()
        });
        assert!((power(&before, &after, Seconds(1.0)).unwrap().0 - 200.0).abs() < 1e-6);
    }

    #[test]
    fn each_exporter_is_read_and_an_estimate_or_a_reset_is_not_taken_for_a_measurement() {
        let watts = |text: &str, values: [&str; 2]| {
            let [before, after] = values.map(|value| exported(&text.replace('@', value)).ok());
            power(&before?, &after?, Seconds(10.0)).map(|it| it.0)
        };
        let rapl = "# TYPE x counter\nnode_rapl_package_joules_total{index=\"0\"} @\nnode_rapl_core_joules_total{index=\"0\"} @\nnode_rapl_dram_joules_total{index=\"0\"} @";
        let kepler = "kepler_node_cpu_joules_total{zone=\"package\"} @\nkepler_node_cpu_joules_total{zone=\"core\"} @";
        assert_eq!(watts(rapl, ["1000", "1.5e3"]), Some(100.0));
        assert_eq!(watts(kepler, ["1000", "1500"]), Some(50.0));
        assert_eq!(watts("scaph_host_power_microwatts @", ["60000000", "80000000"]), Some(70.0));
        assert_eq!(watts(rapl, ["1000", "5"]), None);
        assert_eq!(
            watts(
                "kepler_node_platform_joules_total{source=\"trained_power_model\"} @",
                ["1", "900"]
            ),
            None
        );
    }
}
