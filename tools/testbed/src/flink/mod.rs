//! A session cluster of unmodified Flink: one JobManager, and one TaskManager or several in containers.

mod quota;
mod rest;
mod sizes;
mod standby;

use std::fs::{self, File};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use service_kit::process::Tethered;
use tempfile::TempDir;

use self::quota::Cgroup;
pub use self::sizes::Sizes;
use crate::docker::{JAVA_IMAGE, Undo};
use crate::{eventually, fetched, free_port};

pub(crate) const REAL_JAR: &str = "jvm/real-jobs/target/real-jobs.jar";
const JOB_MANAGER: &str = "org.apache.flink.runtime.entrypoint.StandaloneSessionClusterEntrypoint";
const TASK_MANAGER: &str = "org.apache.flink.runtime.taskexecutor.TaskManagerRunner";
const QUICK_COMPILER: &str = "-XX:TieredStopAtLevel=1";
/// With the quick compiler alone it would be 48 MB, which generated code fills.
const LARGE_CODE_CACHE: &str = "-XX:ReservedCodeCacheSize=240m";

/// What Flink's start scripts would work out, and addresses that keep it on loopback.
const BASE: &str = "\
jobmanager.rpc.address: 127.0.0.1
jobmanager.bind-host: 127.0.0.1
rest.address: 127.0.0.1
rest.bind-address: 127.0.0.1
taskmanager.host: 127.0.0.1
taskmanager.bind-host: 127.0.0.1
taskmanager.cpu.cores: 1
taskmanager.memory.task.heap.size: 384m
taskmanager.memory.task.off-heap.size: 0m
taskmanager.memory.framework.heap.size: 128m
taskmanager.memory.framework.off-heap.size: 128m
taskmanager.memory.jvm-metaspace.size: 256m
taskmanager.memory.jvm-overhead.min: 192m
taskmanager.memory.jvm-overhead.max: 192m
";
const SMALL_MEMORY: &str = "\
taskmanager.memory.managed.size: 64m
taskmanager.memory.network.min: 128m
taskmanager.memory.network.max: 128m
";
/// For six jobs with stock buffers, and RocksDB in any slot. Managed memory is taken only when it is used.
const LARGE_MEMORY: &str = "\
taskmanager.memory.managed.size: 6g
taskmanager.memory.network.min: 768m
taskmanager.memory.network.max: 768m
";

#[derive(Clone)]
pub struct Setup {
    /// 1 for Flink 1.20, or 2.
    pub major: u8,
    pub slots: u32,
    /// Lines of Flink configuration.
    pub settings: Vec<String>,
    /// The TaskManager compiles with C2 too, which starts slower and runs faster.
    pub optimised: bool,
    /// It has the table planner.
    pub sql: bool,
    /// It has the table planner, RocksDB, the Kafka connector, and the memory for the real jobs.
    pub real: bool,
    /// The folder of Flink's jars, for a release other than the usual one.
    pub libraries: Option<&'static str>,
    /// The share of a core that each slot may use. It needs root, and cgroup v1.
    pub cores_per_slot: Option<f64>,
}

impl Setup {
    /// The adaptive scheduler, and all else at Flink's defaults.
    pub fn stock() -> Self {
        Self {
            major: 2,
            slots: 16,
            settings: vec!["jobmanager.scheduler: adaptive".into()],
            optimised: false,
            sql: false,
            real: false,
            libraries: None,
            cores_per_slot: None,
        }
    }

    /// Stock, for the jobs of [`crate::real`].
    pub fn real(major: u8) -> Self {
        Self { major, slots: 96, real: true, ..Self::stock() }
    }

    /// As `tidegate doctor` advises for an objective of a few seconds.
    pub fn tuned() -> Self {
        Self::stock().with(&[
            "jobmanager.adaptive-scheduler.scaling-interval.min: 0s",
            "jobmanager.adaptive-scheduler.resource-stabilization-timeout: 5s",
            "metrics.fetcher.update-interval: 1s",
            "web.refresh-interval: 500ms",
        ])
    }

    pub fn with(mut self, settings: &[&str]) -> Self {
        self.settings.extend(settings.iter().map(ToString::to_string));
        self
    }
}

pub struct Flink {
    pub url: String,
    http: reqwest::Client,
    /// The TaskManager, then the JobManager.
    processes: Vec<Tethered>,
    containers: Undo,
    cgroup: Option<Cgroup>,
    setup: Setup,
    folder: TempDir,
}

impl Flink {
    pub async fn start(setup: Setup) -> Result<Self> {
        // A TaskManager that finds no JobManager waits ten seconds before it tries again.
        let mut flink = Self::job_manager(setup).await?;
        flink.launch(TASK_MANAGER, flink.setup.slots).await?;
        Ok(flink)
    }

    /// Also returns the names of its TaskManagers' containers, which are not started. Each has an
    /// address of its own on loopback, and one core.
    pub async fn with_containers(setup: Setup, count: usize) -> Result<(Self, Vec<String>)> {
        let mut flink = Self::job_manager(setup).await?;
        let (folder, port) = (flink.folder().display().to_string(), free_port()?);
        let names: Vec<_> = (1..=count).map(|number| format!("flink{port}-{number}")).collect();
        for (name, last) in names.iter().zip(2..) {
            let command = format!(
                "--network=host --cpus=1 --memory=1g --volume={folder}:{folder} {JAVA_IMAGE} \
                 java -Xmx512m -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -cp /opt/flink/lib/* \
                 --add-opens=java.base/java.lang=ALL-UNNAMED --add-opens=java.base/java.util=ALL-UNNAMED \
                 {TASK_MANAGER} --configDir {folder} -D taskmanager.resource-id={name} \
                 -D taskmanager.host=127.0.0.{last} -D taskmanager.bind-host=127.0.0.{last}"
            );
            flink.containers.container(name, &Vec::from_iter(command.split(' ')))?;
        }
        Ok((flink, names))
    }

    async fn job_manager(setup: Setup) -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("tidegate-flink-").tempdir()?;
        let (path, port) = (folder.path().display(), free_port()?);
        let uploads = folder.path().join("flink-web-upload");
        fs::create_dir(&uploads)?;
        fs::copy(fetched("jvm/workloads/target/workloads.jar")?, uploads.join("workloads.jar"))?;
        let memory = if setup.real { LARGE_MEMORY } else { SMALL_MEMORY };
        let cgroup = setup.cores_per_slot.map(Cgroup::create).transpose()?;
        let quota = cgroup.as_ref().map(Cgroup::flink_settings).unwrap_or_default();
        let settings = format!(
            "{BASE}{memory}{quota}rest.port: {port}\njobmanager.rpc.port: {}\ntaskmanager.numberOfTaskSlots: {}\n\
             web.upload.dir: {path}\nexecution.checkpointing.dir: file://{path}/checkpoints\n{}\n",
            free_port()?,
            setup.slots,
            setup.settings.join("\n"),
        );
        fs::write(folder.path().join("config.yaml"), settings)?;
        let (url, http) =
            (format!("http://127.0.0.1:{port}"), reqwest::Client::builder().no_proxy().build()?);
        let mut flink = Self {
            url,
            http,
            processes: Vec::new(),
            containers: Undo::default(),
            cgroup,
            setup,
            folder,
        };
        flink.launch(JOB_MANAGER, 0).await?;
        Ok(flink)
    }

    /// Starts a process, and waits until the cluster has `slots`.
    async fn launch(&mut self, class: &str, slots: u32) -> Result<()> {
        self.processes.insert(0, spawn(class, &self.setup, self.folder.path())?);
        let has_slots = async || {
            ensure!(
                self.get("overview").await?["slots-total"] == slots,
                "the slots are not registered"
            );
            Ok(())
        };
        eventually(120, has_slots)
            .await
            .with_context(|| format!("Flink did not start:\n{}", self.log_tail(class)))
    }

    /// Sends the TaskManager SIGKILL, and starts another once Flink has noticed.
    pub async fn replace_task_manager(&mut self) -> Result<()> {
        crate::kill(&mut self.processes.remove(0)).await?;
        let noticed = async || {
            ensure!(self.get("overview").await?["slots-total"] == 0, "its slots are still listed");
            Ok(())
        };
        eventually(120, noticed).await?;
        self.launch(TASK_MANAGER, self.setup.slots).await
    }

    /// Fails unless a slot has come under its CPU quota. Flink runs on when a reporter does not start.
    pub fn ensure_quotas_hold(&self) -> Result<()> {
        ensure!(
            self.cgroup.as_ref().is_some_and(|it| it.slots().next().is_some()),
            "no slot has a CPU quota:\n{}",
            self.log_tail(TASK_MANAGER)
        );
        Ok(())
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    fn log_tail(&self, class: &str) -> String {
        let log =
            fs::read_to_string(self.folder().join(format!("{class}.log"))).unwrap_or_default();
        let lines: Vec<_> = log.lines().collect();
        lines[lines.len().saturating_sub(30)..].join("\n")
    }

    /// Waits for the processes to end, so that the folder is removed after their last write.
    pub async fn stop(mut self) -> Result<()> {
        for process in &mut self.processes {
            process.stop().await?;
        }
        Ok(())
    }
}

fn spawn(class: &str, setup: &Setup, folder: &Path) -> Result<Tethered> {
    let libraries = match setup {
        Setup { libraries: Some(folder), .. } => folder.to_string(),
        Setup { real: true, major, .. } | Setup { sql: true, major: major @ 1, .. } => {
            format!(".cache/real-{major}")
        }
        Setup { sql: true, .. } => ".cache/flink-sql".into(),
        Setup { major, .. } => format!(".cache/flink-{major}"),
    };
    let mut classpath = vec![fetched(&libraries)?.join("*")];
    if setup.cores_per_slot.is_some() {
        classpath.push(fetched(REAL_JAR)?);
    }
    let sizing: &[_] = match (class, setup) {
        (TASK_MANAGER, Setup { optimised: true, .. }) => &["-Xms2g", "-Xmx2g"],
        // A collection waits for every throttled thread, so a large heap keeps them rare.
        (TASK_MANAGER, Setup { real: true, .. }) => {
            &["-Xms3g", "-Xmx3g", QUICK_COMPILER, LARGE_CODE_CACHE]
        }
        (_, Setup { real: true, .. }) => &["-Xmx1g", QUICK_COMPILER, LARGE_CODE_CACHE],
        _ => &["-Xmx512m", QUICK_COMPILER],
    };
    let log = File::create(folder.join(format!("{class}.log")))?;
    let mut command = Tethered::command("java");
    // The quick compiler and the serial collector leave two cores to the jobs.
    command
        .args(sizing)
        .arg("-XX:+UseSerialGC")
        .args(
            ["java.lang", "java.util"]
                .map(|package| format!("--add-opens=java.base/{package}=ALL-UNNAMED")),
        )
        .arg(format!("-Djava.io.tmpdir={}", folder.display()))
        .arg("-cp")
        .arg(std::env::join_paths(classpath)?)
        .args([class, "--configDir"])
        .arg(folder)
        .stdout(log.try_clone()?)
        .stderr(log);
    Ok(Tethered::spawn(&mut command)?)
}
