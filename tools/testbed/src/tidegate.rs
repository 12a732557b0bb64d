//! The `tidegate` binary, driven as a user would.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use proto_schemas::{Change, Event, JournalEntry};
use serde_json::Value;
use service_kit::process::Tethered;
use tempfile::TempDir;
use tokio::process::Command;

use crate::{eventually, fetched};

/// A data folder and a settings file, and the processes that run on them.
pub struct Tidegate {
    processes: Vec<Tethered>,
    binary: PathBuf,
    folder: TempDir,
    /// The hard limit for the processes that are started from now on.
    pub open_files: Option<u32>,
}

impl Tidegate {
    pub fn new(settings: &str) -> Result<Self> {
        let own = std::env::current_exe()?;
        // A test binary is one folder deeper than the others.
        let binary = own
            .ancestors()
            .skip(1)
            .take(2)
            .map(|folder| folder.join("tidegate"))
            .find(|path| path.is_file());
        let folder = tempfile::Builder::new().prefix("tidegate-").tempdir()?;
        fs::write(folder.path().join("tidegate.toml"), settings)?;
        Ok(Self {
            processes: Vec::new(),
            binary: binary.context("tidegate is not built; use `make`")?,
            folder,
            open_files: None,
        })
    }

    /// Runs `tidegate up` with these arguments, until it answers.
    pub async fn up(settings: &str, arguments: &[&str]) -> Result<Self> {
        let mut tidegate = Self::new(settings)?;
        tidegate.start(arguments).await?;
        Ok(tidegate)
    }

    pub async fn start(&mut self, arguments: &[&str]) -> Result<()> {
        self.spawn(&[&["up"], arguments].concat())?;
        let reports = async || {
            ensure!(
                self.json(&["status"]).await?["clusters"] != Value::Array(Vec::new()),
                "no cluster is reported"
            );
            Ok(())
        };
        eventually(60, reports).await.with_context(|| self.log())
    }

    /// Starts a command that goes on running, and returns its process id.
    pub fn spawn(&mut self, arguments: &[&str]) -> Result<u32> {
        let log = File::options().create(true).append(true).open(self.folder().join("log"))?;
        let limit = self.open_files.map(|count| format!("ulimit -n {count} && "));
        let mut command = self.prepared(Tethered::command("sh"))?;
        command.args(["-c", &(limit.unwrap_or_default() + r#"exec "$0" "$@""#)]).arg(&self.binary);
        let process =
            Tethered::spawn(command.args(arguments).stdout(log.try_clone()?).stderr(log))?;
        let id = process.id().context("it ended at once")?;
        self.processes.push(process);
        Ok(id)
    }

    fn prepared(&self, mut command: Command) -> Result<Command> {
        let path = std::env::var_os("PATH").unwrap_or_default();
        let path = std::env::join_paths(
            [fetched(".cache/bin")?].into_iter().chain(std::env::split_paths(&path)),
        )?;
        for (name, _) in std::env::vars_os()
            .filter(|(name, _)| name.as_encoded_bytes().starts_with(b"TIDEGATE_"))
        {
            command.env_remove(name);
        }
        command
            .env("PATH", path)
            .env("TIDEGATE_DATA_DIR", self.folder())
            .env("TIDEGATE_CONFIG", self.folder().join("tidegate.toml"));
        Ok(command)
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// As an editor would: the file is emptied, and then written.
    pub fn edit_settings(&self, settings: &str) -> Result<()> {
        Ok(fs::write(self.folder().join("tidegate.toml"), settings)?)
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.folder().join("log")).unwrap_or_default()
    }

    /// The address that the console printed last.
    pub async fn console(&self) -> Result<String> {
        let printed = async || {
            let log = self.log();
            let rest = log.rsplit_once("the console is at ").with_context(|| log.clone())?.1;
            Ok(rest.split_once('"').context("the line is not whole")?.0.to_owned())
        };
        eventually(60, printed).await
    }

    /// The token that the console makes where the settings give none.
    pub async fn console_token(&self) -> Result<String> {
        self.console().await?;
        Ok(fs::read_to_string(self.folder().join("console/token"))?.trim().to_owned())
    }

    /// The link that `up` prints on a terminal.
    pub async fn console_link(&self) -> Result<String> {
        Ok(format!("{}/#token={}", self.console().await?, self.console_token().await?))
    }

    pub fn command(&self, arguments: &[&str]) -> Result<Command> {
        let mut command = self.prepared(Command::new(&self.binary))?;
        command.args(arguments).kill_on_drop(true);
        Ok(command)
    }

    /// What a command prints. If it fails, the error holds all that it printed.
    pub async fn run(&self, arguments: &[&str]) -> Result<String> {
        let output = self.command(arguments)?.output().await?;
        let [printed, complaint] = [output.stdout, output.stderr]
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        if output.status.success() { Ok(printed) } else { Err(anyhow!("{printed}{complaint}")) }
    }

    pub async fn json(&self, arguments: &[&str]) -> Result<Value> {
        Ok(serde_json::from_str(&self.run(&[arguments, &["--json"]].concat()).await?)?)
    }

    pub async fn journal(&self) -> Result<Vec<JournalEntry>> {
        let entries: Vec<_> =
            serde_json::from_value(self.json(&["history", "--limit", "1000000"]).await?)?;
        entries.into_iter().map(crate::journal::stored_entry).collect()
    }

    /// The journal's entries about one job's changes, oldest first.
    pub async fn changes(&self, job: &str) -> Result<Vec<Change>> {
        let own = self
            .journal()
            .await?
            .into_iter()
            .filter(|entry| entry.target.as_ref().is_some_and(|it| it.name == job));
        Ok(own
            .filter_map(
                |entry| if let Event::Change(change) = entry.event { Some(*change) } else { None },
            )
            .collect())
    }

    pub async fn stop_newest(&mut self) -> Result<()> {
        Ok(self.processes.pop().context("nothing runs")?.stop().await.map(drop)?)
    }

    /// Kills the process that was started last.
    pub async fn kill(&mut self) -> Result<()> {
        crate::kill(&mut self.processes.pop().context("nothing runs")?).await
    }

    /// Sends each process SIGTERM, latest first, and tells whether all ended cleanly.
    pub async fn stop(&mut self) -> Result<bool> {
        let mut clean = true;
        while let Some(mut process) = self.processes.pop() {
            clean &= process.stop().await?.success();
        }
        Ok(clean)
    }
}
