//! The webhook. The test plays the controller, so that it can journal a failure.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Result, ensure};
use axum::Json;
use axum::http::{HeaderMap, StatusCode};
use integration_tests::PATIENCE;
use proto_schemas::*;
use serde_json::{Value, json};
use service_kit::bus::Bus;
use service_kit::local_nats::LocalNats;
use testbed::{Tidegate, eventually};

use crate::serve;

fn entry(number: u64, stage: Stage) -> Result<JournalEntry> {
    let change = json!({"id": "abc", "origin": "redeploy", "stage": stage, "since": Time::now(), "rescale": Rescale::default()});
    let event = Event::Change(Box::new(testbed::stored_change(serde_json::from_value(change)?)?));
    Ok(JournalEntry {
        target: Some(Target::new("prod", "<!channel>")),
        number,
        at: Time::now(),
        event,
    })
}

#[tokio::test]
async fn decisions_and_failures_arrive_once_and_in_order_through_an_outage_of_either_end()
-> Result<()> {
    let (received, refusals) = (Arc::new(Mutex::new(Vec::<Value>::new())), Arc::new(Mutex::new(0)));
    let (inbox, left) = (received.clone(), refusals.clone());
    let receiver = async move |headers: HeaderMap, Json(message): Json<Value>| {
        let mut left = left.lock().unwrap();
        if *left > 0 || headers["authorization"] != "Bearer hunter2" {
            *left -= 1;
            return StatusCode::SERVICE_UNAVAILABLE;
        }
        inbox.lock().unwrap().push(message);
        StatusCode::OK
    };
    let url = serve(axum::Router::new().fallback(receiver)).await?;
    let mut tidegate = Tidegate::new(&format!(
        "[webhook]\nurl = '{url}/private-path'\ntoken = 'hunter2'\n[console]\nurl = 'https://ops.example/'"
    ))?;
    let _nats = LocalNats::start(tidegate.folder()).await?;
    let bus =
        Bus::connect(&LocalNats::address(tidegate.folder())?, Duration::from_secs(30)).await?;
    bus.provision().await?;
    // As an earlier console would have left it.
    bus.queue("webhook").await?;
    bus.append(&[entry(1, Stage::Proposed)?, entry(2, Stage::Applying)?]).await?;

    *refusals.lock().unwrap() = 2;
    tidegate.spawn(&["serve", "console"])?;
    tidegate.spawn(&["serve", "console"])?;
    bus.append(&[entry(3, Stage::RolledBack)?, entry(4, Stage::Done)?]).await?;
    let arrived = async || {
        let all = received.lock().unwrap().clone();
        ensure!(all.iter().any(|it| it["entry"]["number"] == 4), "{all:?}");
        Ok(all)
    };
    let all = eventually(PATIENCE, arrived).await?;
    let kinds = Vec::from_iter(all.iter().map(|it| json!([it["entry"]["number"], it["kind"]])));
    assert_eq!(json!(kinds), json!([[1, "decision"], [3, "failure"], [4, "decision"]]));
    let text = all[1]["text"].as_str().unwrap();
    assert!(text.starts_with("prod/&lt;!channel&gt;: abc rolled back"), "{text}");
    assert!(text.contains(" https://ops.example/#/changes/") && text.ends_with("/abc"), "{text}");
    let log = tidegate.log();
    assert!(
        log.contains("will be tried again")
            && !log.contains("private-path")
            && !log.contains("hunter2")
    );
    Ok(())
}
