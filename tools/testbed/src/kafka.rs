//! Unmodified Kafka brokers, each a KRaft controller too, with the directories `ssd` and `hdd`.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use service_kit::process::Tethered;
use tempfile::TempDir;
use tokio::process::Command;

use crate::{Submitted, eventually, free_port, java, kill};

pub(crate) const KAFKA_JAR: &str = "jvm/kafka-workload/target/kafka-workload.jar";
const LIBRARIES: &str = ".cache/kafka";

#[derive(Clone, Copy)]
pub struct KafkaSetup<'a> {
    pub brokers: usize,
    /// The folder of the broker's jars.
    pub libraries: &'a str,
    /// More lines for each broker. If they mention the listener `SECURE`, it is opened.
    pub settings: &'a str,
    /// More arguments for formatting the storage.
    pub format: &'a [&'a str],
}

impl KafkaSetup<'_> {
    pub fn of(brokers: usize) -> Self {
        Self { brokers, libraries: LIBRARIES, settings: "", format: &[] }
    }
}

pub struct Kafka {
    /// Of every broker, with commas.
    pub address: String,
    /// Of the first broker's second listener, if the settings open one.
    pub secure_address: String,
    libraries: String,
    /// The class that writes a job's records.
    feed: &'static str,
    /// Broker 1 is first.
    brokers: Vec<Tethered>,
    clients: Vec<Tethered>,
    folder: TempDir,
}

/// One of the clients in the Kafka workload's jar.
pub fn kafka_client(folder: &Path, class: &str, arguments: &[&str]) -> Result<Command> {
    let mut command = java(folder, &[LIBRARIES, KAFKA_JAR])?;
    command.arg("-Dorg.slf4j.simpleLogger.defaultLogLevel=error");
    command.arg(format!("dev.tidegate.workloads.{class}")).args(arguments);
    Ok(command)
}

impl Kafka {
    /// One broker that takes transactions.
    pub async fn with_transactions() -> Result<Self> {
        let settings = "transaction.state.log.replication.factor=1\ntransaction.state.log.min.isr=1\n\
                    transaction.state.log.num.partitions=1";
        Self::start(KafkaSetup { settings, ..KafkaSetup::of(1) }).await
    }

    pub async fn start(setup: KafkaSetup<'_>) -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("tidegate-kafka-").tempdir()?;
        let addresses = || -> Result<Vec<_>> {
            (0..setup.brokers).map(|_| Ok(format!("127.0.0.1:{}", free_port()?))).collect()
        };
        let (plain, secure, controllers) = (addresses()?, addresses()?, addresses()?);
        let voters: Vec<_> =
            controllers.iter().zip(1..).map(|(it, id)| format!("{id}@{it}")).collect();
        let mut kafka = Self {
            address: plain.join(","),
            secure_address: secure[0].clone(),
            libraries: setup.libraries.into(),
            feed: "",
            brokers: Vec::new(),
            clients: Vec::new(),
            folder,
        };
        for (at, id) in (0..setup.brokers).zip(1..) {
            let second = if setup.settings.contains("SECURE") {
                format!(",SECURE://{}", secure[at])
            } else {
                String::new()
            };
            let settings = format!(
                "process.roles=broker,controller\nnode.id={id}\nlog.dirs={},{}\nmetadata.log.dir={id}/metadata\n\
                 listeners=PLAINTEXT://{},CONTROLLER://{}{second}\n\
                 controller.listener.names=CONTROLLER\ncontroller.quorum.voters={}\n\
                 offsets.topic.replication.factor={}\noffsets.topic.num.partitions=1\n\
                 min.insync.replicas={}\nlog.cleaner.dedupe.buffer.size=2097152\n{}\n",
                kafka.dir(id, "ssd").display(),
                kafka.dir(id, "hdd").display(),
                plain[at],
                controllers[at],
                voters.join(","),
                setup.brokers,
                setup.brokers.div_ceil(2),
                setup.settings,
            );
            let file = format!("{id}.properties");
            fs::write(kafka.folder().join(&file), settings)?;
            let format =
                ["kafka.tools.StorageTool", "format", "-t", "dGlkZWdhdGUtdGVzdGJlZA", "-c", &file];
            let formatted = kafka.server(id, &[&format, setup.format].concat())?.ended().await?;
            ensure!(formatted.success(), "{}", kafka.log(id));
            kafka.brokers.push(kafka.server(id, &["kafka.Kafka", &file])?);
        }
        for (address, id) in plain.iter().zip(1..) {
            let listens = async || Ok(tokio::net::TcpStream::connect(address).await?);
            eventually(180, listens).await.with_context(|| kafka.log(id))?;
        }
        Ok(kafka)
    }

    /// One broker, with the topic that `KafkaJob` reads.
    pub async fn for_a_job() -> Result<Self> {
        Self::fed_by("KafkaFeed").await
    }

    /// One broker, with the topics that `JoinJob` reads.
    pub async fn for_a_join() -> Result<Self> {
        Self::fed_by("JoinFeed").await
    }

    async fn fed_by(feed: &'static str) -> Result<Self> {
        let kafka = Self { feed, ..Self::with_transactions().await? };
        kafka.administer(feed, &[]).await?;
        Ok(kafka)
    }

    pub async fn grant(&self, user: &str, operation: &str, kind: &str) -> Result<()> {
        self.administer("Grant", &["--user", user, "--operation", operation, "--on", kind]).await
    }

    async fn administer(&self, class: &str, arguments: &[&str]) -> Result<()> {
        let arguments = [&["--kafka", &self.address], arguments].concat();
        ensure!(
            self.client(class, &arguments)?.ended().await?.success(),
            "{}",
            self.log("clients")
        );
        Ok(())
    }

    /// Writes the job's records as its schedule has them arrive.
    pub fn feed(&mut self, job: &Submitted) -> Result<()> {
        self.run_client(self.feed, &Vec::from_iter(job.arguments.iter().map(String::as_str)))
    }

    pub(crate) fn run_client(&mut self, class: &str, arguments: &[&str]) -> Result<()> {
        self.clients.push(self.client(class, arguments)?);
        Ok(())
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn dir(&self, broker: usize, name: &str) -> PathBuf {
        self.folder().join(format!("{broker}/{name}"))
    }

    /// The folders in a directory, such as `orders-0`. The name of an unfinished copy ends in `-future`.
    pub fn logs_in(&self, broker: usize, name: &str) -> Result<Vec<String>> {
        let entries =
            fs::read_dir(self.dir(broker, name))?.flatten().filter(|it| it.path().is_dir());
        let names = entries.map(|it| it.file_name().to_string_lossy().into_owned());
        let mut names: Vec<_> = names.filter(|name| !name.ends_with("-delete")).collect();
        names.sort();
        Ok(names)
    }

    pub async fn kill(&mut self, broker: usize) -> Result<()> {
        kill(&mut self.brokers[broker - 1]).await
    }

    pub fn restart(&mut self, broker: usize) -> Result<()> {
        self.brokers[broker - 1] =
            self.server(broker, &["kafka.Kafka", &format!("{broker}.properties")])?;
        Ok(())
    }

    fn server(&self, id: usize, arguments: &[&str]) -> Result<Tethered> {
        let mut command = java(self.folder(), &[&self.libraries])?;
        command.arg("-Dorg.slf4j.simpleLogger.defaultLogLevel=warn").args(arguments);
        self.spawn(command, id)
    }

    fn client(&self, class: &str, arguments: &[&str]) -> Result<Tethered> {
        self.spawn(kafka_client(self.folder(), class, arguments)?, "clients")
    }

    fn spawn(&self, mut command: Command, log: impl std::fmt::Display) -> Result<Tethered> {
        let log = File::options()
            .create(true)
            .append(true)
            .open(self.folder().join(format!("{log}.log")))?;
        Ok(Tethered::spawn(command.stdout(log.try_clone()?).stderr(log))?)
    }

    /// Of a broker, or of the `clients`.
    pub fn log(&self, of: impl std::fmt::Display) -> String {
        fs::read_to_string(self.folder().join(format!("{of}.log"))).unwrap_or_default()
    }
}
