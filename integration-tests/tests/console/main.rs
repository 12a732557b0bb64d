//! The console: its page in a real Chromium, its API, its metrics and its webhook.

mod access;
mod crowd;
mod on_call;
mod stalls;
mod webhook;

use anyhow::Result;
use reqwest::{Client, RequestBuilder};
use testbed::Tidegate;

const HOSTILE: &str = "<img src=x onerror=alert(1)>";

/// It has nothing to watch.
async fn idle(settings: &str) -> Result<Tidegate> {
    let mut tidegate = Tidegate::new(settings)?;
    tidegate.spawn(&["up", "--spark"])?;
    tidegate.console().await?;
    Ok(tidegate)
}

fn http() -> Client {
    Client::builder().no_proxy().build().unwrap()
}

async fn status(request: RequestBuilder) -> Result<u16> {
    Ok(request.send().await?.status().as_u16())
}

/// Serves these routes on loopback, and returns their address.
async fn serve(routes: axum::Router) -> Result<String> {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    tokio::spawn(async { axum::serve(listener, routes).await });
    Ok(url)
}
