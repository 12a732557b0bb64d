//! Loading the settings again, on SIGHUP or when their file has been edited.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use config::{Config, Sources};
use proto_schemas::{Problem, printable};
use service_kit::Problems;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::watch;

/// The file is read and not watched, because Kubernetes replaces a link above it.
const LOOK_EVERY: Duration = Duration::from_secs(1);

pub struct Reloader {
    sources: Sources,
    hangups: Signal,
    settings: watch::Sender<Arc<Config>>,
}

impl Reloader {
    /// From here on, SIGHUP no longer ends the process.
    pub fn new(sources: Sources, config: Config) -> Result<Self> {
        let settings = watch::Sender::new(Arc::new(config));
        Ok(Self { sources, hangups: signal(SignalKind::hangup())?, settings })
    }

    pub fn settings(&self) -> watch::Receiver<Arc<Config>> {
        self.settings.subscribe()
    }

    /// New settings are put in force only if they pass `check`.
    pub async fn run(
        mut self,
        problems: Problems,
        check: impl Fn(&Config) -> Result<()>,
    ) -> Infallible {
        let (mut seen, mut loaded, mut rejected) = (self.contents(), self.contents(), None);
        loop {
            let hangup = tokio::time::timeout(LOOK_EVERY, self.hangups.recv()).await.is_ok();
            let before = std::mem::replace(&mut seen, self.contents());
            // Half of a file can be valid, and lack the half that holds Tidegate back.
            if hangup || seen == before && seen != loaded {
                loaded.clone_from(&seen);
                rejected = self.reload(&check).err().map(|error| Problem::SettingsRejected {
                    error: printable(&format!("{error:#}"), 1000),
                });
            }
            problems.set("settings", rejected.clone());
        }
    }

    fn contents(&self) -> Option<Vec<u8>> {
        std::fs::read(self.sources.file.as_ref()?).ok()
    }

    fn reload(&self, check: impl Fn(&Config) -> Result<()>) -> Result<()> {
        let (old, new) = (self.settings.borrow().clone(), self.sources.load()?);
        let fixed = [
            ("`data_dir`", old.data_dir == new.data_dir),
            ("`listen`", old.listen == new.listen),
            ("[nats]", old.nats == new.nats),
            (
                "the console's token",
                (&old.console.token, &old.console.token_file)
                    == (&new.console.token, &new.console.token_file),
            ),
        ];
        for (name, is_unchanged) in fixed {
            ensure!(is_unchanged, "a change to {name} needs a restart");
        }
        check(&new)?;
        self.settings.send_replace(Arc::new(new));
        tracing::info!("the settings are reloaded");
        Ok(())
    }
}
