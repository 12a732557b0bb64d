//! The compose stack under faults.

use anyhow::{Context, Result, ensure};
use integration_tests::faults::{Fault, RESTLESS, Saboteur};
use integration_tests::proxy::Moment;
use integration_tests::stack::{JOB, Plan, Stack, docker};
use integration_tests::witness::Witness;
use integration_tests::{PATIENCE, nth_change};
use proto_schemas::{Origin, Stage};
use reqwest::Method;
use testbed::eventually;

const CONTROLLER: &str = "reconfig-controller";
/// The bound keeps a growing backlog from superseding the proposal.
const ONE_CHANGE: &str =
    "mode = 'approve'\nlag_objective = '6s'\nverify_for = '20s'\nmax_parallelism = 4";
const OVERLOADED: &str = "--schedule 130:3600 --enrich-ms 20 --count-ms 0.2 --checkpoint-seconds 5";

async fn kill_controller(stack: &Stack) -> Result<()> {
    stack.crash(&stack.owner(CONTROLLER).await?).await
}

/// Kills the only controller at each step up to verification, and returns the change's id.
async fn kill_at_each_step(stack: &Stack) -> Result<String> {
    let id = nth_change(&stack.cli, JOB, Stage::Proposed, 0).await?.id;
    kill_controller(stack).await?;
    eventually(PATIENCE, || stack.cli.run(&["pause"])).await?;
    let approve = ["approve", &id];
    eventually(PATIENCE, || stack.cli.run(&approve)).await?;
    kill_controller(stack).await?;

    let unsent = stack.proxy.intercept(Method::PUT, Moment::Before);
    eventually(PATIENCE, || stack.cli.run(&["resume"])).await?;
    let unsent = unsent.await;
    let unanswered = stack.proxy.intercept(Method::PUT, Moment::After);
    kill_controller(stack).await?;
    drop(unsent);
    let unanswered = unanswered.await;
    kill_controller(stack).await?;
    drop(unanswered);

    nth_change(&stack.cli, JOB, Stage::Verifying, 0).await?;
    kill_controller(stack).await?;
    Ok(id)
}

#[tokio::test]
async fn a_change_is_finished_once_when_the_controller_is_killed_at_each_step() -> Result<()> {
    let plan = Plan { policy: ONE_CHANGE, load: OVERLOADED, replicas: 1, ..RESTLESS };
    let Some(stack) = Stack::start_or_skip(plan).await? else { return Ok(()) };
    let witness = Witness::of(&stack).await?;
    let id = kill_at_each_step(&stack).await?;
    assert_eq!(nth_change(&stack.cli, JOB, Stage::Done, 0).await?.id, id);
    let account = witness.check(&stack).await?;
    assert_eq!((account.changes, account.resizes, stack.audit().await?.restarts), (1, 1, 1));
    stack.stop().await
}

#[tokio::test]
async fn a_useless_change_is_undone_once_when_the_controller_is_killed_at_each_step() -> Result<()>
{
    let load =
        "--schedule 75:3600 --enrich-ms 20 --count-ms 0.2 --checkpoint-seconds 5 --shared-limit 55";
    let Some(stack) =
        Stack::start_or_skip(Plan { policy: ONE_CHANGE, load, replicas: 1, ..RESTLESS }).await?
    else {
        return Ok(());
    };
    let witness = Witness::of(&stack).await?;
    let id = kill_at_each_step(&stack).await?;
    for moment in [Moment::Before, Moment::After] {
        let _held = stack.proxy.intercept(Method::PUT, moment).await;
        kill_controller(&stack).await?;
    }
    assert_eq!(nth_change(&stack.cli, JOB, Stage::RolledBack, 0).await?.id, id);
    assert_eq!(stack.sizes().await?, [[1, 2, 1, 1]; 2]);
    let account = witness.check(&stack).await?;
    assert_eq!((account.changes, account.resizes, stack.audit().await?.restarts), (1, 2, 2));
    stack.stop().await
}

#[tokio::test]
async fn a_replica_that_is_paused_past_its_ttl_leaves_no_stale_change_in_effect() -> Result<()> {
    let Some(stack) =
        Stack::start_or_skip(Plan { policy: ONE_CHANGE, load: OVERLOADED, ..RESTLESS }).await?
    else {
        return Ok(());
    };
    let witness = Witness::of(&stack).await?;
    let id = nth_change(&stack.cli, JOB, Stage::Proposed, 0).await?.id;
    let (sleeper, stale_request) =
        (stack.owner(CONTROLLER).await?, stack.proxy.intercept(Method::PUT, Moment::Before));
    let approve = ["approve", &id];
    eventually(PATIENCE, || stack.cli.run(&approve)).await?;
    let stale_request = stale_request.await;
    docker(&["pause", &sleeper]).await?;

    // The other replica finishes the change, and the user then takes it back.
    nth_change(&stack.cli, JOB, Stage::Verifying, 0).await?;
    stack.cli.run(&["revert", &id]).await?;
    nth_change(&stack.cli, JOB, Stage::Verifying, 1).await?;
    stale_request.let_through();
    docker(&["unpause", &sleeper]).await?;

    let repaired = async || {
        let changes = stack.cli.changes(JOB).await?;
        ensure!(
            changes
                .iter()
                .any(|change| change.origin == Origin::Repair && change.stage == Stage::Done),
            "{changes:#?}"
        );
        Ok(())
    };
    eventually(PATIENCE, repaired).await?;
    assert_eq!(witness.check(&stack).await?.resizes, 4);
    assert_eq!(stack.sizes().await?, [[1, 2, 1, 1]; 2]);
    stack.audit().await?;
    stack.stop().await
}

#[tokio::test]
async fn every_kind_of_fault_is_reported_harms_nothing_and_is_recovered_from_unaided() -> Result<()>
{
    let Some(stack) = Stack::start_or_skip(RESTLESS).await? else { return Ok(()) };
    let (witness, saboteur) = (Witness::of(&stack).await?, Saboteur::new(&stack).await?);
    let faults = [
        Fault::BusKilled,
        Fault::BusDiskFull,
        Fault::JobManagerFailover,
        Fault::StoreDeleted("scaler"),
        Fault::StoreCorrupt("discriminator"),
        Fault::StoreDiskFull,
        Fault::MessagesTwice,
        Fault::MessagesLate,
        Fault::MessagesUndecodable,
        Fault::Killed("metrics-collector"),
        Fault::Stopped("scaler"),
        Fault::PausedPastItsTtl("discriminator"),
    ];
    for fault in faults {
        let outcome = saboteur.strike(fault).await.with_context(|| format!("{fault:?}"))?;
        println!("{fault:?}: working after {}", outcome.recovery);
    }
    let done_so_far =
        stack.cli.changes(JOB).await?.iter().filter(|change| change.stage == Stage::Done).count();
    nth_change(&stack.cli, JOB, Stage::Done, done_so_far).await?;
    witness.check(&stack).await?;
    stack.audit().await?;
    stack.stop().await
}
