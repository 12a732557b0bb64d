//! A proxy in front of a real Flink answers its writes with something other than success.

use std::time::Duration;

use anyhow::{Result, ensure};
use proto_schemas::Stage;
use testbed::{Flink, Setup, Tidegate, Workload, eventually};

use crate::proxy::Proxy;
use crate::{BRISK, PATIENCE, nth_change, runs_at, says};

#[tokio::test]
async fn a_write_that_fails_is_shown_and_repeated_ever_later_until_it_succeeds() -> Result<()> {
    let flink = Flink::start(Setup::tuned()).await?;
    let proxy = Proxy::start(&flink.url).await?;
    let answers = [
        (
            (303, ["location", "/behind/a-proxy/overview?key=hunter2"], ""),
            "303 See Other: it redirects to /behind/a-proxy/overview.",
        ),
        ((429, ["retry-after", "7"], "Too many writes"), "429 Too Many Requests: Too many writes"),
        (
            (503, ["retry-after", "1"], r#"{"errors":["A leader is being elected"]}"#),
            "503 Service Unavailable: A leader is being elected",
        ),
        (
            (500, ["server", "proxy"], r#"{"errors":["Caused by: the store is away"]}"#),
            "500 Internal Server Error: the store is away",
        ),
    ];
    proxy.with(|state| state.put_answer = Some(answers[0].0));
    let tidegate = Tidegate::up(BRISK, &["--flink", &proxy.url, "--mode", "auto"]).await?;
    let job = Workload::new("250:600").with("enrich-ms", 10).with("checkpoint-seconds", 2);
    let job = job.submit(&flink).await?;
    for (answer, words) in answers {
        proxy.with(|state| state.put_answer = Some(answer));
        let text = says(&tidegate, &["explain", "orders"], &[words, "It is repeated at"]).await?;
        assert!(!text.contains("hunter2") && text.contains("applying"), "{text}");
    }
    let times = proxy.with(|state| {
        state.put_answer = None;
        state.puts_answered.clone()
    });
    let pauses = Vec::from_iter(times.windows(2).map(|pair| pair[1] - pair[0]));
    let doubles =
        |(failures, pause): (usize, &Duration)| *pause >= Duration::from_secs(1 << failures.min(5));
    assert!(pauses.iter().enumerate().all(doubles), "{pauses:?}");
    assert!(pauses[1..].iter().take(2).any(|it| *it >= Duration::from_secs(7)), "{pauses:?}");

    runs_at(&flink, &job, |sizes| sizes[1] > 2).await?;
    nth_change(&tidegate, "orders", Stage::Verifying, 0).await?;
    let is_cleared = async || {
        ensure!(!tidegate.run(&["explain", "orders"]).await?.contains("It is repeated"));
        Ok(())
    };
    eventually(PATIENCE, is_cleared).await?;
    flink.stop().await
}
