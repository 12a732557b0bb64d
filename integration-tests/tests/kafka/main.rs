//! Tiering on real Kafka brokers. Where a replica is, is read from the brokers' own folders.

mod access;
#[cfg(feature = "full")]
mod faults;
mod policies;
#[cfg(feature = "full")]
mod releases;

use anyhow::{Context, Result, ensure};
use integration_tests::PATIENCE;
use testbed::{Kafka, Tidegate, eventually};

/// The settings of the cluster "prod", with `lines` among them and this cap on each SSD.
fn settings(kafka: &Kafka, cap: &str, lines: &str) -> String {
    let label = |id| {
        let [ssd, hdd] = ["ssd", "hdd"].map(|name| kafka.dir(id, name));
        format!("{ssd:?} = {{ tier = 'ssd', cap = '{cap}' }}\n{hdd:?} = 'hdd'\n")
    };
    let labels: String = (1..=kafka.address.split(',').count()).map(label).collect();
    format!(
        "[kafka.prod]\nbrokers = '{}'\nperiod = '2s'\n{lines}\n[kafka.prod.dirs]\n{labels}",
        kafka.address
    )
}

#[cfg(feature = "full")]
async fn admin(kafka: &Kafka) -> Result<krafka::admin::AdminClient> {
    let connect = async || Ok(krafka::Kafka::builder(&kafka.address).connect().await?.admin());
    eventually(PATIENCE, connect).await
}

/// Each broker's partitions of "orders" on SSD. Fails while one is being copied.
fn on_ssd(kafka: &Kafka) -> Result<Vec<Vec<usize>>> {
    let of_broker = |id| {
        let [ssd, hdd] = ["ssd", "hdd"].map(|name| kafka.logs_in(id, name));
        let (ssd, hdd) = (ssd?, hdd?);
        ensure!(!ssd.iter().chain(&hdd).any(|it| it.ends_with("-future")), "{ssd:?} {hdd:?}");
        Ok(ssd.iter().filter_map(|name| name.strip_prefix("orders-")?.parse().ok()).collect())
    };
    (1..=kafka.address.split(',').count()).map(of_broker).collect()
}

/// Waits until the SSDs hold what `is_right` wants, and no change is open.
async fn settles(
    kafka: &Kafka,
    tidegate: &Tidegate,
    is_right: impl Fn(&[Vec<usize>]) -> bool,
) -> Result<()> {
    let look = async || {
        let status = tidegate.json(&["status"]).await?;
        let mut brokers = status["brokers"].as_array().into_iter().flatten();
        let (placed, idle) = (on_ssd(kafka)?, brokers.all(|it| it["change"].is_null()));
        ensure!(idle && is_right(&placed), "{placed:?}\n{}", tidegate.run(&["status"]).await?);
        Ok(())
    };
    eventually(2 * PATIENCE, look).await.with_context(|| tidegate.log())
}
