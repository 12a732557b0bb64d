//! A real broker in a container. Its HDD is a throttled loop device, and its memory is too small to
//! cache the hot topic. It needs root and Docker.

use std::path::Path;
use std::time::Instant;

use anyhow::{Result, ensure};
use proto_schemas::{BytesPerSec, Seconds};
use serde::Deserialize;
use testbed::docker::{Undo, run};
use testbed::{Tidegate, eventually, fetched, free_port, kafka_client};

const HDD_SPEED: &str = "60mb";
const MEMORY: &str = "800m";
const DATA: &str = "/var/lib/kafka/data";

#[derive(Deserialize)]
struct Seen {
    read: BytesPerSec,
    produce_p99: Seconds,
}

async fn load(folder: &Path, arguments: &[&str]) -> Result<Vec<u8>> {
    let mut command = kafka_client(folder, "DiskLoad", arguments)?;
    let mut child = command.stdout(std::process::Stdio::piped()).spawn()?;
    let _tether = child.stdin.take();
    let output = child.wait_with_output().await?;
    ensure!(output.status.success(), "the load failed");
    Ok(output.stdout)
}

pub async fn compare(runs: usize) -> Result<()> {
    println!("run | tiering | catch-up reads | produce p99");
    for number in 1..=runs {
        tokio::select! {
            result = one_run(number) => result?,
            _ = tokio::signal::ctrl_c() => anyhow::bail!("interrupted"),
        }
    }
    Ok(())
}

async fn one_run(number: usize) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let (address, _undo) = start(folder.path())?;
    eventually(120, async || Ok(tokio::net::TcpStream::connect(&address).await?)).await?;
    load(folder.path(), &["--kafka", &address, "--fill", &format!("{DATA}/hdd/log")]).await?;
    run(&["sync"])?;
    let measure = async |phase: &str| {
        let seen: Seen =
            serde_json::from_slice(&load(folder.path(), &["--kafka", &address]).await?)?;
        println!("{number} | {phase} | {} | {:.0} ms", seen.read, seen.produce_p99.0 * 1e3);
        anyhow::Ok(())
    };
    measure("none").await?;

    let settings = format!(
        "[kafka.bench]\nbrokers = '{address}'\n\
         dirs = {{ '{DATA}/ssd' = {{ tier = 'ssd', cap = '2GB' }}, '{DATA}/hdd/log' = 'hdd' }}"
    );
    let (began, tidegate) = (Instant::now(), Tidegate::up(&settings, &["--mode", "auto"]).await?);
    loop {
        measure("moving").await?;
        let view = tidegate.json(&["explain", "hot"]).await?;
        if view["replicas"]
            .as_array()
            .is_some_and(|all| all.iter().all(|it| it["replica"]["tier"] == "ssd"))
        {
            break;
        }
        ensure!(began.elapsed().as_secs() < 600, "{}", tidegate.run(&["status"]).await?);
    }
    measure(&format!("done, within {}", Seconds(began.elapsed().as_secs_f64()))).await
}

fn start(folder: &Path) -> Result<(String, Undo)> {
    let (image, settings) = (folder.join("hdd.img"), folder.join("kafka.properties"));
    let (address, mut undo) = (format!("127.0.0.1:{}", free_port()?), Undo::default());
    let controller = format!("127.0.0.1:{}", free_port()?);
    let overrides = format!(
        "listeners=PLAINTEXT://{address},CONTROLLER://{controller}\nadvertised.listeners=PLAINTEXT://{address}\n\
         controller.quorum.voters=1@{controller}\nlog.dirs={DATA}/ssd,{DATA}/hdd/log\n\
         log.retention.bytes=-1\nlog.segment.bytes=104857600\n"
    );
    std::fs::write(
        &settings,
        std::fs::read_to_string(fetched("deploy/kafka/server.properties")?)? + &overrides,
    )?;
    std::fs::File::create(&image)?.set_len(6 << 30)?;
    let device = run(&["losetup", "--find", "--show", "--direct-io=on", &image.to_string_lossy()])?;
    undo.by(&["losetup", "--detach", &device]);
    run(&["mkfs.ext4", "-q", "-E", "lazy_itable_init=0,lazy_journal_init=0", &device])?;
    let volume =
        run(&["docker", "volume", "create", "-o", "type=ext4", "-o", &format!("device={device}")])?;
    undo.by(&["docker", "volume", "rm", &volume]);
    let limit = format!("{device}:{HDD_SPEED}");
    let container = run(&[
        "docker",
        "run",
        "--detach",
        "--network=host",
        "--entrypoint=sh",
        "--user=root",
        &format!("--memory={MEMORY}"),
        &format!("--device-read-bps={limit}"),
        &format!("--device-write-bps={limit}"),
        &format!("--volume={DATA}"),
        &format!("--volume={volume}:{DATA}/hdd"),
        &format!("--volume={}:/etc/kafka/server.properties:ro", settings.display()),
        &format!("--volume={}:/etc/kafka/start:ro", fetched("deploy/kafka/start")?.display()),
        "tidegate-stand-in-kafka",
        "/etc/kafka/start",
    ])?;
    undo.by(&["docker", "rm", "--force", "--volumes", &container]);
    Ok((address, undo))
}
