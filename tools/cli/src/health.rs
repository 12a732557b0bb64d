//! Health checks: answering them, and asking one from an image that has no other program.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use axum::Router;
use axum::http::StatusCode;
use proto_schemas::Problem;
use service_kit::{CancellationToken, Membership, Problems};
use wording::Wording;

/// With less room than this, a store cannot begin its next block.
const LEAST_ROOM: u64 = 1 << 20;

/// A process is healthy while it can store, and the bus confirms each of its services as a member.
pub fn route(memberships: Vec<Membership>, problems: Problems) -> Router {
    let health = async move || {
        let no_bus = (!memberships.iter().all(Membership::is_live)).then(|| "no bus\n".to_owned());
        let problems = problems.all().into_iter().filter(Problem::is_unhealthy);
        match String::from_iter(
            no_bus.into_iter().chain(problems.map(|it| format!("{}\n", it.text()))),
        ) {
            faults if faults.is_empty() => (StatusCode::OK, "ok\n".into()),
            faults => (StatusCode::SERVICE_UNAVAILABLE, faults),
        }
    };
    Router::new().route("/healthz", axum::routing::get(health))
}

pub async fn watch_disk(folder: &Path, problems: &Problems) -> Infallible {
    loop {
        // A service that stores nothing may have no such folder.
        let is_full = rustix::fs::statvfs(folder).is_ok_and(|disk| {
            disk.f_blocks > 0 && disk.f_bavail.saturating_mul(disk.f_frsize) < LEAST_ROOM
                || disk.f_files > 0 && disk.f_favail == 0
        });
        let problem = is_full.then(|| Problem::DiskFull { folder: folder.display().to_string() });
        problems.set("disk", problem);
        tokio::time::sleep(Duration::from_secs(2)).await;
    }
}

/// For a process without a console.
pub async fn answer(
    address: SocketAddr,
    routes: Router,
    shutdown: CancellationToken,
) -> Result<()> {
    let listener = tokio::net::TcpListener::bind(address)
        .await
        .with_context(|| format!("cannot listen on {address}"))?;
    tokio::select! {
        never = console::serve(listener, routes) => match never {},
        () = shutdown.cancelled() => Ok(()),
    }
}

pub async fn ask(address: Option<SocketAddr>) -> Result<()> {
    let address = address.context("no `listen` address is set")?;
    let client = reqwest::Client::builder()
        .no_proxy()
        .tls_certs_only([])
        .timeout(Duration::from_secs(3))
        .build()?;
    let response = client.get(format!("http://{address}/healthz")).send().await?;
    ensure!(response.status().is_success(), "{}", response.text().await?.trim());
    Ok(())
}
