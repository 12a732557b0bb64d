//! The process's connections to all of its clusters, within its limit on open files. A fleet can
//! have more clusters than that, so the connection that has idled longest makes way for a new one.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rustix::process::{Resource, getrlimit};
use tokio::sync::{Semaphore, SemaphorePermit};

/// The other open files are left to the console, the stores and the other engines.
const SHARE_OF_OPEN_FILES: f64 = 0.55;
/// Each holds its buffers, so a higher limit is not used up.
const MOST_CONNECTIONS: usize = 1024;
/// Where a new connection would close another, a request first waits this long for the one that
/// its cluster is using.
const SHARING_WAIT: Duration = Duration::from_millis(20);

static POOL: LazyLock<Pool> = LazyLock::new(|| {
    let files = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    Pool::of(((files as f64 * SHARE_OF_OPEN_FILES) as usize).clamp(2, MOST_CONNECTIONS))
});

struct Pool {
    /// A permit for each connection that is not in use, whether it idles or has yet to be made.
    unused: Semaphore,
    /// Slow requests may take only a part of the connections, so that others never wait for them.
    for_slow: Semaphore,
    /// With the id of the cluster, the longest idle first. Each client keeps one connection.
    idle: Mutex<VecDeque<(u64, reqwest::Client)>>,
}

impl Pool {
    fn of(size: usize) -> Self {
        let (unused, for_slow) = (Semaphore::new(size), Semaphore::new(size * 2 / 3));
        Self { unused, for_slow, idle: Mutex::default() }
    }

    fn idle(&self) -> MutexGuard<'_, VecDeque<(u64, reqwest::Client)>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn is_full(&self) -> bool {
        self.idle().len() >= self.unused.available_permits()
    }
}

/// One cluster's access to the pool.
pub struct Connections {
    id: u64,
    /// Held by the request that the cluster's others wait for.
    first: Semaphore,
}

/// The right to use one connection. If this is dropped, the connection is closed.
pub struct Lease<'a> {
    cluster: u64,
    /// `None` if a new one is to be made.
    pub idle: Option<reqwest::Client>,
    _permits: [Option<SemaphorePermit<'a>>; 3],
}

impl Connections {
    pub fn new() -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Self { id: NEXT_ID.fetch_add(1, Ordering::Relaxed), first: Semaphore::new(1) }
    }

    pub async fn lease(&self, is_slow: bool) -> Lease<'_> {
        let (mut slow, mut first) = (None, None);
        if is_slow {
            slow = POOL.for_slow.acquire().await.ok();
        } else if POOL.is_full() {
            first = tokio::time::timeout(SHARING_WAIT, self.first.acquire()).await.ok();
        }
        let permit = POOL.unused.acquire().await.ok();
        let mut idle = POOL.idle();
        let own = idle.iter().rposition(|(cluster, _)| *cluster == self.id);
        let own = own.and_then(|at| idle.remove(at)).map(|(_, http)| http);
        let excess = idle.len().saturating_sub(POOL.unused.available_permits());
        idle.drain(..excess);
        Lease { cluster: self.id, idle: own, _permits: [permit, slow, first.and_then(Result::ok)] }
    }
}

impl Drop for Connections {
    fn drop(&mut self) {
        POOL.idle().retain(|(cluster, _)| *cluster != self.id);
    }
}

impl Lease<'_> {
    /// Keeps the client's connection for the cluster's next request.
    pub fn give_back(self, http: reqwest::Client) {
        POOL.idle().push_back((self.cluster, http));
    }
}
