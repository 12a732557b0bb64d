//! A pool of real TaskManagers in containers, which the Docker driver stops and starts.

use anyhow::{Context, Result, ensure};
use integration_tests::{PATIENCE, has_docker_and_root, nth_change};
use proto_schemas::Action;
use proto_schemas::{Blocked, Change, JobBlocker, Stage, Watts};
use testbed::{Flink, Setup, Tidegate, Workload, docker, eventually};
use wording::Wording;

use crate::{BRISK, exact_restarts, says};

async fn cluster(nodes: usize) -> Result<(Flink, Vec<String>, String)> {
    let setup = Setup { slots: 2, ..Setup::tuned().with(&["slot.idle.timeout: 5s"]) };
    let (flink, nodes) = Flink::with_containers(setup, nodes).await?;
    let settings = format!(
        "{BRISK}mode = 'auto'\n[clusters.prod]\nflink = '{}'\n[energy]\nprice_per_kwh = 0.25\ngrams_co2e_per_kwh = 400\n\
         [pools.prod]\nnodes = {nodes:?}\nslots = 2\ndocker = true\nrelease_after = '6s'\n",
        flink.url
    );
    Ok((flink, nodes, settings))
}

async fn start(flink: &Flink, nodes: &[String], slots: u32) -> Result<()> {
    nodes.iter().try_for_each(|node| docker::run(&["docker", "start", node]).map(drop))?;
    let joined = async || {
        ensure!(flink.get("overview").await?["slots-total"] == slots);
        Ok(())
    };
    eventually(PATIENCE, joined).await
}

fn running(nodes: &[String]) -> Result<Vec<bool>> {
    nodes.iter().map(|node| docker::is_running(node)).collect()
}

#[tokio::test]
async fn task_managers_stop_as_load_falls_and_start_before_it_is_scaled_up_again() -> Result<()> {
    if !has_docker_and_root() {
        return Ok(());
    }
    let (flink, nodes, settings) = cluster(3).await?;
    start(&flink, &nodes, 6).await?;
    let tidegate = Tidegate::up(&settings, &[]).await?;
    let job = Workload::new("200:25,30:130,200:75")
        .with("enrich-ms", 20)
        .with("parallelism", "1,5,1,1")
        .with("checkpoint-seconds", 3);
    let job = job.submit(&flink).await?;
    let only_one = async || {
        ensure!(
            running(&nodes)?.iter().filter(|it| **it).count() == 1,
            "{}",
            tidegate.run(&["explain", "@nodes"]).await?
        );
        Ok(())
    };
    eventually(PATIENCE, only_one).await.with_context(|| tidegate.log())?;
    exact_restarts(&job).await?;
    assert_eq!(running(&nodes)?, [true; 3], "{}", tidegate.log());

    let changes: Vec<Change> = tidegate
        .changes("@nodes")
        .await?
        .into_iter()
        .filter(|it| it.stage == Stage::Done)
        .collect();
    for change in &changes {
        let Action::ScaleNodes(scale) = &change.action else { panic!("{change:?}") };
        let (release, power) = (scale.release, change.power.unwrap());
        assert_eq!(power.predicted.unwrap() < Watts::ZERO, release, "{}", change.text());
        assert!(power.observed.is_some(), "{}", change.text());
    }
    let energy = tidegate.json(&["energy", "--by", "node"]).await?;
    let [used, saved] = ["used", "saved_against_peak"].map(|it| &energy["clusters"][0][it]);
    assert!(
        saved["kwh"].as_f64() > Some(0.0) && saved["cost"].is_f64() && used["basis"] == "modelled",
        "{energy}"
    );
    assert_eq!(energy["rows"].as_array().map(Vec::len), Some(3));
    println!("{}\n{}", tidegate.run(&["history"]).await?, tidegate.run(&["energy"]).await?);
    Ok(())
}

#[tokio::test]
async fn a_release_follows_a_checkpoint_and_passes_over_a_job_that_may_not_restart() -> Result<()> {
    if !has_docker_and_root() {
        return Ok(());
    }
    let (flink, nodes, settings) = cluster(2).await?;
    let small = |name: &str| {
        Workload::new("50:100")
            .with("name", name)
            .with("parallelism", "1,1,1,1")
            .with("checkpoint-seconds", 3600)
    };
    start(&flink, &nodes[..1], 2).await?;
    let (willing, filler) =
        (small("willing").submit(&flink).await?, small("filler").submit(&flink).await?);
    for job in [&willing, &filler] {
        eventually(PATIENCE, || flink.parallelism(&job.id)).await?;
    }
    start(&flink, &nodes[1..], 4).await?;
    let guarded = small("guarded").submit(&flink).await?;
    eventually(PATIENCE, || flink.parallelism(&guarded.id)).await?;
    flink.cancel(&filler.id).await?;
    let checkpoints = |job: &testbed::Submitted| format!("jobs/{}/checkpoints", job.id);
    for job in [&willing, &guarded] {
        flink.send(reqwest::Method::POST, &checkpoints(job), Some(serde_json::json!({}))).await?;
    }

    let tidegate = Tidegate::up(&format!("{settings}[jobs.guarded]\nmode = 'advise'"), &[]).await?;
    let began = nth_change(&tidegate, "@nodes", Stage::Applying, 0).await?.since;
    let Action::ScaleNodes(scaling) = nth_change(&tidegate, "@nodes", Stage::Done, 0).await?.action
    else {
        panic!("it scales no nodes")
    };
    assert_eq!((&scaling.nodes[..], &scaling.jobs[..]), (&nodes[..1], &["willing".to_owned()][..]));
    assert_eq!(running(&nodes)?, [false, true]);
    let history = flink.get(&checkpoints(&willing)).await?;
    let restored = history["history"]
        .as_array()
        .into_iter()
        .flatten()
        .find(|it| it["id"] == history["latest"]["restored"]["id"]);
    assert!(
        restored.context("it restored nothing")?["trigger_timestamp"].as_i64()
            >= Some(began.millis())
    );
    says(&tidegate, &["explain", "@nodes"], &["2 of 2", "No node of the pool can be spared"])
        .await?;
    assert_eq!([exact_restarts(&willing).await?, exact_restarts(&guarded).await?], [1, 0]);
    Ok(())
}

#[tokio::test]
async fn a_job_is_known_to_survive_a_release_only_where_flink_shows_its_whole_strategy()
-> Result<()> {
    use engine::RestartLimit::{Limited, Unknown, Unlimited};
    let (none, exponential) =
        ("restart-strategy.type: none", "restart-strategy.type: exponential-delay");
    let clusters: [(u8, &str, &[_]); 4] = [
        (2, "", &[("", Unlimited), (none, Limited), (exponential, Unknown)]),
        (2, "restart-strategy.type: fixed-delay", &[("", Limited)]),
        (1, "", &[("", Unknown), (none, Unknown)]),
        (1, none, &[("", Limited)]),
    ];
    for (major, of_cluster, jobs) in clusters {
        let flink = Flink::start(Setup { major, ..Setup::tuned().with(&[of_cluster]) }).await?;
        let client = flink::Client::new(&toml::from_str(&format!("flink = '{}'", flink.url))?)?;
        for (own, expected) in jobs {
            let job = Workload::new("10:600").configured(own).submit(&flink).await?;
            eventually(PATIENCE, || flink.parallelism(&job.id)).await?;
            assert_eq!(
                client.restart_limit(&job.id).await?,
                *expected,
                "{major} {of_cluster} {own}"
            );
        }
    }
    Ok(())
}

#[tokio::test]
async fn a_node_with_a_flink_1_20_job_is_released_only_on_its_owners_word() -> Result<()> {
    let flink = Flink::start(Setup { major: 1, ..Setup::tuned() }).await?;
    let job = Workload::new("10:600")
        .with("checkpoint-seconds", 2)
        .configured("restart-strategy.type: none");
    let job = job.submit(&flink).await?;
    let tidegate = Tidegate::up(BRISK, &["--flink", &flink.url]).await?;
    let diagnosis =
        crate::diagnosed(&tidegate, "orders", |it| it.load.is_some() && it.job.blockers.is_empty())
            .await?;
    let client = flink::Client::new(&toml::from_str(&format!("flink = '{}'", flink.url))?)?;
    let limit = client.restart_limit(&job.id).await?;
    let objection = |lines: &str| {
        let policy = toml::from_str(&format!("mode = 'auto'\n{lines}")).unwrap();
        let mut reconciler =
            reconfig_controller::Reconciler::new(Default::default(), policy, "", diagnosis.at);
        reconciler.receive(diagnosis.clone());
        reconfig_controller::blocks_release(&reconciler.state, limit)
    };
    let unknown = Some(Blocked::Job { blocker: JobBlocker::UnknownRestartStrategy });
    assert_eq!(objection(""), unknown);
    assert_ne!(objection("restarts_without_limit = true"), unknown);
    flink.stop().await
}
