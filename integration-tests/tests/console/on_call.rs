//! Someone on call watches a job on real Flink, and decides on its rescale.

use anyhow::{Result, ensure};
use integration_tests::browser::Browser;
use integration_tests::{PATIENCE, nth_change};
use proto_schemas::{Reason, Stage};
use testbed::{Flink, Setup, Tidegate, Workload, eventually};

use crate::{HOSTILE, http};

const SETTINGS: &str = "\
[defaults]\nlag_objective = '6s'\nverify_for = '5s'\n[jobs.roomy]\nmode = 'advise'
[energy]\nprice_per_kwh = 0.3\n[console]\ntrace_url = 'http://127.0.0.1:1/trace/{trace_id}'";

/// A growing backlog may supersede a proposal just as it is decided on.
async fn press_until(browser: &Browser, label: &str, reply: &str) -> Result<()> {
    let attempt = async || {
        if !browser.text().await?.contains(reply) {
            browser.control(label).await?.send_keys("\u{e007}").await?;
            anyhow::bail!("{label} has not been answered");
        }
        Ok(())
    };
    eventually(PATIENCE, attempt).await
}

#[tokio::test]
async fn a_rescale_appears_live_approving_it_applies_it_and_a_hostile_name_stays_text() -> Result<()>
{
    let flink = Flink::start(Setup::tuned()).await?;
    let mut tidegate =
        Tidegate::up(SETTINGS, &["--flink", &flink.url, "--mode", "approve"]).await?;
    let console = tidegate.console().await?;
    let Some(browser) = Browser::open_or_skip(&tidegate.console_link().await?).await? else {
        return Ok(());
    };
    browser.shows(&["No job is running"]).await?;

    let workload = |rate| Workload::new(&format!("{rate}:3600")).with("checkpoint-seconds", 2);
    let job = workload(120).with("enrich-ms", 20).with("name", HOSTILE).submit(&flink).await?;
    workload(20).with("name", "roomy").with("parallelism", "1,6,1,1").submit(&flink).await?;
    browser.shows(&[HOSTILE, "Short of capacity", "Awaits approval"]).await?;
    browser.press(HOSTILE).await?;
    browser
        .shows(&[HOSTILE, "\"enrich\" has to process", "×2", "Arrival rate", "Parallelism"])
        .await?;

    press_until(&browser, "Reject", "Rejected ").await?;
    browser.shows(&["none with its purpose is proposed until"]).await?;
    let changes = tidegate.changes(HOSTILE).await?;
    assert!(changes.iter().any(|it| it.reason == Some(Reason::Declined)));
    assert_eq!(flink.parallelism(&job.id).await?, [1, 2, 1, 1]);

    browser.press("Resume").await?;
    press_until(&browser, "Approve", "Approved ").await?;
    let done = nth_change(&tidegate, HOSTILE, Stage::Done, 0).await?;
    let instances = flink.parallelism(&job.id).await?[1];
    assert!(
        instances > 2 && instances == u64::from(done.action.rescale().unwrap().operators[1].to)
    );
    browser.shows(&[&format!("×{instances}"), "Done"]).await?;

    browser.press("Pause").await?;
    browser.shows(&["Paused until"]).await?;
    assert!(tidegate.run(&["status"]).await?.contains("paused"));
    browser.press("Resume").await?;
    browser.shows(&["Changes are resumed"]).await?;

    let key = proto_schemas::Target::new(flink.url.trim_start_matches("http://"), HOSTILE).key();
    browser.evaluate(&format!("location.hash = '#/changes/{key}/{}'", done.id)).await?;
    let [predicted, observed] = [
        done.origin.rationale().unwrap().prediction.restart,
        done.effect.unwrap().restart.unwrap(),
    ];
    browser.shows(&[HOSTILE, &format!("Restart\t–\t{predicted}\t{observed}")]).await?;
    let link = browser.control("Open its trace").await?.attr("href").await?;
    assert_eq!(
        link,
        Some(format!(
            "http://127.0.0.1:1/trace/{}",
            proto_schemas::trace_id(done.trace.as_deref()).unwrap()
        ))
    );

    let views = [
        ("Decisions", &[HOSTILE, "Done"][..]),
        ("Nodes", &[HOSTILE, "of 16 slots free"]),
        ("Energy", &[HOSTILE, "Modelled", "Watt-hours", "set grams_co2e_per_kwh"]),
        ("Advice", &["roomy", "modelled, not measured", "Nothing"]),
        ("Kafka tiers", &["No Kafka broker is known"]),
    ];
    for (view, phrases) in views {
        browser.press(view).await?;
        browser.shows(phrases).await?;
        assert_eq!(browser.evaluate("document.querySelectorAll('main img').length").await?, 0);
    }
    let origins =
        "[...new Set(performance.getEntriesByType('resource').map(it => new URL(it.name).origin))]";
    assert_eq!(browser.evaluate(origins).await?, serde_json::json!([console]));
    let saves = async || {
        let savings = integration_tests::stack::get(&format!("{console}/api/savings")).await?;
        ensure!(savings["jobs"][0]["saving"]["freed"].as_f64() > Some(0.0), "{savings}");
        Ok(())
    };
    eventually(PATIENCE, saves).await?;
    metrics_cover_the_dashboard_and_the_alerts(&console).await?;

    browser.press("Fleet").await?;
    browser.shows(&[HOSTILE]).await?;
    flink.stop().await?;
    browser.shows(&["cannot be read", "Unreachable"]).await?;
    tidegate.stop().await?;
    browser.shows(&["The console does not answer", "What follows is from", HOSTILE]).await?;
    Ok(browser.client.close().await?)
}

async fn metrics_cover_the_dashboard_and_the_alerts(console: &str) -> Result<()> {
    let wanted =
        [include_str!("../../../deploy/grafana.json"), include_str!("../../../deploy/alerts.yaml")]
            .concat();
    let words = wanted.split(|it: char| !it.is_ascii_alphanumeric() && it != '_');
    // There is no broker here, and no job with a fault.
    let is_absent = |name: &str| name.contains("broker") || name == "tidegate_job_fault";
    let names = Vec::from_iter(words.filter(|it| it.starts_with("tidegate_") && !is_absent(it)));
    assert!(names.len() > 10);
    let covers = async || {
        let text = http().get(format!("{console}/metrics")).send().await?.text().await?;
        ensure!(text.contains(&format!("target=\"{HOSTILE}\"")), "{text}");
        let missing = names.iter().find(|name| !text.contains(&format!("\n{name}{{")));
        ensure!(missing.is_none(), "{missing:?} is not in\n{text}");
        Ok(())
    };
    eventually(PATIENCE, covers).await
}
