//! Lag where a source's own metrics do not show it.

use anyhow::Result;
#[cfg(feature = "full")]
use proto_schemas::Cause;
use proto_schemas::{Diagnosis, LagEvidence, Load, Seconds, Time};
use testbed::{Flink, Kafka, Setup, Submitted, Tidegate, Workload};
use wording::Wording;

use crate::{BRISK, diagnosed, says};

/// An advising Tidegate, and the job "orders". One reader takes all eight partitions, and does 200
/// records a second.
async fn on_kafka(feed: &str, schedule: &str) -> Result<(Kafka, Flink, Tidegate, Submitted)> {
    let (mut kafka, flink) = futures::try_join!(Kafka::for_a_job(), Flink::start(Setup::tuned()))?;
    let tidegate = Tidegate::up(BRISK, &["--flink", &flink.url, "--kafka", &kafka.address]).await?;
    let workload = Workload::from_kafka(schedule, &kafka).with("feed", feed).with("enrich-ms", 5);
    let workload = workload.with("count-ms", 0).with("chain", true).with("parallelism", "1,1,1,1");
    let job = workload.with("checkpoint-seconds", 3).submit(&flink).await?;
    kafka.feed(&job)?;
    Ok((kafka, flink, tidegate, job))
}

fn has_load(wanted: impl Fn(Time, &Load) -> bool) -> impl Fn(&Diagnosis) -> bool {
    move |diagnosis| diagnosis.load.as_ref().is_some_and(|load| wanted(diagnosis.at, load))
}

/// Asserts that a backlog and its lag agree with the records that the job has not yet counted.
fn assert_true(load: &Load, arrived: f64, done: usize, rate: f64) {
    let (backlog, waiting) = (load.backlog.unwrap() as f64, arrived - done as f64);
    assert!((backlog - waiting).abs() < 0.15 * waiting + 2.0 * rate, "{backlog} for {waiting}");
    assert!(load.lag.unwrap().0 > 0.8 * waiting / rate, "{:?} for {waiting}", load.lag);
}

#[tokio::test]
async fn with_the_brokers_a_prefetched_backlog_is_seen_and_without_them_it_is_estimated()
-> Result<()> {
    let (mut kafka, flink, tidegate, job) = on_kafka("plain", "600:3600").await?;
    let late = has_load(|at, load| at > job.starts + Seconds(30.0) && load.backlog > Some(0));
    let diagnosis = diagnosed(&tidegate, "orders", late).await?;
    let (done, load) = (job.logged("receipts")?.len(), diagnosis.load.unwrap());
    assert_true(&load, 600.0 * (diagnosis.at - job.starts).0, done, 600.0);
    says(&tidegate, &["explain", "orders"], &["is measured", "partitions"]).await?;

    kafka.kill(1).await?;
    let falls_back = has_load(|_, load| {
        matches!(
            load.operators[0].lag_evidence,
            Some(LagEvidence::KafkaMetrics { broker_error: Some(_), .. })
        )
    });
    assert!(
        diagnosed(&tidegate, "orders", falls_back).await?.load.unwrap().lag > Some(Seconds(10.0))
    );
    flink.stop().await
}

#[cfg(feature = "full")]
#[tokio::test]
async fn markers_and_aborted_records_are_neither_arrivals_nor_lag() -> Result<()> {
    let (_kafka, flink, tidegate, job) = on_kafka("gappy", "100:40").await?;
    let mut rates = Vec::new();
    let mut seen_to = job.starts + Seconds(20.0);
    while seen_to < job.ends - Seconds(8.0) {
        let diagnosis = diagnosed(&tidegate, "orders", has_load(|at, _| at > seen_to)).await?;
        rates.extend((diagnosis.at < job.ends).then(|| diagnosis.load.unwrap().arrival.0));
        seen_to = diagnosis.at;
    }
    let mean = rates.iter().sum::<f64>() / rates.len() as f64;
    assert!((70.0..130.0).contains(&mean), "the offsets grow by 230 a second: {rates:?}");
    let idle = has_load(|at, _| at > job.ends + Seconds(15.0));
    let diagnosis = diagnosed(&tidegate, "orders", idle).await?;
    let load = diagnosis.load.unwrap();
    assert_eq!(
        (diagnosis.cause, load.backlog, load.lag),
        (Cause::Healthy, Some(0), Some(Seconds::ZERO))
    );
    flink.stop().await
}

#[cfg(feature = "full")]
#[tokio::test]
async fn a_stuck_partition_is_seen_while_its_reader_reads_the_others() -> Result<()> {
    let (_kafka, flink, tidegate, job) = on_kafka("stuck", "140:3600").await?;
    let without_brokers = Tidegate::up(BRISK, &["--flink", &flink.url]).await?;
    for it in [&tidegate, &without_brokers] {
        diagnosed(it, "orders", has_load(|_, load| load.throughput.0 > 100.0)).await?;
    }
    job.mark("stuck", true)?;
    says(&without_brokers, &["explain", "orders"], &["read nothing of orders-0"]).await?;
    says(
        &tidegate,
        &["explain", "orders"],
        &[": stuck partition", "does not read orders-0", "transaction open"],
    )
    .await?;
    job.mark("stuck", false)?;
    says(&tidegate, &["explain", "orders"], &[": healthy"]).await?;
    flink.stop().await
}

#[cfg(feature = "full")]
#[tokio::test]
async fn the_queue_behind_a_vertex_with_several_outputs_is_lag() -> Result<()> {
    for major in [2, 1] {
        let (flink, tidegate) =
            crate::in_auto_mode(major, &format!("{BRISK}max_parallelism = 1")).await?;
        let both = Workload::awkward("fan-out", "200:3600").submit(&flink).await?;
        let side =
            Workload::awkward("side-output", "600:3600").with("one-in", 3).submit(&flink).await?;
        for (name, job, in_source_records) in [("fan-out", both, 1.0), ("side-output", side, 3.0)] {
            let late =
                has_load(|at, load| at > job.starts + Seconds(30.0) && load.backlog > Some(0));
            let diagnosis = diagnosed(&tidegate, name, late).await?;
            assert!(
                matches!(diagnosis.cause, Cause::ShortOfCapacity { .. }),
                "{name}: {}",
                diagnosis.cause.text()
            );
            let done = job.logged("results")?.len() as f64 * in_source_records;
            let rate = 200.0 * in_source_records;
            assert_true(
                &diagnosis.load.unwrap(),
                rate * (diagnosis.at - job.starts).0,
                done as usize,
                rate,
            );
        }
        flink.stop().await?;
    }
    Ok(())
}

#[cfg(feature = "full")]
#[tokio::test]
async fn watermarks_date_the_queue_before_a_vertex_with_two_inputs() -> Result<()> {
    for major in [2, 1] {
        let (flink, tidegate) =
            crate::in_auto_mode(major, &format!("{BRISK}max_parallelism = 1")).await?;
        let job = Workload::awkward("stalled-watermark", "200:3600").submit(&flink).await?;
        let late = has_load(|at, load| at > job.starts + Seconds(30.0) && load.queued > 0);
        let diagnosis = diagnosed(&tidegate, "stalled-watermark", late).await?;
        // Each order's result waits for the watermarks of both inputs.
        let truth = (diagnosis.at - job.starts).0 - job.logged("results")?.len() as f64 / 200.0;
        let lag = diagnosis.load.unwrap().lag.unwrap().0;
        assert!(truth > 10.0 && (lag - truth).abs() < 0.15 * truth + 2.0, "{lag} for {truth}");
        flink.stop().await?;
    }
    Ok(())
}

#[cfg(feature = "full")]
#[tokio::test]
async fn a_standby_job_managers_old_metrics_are_never_taken_for_the_present() -> Result<()> {
    let setup = Setup::stock().with(&["metrics.fetcher.update-interval: 2s"]);
    let (flink, standby) = Flink::with_standby(setup).await?;
    let proxy = crate::proxy::Proxy::start(&flink.url).await?;
    let tidegate = Tidegate::up(BRISK, &["--flink", &proxy.url]).await?;
    let job = Workload::awkward("plain", "20:25,80:3600").submit(&flink).await?;
    // The standby's copy is from the time of the lower rate.
    diagnosed(&tidegate, "plain", has_load(|_, load| load.arrival.0 > 0.0)).await?;
    proxy.with(|state| state.diverted_to = Some(standby.url.clone()));
    diagnosed(&tidegate, "plain", has_load(|at, _| at > job.starts + Seconds(10.0))).await?;
    proxy.with(|state| state.diverted_to = None);

    let mut seen_to = job.starts + Seconds(40.0);
    for turn in 0..12 {
        let diagnosis = diagnosed(&tidegate, "plain", has_load(|at, _| at > seen_to)).await?;
        let load = diagnosis.load.unwrap();
        assert!((65.0..95.0).contains(&load.arrival.0), "{} over {}", load.arrival, load.window);
        seen_to = diagnosis.at;
        proxy.with(|state| state.diverted_to = (turn % 4 < 2).then(|| standby.url.clone()));
    }
    flink.stop().await
}
