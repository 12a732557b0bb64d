//! Shows people what Tidegate sees and does: a web page, its API, Prometheus metrics and a webhook.

mod address;
mod api;
mod connections;
mod guard;
mod metrics;
mod openapi;
mod page;
mod problem;
mod recorder;
mod saving;
mod series;
mod source;
mod token;
mod views;
mod webhook;

use std::sync::Arc;

use anyhow::Result;
use axum::Router;
use axum::middleware::{from_fn_with_state, map_response};
pub use connections::serve;
pub use recorder::Track;
use service_kit::Replica;

pub const NAME: &str = fleet::CONSOLE;

/// Fails on settings with which the webhook could never be called.
pub fn check(config: &config::Config) -> Result<()> {
    webhook::checked_url(config).map(drop)
}

/// `public` routes are served beside the console's, to anyone.
pub async fn run(replica: Replica, public: Router) -> Result<()> {
    let listener = address::listen(replica.config().listen).await?;
    let address = listener.local_addr()?;
    let token = token::Token::load(&replica.config())?;
    let open_to_read = address.ip().is_loopback() && token.generated.is_some();
    let guard = Arc::new(guard::Guard { token: token.secret.clone(), open_to_read });
    let routes = api::routes(Arc::new(source::Source::new(&replica)))
        .layer(from_fn_with_state(guard, guard::check))
        .merge(page::routes())
        .merge(public)
        .layer(map_response(guard::confine));
    tracing::info!("the console is at http://{address}");
    token.announce(address);
    tokio::select! {
        recorded = recorder::run(&replica) => recorded,
        never = serve(listener, routes) => match never {},
        never = webhook::run(replica.clone()) => match never {},
    }
}
