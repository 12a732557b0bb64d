//! Each plugin joins a bus that needs a token, and its engine shows the token nowhere. A token that
//! is written in the engine's configuration is refused.

use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use config::{Nats, Secret};
use integration_tests::stack::get;
use integration_tests::{PATIENCE, has_docker_and_root, says};
use proto_schemas::Diagnosis;
use service_kit::bus::Bus;
use service_kit::local_nats::LocalNats;
use storm::Reading;
use tempfile::NamedTempFile;
use testbed::{Flink, Setup, SparkApp, Storm, Tidegate, Workload, eventually, free_port};

/// Every log under a folder.
fn logs(folder: &Path) -> Result<String> {
    let mut text = String::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name().display().to_string();
        if entry.file_type()?.is_dir() {
            // An engine removes its scratch folders as it runs.
            text += &logs(&entry.path()).unwrap_or_default();
        } else if [".log", "stdout", "stderr"].iter().any(|it| name.ends_with(it)) {
            text += &String::from_utf8_lossy(&fs::read(entry.path())?);
        }
    }
    Ok(text)
}

async fn until_logged(folder: &Path, phrase: &str) -> Result<()> {
    let look = async || {
        ensure!(logs(folder)?.contains(phrase), "no log has {phrase:?}");
        Ok(())
    };
    eventually(PATIENCE, look).await
}

/// `landmark` proves that the text is of the kind that could hold the token.
#[track_caller]
fn assert_hidden(token: &str, text: &str, landmark: &str) {
    assert!(text.contains(landmark), "{landmark:?} is not in\n{text}");
    assert_eq!(text.lines().find(|line| line.contains(token)), None);
}

/// A running Tidegate, and its bus's URL and token. The token is written to `file`, with a newline.
async fn bus_with_a_token(file: &Path, arguments: &[&str]) -> Result<(Tidegate, String, String)> {
    let mut tidegate = Tidegate::new("")?;
    tidegate.spawn(&[&["up"], arguments].concat())?;
    tidegate.console().await?;
    let Nats { url, token, .. } = LocalNats::address(tidegate.folder())?;
    let [url, token] = [url, token].map(|it| it.unwrap().expose().to_owned());
    fs::write(file, format!("{token}\n"))?;
    Ok((tidegate, url, token))
}

#[tokio::test]
async fn storm_shows_no_token_and_nimbus_refuses_one_in_its_configuration() -> Result<()> {
    if !has_docker_and_root() {
        return Ok(());
    }
    let storm = Storm::start(1).await?;
    let token = fs::read_to_string(storm.folder().join("bus-token"))?.trim().to_owned();
    let nats = |url: &str| Nats { url: Some(Secret::new(url)), ..Nats::default() };
    let bus = Bus::connect(&nats(&storm.nats_url), Duration::from_secs(PATIENCE)).await?;
    let anonymous = nats(&storm.nats_url.replace(&format!("{token}@"), ""));
    assert!(Bus::connect(&anonymous, Duration::ZERO).await.is_err());

    storm.submit("words", "kind=word-count workers=1 executors=1 rate=10").await?;
    let all_answer = async || {
        ensure!(!Reading::take(&bus, "prod").await?.workers.is_empty(), "no worker answers");
        Ok(())
    };
    eventually(PATIENCE, all_answer).await.with_context(|| storm.logs())?;
    assert_hidden(&token, &storm.shown_configuration()?, "tidegate.nats.token-file");
    assert_hidden(&token, &logs(storm.folder())?, "tidegate.nats.token-file");

    let settings = storm.folder().join("conf/storm.yaml");
    let inline = fs::read_to_string(&settings)?
        .replace("token-file: /storm/bus-token", &format!("token: '{token}'"));
    fs::write(settings, inline)?;
    storm.restart_nimbus()?;
    until_logged(storm.folder(), "tidegate.nats.token is refused").await?;
    let shown = eventually(PATIENCE, async || storm.shown_configuration()).await?;
    assert!(shown.contains(&token), "Nimbus runs on, and shows why a file is needed");
    assert!(bus.read_nimbus("prod").await.is_err());
    Ok(())
}

#[tokio::test]
async fn flink_shows_no_token_and_a_job_refuses_one_in_its_url() -> Result<()> {
    let file = NamedTempFile::new()?;
    let setting = format!("tidegate.nats.token-file: {}", file.path().display());
    let flink = Flink::start(Setup::tuned().with(&[&setting])).await?;
    let (tidegate, url, token) = bus_with_a_token(file.path(), &["--flink", &flink.url]).await?;
    let workload = |url: &str| {
        Workload::skewed("50:3600", &tidegate).configured(&format!("tidegate.nats.url: {url}"))
    };
    let job = workload(&url).submit(&flink).await?;
    let bus = Bus::connect(&LocalNats::address(tidegate.folder())?, Duration::ZERO).await?;
    let answering_edge = async || {
        let diagnosis = bus.kept::<Diagnosis>("*").await?.pop().context("no diagnosis")?;
        let split = diagnosis.job.operators.iter().find_map(|it| it.split.as_ref());
        let edge = split.context("no operator is split")?.edge.clone();
        ensure!(!bus.survey(&job.id, &edge).await?.is_empty(), "no router answers");
        Ok(edge)
    };
    let edge = eventually(PATIENCE, answering_edge).await?;

    let (mut shown, own) = (String::new(), format!("jobs/{}", job.id));
    for path in [
        "jobmanager/config",
        "jobmanager/environment",
        &own,
        &format!("{own}/config"),
        &format!("{own}/exceptions"),
        &format!("{own}/jobmanager/config"),
        &format!("{own}/jobmanager/environment"),
    ] {
        shown += &flink.get(path).await?.to_string();
    }
    assert_hidden(&token, &shown, "tidegate.nats.token-file");
    assert_hidden(&token, &logs(flink.folder())?, "tidegate.nats.token-file");

    let refused = workload(&url.replace("//", &format!("//{token}@"))).with("name", "refused");
    let refused = refused.submit(&flink).await?;
    until_logged(flink.folder(), "tidegate.nats.url is refused").await?;
    assert!(bus.survey(&refused.id, &edge).await.unwrap_or_default().is_empty());
    assert_eq!(flink.get(&format!("jobs/{}", refused.id)).await?["state"], "RUNNING");
    flink.stop().await
}

#[tokio::test]
async fn spark_shows_no_token_and_a_driver_refuses_one_in_its_configuration() -> Result<()> {
    let file = NamedTempFile::new()?;
    let (tidegate, url, token) = bus_with_a_token(file.path(), &["--spark"]).await?;
    let start = |name: &str, settings: &str| {
        let settings = format!("spark.tidegate.nats.url={url},{settings}");
        SparkApp::start(&tidegate, "10:3600", &["--name", name, "--conf", &settings])
    };
    let port = free_port()?;
    let app = start(
        "admitted",
        &format!(
            "spark.tidegate.nats.token-file={},spark.ui.enabled=true,spark.ui.port={port},\
             spark.logConf=true,spark.log.level=INFO",
            file.path().display()
        ),
    )?;
    says(&tidegate, &["status"], &["admitted"]).await?;
    let api = format!("http://127.0.0.1:{port}/api/v1/applications");
    let id = get(&api).await?[0]["id"].as_str().context("no application")?.to_owned();
    let environment = get(&format!("{api}/{id}/environment")).await?.to_string();
    assert_hidden(&token, &environment, "spark.tidegate.nats.token-file");
    until_logged(app.folder(), "Successfully registered with driver").await?;
    assert_hidden(&token, &logs(app.folder())?, "spark.tidegate.nats.token-file");
    drop(app);

    let app = start("refused", &format!("spark.tidegate.nats.token={token}"))?;
    until_logged(app.folder(), "tidegate.nats.token is refused").await?;
    assert!(!tidegate.run(&["status"]).await?.contains("refused"));
    Ok(())
}
