//! Tidegate's own process: its signals, its settings file, its secret files and its disk.

use std::fs;

use anyhow::{Context, Result, ensure};
use integration_tests::has_docker_and_root;
use rustix::process::Signal;
use testbed::docker::{self, Undo};
use testbed::{
    Flink, Manner, Setup, Size, StandIn, StandInFleet, Tidegate, Workload, eventually, free_port,
    signal, usage,
};

use crate::proxy::Proxy;
use crate::{BRISK, PATIENCE, diagnosed, runs_at, says};

const SMALL: Size = Size { jobs: 1, operators: 2, width: 1 };

#[tokio::test]
async fn an_edited_file_is_put_in_force_and_a_bad_one_keeps_the_old_settings() -> Result<()> {
    let flink = Flink::start(Setup::tuned()).await?;
    let others = StandInFleet::start().await?;
    others.add(1, SMALL, Manner::Prompt, false);
    let settings = |lines: &str| {
        format!("{BRISK}{lines}\n[clusters.prod]\nflink = '{}'\n{}", flink.url, others.settings())
    };
    let mut tidegate = Tidegate::new(&settings(""))?;
    let process = tidegate.spawn(&["up"])?;
    let job = Workload::new("250:600").with("enrich-ms", 10).with("checkpoint-seconds", 2);
    let job = job.submit(&flink).await?;
    says(&tidegate, &["explain", "orders"], &["advise mode"]).await?;

    let mistakes = [
        (settings("moed = 'auto'"), "line 4: unknown field `moed`"),
        (
            settings("mode = 'auto'") + "token_file = 'absent'",
            "cluster cluster-1: cannot read absent",
        ),
        (
            format!("listen = '127.0.0.1:1'\n{}", settings("mode = 'auto'")),
            "`listen` needs a restart",
        ),
        (String::new(), "there is no cluster to watch"),
    ];
    // A command that is given the same file stops at the mistake itself.
    let (without_the_file, folder) = (Tidegate::new("")?, tidegate.folder().display().to_string());
    for (text, cause) in mistakes {
        tidegate.edit_settings(&text)?;
        says(
            &without_the_file,
            &["status", "--data-dir", &folder],
            &["the old ones stay", cause, "cluster-1/job-0"],
        )
        .await?;
    }
    says(&tidegate, &["explain", "orders"], &["the old ones stay", "advise mode"]).await?;

    others.remove(1);
    others.add(2, SMALL, Manner::Prompt, false);
    tidegate.edit_settings(&settings("mode = 'auto'"))?;
    runs_at(&flink, &job, |sizes| sizes[1] > 2).await?;
    let follows = async || {
        let text = tidegate.run(&["status"]).await?;
        let is_gone = |old: &str| !text.contains(old);
        ensure!(
            text.contains("cluster-2/job-0") && is_gone("cluster-1") && is_gone("old ones"),
            "{text}"
        );
        Ok(())
    };
    eventually(PATIENCE, follows).await?;

    signal(process, Signal::HUP)?;
    let reloads_again = async || {
        ensure!(tidegate.log().matches("the settings are reloaded").count() == 2);
        Ok(())
    };
    eventually(PATIENCE, reloads_again).await.with_context(|| tidegate.log())?;
    assert_eq!(tidegate.log().matches("watching cluster prod").count(), 1, "it was left alone");
    assert!(tidegate.stop().await?);
    flink.stop().await
}

#[tokio::test]
async fn sigterm_stops_tidegate_and_its_frozen_bus_without_waiting_for_it() -> Result<()> {
    let flink = StandIn::start(Size { jobs: 30, ..SMALL }).await?;
    let mut tidegate = Tidegate::new("")?;
    let process = tidegate.spawn(&["up", "--flink", &flink.url])?;
    diagnosed(&tidegate, "job-29", |_| true).await?;
    let nats = usage::nats_of(process)?;
    signal(nats, Signal::STOP)?;
    assert!(tidegate.stop().await?, "{}", tidegate.log());
    assert!(tidegate.log().contains("stops without it") && usage::cpu(nats).is_err());
    tidegate.start(&["--flink", &flink.url]).await?;
    assert!(!tidegate.log().contains("is lost ("), "{}", tidegate.log());
    Ok(())
}

#[tokio::test]
async fn a_secret_file_that_is_missing_or_empty_is_refused_by_name() -> Result<()> {
    let flink = "[clusters.a]\nflink = 'http://127.0.0.1:1'\n";
    let keys = [
        format!("{flink}token_file"),
        format!("{flink}username = 'ann'\npassword_file"),
        "[kafka.a]\nbrokers = '127.0.0.1:1'\nsasl = 'PLAIN'\nusername = 'ann'\npassword_file"
            .into(),
        format!("{flink}[nats]\nurl = '127.0.0.1:1'\ntoken_file"),
        format!("{flink}[nats]\nurl = '127.0.0.1:1'\nusername = 'ann'\npassword_file"),
        format!("{flink}[console]\ntoken_file"),
        format!("{flink}[webhook]\nurl_file"),
        format!("{flink}[webhook]\nurl = 'http://127.0.0.1:1'\ntoken_file"),
    ];
    let folder = tempfile::tempdir()?;
    let [missing, blank] = ["missing", "blank"].map(|name| folder.path().join(name));
    fs::write(&blank, "\n")?;
    for key in keys {
        for (path, cause) in [(&missing, ": No such file"), (&blank, " is empty")] {
            let tidegate = Tidegate::new(&format!("{key} = {path:?}"))?;
            let error = tidegate.run(&["up"]).await.unwrap_err().to_string();
            assert!(error.contains(&format!("{}{cause}", path.display())), "{key}: {error}");
        }
    }
    Ok(())
}

#[tokio::test]
async fn the_line_ending_of_a_secret_file_is_not_sent() -> Result<()> {
    let flink = StandIn::start(SMALL).await?;
    let (proxy, file) = (Proxy::start(&flink.url).await?, tempfile::NamedTempFile::new()?);
    proxy.with(|state| state.login = Some("Bearer hunter2"));
    let tidegate = Tidegate::new(&format!(
        "[clusters.a]\nflink = '{}'\ntoken_file = {:?}",
        proxy.url,
        file.path()
    ))?;
    for text in ["hunter2\n", "\u{feff}hunter2\r\n"] {
        fs::write(&file, text)?;
        assert!(tidegate.run(&["doctor"]).await?.contains("Flink 2.2.0 answers"));
    }
    Ok(())
}

#[tokio::test]
async fn a_full_disk_is_said_by_status_explain_and_the_health_check_until_there_is_room()
-> Result<()> {
    if !has_docker_and_root() {
        return Ok(());
    }
    let (flink, listen) = (StandIn::start(SMALL).await?, format!("127.0.0.1:{}", free_port()?));
    let disk = tempfile::tempdir()?;
    let folder = disk.path().to_str().context("it is not text")?;
    docker::run(&["mount", "-t", "tmpfs", "-o", "size=64m", "tmpfs", folder])?;
    let mut mounted = Undo::default();
    mounted.by(&["umount", "--lazy", folder]);
    let mut tidegate = Tidegate::new(&format!("listen = '{listen}'"))?;
    tidegate.spawn(&["up", "--flink", &flink.url, "--data-dir", folder])?;
    let on_it = async |command: &[&str], phrases: &[&str]| {
        says(&tidegate, &[command, &["--data-dir", folder]].concat(), phrases).await
    };
    on_it(&["explain", "job-0"], &["job-0: "]).await?;

    assert!(fs::write(disk.path().join("ballast"), vec![1; 64 << 20]).is_err());
    on_it(&["pause"], &["no reconfig-controller confirmed"]).await?;
    let is_full = format!("The disk under {folder} is full");
    for command in [&["status"][..], &["explain", "job-0"], &["healthy"]] {
        on_it(command, &[&is_full, "NATS does not confirm writes"]).await?;
    }
    assert!(tidegate.run(&["healthy"]).await.is_err());

    fs::remove_file(disk.path().join("ballast"))?;
    eventually(PATIENCE, || tidegate.run(&["healthy"])).await?;
    on_it(&["pause"], &["paused"]).await.map(drop)
}
