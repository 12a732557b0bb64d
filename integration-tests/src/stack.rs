//! The real compose file, with its demo job. The services reach Flink through a [`Proxy`].

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use config::{Nats, Secret};
pub use fleet::SERVICES;
use proto_schemas::{Seconds, Target, Time};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use service_kit::bus::Bus;
use testbed::{Audit, Tidegate, eventually, fetched, free_port};
use testcontainers::compose::DockerCompose;
use tokio::process::Command;

use crate::PATIENCE;
use crate::proxy::Proxy;

pub const JOB: &str = "tidegate-demo";

/// Debloating keeps checkpoints quick behind the backlog that a fault leaves.
const HIGH_AVAILABILITY: &str = "\
high-availability.type: zookeeper
high-availability.zookeeper.quorum: zookeeper:2181
high-availability.zookeeper.client.session-timeout: 8s
high-availability.storageDir: file:///demo/high-availability
taskmanager.network.memory.buffer-debloat.enabled: true
";

#[derive(Default)]
pub struct Plan<'a> {
    /// Lines for the job's section of the settings.
    pub policy: &'a str,
    /// Options of the job.
    pub load: &'a str,
    pub replicas: usize,
    /// Lays `compose.faults.yaml` on top.
    pub for_faults: bool,
    pub clustered_with_tls: bool,
    /// Runs the `kafka` profile with its own settings, in place of the demo job.
    pub kafka: bool,
}

pub struct Stack {
    /// The binary on this machine, pointed at the stack's bus.
    pub cli: Tidegate,
    pub bus: Bus,
    pub nats: Nats,
    pub proxy: Proxy,
    pub target: Target,
    pub jaeger_url: String,
    pub replicas: usize,
    flink_url: String,
    load: String,
    project: Project,
    compose: DockerCompose,
}

struct Project {
    name: String,
    files: Vec<PathBuf>,
    variables: HashMap<String, String>,
}

pub async fn docker(arguments: &[&str]) -> Result<String> {
    output(Command::new("docker").args(arguments)).await
}

async fn output(command: &mut Command) -> Result<String> {
    let output = command.kill_on_drop(true).output().await?;
    ensure!(
        output.status.success(),
        "{:?}: {}",
        command.as_std().get_args(),
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

impl Project {
    async fn run(&self, arguments: &[&str]) -> Result<String> {
        let mut command = Command::new("docker");
        command.args(["compose", "--project-name", &self.name]).envs(&self.variables);
        for file in &self.files {
            command.arg("--file").arg(file);
        }
        output(command.args(arguments)).await
    }
}

impl Stack {
    /// `None`, with the test reported as skipped, where there is no Docker.
    pub async fn start_or_skip(plan: Plan<'_>) -> Result<Option<Self>> {
        if docker(&["info"]).await.is_err() || docker(&["compose", "version"]).await.is_err() {
            crate::skip("no Docker engine with Compose is running");
            return Ok(None);
        }
        Self::start(plan).await.map(Some)
    }

    pub async fn start(plan: Plan<'_>) -> Result<Self> {
        let [nats_port, jaeger_port, flink_port] = [free_port()?, free_port()?, free_port()?];
        let flink_url = format!("http://127.0.0.1:{flink_port}");
        let gateway = docker(&[
            "network",
            "inspect",
            "bridge",
            "--format",
            "{{(index .IPAM.Config 0).Subnet}}",
        ])
        .await?;
        let gateway =
            gateway.split_once(".0/").context("the bridge has no subnet")?.0.to_owned() + ".1";
        let proxy = Proxy::start_on(&gateway, &flink_url).await?;

        let cli = Tidegate::new("")?;
        let (folder, token) = (cli.folder(), format!("{:032x}", rand::random::<u128>()));
        let flink_settings = fs::read_to_string(fetched("deploy/flink.yaml")?)?
            + if plan.for_faults { HIGH_AVAILABILITY } else { "" };
        fs::write(folder.join("flink.yaml"), flink_settings)?;
        fs::write(
            folder.join("services.toml"),
            format!("[clusters.demo]\nflink = '{}'\n[jobs.{JOB}]\n{}", proxy.url, plan.policy),
        )?;
        fs::create_dir(folder.join("secrets"))?;
        for (name, mode) in [("services.toml", 0o644), ("flink.yaml", 0o644), ("secrets", 0o755)] {
            fs::set_permissions(folder.join(name), fs::Permissions::from_mode(mode))?;
        }
        let path = |name: &str| folder.join(name).display().to_string();
        let mut nats = Nats {
            url: Some(Secret::new(format!("nats://127.0.0.1:{nats_port}"))),
            token: Some(Secret::new(&token)),
            ..Nats::default()
        };
        let mut own_settings =
            format!("[nats]\nurl = 'nats://127.0.0.1:{nats_port}'\ntoken = '{token}'\n");
        if plan.clustered_with_tls {
            output(Command::new(fetched("deploy/make-certificates")?).arg(path("secrets"))).await?;
            nats.ca_file = Some(path("secrets/nats-ca.pem").into());
            own_settings += &format!("ca_file = '{}'", path("secrets/nats-ca.pem"));
        }
        fs::write(folder.join("tidegate.toml"), own_settings)?;

        let option = if plan.clustered_with_tls { "on" } else { "" };
        let (profiles, settings) = match (plan.kafka, plan.clustered_with_tls) {
            (true, _) => ("kafka", "./kafka/tidegate.toml".into()),
            (_, true) => ("demo,cluster", path("services.toml")),
            _ => ("demo", path("services.toml")),
        };
        let variables = [
            ("COMPOSE_PROFILES", profiles),
            ("COMPOSE_DISABLE_ENV_FILE", "true"),
            ("BUS_CLUSTER", option),
            ("BUS_TLS", option),
            ("IMAGE_TIDEGATE", "tidegate-under-test"),
            ("IMAGE_NATS", "tidegate-stand-in-nats"),
            ("IMAGE_JAEGER", "tidegate-stand-in-jaeger"),
            ("IMAGE_FLINK", "tidegate-stand-in-flink"),
            ("IMAGE_KAFKA", "tidegate-stand-in-kafka"),
            ("NATS_PORT", &nats_port.to_string()),
            ("JAEGER_PORT", &jaeger_port.to_string()),
            ("FLINK_PORT", &flink_port.to_string()),
            // Any free one, for each replica.
            ("CONSOLE_PORT", "0"),
            ("SERVICE_VARIABLES", "/dev/null"),
            ("SETTINGS_FILE", &settings),
            ("FLINK_SETTINGS_FILE", &path("flink.yaml")),
            ("SECRETS_DIR", &path("secrets")),
            ("DEMO_LOAD", plan.load),
            ("TIDEGATE_FLINK", ""),
            ("TIDEGATE_NATS_TOKEN", &token),
            ("TIDEGATE_CONSOLE_TOKEN", &token),
        ]
        .map(|(name, value)| (name.to_owned(), value.to_owned()));
        let mut files = vec![fetched("deploy/compose.yaml")?];
        files.extend(
            plan.for_faults
                .then(|| fetched("integration-tests/compose.faults.yaml"))
                .transpose()?,
        );
        let project = Project {
            name: format!("tidegate-test-{nats_port}"),
            files,
            variables: variables.into(),
        };

        let compose =
            DockerCompose::with_local_client(&project.files[..]).with_project_name(&project.name);
        let mut compose = compose.with_env_vars(project.variables.clone()).with_wait(false);
        compose.up().await?;
        // testcontainers knows one container for each service, so replicas are left to Compose itself.
        let scales = SERVICES.map(|service| format!("--scale={service}={}", plan.replicas));
        project
            .run(
                &[&["up", "--detach", "--wait"][..], &scales.each_ref().map(String::as_str)]
                    .concat(),
            )
            .await?;
        let bus = Bus::connect(&nats, Duration::from_secs(PATIENCE)).await?;
        let jaeger_url = format!("http://127.0.0.1:{jaeger_port}");
        let (target, load) = (Target::new("demo", JOB), plan.load.to_owned());
        let stack = Self {
            cli,
            bus,
            nats,
            proxy,
            target,
            jaeger_url,
            replicas: plan.replicas,
            flink_url,
            load,
            project,
            compose,
        };
        stack.until_whole().await?;
        Ok(stack)
    }

    pub async fn compose(&self, arguments: &[&str]) -> Result<String> {
        self.project.run(arguments).await
    }

    /// Waits until every service has all of its replicas, and no more.
    pub async fn until_whole(&self) -> Result<()> {
        let whole = async || {
            for service in SERVICES {
                let members = service_kit::Membership::of(&self.bus, service).await?;
                ensure!(members.len() == self.replicas, "{service} has the replicas {members:?}");
            }
            Ok(())
        };
        eventually(PATIENCE, whole).await
    }

    /// The container of the replica that has the job.
    pub async fn owner(&self, service: &str) -> Result<String> {
        let members = service_kit::Membership::of(&self.bus, service).await?;
        let key = match service {
            "metrics-collector" => proto_schemas::cluster_key(&self.target.cluster),
            _ => self.target.key(),
        };
        let id = service_kit::owner(&members, &key).context("it has no replica")?;
        Ok(id.split(['.', '_']).nth(1).context("a replica's id holds its host")?.to_owned())
    }

    pub fn container(&self, service: &str) -> Result<String> {
        Ok(self.compose.service(service).context("no such service")?.id().to_owned())
    }

    /// SIGKILL from outside Docker, so that the restart policy takes it for the crash that it is.
    pub async fn crash(&self, container: &str) -> Result<()> {
        let id = docker(&["inspect", "--format", "{{.State.Pid}}", container]).await?.parse()?;
        Ok(kill_process(Pid::from_raw(id).context("it is not running")?, Signal::KILL)?)
    }

    pub async fn shell(&self, service: &str, script: &str) -> Result<String> {
        docker(&["exec", &self.container(service)?, "sh", "-c", script]).await
    }

    /// What Tidegate's services have logged.
    pub async fn logs(&self, since: Time) -> Result<String> {
        self.compose(
            &[&["logs", "--no-log-prefix", "--since", &since.0.to_string()][..], &SERVICES]
                .concat(),
        )
        .await
    }

    /// The parallelism that Flink has been asked for, and the one that runs, in the job's order.
    pub async fn sizes(&self) -> Result<[Vec<u64>; 2]> {
        let jobs = get(&format!("{}/jobs", self.flink_url)).await?;
        let job = format!(
            "{}/jobs/{}",
            self.flink_url,
            jobs["jobs"][0]["id"].as_str().context("there is no job")?
        );
        let (details, requirements) =
            (get(&job).await?, get(&format!("{job}/resource-requirements")).await?);
        let vertices = || details["vertices"].as_array().into_iter().flatten();
        let requested = vertices().filter_map(|it| {
            requirements[it["id"].as_str()?]["parallelism"]["upperBound"].as_u64()
        });
        Ok([requested.collect(), vertices().filter_map(|it| it["parallelism"].as_u64()).collect()])
    }

    /// Ends the load, lets the job drain, and checks its counts.
    pub async fn audit(&self) -> Result<Audit> {
        let end = Time::now() + Seconds(4.0);
        self.shell(
            "demo-taskmanager",
            &format!("echo {} >/demo/end && mv /demo/end /demo/log/", end.millis()),
        )
        .await?;
        tokio::time::sleep((end + Seconds(1.0) - Time::now()).duration()).await;
        let script = format!(
            "java -XX:TieredStopAtLevel=1 -cp /workloads.jar dev.tidegate.workloads.Audit --log /demo/log {}",
            self.load
        );
        let exact = async || {
            let audit: Audit =
                serde_json::from_str(&self.shell("demo-taskmanager", &script).await?)?;
            ensure!(audit.is_exact(), "the counts are wrong: {audit:?}");
            Ok(audit)
        };
        eventually(PATIENCE, exact).await
    }

    pub async fn stop(self) -> Result<()> {
        // Unlike `kill`, this also ends a container that is waiting to be restarted.
        self.project.run(&["stop", "--timeout", "0"]).await?;
        Ok(self.compose.down().await?)
    }
}

pub async fn get(url: &str) -> Result<Value> {
    Ok(reqwest::Client::builder()
        .no_proxy()
        .build()?
        .get(url)
        .send()
        .await?
        .error_for_status()?
        .json()
        .await?)
}
