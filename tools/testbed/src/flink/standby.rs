//! A cluster with high availability: ZooKeeper, a leading JobManager and a standby.

use std::fs;
use std::process::Stdio;

use anyhow::Result;
use service_kit::process::Tethered;
use tempfile::TempDir;

use super::{Flink, JOB_MANAGER, Setup, spawn};
use crate::{eventually, free_port, java};

const ZOOKEEPER: &str =
    "org.apache.flink.shaded.zookeeper3.org.apache.zookeeper.server.ZooKeeperServerMain";

pub struct Standby {
    pub url: String,
    _processes: [Tethered; 2],
    _folder: TempDir,
}

impl Flink {
    pub async fn with_standby(setup: Setup) -> Result<(Self, Standby)> {
        let (folder, zookeeper_port, port) = (tempfile::tempdir()?, free_port()?, free_port()?);
        let path = folder.path();
        let settings = format!(
            "dataDir={}\nclientPort={zookeeper_port}\nclientPortAddress=127.0.0.1\nadmin.enableServer=false\n",
            path.display()
        );
        fs::write(path.join("zoo.cfg"), settings)?;
        let mut command = java(path, &[".cache/flink-2"])?;
        let zookeeper =
            Tethered::spawn(command.args([ZOOKEEPER, "zoo.cfg"]).stderr(Stdio::null()))?;
        let setup = setup.with(&[
            "high-availability.type: zookeeper",
            &format!("high-availability.zookeeper.quorum: 127.0.0.1:{zookeeper_port}"),
            &format!("high-availability.storageDir: file://{}/store", path.display()),
        ]);
        let flink = Self::start(setup).await?;

        let leaders = fs::read_to_string(flink.folder().join("config.yaml"))?;
        let shared = leaders.lines().filter(|line| !line.starts_with("rest.port:"));
        fs::write(
            path.join("config.yaml"),
            format!("{}\nrest.port: {port}\n", Vec::from_iter(shared).join("\n")),
        )?;
        let (standby, url) =
            (spawn(JOB_MANAGER, &flink.setup, path)?, format!("http://127.0.0.1:{port}"));
        let answers = async || {
            Ok(flink.http.get(format!("{url}/overview")).send().await?.error_for_status()?)
        };
        eventually(120, answers).await?;
        Ok((flink, Standby { url, _processes: [standby, zookeeper], _folder: folder }))
    }
}
