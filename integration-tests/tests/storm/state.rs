//! Which topologies get only advice.

use anyhow::{Context, Result, ensure};
use integration_tests::{PATIENCE, has_docker_and_root, nth_change, says};
use proto_schemas::Stage;
use testbed::{Tidegate, eventually};

use crate::{BRISK, start};

const SMALL: &str = "workers=2 executors=2 rate=20";

/// It has a change that waits for the reason in `phrase`, and no change of it has been applied.
async fn only_advises(tidegate: &Tidegate, job: &str, phrase: &str) -> Result<()> {
    let waits = async || {
        let view = tidegate.json(&["explain", job]).await?;
        ensure!(view["waiting"]["kind"] == "obstacle", "{}", view["waiting"]);
        Ok(())
    };
    eventually(PATIENCE, waits).await?;
    says(tidegate, &["explain", job], &["proposed: ", phrase]).await?;
    let changes = tidegate.changes(job).await?;
    assert!(changes.iter().all(|it| matches!(it.stage, Stage::Proposed | Stage::Rejected)));
    Ok(())
}

#[tokio::test]
async fn a_topology_with_state_in_memory_or_no_ackers_is_never_moved() -> Result<()> {
    if !has_docker_and_root() {
        return Ok(());
    }
    let (storm, _) = start(2).await?;
    storm.submit("forgetful", &format!("kind=word-count state=memory {SMALL}")).await?;
    storm.submit("unacked", &format!("kind=sol ackers=0 {SMALL}")).await?;
    let tidegate = Tidegate::up(&storm.settings(BRISK), &["--mode", "auto"]).await?;
    only_advises(&tidegate, "forgetful", "the state of \"count\": it is in memory").await?;
    only_advises(&tidegate, "unacked", "could lose tuples").await?;
    let findings = ["topology.state.provider", "needs ackers", "problems found: 3"];
    says(&tidegate, &["doctor"], &findings).await.map(drop)
}

#[tokio::test]
async fn one_persistent_bolt_does_not_vouch_for_another() -> Result<()> {
    if !has_docker_and_root() {
        return Ok(());
    }
    let (storm, _) = start(2).await?;
    storm.submit_count("mixed", &format!("extra=tally {SMALL}")).await?;
    let tidegate = Tidegate::up(&storm.settings(BRISK), &["--mode", "auto"]).await?;
    only_advises(&tidegate, "mixed", "could lose the state of \"tally\"").await?;
    // "count" is persistent, and "split" is declared stateless.
    let findings = ["\"tally\"", "tidegate.stateless", "problems found: 1"];
    says(&tidegate, &["doctor"], &findings).await.map(drop)
}

#[tokio::test]
async fn a_topology_with_a_window_is_moved_only_if_it_is_declared_idempotent() -> Result<()> {
    if !has_docker_and_root() {
        return Ok(());
    }
    let (storm, _) = start(2).await?;
    let options = format!("kind=sol extra=window {SMALL}");
    storm.submit("windowed", &options).await?;
    storm.submit("idempotent", &format!("idempotent=yes {options}")).await?;
    let settings = storm.settings(&format!("drain = '3s'\n{BRISK}"));
    let tidegate = Tidegate::up(&settings, &["--mode", "auto"]).await?;
    nth_change(&tidegate, "idempotent", Stage::Verifying, 0).await.with_context(|| storm.logs())?;
    only_advises(&tidegate, "windowed", "Bolt \"window\" holds tuples in a window").await
}
