//! A thousand jobs. The test plays the collector, since no Flink here could run them.

use std::time::Duration;

use anyhow::{Result, ensure};
use integration_tests::PATIENCE;
use integration_tests::browser::Browser;
use integration_tests::stack::get;
use proto_schemas::*;
use service_kit::bus::Bus;
use service_kit::local_nats::LocalNats;
use testbed::{Tidegate, eventually};

use crate::http;

const AWKWARD: &str = r#"a "quoted" \ name"#;
const LATE: usize = 777;

async fn publish(bus: &Bus) -> Result<()> {
    let (at, period) = (Time::now(), Seconds(100.0));
    let name = |number| if number == LATE { AWKWARD.into() } else { format!("job-{number}") };
    for number in 0..1000 {
        let lag = Some(Seconds(if number == LATE { 90.0 } else { 1.0 }));
        let diagnosis = Diagnosis {
            target: Target::new("prod", name(number)),
            at,
            period,
            objective: Seconds(60.0),
            job: Job::default(),
            cause: Cause::Healthy,
            triggers: Vec::new(),
            load: Some(Load { lag, ..Load::default() }),
            other_causes: Vec::new(),
        };
        bus.publish(&diagnosis).await?;
    }
    let listing = |number| Listing {
        name: name(number),
        run_id: String::new(),
        namesake: false,
        ended: None,
    };
    let jobs = (0..1000).map(listing).collect();
    let cluster = "prod".into();
    bus.publish(&ClusterSnapshot {
        cluster,
        at,
        period,
        error: None,
        settings: None,
        slots: None,
        jobs,
        brokers: None,
        error_since: None,
    })
    .await
}

#[tokio::test]
async fn the_one_late_job_of_a_thousand_comes_first_and_either_replica_has_every_jobs_past()
-> Result<()> {
    let mut tidegate = Tidegate::new("")?;
    let _nats = LocalNats::start(tidegate.folder()).await?;
    let bus =
        Bus::connect(&LocalNats::address(tidegate.folder())?, Duration::from_secs(30)).await?;
    tidegate.spawn(&["serve", "console"])?;
    let console = tidegate.console().await?;
    tidegate.spawn(&["serve", "console"])?;
    let recorded = async || {
        ensure!(tidegate.console().await? != console, "the second has not started");
        publish(&bus).await?;
        for number in 0..20 {
            let key = Target::new("prod", format!("job-{number}")).key();
            let job = get(&format!("{console}/api/jobs/{key}")).await?;
            ensure!(job["samples"][0]["lag"] == 1.0, "{job}");
        }
        Ok(())
    };
    eventually(PATIENCE, recorded).await?;

    let metrics = http().get(format!("{console}/metrics")).send().await?.text().await?;
    let escaped = r#"tidegate_job_lag_seconds{cluster="prod",target="a \"quoted\" \\ name"} 90"#;
    assert!(metrics.lines().any(|line| line == escaped));

    let Some(browser) = Browser::open_or_skip(&console).await? else { return Ok(()) };
    browser.shows(&["1,000 targets", "1–50 of 1,000", "Not running: metrics-collector"]).await?;
    let first = browser.evaluate("document.querySelector('tbody tr').innerText").await?;
    assert!(
        first.as_str().is_some_and(|it| it.contains("Late") && it.contains(AWKWARD)),
        "{first}"
    );
    browser.press("Target").await?;
    browser.press("Next").await?;
    browser.shows(&["51–100 of 1,000", "job-49 ", "job-98 "]).await?;
    browser.enter("job-998").await?;
    assert!(!browser.shows(&["job-998"]).await?.contains(" of 1,000"));
    Ok(browser.client.close().await?)
}
