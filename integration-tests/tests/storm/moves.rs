//! A move is exact, or does not happen, and the input resumes either way.

use std::collections::BTreeSet;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use integration_tests::{PATIENCE, has_docker_and_root, nth_change};
use proto_schemas::{Reason, Rebalance, Stage, Worker};
use service_kit::bus::Bus;
use storm::Reading;
use testbed::{Storm, Tidegate, docker, eventually};

use crate::{BRISK, placing, start, steady};

const WORDS: &str = "message-bytes=200";

/// Waits for more acknowledgements than the spouts may have pending, which takes new input.
async fn input_flows(storm: &Storm) -> Result<()> {
    let acknowledged = || storm.acknowledged("words").map_or(0.0, |it| it.0);
    let before = acknowledged();
    let flows = async || {
        ensure!(acknowledged() > before + 1000.0, "the input has not resumed");
        Ok(())
    };
    eventually(PATIENCE, flows).await.with_context(|| storm.logs())
}

async fn input_pauses(storm: &Storm) -> Result<()> {
    let paused = async || storm.is_paused("words")?.then_some(()).context("no spout is paused");
    eventually(PATIENCE, paused).await.with_context(|| storm.logs())
}

/// The ids of the workers' processes, once they all run.
async fn processes(storm: &Storm, bus: &Bus) -> Result<BTreeSet<i64>> {
    let count = steady(storm, bus).await?.1.len();
    let all = async || {
        let workers = Reading::take(bus, "prod").await?.workers;
        ensure!(workers.len() == count, "{} workers answer", workers.len());
        Ok(workers.iter().map(|it| it.id).collect())
    };
    eventually(PATIENCE, all).await
}

async fn ask(bus: &Bus, request: &Rebalance) -> Result<()> {
    let taken = async || {
        let reply = bus.rebalance("prod", request).await?;
        ensure!(reply.error.is_none(), "{reply:?}");
        Ok(())
    };
    eventually(PATIENCE, taken).await
}

/// Each of the first `count` workers goes to the node of the next of them.
fn rotated(mut workers: Vec<Worker>, count: usize) -> Vec<Worker> {
    let nodes: Vec<_> = workers[..count].iter().map(|it| it.node.clone()).collect();
    for (at, worker) in workers[..count].iter_mut().enumerate() {
        worker.node = nodes[(at + 1) % count].clone();
    }
    workers.sort();
    workers
}

#[tokio::test]
async fn ten_moves_of_a_stateful_word_count_under_load_leave_every_count_exact() -> Result<()> {
    if !has_docker_and_root() {
        return Ok(());
    }
    let (storm, bus) = start(3).await?;
    // The spouts send as fast as they are acknowledged, so each move finds tuples in flight.
    storm
        .submit_count("words", &format!("workers=3 executors=2 tasks=4 pending=300 {WORDS}"))
        .await?;
    for number in 0..10 {
        input_flows(&storm).await?;
        let (before, (topology, mut workers)) =
            (processes(&storm, &bus).await?, steady(&storm, &bus).await?);
        // The checkpoint spout has task 1. Its worker comes last, and then first.
        workers.sort_by_key(|it| it.tasks.contains(&1) == (number % 2 == 0));
        let (request, survivors) = match number {
            0 | 5 => {
                let executors = [("count".into(), if number == 0 { 4 } else { 3 })].into();
                (Rebalance { executors, ..placing(&topology, Vec::new()) }, None)
            }
            1 | 8 => (placing(&topology, rotated(workers, 3)), Some(0)),
            _ => (placing(&topology, rotated(workers, 2)), Some(1)),
        };
        let began = Instant::now();
        ask(&bus, &request).await?;
        let after = processes(&storm, &bus).await?;
        let (took, kept) = (began.elapsed().as_secs(), before.intersection(&after).count());
        let reading = Reading::take(&bus, "prod").await?;
        let moved = reading.topology(&topology).context("it has ended")?;
        match survivors {
            Some(survivors) => {
                assert_eq!(
                    (moved.workers(), kept),
                    (request.workers, survivors),
                    "{}",
                    storm.logs()
                )
            }
            None => assert_eq!(moved.deployment().running["count"], request.executors["count"]),
        }
        println!("move {number} took {took} s, and restarted {} of 3 workers", 3 - kept);
    }
    input_flows(&storm).await?;
    let audit = storm.audit("words", &format!("audit=now {WORDS}")).await?;
    println!("{audit:?}");
    assert!(audit.is_exact(), "{}", storm.logs());
    Ok(())
}

/// A word count on two workers, whose checkpoints never complete while its spout is paused.
async fn stalling() -> Result<(Storm, Bus)> {
    let (storm, bus) = start(2).await?;
    let options = format!("workers=2 executors=2 spouts=1 rate=100 pending=500 {WORDS}");
    storm.submit_count("words", &options).await?;
    storm.set("words", "stall", "paused")?;
    input_flows(&storm).await?;
    Ok((storm, bus))
}

#[tokio::test]
async fn a_move_whose_drain_or_checkpoint_does_not_complete_is_called_off_even_if_tidegate_dies()
-> Result<()> {
    if !has_docker_and_root() {
        return Ok(());
    }
    let (storm, bus) = stalling().await?;
    let (before, (topology, workers)) =
        (processes(&storm, &bus).await?, steady(&storm, &bus).await?);

    // Without checkpoints, a stateful bolt acknowledges nothing.
    storm.set("words", "stall", "always")?;
    let backed_up = async || {
        let reading = Reading::take(&bus, "prod").await?;
        let mut tasks = reading.workers.iter().flat_map(|it| &it.tasks);
        ensure!(tasks.any(|it| it.backlog.is_some() && it.emitted >= it.acked + 500));
        Ok(())
    };
    eventually(PATIENCE, backed_up).await?;
    let request = Rebalance { drain_s: 5, ..placing(&topology, rotated(workers, 2)) };
    ask(&bus, &request).await?;
    steady(&storm, &bus).await?;
    storm.set("words", "stall", "paused")?;
    let reply = bus.rebalance("prod", &request).await?;
    let why = "spout \"messages\" has unacknowledged tuples";
    assert!(reply.refused && reply.error.as_ref().is_some_and(|it| it.contains(why)), "{reply:?}");
    input_flows(&storm).await?;

    let fixed = "[jobs.words]\noperators = { split.exclude = true, count.exclude = true }";
    let settings = storm.settings(&format!("drain = '15s'\n{BRISK}{fixed}"));
    let mut tidegate = Tidegate::up(&settings, &["--mode", "auto"]).await?;
    input_pauses(&storm).await.with_context(|| tidegate.log())?;
    tidegate.kill().await?;
    input_flows(&storm).await?;
    tidegate.start(&["--mode", "auto"]).await?;
    let reason = nth_change(&tidegate, "words", Stage::Failed, 0).await?.reason;
    assert!(
        matches!(&reason, Some(Reason::EngineRefused { error }) if error.contains("no checkpoint")),
        "{reason:?}"
    );
    tidegate.stop().await?;

    assert_eq!(processes(&storm, &bus).await?, before);
    let audit = storm.audit("words", &format!("audit=now {WORDS}")).await?;
    assert!(audit.is_exact(), "{audit:?}");
    Ok(())
}

#[tokio::test]
async fn the_input_resumes_while_the_bus_or_nimbus_that_died_in_a_move_is_still_dead() -> Result<()>
{
    if !has_docker_and_root() {
        return Ok(());
    }
    let (mut storm, bus) = stalling().await?;
    let (before, (topology, workers)) =
        (processes(&storm, &bus).await?, steady(&storm, &bus).await?);
    let request = Rebalance { drain_s: 20, ..placing(&topology, rotated(workers, 2)) };
    let nimbus = storm.nimbus.clone();
    let switch_nimbus = |verb| docker::run(&["docker", verb, &nimbus]);

    ask(&bus, &request).await?;
    input_pauses(&storm).await?;
    storm.kill_bus().await?;
    input_flows(&storm).await?;
    storm.restart_bus()?;
    assert_eq!(processes(&storm, &bus).await?, before);

    ask(&bus, &request).await?;
    input_pauses(&storm).await?;
    switch_nimbus("kill")?;
    input_flows(&storm).await?;
    switch_nimbus("start")?;
    assert_eq!(processes(&storm, &bus).await?, before);
    assert!(storm.overcounted("words")? <= 0);

    // Now Nimbus dies while the new workers start, which begin with their spouts paused.
    storm.set("words", "stall", "never")?;
    ask(&bus, &request).await?;
    let restarted = async || {
        let workers = bus.survey_workers("prod", 2).await?;
        ensure!(workers.iter().any(|it| !before.contains(&it.id)), "no worker is new");
        Ok(())
    };
    eventually(PATIENCE, restarted).await.with_context(|| storm.logs())?;
    switch_nimbus("kill")?;
    input_flows(&storm).await?;
    switch_nimbus("start")?;
    assert_eq!(steady(&storm, &bus).await?.1, request.workers);
    let audit = storm.audit("words", &format!("audit=now {WORDS}")).await?;
    println!("{audit:?}");
    assert_eq!((audit.unseen, audit.undercounted), (0, 0));
    Ok(())
}
