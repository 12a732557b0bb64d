//! Who gets in, and what a request may hold.

use std::fs::{self, File};
use std::process::Stdio;

use anyhow::{Context, Result};
use axum::response::Html;
use integration_tests::PATIENCE;
use integration_tests::browser::Browser;
use serde_json::json;
use service_kit::process::Tethered;
use testbed::{Tidegate, eventually};

use crate::{http, idle, serve, status};

const TOKEN: &str = "a-token-of-some-length";

#[tokio::test]
async fn on_loopback_anyone_may_read_and_an_order_needs_the_token() -> Result<()> {
    let tidegate = idle("").await?;
    let (console, token) = (tidegate.console().await?, tidegate.console_token().await?);
    assert_eq!(status(http().get(format!("{console}/metrics"))).await?, 200);
    let pause = json!({"order": {"kind": "pause"}});
    let order = || http().post(format!("{console}/api/orders")).json(&pause);
    assert_eq!([status(order()).await?, status(order().bearer_auth(TOKEN)).await?], [401, 401]);

    if let Some(browser) = Browser::open_or_skip(&console).await? {
        browser.press("Pause all").await?;
        browser.shows(&["This console needs its token"]).await?;
        assert_eq!(tidegate.journal().await?, []);
        // Pasted into the same tab, the link loads no new page.
        browser.client.goto(&tidegate.console_link().await?).await?;
        browser.press("Pause all").await?;
        browser.shows(&["Resume all"]).await?;
        browser.client.close().await?;
    }
    assert_eq!(status(order().bearer_auth(&token)).await?, 200);
    let log = tidegate.log();
    assert!(log.contains("console/token") && !log.contains(&token), "{log}");
    Ok(())
}

#[tokio::test]
async fn on_a_terminal_up_prints_a_link_whose_token_the_page_takes_and_hides() -> Result<()> {
    let tidegate = Tidegate::new("")?;
    let up = tidegate.command(&[])?;
    let variables = up.as_std().get_envs().filter_map(|(name, value)| Some((name, value?)));
    // `script` gives standard output a terminal. The log goes to its usual file.
    let mut script = Tethered::command("script");
    script
        .args(["--quiet", "--command", r#"exec "$BINARY" up --spark 2>log"#, "/dev/null"])
        .envs(variables)
        .envs([("SHELL", "/bin/sh".as_ref()), ("BINARY", up.as_std().get_program())])
        .current_dir(tidegate.folder())
        .stderr(Stdio::null())
        .stdout(File::create(tidegate.folder().join("terminal"))?);
    let mut terminal = Tethered::spawn(&mut script)?;
    let printed = async || {
        let text = fs::read_to_string(tidegate.folder().join("terminal"))?;
        let line = text.split_inclusive('\n').find(|it| it.contains("http") && it.ends_with('\n'));
        Ok(line.with_context(|| tidegate.log())?.trim().to_owned())
    };
    let link = eventually(PATIENCE, printed).await?;
    assert_eq!(link, tidegate.console_link().await?);

    if let Some(browser) = Browser::open_or_skip(&link).await? {
        browser.press("Pause all").await?;
        browser.shows(&["Resume all"]).await?;
        let address = browser.client.current_url().await?;
        assert_eq!(address.as_str(), format!("{}/#/", tidegate.console().await?));
        browser.client.close().await?;
    }
    assert!(!tidegate.log().contains(&tidegate.console_token().await?));
    Ok(terminal.stop().await.map(drop)?)
}

#[tokio::test]
async fn another_sites_page_can_neither_act_nor_read() -> Result<()> {
    let tidegate = idle("").await?;
    let console = tidegate.console().await?;
    let site = serve(axum::Router::new().fallback(async || Html("<p>Another site"))).await?;
    let Some(browser) = Browser::open_or_skip(&site).await? else { return Ok(()) };
    let pause = "method: 'POST', body: JSON.stringify({order: {kind: 'pause'}})";
    let bearer = format!("authorization: 'Bearer {}'", tidegate.console_token().await?);
    let as_json = format!("{pause}, headers: {{'content-type': 'application/json', {bearer}}}");
    let outcome = async |path: &str, options: &str| {
        let attempt = format!(
            "fetch('{console}/{path}', {{{options}}}).then(it => it.status, () => 'blocked')"
        );
        browser.evaluate(&attempt).await
    };
    let blind = format!("{pause}, mode: 'no-cors'");
    for (path, options) in
        [("api/fleet", ""), ("metrics", ""), ("api/orders", &as_json), ("api/orders", &blind)]
    {
        assert_eq!(outcome(path, options).await?, "blocked", "{path} {options}");
    }
    assert_eq!(tidegate.journal().await?, []);

    browser.client.goto(&console).await?;
    assert_eq!(outcome("api/orders", &as_json).await?, 200, "the same request, from its own page");
    browser.shows(&["Resume all"]).await?;
    let renamed = http().get(format!("{console}/api/fleet")).header("host", "tidegate.example");
    assert_eq!(status(renamed).await?, 401);
    Ok(browser.client.close().await?)
}

#[tokio::test]
async fn with_a_token_only_the_page_and_the_health_check_are_open() -> Result<()> {
    let tidegate = idle(&format!("[console]\ntoken = '{TOKEN}'")).await?;
    let console = tidegate.console().await?;
    for (path, expected) in [
        ("", 200),
        ("healthz", 200),
        ("api/fleet", 401),
        ("metrics", 401),
        ("api/openapi.json", 401),
    ] {
        let request = || http().get(format!("{console}/{path}"));
        assert_eq!(
            [status(request()).await?, status(request().bearer_auth(TOKEN)).await?],
            [expected, 200],
            "{path}"
        );
    }
    let Some(browser) = Browser::open_or_skip(&console).await? else { return Ok(()) };
    browser.shows(&["needs its token"]).await?;
    for (token, shown) in [("wrong", "was not accepted"), (TOKEN, "Pause all")] {
        browser.enter(token).await?;
        browser.press("Sign in").await?;
        browser.shows(&[shown]).await?;
    }
    assert!(!tidegate.log().contains(TOKEN));
    Ok(browser.client.close().await?)
}

#[tokio::test]
async fn a_bad_or_oversized_request_is_refused_with_its_cause() -> Result<()> {
    let tidegate = idle("").await?;
    let console = tidegate.console().await?;
    let get = |path: &str| http().get(format!("{console}/api/{path}"));
    let token = tidegate.console_token().await?;
    let order = |body| http().post(format!("{console}/api/orders")).bearer_auth(&token).json(&body);
    let cases = [
        (order(json!({"order": {"kind": "approve", "id": "x".repeat(5000)}})), 413, "limit"),
        (order(json!({"order": {"kind": "explode"}})), 422, "unknown variant `explode`"),
        (order(json!({"order": {"kind": "approve", "id": "1"}})), 422, "needs a `target`"),
        (order(json!({"order": {"kind": "pause", "span": -1}})), 422, "above 0"),
        (order(json!({"targt": "a", "order": {"kind": "pause"}})), 422, "unknown field `targt`"),
        (order(json!({"target": "*", "order": {"kind": "pause"}})), 404, "no cluster lists"),
        (get("jobs/%3E"), 404, "No cluster lists"),
        (get("energy?hours=1&by=colour"), 400, "unknown variant `colour`"),
        (get(&"x".repeat(3000)), 414, "2 KiB"),
        (get("fleet").header("cookie", "x".repeat(40_000)), 431, "32 KiB"),
    ];
    for (request, status, cause) in cases {
        let response = request.send().await?;
        let answer = (response.status().as_u16(), response.json::<serde_json::Value>().await?);
        assert!(
            answer.0 == status && answer.1["error"].as_str().unwrap().contains(cause),
            "{answer:?}"
        );
    }
    assert_eq!(tidegate.journal().await?, []);
    Ok(())
}
