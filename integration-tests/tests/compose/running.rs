//! The compose stack at work.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use config::Nats;
use integration_tests::stack::{JOB, Plan, Stack, docker, get};
use integration_tests::{PATIENCE, nth_change};
use proto_schemas::{Stage, Time};
use serde_json::Value;
use service_kit::bus::Bus;
use testbed::eventually;

const A_STEP: Plan = Plan {
    policy: "mode = 'auto'\nlag_objective = '6s'\nverify_for = '5s'",
    load: "--schedule 80:20,200:3600 --enrich-ms 20 --checkpoint-seconds 3",
    replicas: 2,
    for_faults: false,
    clustered_with_tls: false,
    kafka: false,
};

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

#[tokio::test]
async fn two_replicas_of_every_service_rescale_a_job_and_jaeger_has_the_decision_as_one_trace()
-> Result<()> {
    let Some(stack) = Stack::start_or_skip(A_STEP).await? else { return Ok(()) };
    let change = match nth_change(&stack.cli, JOB, Stage::Done, 0).await {
        Ok(change) => change,
        Err(error) => return Err(error.context(stack.logs(Time::default()).await?)),
    };
    let grown = async || {
        ensure!(stack.sizes().await?[1][1] >= 4, "the job has not grown to its load");
        Ok(())
    };
    eventually(PATIENCE, grown).await?;

    let trace_id = proto_schemas::trace_id(change.trace.as_deref()).context("no trace")?;
    let whole_trace = async || {
        let trace =
            get(&format!("{}/api/traces/{trace_id}", stack.jaeger_url)).await?["data"][0].take();
        let steps: BTreeSet<_> =
            items(&trace["spans"]).filter_map(|span| span["operationName"].as_str()).collect();
        ensure!(
            steps.is_superset(
                &["snapshot", "diagnose", "plan", "propose", "apply", "verify"].into()
            ),
            "{steps:?}"
        );
        Ok(trace)
    };
    let trace = eventually(PATIENCE, whole_trace).await?;
    let services: BTreeSet<_> = trace["processes"]
        .as_object()
        .unwrap()
        .values()
        .map(|it| it["serviceName"].to_string())
        .collect();
    let others = services.iter().filter(|name| !name.contains("receiver-allocator"));
    assert_eq!(others.count(), 4, "{services:?}");
    assert_eq!(
        items(&trace["spans"]).filter(|span| items(&span["references"]).count() == 0).count(),
        1
    );
    let figure = |key: &str| {
        items(&trace["spans"])
            .flat_map(|span| items(&span["tags"]))
            .find(|tag| tag["key"] == key)?["value"]
            .as_f64()
    };
    assert_eq!(figure("slots.to"), Some(change.action.rescale().unwrap().slots_to.into()));
    assert!(
        ["arrival", "lag", "predicted.capacity", "observed.throughput"]
            .into_iter()
            .all(|key| figure(key).is_some())
    );

    let traces = get(&format!(
        "{}/api/traces?service=tidegate-metrics-collector&limit=500",
        stack.jaeger_url
    ))
    .await?;
    let decisions = stack
        .cli
        .changes(JOB)
        .await?
        .iter()
        .filter(|change| change.stage == Stage::Proposed)
        .count();
    assert!((1..=decisions).contains(&items(&traces["data"]).count()), "idle polls were exported");

    let logs = stack.logs(Time::default()).await?;
    let lines: Vec<Value> =
        logs.lines().map(serde_json::from_str).collect::<Result<_, _>>().context(logs.clone())?;
    assert!(
        lines.iter().any(|line| line["stage"] == "done" && line["span"]["trace_id"] == trace_id)
    );
    let mut shown = logs + &trace.to_string();
    for command in [&["status"][..], &["history"], &["explain", JOB], &["doctor"]] {
        shown += &stack.cli.json(command).await?.to_string();
    }
    let token = stack.nats.token.as_ref().unwrap().expose();
    assert!(!shown.contains(token));

    assert!(
        Bus::connect(&Nats { token: None, ..stack.nats.clone() }, Duration::ZERO).await.is_err()
    );
    let containers: Vec<Value> = stack
        .compose(&["ps", "--format", "json"])
        .await?
        .lines()
        .map(serde_json::from_str)
        .collect::<Result<_, _>>()?;
    let published = containers
        .iter()
        .flat_map(|it| items(&it["Publishers"]))
        .filter(|port| port["PublishedPort"] != 0);
    assert_eq!(
        published.map(|port| port["URL"].as_str().unwrap()).collect::<Vec<_>>(),
        ["127.0.0.1"; 4]
    );
    let console = stack.compose(&["port", "console", "8790"]).await?;
    let decision = format!("http://{console}/api/changes/{}/{}", stack.target.key(), change.id);
    assert!(get(&decision).await.unwrap_err().to_string().contains("401"));
    let decision = reqwest::Client::builder().no_proxy().build()?.get(decision).bearer_auth(token);
    let decision: Value = decision.send().await?.json().await?;
    assert_eq!(decision["trace_url"], format!("{}/trace/{trace_id}", stack.jaeger_url));
    let scaler = stack.owner("scaler").await?;
    assert_eq!(
        docker(&["inspect", "--format", "{{.Config.User}} {{.State.Health.Status}}", &scaler])
            .await?,
        "65532:65532 healthy"
    );
    assert!(docker(&["exec", &scaler, "tidegate", "status"]).await?.contains(JOB));

    assert!(stack.audit().await?.restarts >= 1);
    stack.stop().await
}

#[cfg(feature = "full")]
#[tokio::test]
async fn a_three_node_bus_over_tls_keeps_the_journal_and_goes_on_without_any_one_node() -> Result<()>
{
    let Some(stack) =
        Stack::start_or_skip(Plan { clustered_with_tls: true, replicas: 1, ..A_STEP }).await?
    else {
        return Ok(());
    };
    let change = nth_change(&stack.cli, JOB, Stage::Done, 0).await?;
    let untrusting =
        Bus::connect(&Nats { ca_file: None, ..stack.nats.clone() }, Duration::ZERO).await;
    assert!(untrusting.err().unwrap().to_string().contains("certificate"));

    let controller = stack.owner("reconfig-controller").await?;
    for node in ["nats", "nats-2", "nats-3"] {
        let (container, went) = (stack.container(node)?, Time::now());
        docker(&["kill", &container]).await?;
        let goes_on = async || {
            let inside = async |command: &[&str]| {
                docker(&[&["exec", &controller, "tidegate"], command].concat()).await
            };
            inside(&["pause", JOB, "--for", "1s"]).await?;
            ensure!(inside(&["history"]).await?.contains(&format!("{} done", change.id)));
            let explained: Value =
                serde_json::from_str(&inside(&["explain", JOB, "--json"]).await?)?;
            ensure!(serde_json::from_value::<Time>(explained["diagnosis"]["at"].clone())? > went);
            Ok(())
        };
        if let Err(error) = eventually(PATIENCE, goes_on).await {
            return Err(error.context(format!("without {node}:\n{}", stack.logs(went).await?)));
        }
        docker(&["start", &container]).await?;
        let check = ["exec", &container, "sh", "/etc/nats/check"];
        eventually(PATIENCE, || docker(&check)).await?;
    }
    stack.stop().await
}

#[cfg(feature = "full")]
#[tokio::test]
async fn the_kafka_profile_moves_a_hot_partition_to_the_ssd_as_one_trace() -> Result<()> {
    use proto_schemas::{Event, Grounds};
    let plan = Plan { kafka: true, replicas: 2, ..Plan::default() };
    let Some(stack) = Stack::start_or_skip(plan).await? else { return Ok(()) };
    let promoted = async || {
        let moved = stack.cli.journal().await?.into_iter().find_map(|entry| match entry.event {
            Event::Moved { id, replica, .. } if replica.reason == Some(Grounds::Hot) => {
                Some((id, replica))
            }
            _ => None,
        });
        let (id, moved) = moved.context("nothing hot has moved")?;
        let mut changes = stack.cli.changes("broker-1").await?.into_iter();
        Ok((
            moved,
            changes.find(|it| it.id == id && it.stage == Stage::Done).context("it is not done")?,
        ))
    };
    let (moved, change) = eventually(2 * PATIENCE, promoted).await?;
    stack.shell("demo-kafka", &format!("test -d {}/{}", moved.to, moved.partition)).await?;
    let traced = async || {
        let id = proto_schemas::trace_id(change.trace.as_deref()).context("no trace")?;
        let trace = get(&format!("{}/api/traces/{id}", stack.jaeger_url)).await?["data"][0].take();
        let steps: BTreeSet<_> =
            items(&trace["spans"]).filter_map(|it| it["operationName"].as_str()).collect();
        ensure!(steps.is_superset(&["snapshot", "tier", "propose", "apply"].into()), "{steps:?}");
        Ok(())
    };
    eventually(PATIENCE, traced).await?;
    stack.stop().await
}
