//! What Tidegate must leave alone.

use anyhow::{Result, ensure};
use testbed::{Flink, Setup, Tidegate, Workload, eventually};

use crate::proxy::Proxy;
use crate::{BRISK, PATIENCE, says};

/// Overloaded from the start, at little cost in CPU.
fn overloaded(name: &str) -> Workload {
    Workload::new("60:3600")
        .with("name", name)
        .with("parallelism", "1,1,1,1")
        .with("enrich-ms", 20)
        .with("checkpoint-seconds", 2)
}

#[tokio::test]
async fn advise_mode_sends_only_get_requests_through_mutual_tls_a_token_and_a_prefix() -> Result<()>
{
    let flink = Flink::start(Setup::tuned()).await?;
    let proxy = Proxy::start(&flink.url).await?;
    proxy.with(|state| state.login = Some("Bearer open-sesame"));
    let url = proxy.over_mutual_tls(flink.folder()).await?;
    let folder = flink.folder().display();
    let trusting = format!(
        "{BRISK}[clusters.prod]\nflink = '{url}'\ntoken = 'open-sesame'\nca_file = '{folder}/ca.pem'\n"
    );
    let settings =
        format!("{trusting}cert_file = '{folder}/client.pem'\nkey_file = '{folder}/client.key'");
    let tidegate = Tidegate::up(&settings, &[]).await?;
    let name = "a.b *> \u{1b}[31m";
    let job = overloaded(name).submit(&flink).await?;

    let phrases = [
        "short of capacity",
        "\"enrich\" has to process",
        "Predicted: Capacity becomes",
        "advise mode",
    ];
    let text = says(&tidegate, &["explain", "prod/a.b *> \\u{1b}[31m"], &phrases).await?;
    let enrich = &flink.get(&format!("jobs/{}", job.id)).await?["vertices"][1]["id"];
    assert!(text.contains("/resource-requirements") && text.contains(enrich.as_str().unwrap()));
    assert!(!text.contains('\u{1b}'));
    let id =
        tidegate.json(&["status"]).await?["jobs"][0]["change"]["id"].as_str().unwrap().to_owned();
    assert!(tidegate.run(&["approve", &id]).await.is_err());
    tidegate.run(&["doctor"]).await?;
    assert_eq!(proxy.writes(), []);
    assert!(
        !(tidegate.log() + &tidegate.json(&["status"]).await?.to_string()).contains("open-sesame")
    );

    says(&Tidegate::new(&trusting)?, &["doctor"], &["cannot reach https://"]).await?;
    says(&Tidegate::new("")?, &["doctor", "--flink", &url], &["invalid peer certificate"]).await?;
    flink.stop().await
}

#[tokio::test]
async fn unsafe_batch_and_finished_jobs_are_never_restarted_and_explain_says_why() -> Result<()> {
    let plain =
        Setup { settings: vec!["metrics.fetcher.update-interval: 1s".into()], ..Setup::stock() };
    let (adaptive, plain) = tokio::try_join!(Flink::start(Setup::tuned()), Flink::start(plain))?;
    let proxies = [Proxy::start(&adaptive.url).await?, Proxy::start(&plain.url).await?];
    let tidegate = Tidegate::up(
        BRISK,
        &["--mode", "auto", "--flink", &proxies[0].url, "--flink", &proxies[1].url],
    )
    .await?;
    overloaded("no-checkpoints").with("checkpoint-seconds", 0).submit(&adaptive).await?;
    overloaded("batch").with("batch", true).submit(&adaptive).await?;
    Workload::new("10:1").with("name", "finished").with("batch", true).submit(&adaptive).await?;
    let twin = overloaded("twin").submit(&adaptive).await?;
    overloaded("twin").submit(&adaptive).await?;
    overloaded("default-scheduler").submit(&plain).await?;

    let advice = "To apply it by hand";
    let explanations = [
        ("no-checkpoints", ["no completed checkpoint", advice]),
        ("default-scheduler", ["Set `jobmanager.scheduler: adaptive`", advice]),
        (&format!("twin#{}", &twin.id[..8]), ["has the same name", advice]),
        ("batch", ["batch job", "leaves alone"]),
        ("finished", ["has ended (finished)", "leaves it alone"]),
    ];
    for (job, phrases) in explanations {
        says(&tidegate, &["explain", job], &phrases).await?;
    }
    let all_wait_on_an_obstacle = async || {
        let status = tidegate.json(&["status"]).await?;
        let waiting = status["jobs"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|job| job["waiting"]["kind"] == "obstacle");
        ensure!(waiting.count() == 4, "{status}");
        Ok(())
    };
    eventually(PATIENCE, all_wait_on_an_obstacle).await?;
    assert_eq!([proxies[0].writes(), proxies[1].writes()], [[], []]);

    let settings = [
        "  jobmanager.scheduler: adaptive",
        "  execution.checkpointing.interval:",
        "cooldown-after-rescaling: 3000 ms",
    ];
    says(&tidegate, &["doctor"], &settings).await?;
    assert!(tidegate.run(&["doctor"]).await.is_err());
    tokio::try_join!(adaptive.stop(), plain.stop()).map(drop)
}
