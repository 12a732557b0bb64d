//! What `explain` prints for a rescale by hand does what it says, on each release.

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use testbed::{Flink, Setup, Tidegate, Workload, eventually};

use crate::{BRISK, PATIENCE};

#[tokio::test]
async fn each_printed_recipe_gives_the_advised_size() -> Result<()> {
    for (major, scheduler) in [(2, "adaptive"), (2, "default"), (1, "adaptive"), (1, "default")] {
        let mut setup = Setup { major, ..Setup::tuned() };
        setup.settings[0] = format!("jobmanager.scheduler: {scheduler}");
        let flink = Flink::start(setup).await?;
        let mut tidegate = Tidegate::up(BRISK, &["--flink", &flink.url]).await?;
        let workload = Workload::awkward("plain", "250:3600").with("checkpoint-seconds", 2);
        let mut job = workload.submit(&flink).await?;
        let advice = async || {
            let explained = tidegate.json(&["explain", "plain"]).await?;
            let sizes = &explained["change"]["rescale"]["operators"];
            ensure!(
                sizes.is_array()
                    && *sizes == explained["advice"]["propose"]["rescale"]["operators"]
            );
            Ok((sizes[1]["to"].as_u64().context("no size")?, explained))
        };
        let (size, explained) = eventually(PATIENCE, advice).await?;
        tidegate.stop().await?;

        match (&explained["command"], &explained["setting"]) {
            (Value::String(command), Value::Null) => {
                let mut shell = tokio::process::Command::new("sh");
                shell.args(["-c", command]).env("FLINK_URL", &flink.url).env("no_proxy", "*");
                ensure!(shell.output().await?.status.success(), "{command}");
            }
            (Value::Null, Value::String(setting)) => {
                flink.cancel(&job.id).await?;
                job = workload.configured(setting).submit(&flink).await?;
            }
            other => panic!("{other:?}"),
        }
        let has_size = async || {
            let sizes = flink.parallelism(&job.id).await?;
            ensure!(
                sizes[1] == size && size > 1,
                "{sizes:?} on Flink {major}, {scheduler}: {}",
                explained["text"]
            );
            Ok(())
        };
        eventually(PATIENCE, has_size).await?;
        flink.stop().await?;
    }
    Ok(())
}
