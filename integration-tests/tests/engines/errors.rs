//! Mistakes and outages get an error that names the cause, and stop nothing else.

use anyhow::Result;
use testbed::{Flink, Setup, Tidegate, Workload, free_port};

use crate::proxy::Proxy;
use crate::{BRISK, has_metric, says};

#[tokio::test]
async fn a_mistake_on_the_command_line_or_in_the_file_is_named() -> Result<()> {
    let closed = format!("127.0.0.1:{}", free_port()?);
    let flink = format!("http://{closed}");
    let mistakes: [(&str, &[&str], &str); 9] = [
        (
            "[defaults]\nlag_objectve = '3s'",
            &["up", "--flink", &flink],
            "line 2: unknown field `lag_objectve`",
        ),
        (
            "",
            &["up", "--flink", &flink, "--lag-objective", "soon"],
            "--lag-objective: \"soon\" is not a span of time",
        ),
        (
            "",
            &["up", "--flink", "htp://127.0.0.1"],
            "--flink: the scheme \"htp\" is not http or https",
        ),
        ("", &["up"], "there is no cluster to watch"),
        (
            &format!("[clusters.a]\nflink = '{flink}'\nca_file = 'absent.pem'"),
            &["up"],
            "cluster a: cannot read absent.pem",
        ),
        ("", &["status"], "no `tidegate up` is running"),
        (
            "",
            &["status", "--nats", &format!("nats://ann:hunter2@{closed}")],
            "cannot connect to NATS at 127.0.0.1",
        ),
        ("", &["doctor", "--flink", &flink], "Connection refused"),
        ("", &["serve", "scalar"], "invalid value 'scalar'"),
    ];
    for (settings, arguments, cause) in mistakes {
        let error = Tidegate::new(settings)?.run(arguments).await.unwrap_err().to_string();
        assert!(error.contains(cause) && !error.contains("hunter2"), "{arguments:?}: {error}");
    }
    Ok(())
}

#[tokio::test]
async fn one_bad_job_or_cluster_stops_no_other_and_tidegate_carries_on_when_it_is_back()
-> Result<()> {
    let flink = Flink::start(Setup::tuned()).await?;
    let proxy = Proxy::start(&flink.url).await?;
    proxy.with(|state| state.login = Some("Basic YW5uOmh1bnRlcjI="));
    let clusters = [
        ("good", proxy.url.replace("://", "://ann:hunter2@")),
        ("no-login", proxy.url.clone()),
        ("not-flink", proxy.url.replace("://", "://ann:hunter2@").replace("behind", "elsewhere")),
        ("wrong-path", format!("{}/nowhere", flink.url)),
        ("closed", format!("http://127.0.0.1:{}", free_port()?)),
    ];
    let settings: String =
        clusters.map(|(name, url)| format!("[clusters.{name}]\nflink = '{url}'\n")).concat();
    let tidegate = Tidegate::up(&format!("{BRISK}{settings}"), &[]).await?;
    let quiet = |name| Workload::new("50:3600").with("name", name).with("parallelism", "1,1,1,1");
    let broken = quiet("broken").submit(&flink).await?;
    quiet("sound").submit(&flink).await?;
    let healthy = async |job| says(&tidegate, &["explain", job], &[": healthy"]).await;

    let causes = [
        "401 Unauthorized: check the cluster's token",
        "did not answer as Flink's REST API does: not JSON",
        "404 Not Found",
        "Connection refused",
    ];
    let status = says(&tidegate, &["status"], &causes).await?;
    assert!(!(status + &tidegate.log()).contains("hunter2"));
    healthy("broken").await?;

    proxy.with(|state| state.garbled = Some(format!("{}/vertices", broken.id)));
    says(&tidegate, &["explain", "broken"], &["cannot be read", "/vertices/", "not JSON"]).await?;
    healthy("sound").await?;

    proxy.with(|state| (state.garbled, state.down) = (None, true));
    says(
        &tidegate,
        &["explain", "sound"],
        &[": unreachable", "not been read since", "502 Bad Gateway"],
    )
    .await?;
    says(&tidegate, &["status"], &["unreachable"]).await?;
    has_metric(&tidegate, r#"tidegate_cluster_up{cluster="good"} 0"#).await?;
    proxy.with(|state| state.down = false);
    healthy("broken").await?;
    flink.stop().await
}
