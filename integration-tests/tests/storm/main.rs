//! Placement, scaling and a pool on real Storm, with four supervisors on links of 100 Mb/s.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use integration_tests::{PATIENCE, has_docker_and_root, nth_change, says};
use proto_schemas::{Basis, Rebalance, Stage, Worker};
use service_kit::bus::Bus;
use service_kit::config::{Nats, Secret};
use storm::Reading;
use testbed::{Storm, Tidegate, docker, eventually};

const BRISK: &str =
    "window = '4s'\ndrain = '3s'\n[defaults]\nlag_objective = '12s'\nverify_for = '5s'\n";

async fn connect(storm: &Storm) -> Result<Bus> {
    let nats = Nats { url: Some(Secret::new(&storm.nats_url)), ..Nats::default() };
    Bus::connect(&nats, Duration::from_secs(PATIENCE)).await
}

/// The only topology's id and workers, once they all run.
async fn steady(storm: &Storm, bus: &Bus) -> Result<(String, Vec<Worker>)> {
    let look = async || {
        let reading = Reading::take(bus, "prod").await?;
        let topology = reading.topologies().find(|it| it.is_steady()).context("none is steady")?;
        Ok((topology.report.id.clone(), topology.workers()))
    };
    eventually(PATIENCE, look).await.with_context(|| storm.logs())
}

#[tokio::test]
async fn executors_end_where_the_plan_says_with_their_state_and_the_emptied_nodes_are_released()
-> Result<()> {
    if !has_docker_and_root() {
        return Ok(());
    }
    let (storm, load) = (Storm::start(4).await?, "message-bytes=200 rate=100");
    let bus = connect(&storm).await?;
    let four = async || {
        ensure!(bus.read_nimbus("prod").await?.supervisors.len() == 4);
        Ok(())
    };
    eventually(PATIENCE, four).await.with_context(|| storm.logs())?;
    storm.submit("words", &format!("kind=word-count state=redis pending=1000 {load}")).await?;
    let (topology, as_storm_placed) = steady(&storm, &bus).await?;
    assert_eq!(as_storm_placed.len(), 4);

    let on = |node: &str, tasks: &[u32]| Worker { node: node.into(), tasks: tasks.into() };
    let (node, all) = (&as_storm_placed[0].node, Vec::from_iter(1..100));
    for workers in
        [vec![on("nowhere", &all)], vec![on(node, &[1])], vec![on(node, &all), on(node, &all)]]
    {
        let request = Rebalance {
            topology: topology.clone(),
            drain_s: 1,
            executors: Default::default(),
            workers,
        };
        assert!(bus.rebalance("prod", &request).await?.refused, "{request:?}");
    }
    assert_eq!(steady(&storm, &bus).await?.1, as_storm_placed);

    // Storm counts words twice when a topology starts slowly, which is not the move's doing.
    let caught_up = async || {
        let (reading, surplus) = (Reading::take(&bus, "prod").await?, storm.overcounted("words")?);
        let mut backlogs =
            reading.workers.iter().flat_map(|it| &it.tasks).filter_map(|it| it.backlog);
        ensure!(storm.acknowledged("words")?.0 > 3000.0 && backlogs.all(|it| it < 50));
        Ok(surplus)
    };
    let overcounted_at_the_start = eventually(PATIENCE, caught_up).await?;

    let pool = format!(
        "[jobs.words]\nspread = 2\noperators = {{ messages.exclude = true, split.exclude = true, count.exclude = true }}\n\
         [pools.prod]\nnodes = {:?}\nslots = 2\nrelease_after = '3s'\n\
         start = ['docker', 'start', '{{node}}']\nstop = ['docker', 'stop', '{{node}}']",
        storm.supervisors
    );
    let tidegate =
        Tidegate::up(&storm.settings(&format!("{BRISK}{pool}")), &["--mode", "auto"]).await?;
    let change =
        nth_change(&tidegate, "words", Stage::Done, 0).await.with_context(|| storm.logs())?;
    let plan = change.rearrangement.context("it is no rearrangement")?;
    assert_eq!((steady(&storm, &bus).await?.1, plan.to.len()), (plan.to, 2));
    assert!(change.power.is_some_and(|it| it.predicted.is_some()
        && it.observed.is_some()
        && it.basis == Basis::Modelled));

    let released =
        nth_change(&tidegate, "@nodes", Stage::Done, 0).await?.shift.context("it is no shift")?;
    assert!(nth_change(&tidegate, "@nodes", Stage::Applying, 0).await?.since >= change.since);
    assert_eq!((released.nodes.len(), storm.hosts_with_workers().len()), (2, 2));
    assert!(released.nodes.iter().all(|node| !docker::is_running(node).unwrap()));
    says(&tidegate, &["energy", "--by", "operator"], &["prod/words/count", "Released nodes saved"])
        .await?;

    let snapshot = tidegate.folder().join("nodes.json");
    std::fs::write(&snapshot, tidegate.run(&["explain", "@nodes", "--json"]).await?)?;
    says(&tidegate, &["simulate", "placement", &snapshot.to_string_lossy()], &["lower-bound"])
        .await?;

    let audit = storm.audit("words", &format!("audit=now {load}")).await?;
    assert!(audit.words > 0 && audit.unseen == 0 && audit.undercounted == 0, "{audit:?}");
    println!("{audit:?}; {overcounted_at_the_start} were overcounted before the move");
    Ok(())
}

#[cfg(feature = "full")]
#[tokio::test]
async fn a_topology_is_scaled_by_rebalance_and_a_plan_that_goes_bad_does_not_stop_nimbus()
-> Result<()> {
    if !has_docker_and_root() {
        return Ok(());
    }
    let storm = Storm::start(2).await?;
    let bus = connect(&storm).await?;
    // One executor can sort 100 messages a second.
    storm.submit("sorter", "kind=rolling-sort workers=1 executors=1 tasks=8 service-micros=10000 rate=250 pending=50").await?;
    let (topology, workers) = steady(&storm, &bus).await?;
    let settings = storm.settings(&format!("{BRISK}placer = 'off'"));
    let mut tidegate = Tidegate::up(&settings, &["--mode", "auto"]).await?;
    let change = nth_change(&tidegate, "sorter", Stage::Done, 0).await?;
    assert!(change.rescale.after()["sort"] >= 3, "{change}");
    tidegate.stop().await?;

    steady(&storm, &bus).await?;
    let supervisors = bus.read_nimbus("prod").await?.supervisors;
    let doomed =
        supervisors.iter().find(|it| it.id != workers[0].node).context("it has one supervisor")?;
    let plan = vec![Worker { node: doomed.id.clone(), tasks: workers[0].tasks.clone() }];
    let request = Rebalance { topology, drain_s: 25, executors: Default::default(), workers: plan };
    assert_eq!(bus.rebalance("prod", &request).await?.error, None);
    docker::run(&["docker", "kill", &doomed.host])?;
    let survivor = steady(&storm, &bus).await?.1;
    assert!(
        storm.nimbus_runs()?
            && survivor[0].node != doomed.id
            && storm.logs().contains("Tidegate's plan fails")
    );
    Ok(())
}

#[cfg(feature = "full")]
#[tokio::test]
async fn a_topology_with_state_in_memory_or_no_ackers_is_never_moved() -> Result<()> {
    if !has_docker_and_root() {
        return Ok(());
    }
    let storm = Storm::start(2).await?;
    let two = async || {
        ensure!(connect(&storm).await?.read_nimbus("prod").await?.supervisors.len() == 2);
        Ok(())
    };
    eventually(PATIENCE, two).await?;
    storm.submit("forgetful", "kind=word-count state=memory workers=2 executors=2 rate=20").await?;
    storm.submit("unacked", "kind=sol ackers=0 workers=2 executors=2 rate=20").await?;
    let tidegate = Tidegate::up(&storm.settings(BRISK), &["--mode", "auto"]).await?;
    says(&tidegate, &["explain", "forgetful"], &["proposed: ", "could lose the topology's state"])
        .await?;
    says(&tidegate, &["explain", "unacked"], &["proposed: ", "could lose tuples"]).await?;
    says(&tidegate, &["doctor"], &["tidegate.stateless", "needs ackers", "problems found: 2"])
        .await?;
    for job in ["forgetful", "unacked"] {
        assert!(
            tidegate
                .changes(job)
                .await?
                .iter()
                .all(|it| matches!(it.stage, Stage::Proposed | Stage::Rejected))
        );
    }
    Ok(())
}
