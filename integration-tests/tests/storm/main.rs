//! Placement, scaling and a pool on real Storm, with four supervisors on links of 100 Mb/s.

#[cfg(feature = "full")]
mod moves;
#[cfg(feature = "full")]
mod state;

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use config::{Nats, Secret};
use integration_tests::{PATIENCE, has_docker_and_root, nth_change, says};
use proto_schemas::Action;
use proto_schemas::{Basis, Rebalance, Stage, Worker};
use service_kit::bus::Bus;
use storm::Reading;
use testbed::{Storm, Tidegate, docker, eventually};
use wording::Wording;

const BRISK: &str = "window = '4s'\n[defaults]\nlag_objective = '12s'\nverify_for = '5s'\n";

async fn connect(storm: &Storm) -> Result<Bus> {
    let nats = Nats { url: Some(Secret::new(&storm.nats_url)), ..Nats::default() };
    Bus::connect(&nats, Duration::from_secs(PATIENCE)).await
}

/// A cluster whose supervisors have all joined.
async fn start(supervisors: usize) -> Result<(Storm, Bus)> {
    let storm = Storm::start(supervisors).await?;
    let bus = connect(&storm).await?;
    let joined = async || {
        ensure!(bus.read_nimbus("prod").await?.supervisors.len() == supervisors);
        Ok(())
    };
    eventually(PATIENCE, joined).await.with_context(|| storm.logs())?;
    Ok((storm, bus))
}

fn placing(topology: &str, workers: Vec<Worker>) -> Rebalance {
    Rebalance { topology: topology.into(), drain_s: 60, executors: Default::default(), workers }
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
    let ((storm, bus), load) = (start(4).await?, "message-bytes=200 rate=100");
    storm.submit_count("words", &format!("pending=1000 {load}")).await?;
    let (topology, as_storm_placed) = steady(&storm, &bus).await?;
    assert_eq!(as_storm_placed.len(), 4);

    let on = |node: &str, tasks: &[u32]| Worker { node: node.into(), tasks: tasks.into() };
    let (node, all) = (&as_storm_placed[0].node, Vec::from_iter(1..100));
    for workers in
        [vec![on("nowhere", &all)], vec![on(node, &[1])], vec![on(node, &all), on(node, &all)]]
    {
        let request = placing(&topology, workers);
        assert!(bus.rebalance("prod", &request).await?.refused, "{request:?}");
    }
    assert_eq!(steady(&storm, &bus).await?.1, as_storm_placed);

    let caught_up = async || {
        let reading = Reading::take(&bus, "prod").await?;
        let mut backlogs =
            reading.workers.iter().flat_map(|it| &it.tasks).filter_map(|it| it.backlog);
        ensure!(storm.acknowledged("words")?.0 > 3000.0 && backlogs.all(|it| it < 50));
        Ok(())
    };
    eventually(PATIENCE, caught_up).await?;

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
    let Action::PlaceExecutors(plan) = change.action else { panic!("{change:?}") };
    assert_eq!((steady(&storm, &bus).await?.1, plan.to.len()), (plan.to, 2));
    assert!(change.power.is_some_and(|it| it.predicted.is_some()
        && it.observed.is_some()
        && it.basis == Basis::Modelled));

    let Action::ScaleNodes(released) =
        nth_change(&tidegate, "@nodes", Stage::Done, 0).await?.action
    else {
        panic!("it scales no nodes")
    };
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
    assert!(audit.is_exact(), "{audit:?}");
    Ok(())
}

#[cfg(feature = "full")]
#[tokio::test]
async fn a_topology_is_scaled_by_rebalance_and_a_plan_that_goes_bad_does_not_stop_nimbus()
-> Result<()> {
    if !has_docker_and_root() {
        return Ok(());
    }
    let (storm, bus) = start(2).await?;
    // One executor can sort 100 messages a second.
    storm.submit("sorter", "kind=rolling-sort workers=1 executors=1 tasks=8 service-micros=10000 rate=250 pending=50").await?;
    let topology = steady(&storm, &bus).await?.0;
    let settings = storm.settings(&format!("{BRISK}placer = 'off'"));
    let mut tidegate = Tidegate::up(&settings, &["--mode", "auto"]).await?;
    let change = nth_change(&tidegate, "sorter", Stage::Done, 0).await?;
    assert!(change.action.rescale().unwrap().after()["sort"] >= 3, "{}", change.text());
    tidegate.stop().await?;

    let workers = steady(&storm, &bus).await?.1;
    let supervisors = bus.read_nimbus("prod").await?.supervisors;
    let doomed =
        supervisors.iter().find(|it| it.id != workers[0].node).context("it has one supervisor")?;
    let plan = vec![Worker { node: doomed.id.clone(), tasks: workers[0].tasks.clone() }];
    assert_eq!(bus.rebalance("prod", &placing(&topology, plan.clone())).await?.error, None);
    assert_eq!(steady(&storm, &bus).await?.1, plan);
    docker::run(&["docker", "kill", &doomed.host])?;
    let survivor = steady(&storm, &bus).await?.1;
    assert!(
        storm.nimbus_runs()?
            && survivor[0].node != doomed.id
            && storm.logs().contains("Tidegate's plan fails")
    );
    Ok(())
}
