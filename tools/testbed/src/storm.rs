//! Unmodified Storm with Tidegate's plugins: ZooKeeper, Nimbus and supervisors in containers, whose
//! links are shaped to 100 Mb/s. NATS and Redis run beside them. It needs root and Docker.

mod shown;

use std::ffi::OsStr;
use std::fs::{self, File};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use service_kit::process::Tethered;
use tempfile::TempDir;
use tokio::sync::{Mutex, MutexGuard};

use crate::docker::{JAVA_IMAGE, Undo, is_running, run};
use crate::{eventually, fetched, free_port};

const JAVA: [&str; 6] = [
    "java",
    "-Xmx256m",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-cp",
    "/storm/lib-worker/*:/storm/extlib/*:/storm/conf",
];
const LOGGING: &str = "<configuration><appenders><File name='log' fileName='/storm/logs/${env:HOSTNAME}.log'>\
    <PatternLayout pattern='%d %p %c{1} %m%n'/></File>\
    <File name='info' fileName='/storm/info/${env:HOSTNAME}.log'/></appenders>\
    <loggers><root level='info'><appender-ref ref='log' level='warn'/><appender-ref ref='info'/></root></loggers></configuration>";
/// Quicker rounds than Storm's, and waits that leave two cores to the work.
const SETTINGS: &str = "\
storm.scheduler: dev.tidegate.storm.TidegateScheduler
nimbus.topology.validator: dev.tidegate.storm.TidegateValidator
topology.auto.task.hooks: [dev.tidegate.storm.TaskHook]
tidegate.cluster: prod
tidegate.nats.token-file: /storm/bus-token
storm.metricstore.class: org.apache.storm.metricstore.NoOpMetricStore
storm.local.dir: /tmp/storm
storm.log.dir: /tmp/logs
nimbus.monitor.freq.secs: 2
supervisor.monitor.frequency.secs: 1
supervisor.worker.shutdown.sleep.secs: 1
supervisor.slots.ports: [6700, 6701]
supervisor.cpu.capacity: 100.0
supervisor.memory.capacity.mb: 2048.0
storm.zookeeper.session.timeout: 10000
task.refresh.poll.secs: 2
worker.childopts: -Xmx512m -XX:+UseSerialGC -XX:TieredStopAtLevel=1
topology.worker.logwriter.childopts: -Xmx16m -XX:+UseSerialGC -Xint
topology.message.timeout.secs: 15
topology.bolt.wait.progressive.level2.count: 0
topology.bolt.wait.progressive.level3.sleep.millis: 2
topology.spout.wait.progressive.level3.sleep.millis: 2
";

/// A cluster is about ten JVMs. Beside another, its tuples time out and Storm replays them.
static ONE_AT_A_TIME: Mutex<()> = Mutex::const_new(());

pub struct Storm {
    /// Each is a container's name and its host name.
    pub supervisors: Vec<String>,
    /// With the token.
    pub nats_url: String,
    /// Its container.
    pub nimbus: String,
    nats_port: String,
    redis: (String, String),
    bus: Tethered,
    _redis_server: Tethered,
    _undo: Undo,
    folder: TempDir,
    _turn: MutexGuard<'static, ()>,
}

/// Of a stateful word count.
#[derive(Debug, Deserialize)]
pub struct StormAudit {
    pub words: u64,
    pub unseen: u64,
    pub undercounted: u64,
    pub overcounted: u64,
}

impl StormAudit {
    pub fn is_exact(&self) -> bool {
        self.words > 0 && (self.unseen, self.undercounted, self.overcounted) == (0, 0, 0)
    }
}

fn server(folder: &Path, program: &OsStr, arguments: &[&str]) -> Result<Tethered> {
    let log = File::options().create(true).append(true).open(folder.join("servers.log"))?;
    let mut command = Tethered::command(program);
    command.args(arguments).current_dir(folder).stdout(log.try_clone()?).stderr(log);
    Ok(Tethered::spawn(&mut command)?)
}

impl Storm {
    pub async fn start(supervisors: usize) -> Result<Self> {
        let turn = ONE_AT_A_TIME.lock().await;
        let (folder, mut undo) =
            (tempfile::Builder::new().prefix("tidegate-storm-").tempdir()?, Undo::default());
        let (nats_port, redis_port) = (free_port()?.to_string(), free_port()?.to_string());
        let network = format!("storm{nats_port}");
        run(&["docker", "network", "create", &network])?;
        undo.by(&["docker", "network", "rm", &network]);
        let gateway = run(&[
            "docker",
            "network",
            "inspect",
            "--format",
            "{{(index .IPAM.Config 0).Gateway}}",
            &network,
        ])?;
        let (nats_url, nimbus) =
            (format!("nats://{gateway}:{nats_port}"), format!("{network}-nimbus"));
        let token = format!("{:032x}", rand::random::<u128>());
        fs::write(folder.path().join("bus-token"), format!("{token}\n"))?;
        fs::write(
            folder.path().join("nats.conf"),
            format!("authorization {{ token: '{token}' }}"),
        )?;
        let bus = Self::bus(folder.path(), &gateway, &nats_port)?;
        let redis = server(
            folder.path(),
            "redis-server".as_ref(),
            &["--bind", &gateway, "--port", &redis_port, "--protected-mode", "no", "--save", ""],
        )?;
        ["conf", "log4j2", "logs"]
            .iter()
            .try_for_each(|name| fs::create_dir(folder.path().join(name)))?;
        let addresses = format!(
            "storm.zookeeper.servers: [{network}-zookeeper]\nnimbus.seeds: [{nimbus}]\ntidegate.nats.url: {nats_url}\n"
        );
        fs::write(folder.path().join("conf/storm.yaml"), addresses + SETTINGS)?;
        fs::write(folder.path().join("log4j2/worker.xml"), LOGGING)?;

        let mounts = [
            (folder.path().to_owned(), "/storm"),
            (fetched(".cache/storm")?, "/storm/lib-worker:ro"),
            (
                fetched("jvm/storm-scheduler/target/storm-scheduler.jar")?,
                "/storm/extlib/storm-scheduler.jar:ro",
            ),
            (fetched("jvm/storm-workload/target/storm-workload.jar")?, "/workload.jar:ro"),
        ]
        .map(|(from, to)| format!("--volume={}:{to}", from.display()));
        let mut daemon = |name: &str, command: &[&str]| {
            let options = ["--network", &network, "--hostname", name, "--env=JAVA_HOME=/opt/java"];
            let host = format!("-Dstorm.options=storm.local.hostname={name}");
            let mounts = mounts.each_ref().map(String::as_str);
            undo.container(
                name,
                &[
                    &options[..],
                    &mounts,
                    &[JAVA_IMAGE],
                    &JAVA,
                    &[
                        "-Dstorm.home=/storm",
                        "-Dlog4j.configurationFile=/storm/log4j2/worker.xml",
                        &host,
                    ],
                    command,
                ]
                .concat(),
            )?;
            run(&["docker", "start", name])
        };
        let zookeeper = "org.apache.storm.shade.org.apache.zookeeper.server.ZooKeeperServerMain";
        daemon(
            &format!("{network}-zookeeper"),
            &["-Dzookeeper.admin.enableServer=false", zookeeper, "2181", "/tmp/zookeeper"],
        )?;
        daemon(&nimbus, &["org.apache.storm.daemon.nimbus.Nimbus"])?;
        let supervisors: Vec<_> =
            (1..=supervisors).map(|number| format!("{network}-node-{number}")).collect();
        for name in &supervisors {
            daemon(name, &["org.apache.storm.daemon.supervisor.Supervisor"])?;
        }
        let storm = Self {
            supervisors,
            nats_url: nats_url.replace("//", &format!("//{token}@")),
            nimbus,
            redis: (gateway, redis_port),
            nats_port,
            bus,
            _redis_server: redis,
            _undo: undo,
            folder,
            _turn: turn,
        };
        storm.shape_links()?;
        Ok(storm)
    }

    fn bus(folder: &Path, host: &str, port: &str) -> Result<Tethered> {
        let program = fetched(".cache/bin/nats-server")?;
        server(
            folder,
            program.as_ref(),
            &["-c", "nats.conf", "-js", "-sd", "nats", "-a", host, "-p", port],
        )
    }

    pub async fn kill_bus(&mut self) -> Result<()> {
        crate::kill(&mut self.bus).await
    }

    pub fn restart_bus(&mut self) -> Result<()> {
        self.bus = Self::bus(self.folder.path(), &self.redis.0, &self.nats_port)?;
        Ok(())
    }

    fn shape_links(&self) -> Result<()> {
        for name in &self.supervisors {
            let limit = [
                "tc", "qdisc", "replace", "dev", "eth0", "root", "tbf", "rate", "100mbit", "burst",
                "64kb", "latency", "50ms",
            ];
            run(
                &[&["nsenter", "--net", "--target", &Self::process_of(name)?][..], &limit].concat()
            )?;
        }
        Ok(())
    }

    fn process_of(container: &str) -> Result<String> {
        run(&["docker", "inspect", "--format", "{{.State.Pid}}", container])
    }

    /// Settings for Tidegate, with `lines` in the cluster's section.
    pub fn settings(&self, lines: &str) -> String {
        format!("[nats]\nurl = '{}'\n[storm.prod]\nlink = '100Mb/s'\n{lines}\n", self.nats_url)
    }

    /// `options` are those of `Topologies`, as `name=value` with spaces between.
    pub async fn submit(&self, name: &str, options: &str) -> Result<()> {
        eventually(120, || self.topologies(name, options))
            .await
            .map(drop)
            .with_context(|| self.logs())
    }

    /// Submits a stateful word count, and gives it input once its state is ready. Storm itself counts
    /// words twice if they are sent to a topology that is slow to start.
    pub async fn submit_count(&self, name: &str, options: &str) -> Result<()> {
        self.set(name, "end", "0")?;
        self.submit(name, &format!("kind=word-count state=redis timeout=60 {options}")).await?;
        let checkpointed = async || {
            ensure!(!self.ask_redis(&["keys", "count-*$txid"])?.is_empty(), "it has no checkpoint");
            Ok(())
        };
        eventually(240, checkpointed).await.with_context(|| self.logs())?;
        self.set(name, "end", &i64::MAX.to_string())
    }

    /// Sets one of the keys in Redis that steer a topology.
    pub fn set(&self, name: &str, key: &str, value: &str) -> Result<()> {
        self.ask_redis(&["set", &format!("{name}:{key}"), value]).map(drop)
    }

    /// Whether one of its spouts is deactivated.
    pub fn is_paused(&self, name: &str) -> Result<bool> {
        Ok(self.ask_redis(&["exists", &format!("{name}:paused")])? == "1")
    }

    /// Ends the topology's input, and waits until all of it is acknowledged.
    pub async fn audit(&self, name: &str, options: &str) -> Result<StormAudit> {
        let audit = tokio::time::timeout(
            std::time::Duration::from_secs(240),
            self.topologies(name, options),
        )
        .await;
        Ok(serde_json::from_str(&audit.with_context(|| self.logs())??)?)
    }

    async fn topologies(&self, name: &str, options: &str) -> Result<String> {
        let (classpath, (host, port)) = (format!("{}:/workload.jar", JAVA[5]), &self.redis);
        let mut command = tokio::process::Command::new("docker");
        command
            .args(["exec", &self.nimbus])
            .args(&JAVA[..5])
            .args([&classpath, "-Dstorm.jar=/workload.jar"]);
        command.args([
            "dev.tidegate.topologies.Topologies",
            &format!("name={name}"),
            &format!("redis={host}:{port}"),
        ]);
        let output = command.args(options.split(' ')).kill_on_drop(true).output().await?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        Ok(String::from_utf8_lossy(&output.stdout).lines().last().unwrap_or_default().to_owned())
    }

    /// The messages that its spouts have had acknowledged, and their total latency in seconds.
    pub fn acknowledged(&self, name: &str) -> Result<(f64, f64)> {
        let keys = ["acked", "latency-micros"].map(|key| format!("{name}:{key}"));
        let values = self.ask_redis(&["mget", &keys[0], &keys[1]])?;
        let (count, micros) = values.split_once('\n').context("nothing is acknowledged")?;
        Ok((count.parse()?, micros.parse::<f64>()? / 1e6))
    }

    /// How far a stateful word count's counts exceed the words that it has seen.
    pub fn overcounted(&self, name: &str) -> Result<i64> {
        let script = "local sum = -redis.call('bitcount', KEYS[1]) \
            for _, count in ipairs(redis.call('hvals', KEYS[2])) do sum = sum + count end return sum";
        let [seen, counts] = ["seen", "counts"].map(|key| format!("{name}:{key}"));
        Ok(self.ask_redis(&["eval", script, "2", &seen, &counts])?.parse()?)
    }

    fn ask_redis(&self, command: &[&str]) -> Result<String> {
        run(&[&["redis-cli", "-h", &self.redis.0, "-p", &self.redis.1], command].concat())
    }

    /// What the running supervisors' network cards have sent.
    pub fn bytes_sent(&self) -> Result<f64> {
        let mut total = 0.0;
        for name in self.supervisors.iter().filter(|name| is_running(name).unwrap_or(false)) {
            let cards = fs::read_to_string(format!("/proc/{}/net/dev", Self::process_of(name)?))?;
            let card = cards.lines().find_map(|line| line.trim().strip_prefix("eth0:"));
            total += card
                .and_then(|it| it.split_whitespace().nth(8))
                .context("it has no eth0")?
                .parse::<f64>()?;
        }
        Ok(total)
    }

    /// The supervisors in which a worker's process runs.
    pub fn hosts_with_workers(&self) -> Vec<&str> {
        let works = |name: &&String| {
            run(&["docker", "top", name]).is_ok_and(|it| it.contains("daemon.worker.Worker"))
        };
        self.supervisors.iter().filter(works).map(String::as_str).collect()
    }

    pub fn nimbus_runs(&self) -> Result<bool> {
        is_running(&self.nimbus)
    }

    /// The end of each daemon's log.
    pub fn logs(&self) -> String {
        let files = self.folder.path().join("logs").read_dir().into_iter().flatten().flatten();
        let tail = |file: fs::DirEntry| {
            let text = fs::read_to_string(file.path()).unwrap_or_default();
            let lines: Vec<_> = text.lines().filter(|line| !line.starts_with("\tat ")).collect();
            format!(
                "{}:\n{}\n",
                file.file_name().display(),
                lines[lines.len().saturating_sub(15)..].join("\n")
            )
        };
        files.map(tail).collect()
    }
}
