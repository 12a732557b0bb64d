//! Where the console listens.

use std::net::{Ipv4Addr, SocketAddr};

use anyhow::{Context, Result};
use tokio::net::TcpListener;

const USUAL_PORT: u16 = 8790;

pub async fn listen(address: Option<SocketAddr>) -> Result<TcpListener> {
    let on_loopback = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port));
    Ok(match address {
        Some(it) => {
            TcpListener::bind(it).await.with_context(|| format!("cannot listen on {it}"))?
        }
        None => match on_loopback(USUAL_PORT).await {
            Ok(listener) => listener,
            Err(_) => on_loopback(0).await?,
        },
    })
}
