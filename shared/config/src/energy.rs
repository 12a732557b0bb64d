//! Where each host's watts come from, and what energy costs.

use std::collections::BTreeMap;
use std::path::PathBuf;

use proto_schemas::{Bytes, Cores, Watts};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::values::is_web_address;

/// Cloud Carbon Footprint's figures for AWS.
const WATTS_PER_VCPU: [f64; 2] = [0.74, 3.5];
const WATTS_PER_GB: f64 = 0.392;
const PUE: f64 = 1.135;

/// What [energy](energy.md) costs.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Energy {
    /// For cost, in any currency.
    pub price_per_kwh: Option<f64>,
    /// For carbon.
    pub grams_co2e_per_kwh: Option<f64>,
    /// The data centre's energy for each kWh of its machines.
    pub pue: f64,
    pub hosts: BTreeMap<String, Host>,
}

/// A [meter and a model](energy.md#watts). `NAME` is a host or `PREFIX*`, and the most specific entry wins.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Host {
    /// Watts at 0%, 10% and so on to 100% of CPU load.
    pub curve: Option<[f64; 11]>,
    /// `[IDLE, PEAK]` for each vCPU, in place of `curve`.
    pub watts_per_vcpu: Option<[f64; 2]>,
    /// The host's powercap folder, where the energy-accountant can read it.
    pub powercap: Option<PathBuf>,
    /// In place of `powercap`: the URL of an exporter, in which `{host}` stands for the host.
    pub prometheus: Option<String>,
}

/// Watts at 0%, 10% and so on to 100% of CPU load.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Curve(pub [f64; 11]);

impl Default for Energy {
    fn default() -> Self {
        Self { price_per_kwh: None, grams_co2e_per_kwh: None, pue: PUE, hosts: BTreeMap::new() }
    }
}

impl Energy {
    /// Of the machines' kWh, with the data centre's overhead.
    pub fn cost(&self, kwh: f64) -> Option<f64> {
        self.price_per_kwh.map(|price| kwh * self.pue * price)
    }

    /// The most specific entry wins.
    pub fn host(&self, host: &str) -> Option<&Host> {
        let covers =
            |key: &str| key.strip_suffix('*').map_or(key == host, |it| host.starts_with(it));
        let covering = self.hosts.iter().filter(|(key, _)| covers(key));
        covering.max_by_key(|(key, _)| (*key == host, key.len())).map(|(_, entry)| entry)
    }

    pub fn curve(&self, host: &str, cores: Cores, memory: Bytes) -> Curve {
        let entry = self.host(host);
        let [idle, peak] = entry.and_then(|it| it.watts_per_vcpu).unwrap_or(WATTS_PER_VCPU);
        let point = |at: usize| {
            cores.0 * (idle + (peak - idle) * at as f64 / 10.0)
                + memory.float() / 1e9 * WATTS_PER_GB
        };
        Curve(entry.and_then(|it| it.curve).unwrap_or_else(|| std::array::from_fn(point)))
    }

    pub(crate) fn check(&self) -> Result<(), String> {
        let plausible = |figure: &f64| (0.0..=1e6).contains(figure);
        crate::values::first_broken([
            (
                self.price_per_kwh.iter().chain(&self.grams_co2e_per_kwh).all(plausible),
                "a price or an intensity must be from 0 to 1e6",
            ),
            ((1.0..=10.0).contains(&self.pue), "pue must be from 1 to 10"),
        ])?;
        for (key, host) in &self.hosts {
            let rises =
                |watts: &[f64]| watts.iter().all(plausible) && watts.first() <= watts.last();
            let for_one = |url: &String| !key.ends_with('*') || url.contains("{host}");
            crate::values::first_broken([
                (
                    host.curve.is_none_or(|it| rises(&it)),
                    "`curve` must be watts from 0% to 100% load",
                ),
                (
                    host.watts_per_vcpu.is_none_or(|it| rises(&it)),
                    "`watts_per_vcpu` must be [IDLE, PEAK]",
                ),
                (
                    host.curve.is_none() || host.watts_per_vcpu.is_none(),
                    "give `curve` or `watts_per_vcpu`, not both",
                ),
                (
                    host.powercap.is_none() || host.prometheus.is_none(),
                    "give `powercap` or `prometheus`, not both",
                ),
                (
                    host.powercap.is_none() || !key.ends_with('*'),
                    "`powercap` measures one host, so name it in full",
                ),
                (
                    host.prometheus.as_deref().is_none_or(is_web_address),
                    "`prometheus` must be an http or https URL",
                ),
                (
                    host.prometheus.iter().all(for_one),
                    "`prometheus` needs {host} to measure several hosts",
                ),
            ])
            .map_err(|rule| format!("for the hosts {key:?}, {rule}"))?;
        }
        Ok(())
    }
}

impl Curve {
    pub fn base(self) -> Watts {
        Watts(self.0[0])
    }

    /// `load` is held from 0 to 1.
    pub fn at(self, load: f64) -> Watts {
        let position = if load > 0.0 { load.min(1.0) * 10.0 } else { 0.0 };
        let below = (position as usize).min(9);
        Watts(self.0[below] + (self.0[below + 1] - self.0[below]) * (position - below as f64))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_takes_its_own_curve_or_else_watts_for_each_vcpu_and_gigabyte() {
        let hosts = "[hosts]\n'db*' = { curve = [50, 90, 100, 110, 120, 130, 140, 150, 160, 170, 200] }\n\
                     db9 = { watts_per_vcpu = [1, 2] }";
        let energy: Energy = toml::from_str(hosts).unwrap();
        let watts =
            [("db1", 0.05), ("db1", 7.0), ("db9", 0.5), ("web", 1.0)].map(|(host, load)| {
                energy.curve(host, Cores(4.0), Bytes(10_000_000_000)).at(load).to_string()
            });
        assert_eq!(watts, ["70.0 W", "200.0 W", "9.9 W", "17.9 W"]);
    }
}
