//! Serving HTTP so that no client can hold a connection for long, or use up the process's descriptors.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::serve::Listener;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio::time::timeout;

struct Limits {
    /// Further ones wait in the kernel's backlog, where they take no descriptor.
    connections: usize,
    /// From accepting a connection to the end of its request's headers.
    headers: Duration,
    /// From accepting it to the end of the answer.
    exchange: Duration,
}

const LIMITS: Limits = Limits {
    // Of the usual 1,024 descriptors, the collector may take 600, and the stores need some.
    connections: 128,
    headers: Duration::from_secs(5),
    // The slowest handler waits 25 s for the energy ledger.
    exchange: Duration::from_secs(40),
};

/// `axum::serve` has neither a timeout nor a cap.
pub async fn serve(listener: TcpListener, routes: Router) -> Infallible {
    serve_within(LIMITS, listener, routes).await
}

async fn serve_within(limits: Limits, mut listener: TcpListener, routes: Router) -> Infallible {
    let permits = Arc::new(Semaphore::new(limits.connections));
    let mut http = http1::Builder::new();
    // With one request to a connection, one deadline covers a stall in either direction.
    http.keep_alive(false).timer(TokioTimer::new()).header_read_timeout(limits.headers);
    loop {
        let permit = permits.clone().acquire_owned().await.expect("it is never closed");
        // Unlike the listener's own method, this waits out errors.
        let (stream, _) = Listener::accept(&mut listener).await;
        let service = TowerToHyperService::new(routes.clone());
        let exchange =
            timeout(limits.exchange, http.serve_connection(TokioIo::new(stream), service));
        tokio::spawn(async move {
            // A client that stalls or leaves is not worth a line in the log.
            let _ = exchange.await;
            drop(permit);
        });
    }
}

#[cfg(test)]
mod tests {
    use axum::body::Body;
    use axum::routing::get;
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::TcpStream;
    use tokio::time::{Instant, sleep};

    use super::*;

    const SHORT: Duration = Duration::from_secs(1);
    const NEVER: Duration = Duration::from_secs(3600);

    /// A client sends `start`, then `drip` again and again, and reads nothing. It has the only
    /// connection, so the next client is answered once it has been dropped, and no sooner.
    async fn is_dropped(headers: Duration, exchange: Duration, start: &str, drip: &'static str) {
        let endless = async || {
            Body::from_stream(futures::stream::repeat(Ok::<_, Infallible>(&[0; 4096][..])))
        };
        let routes = Router::new()
            .route("/", get(async || "answered").post(async |body: String| body))
            .route("/endless", get(endless));
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (address, began) = (listener.local_addr().unwrap(), Instant::now());
        tokio::spawn(serve_within(Limits { connections: 1, headers, exchange }, listener, routes));

        let mut stalled = TcpStream::connect(address).await.unwrap();
        stalled.write_all(start.as_bytes()).await.unwrap();
        tokio::spawn(async move {
            while stalled.write_all(drip.as_bytes()).await.is_ok() {
                sleep(SHORT / 10).await;
            }
        });
        let (mut next, mut answer) = (TcpStream::connect(address).await.unwrap(), String::new());
        next.write_all(b"GET / HTTP/1.1\r\n\r\n").await.unwrap();
        let read = timeout(Duration::from_secs(60), next.read_to_string(&mut answer));
        read.await.expect("the stalled connection is held").unwrap();
        assert!(answer.ends_with("answered"), "{answer}");
        assert!(began.elapsed() >= SHORT, "there were two connections at once");
    }

    #[tokio::test]
    async fn a_silent_client_is_dropped() {
        is_dropped(SHORT, NEVER, "", "").await;
    }

    #[tokio::test]
    async fn a_client_whose_headers_never_end_is_dropped() {
        is_dropped(SHORT, NEVER, "GET / HTTP/1.1\r\nslow: ", "x").await;
    }

    #[tokio::test]
    async fn a_client_whose_body_never_ends_is_dropped() {
        is_dropped(NEVER, SHORT, "POST / HTTP/1.1\r\ncontent-length: 4000\r\n\r\n", "x").await;
    }

    #[tokio::test]
    async fn a_client_that_does_not_read_is_dropped() {
        is_dropped(NEVER, SHORT, "GET /endless HTTP/1.1\r\n\r\n", "").await;
    }
}
