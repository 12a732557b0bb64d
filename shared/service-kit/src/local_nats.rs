//! The `nats-server` that `tidegate up` runs when it is not given one.

use std::fs::{self, DirBuilder, File};
use std::net::TcpListener;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use rand::distr::{Alphanumeric, SampleString};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::TcpStream;
use tokio::sync::Notify;

use crate::process::Tethered;
use crate::retry;
use config::{Nats, Secret};

const PROGRAM: &str = "nats-server";

/// A server on a free loopback port, which admits only those who can read the data folder.
pub struct LocalNats {
    folder: PathBuf,
    port: u16,
    server: Tethered,
    disk_full: Arc<Notify>,
    _lock: File,
}

impl LocalNats {
    pub async fn start(data_dir: &Path) -> Result<Self> {
        let folder = data_dir.join("nats");
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&folder)
            .with_context(|| format!("cannot create {}", folder.display()))?;
        let lock = File::create(folder.join("lock"))?;
        if lock.try_lock().is_err() {
            bail!(
                "another `tidegate up` is using {}. Stop it, or choose another --data-dir",
                data_dir.display()
            );
        }
        // Before 2.10 the option is unknown, and the journal is synced every two minutes.
        let sync = if version()?.contains(" v2.9.") { "" } else { "sync_interval: always" };
        let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
        let token = Alphanumeric.sample_string(&mut rand::rng(), 40);
        let settings = format!(
            "listen: \"127.0.0.1:{port}\"\nauthorization {{ token: \"{token}\" }}\n\
             jetstream {{\n  store_dir: \".\"\n  {sync}\n}}\n"
        );
        fs::write(folder.join("server.conf"), settings)?;
        let disk_full = Arc::new(Notify::new());
        let server = launch(&folder, port, disk_full.clone()).await?;
        fs::write(folder.join("token"), token)?;
        fs::write(folder.join("url"), format!("nats://127.0.0.1:{port}"))?;
        Ok(Self { folder, port, server, disk_full, _lock: lock })
    }

    /// How to reach the server that runs for this data folder.
    pub fn address(data_dir: &Path) -> Result<Nats> {
        let read = |name| fs::read_to_string(data_dir.join("nats").join(name));
        let (url, token) =
            read("url").and_then(|url| Ok((url, read("token")?))).with_context(|| {
                format!(
                    "no `tidegate up` is running with the data folder {}. Start one, or name its \
                 folder with --data-dir or its bus with --nats",
                    data_dir.display()
                )
            })?;
        Ok(Nats { url: Some(Secret::new(url)), token: Some(Secret::new(token)), ..Nats::default() })
    }

    /// Waits for the server to die, and starts it again at the same address. It does the same once
    /// a full disk has room again, because NATS refuses to write until it restarts.
    pub async fn revive(&mut self) -> Result<()> {
        let status = tokio::select! {
            status = self.server.ended() => status?,
            () = self.disk_full.notified() => {
                until_there_is_room(&self.folder).await;
                self.server.stop().await?
            }
        };
        tracing::error!("{PROGRAM} ended ({status}); starting it again");
        tokio::time::sleep(Duration::from_secs(1)).await;
        self.server = launch(&self.folder, self.port, self.disk_full.clone()).await?;
        Ok(())
    }

    /// A server that is frozen, or still busy after `patience`, is killed.
    pub async fn stop(mut self, patience: Duration) -> Result<()> {
        match tokio::time::timeout(patience, self.server.stop()).await {
            Ok(stopped) => drop(stopped?),
            Err(_) => self.server.kill().await?,
        }
        Ok(fs::remove_file(self.folder.join("url"))?)
    }
}

fn version() -> Result<String> {
    let output = std::process::Command::new(PROGRAM).arg("--version").output().context(
        "cannot run nats-server from PATH. Install it (`apt install nats-server`, which puts it in /usr/sbin, \
         `brew install nats-server`, or `go install github.com/nats-io/nats-server/v2@latest`), \
         or name a running server with --nats",
    )?;
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// Passes the server's errors on to the log, and raises `disk_full` for that one.
async fn launch(folder: &Path, port: u16, disk_full: Arc<Notify>) -> Result<Tethered> {
    let mut command = Tethered::command(PROGRAM);
    command
        .args(["--config", "server.conf"])
        .current_dir(folder)
        // By default Go lets the heap double, and most of it is messages that are kept for minutes.
        .env("GOGC", "25")
        .stdout(Stdio::null())
        .stderr(Stdio::piped());
    let mut server = Tethered::spawn(&mut command)?;
    let mut lines =
        BufReader::new(server.take_stderr().context("it has no standard error")?).lines();
    let last_words = tokio::spawn(async move {
        let mut last = String::new();
        while let Ok(Some(line)) = lines.next_line().await {
            if line.contains("[ERR]") || line.contains("[FTL]") {
                tracing::error!("{PROGRAM}: {line}");
            }
            if line.contains("no space left") {
                disk_full.notify_waiters();
            }
            last = line;
        }
        last
    });
    let connect = || TcpStream::connect(("127.0.0.1", port));
    tokio::select! {
        listening = retry::within(Duration::from_secs(60), |_| true, connect) => {
            listening.with_context(|| format!("{PROGRAM} does not listen"))?;
        }
        status = server.ended() => bail!("{PROGRAM} ended at once ({}): {}", status?, last_words.await?),
    }
    Ok(server)
}

async fn until_there_is_room(folder: &Path) {
    let probe = folder.join("probe");
    loop {
        tokio::time::sleep(Duration::from_secs(2)).await;
        if fs::write(&probe, vec![0; 4 << 20]).and(fs::remove_file(&probe)).is_ok() {
            return;
        }
    }
}
