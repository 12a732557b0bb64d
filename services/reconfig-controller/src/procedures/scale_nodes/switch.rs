//! Starting and stopping a pool's nodes: Docker containers, or whatever the user's commands act on.

use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bollard::Docker;
use bollard::query_parameters::{StartContainerOptions, StopContainerOptions};
use config::Pool;
use proto_schemas::printable;

const TIMEOUT: Duration = Duration::from_secs(120);

/// All at once, so that a job on several of them restarts only once.
pub async fn switch(pool: &Pool, nodes: &[String], on: bool) -> Result<()> {
    let one = async |node: &String| {
        ensure!(pool.nodes.contains(node), "{node:?} is not in the pool");
        let work = async {
            if pool.docker {
                container(node, on).await
            } else {
                command(if on { &pool.start } else { &pool.stop }, node).await
            }
        };
        let done =
            tokio::time::timeout(TIMEOUT, work).await.context("it took over two minutes").flatten();
        done.with_context(|| format!("cannot {} {node}", if on { "start" } else { "stop" }))
    };
    futures::future::join_all(nodes.iter().map(one)).await.into_iter().collect()
}

async fn container(name: &str, on: bool) -> Result<()> {
    let docker = Docker::connect_with_defaults()?.negotiate_version().await?;
    // Docker would also take the name for the beginning of another container's id.
    let found = docker.inspect_container(name, None).await?.name.unwrap_or_default();
    ensure!(found.trim_start_matches('/') == name, "no container has that name");
    match on {
        true => docker.start_container(name, None::<StartContainerOptions>).await.map(drop)?,
        false => docker.stop_container(name, None::<StopContainerOptions>).await.map(drop)?,
    }
    Ok(())
}

/// Each word is one argument, and no shell sees any of them.
async fn command(words: &[String], node: &str) -> Result<()> {
    let mut words = words.iter().map(|word| word.replace("{node}", node));
    let program = words.next().context("the command is empty")?;
    let mut command = tokio::process::Command::new(&program);
    // Tidegate's own secrets are no business of the command's.
    for (name, _) in
        std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"TIDEGATE_"))
    {
        command.env_remove(name);
    }
    // A file, because a daemon that the command leaves behind would hold a pipe open.
    let complaints = tempfile::NamedTempFile::new().ok();
    let stderr =
        complaints.as_ref().and_then(|file| file.reopen().ok()).map_or(Stdio::null(), Stdio::from);
    command
        .args(words)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(stderr)
        .kill_on_drop(true);
    let status = command.status().await.with_context(|| format!("cannot run {program:?}"))?;
    let said = complaints.and_then(|file| std::fs::read(file).ok()).unwrap_or_default();
    ensure!(
        status.success(),
        "{program:?} ended with {status}: {}",
        printable(String::from_utf8_lossy(&said).trim(), 300)
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_name_stays_one_argument_and_only_the_pools_nodes_are_touched() {
        let (folder, name) = (tempfile::tempdir().unwrap(), "a b; touch $HOME".to_owned());
        let path = format!("{}/{{node}}", folder.path().display());
        let (start, stop) = (vec!["touch".into(), path.clone()], vec!["rm".into(), path]);
        let pool = Pool { nodes: vec![name.clone()], start, stop, ..Pool::default() };
        let error = switch(&pool, &pool.nodes, false).await.unwrap_err();
        assert!(format!("{error:#}").contains("No such file"), "{error:#}");
        assert!(switch(&pool, &[name.clone(), "stranger".into()], true).await.is_err());
        let made: Vec<_> =
            folder.path().read_dir().unwrap().map(|it| it.unwrap().file_name()).collect();
        assert_eq!(made, [name.as_str()]);
    }
}
