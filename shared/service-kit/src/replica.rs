use std::sync::Arc;

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::{Membership, bus};

/// One replica of one service, connected and announced.
#[derive(Clone)]
pub struct Replica {
    pub service: &'static str,
    pub bus: bus::Bus,
    /// They change when they are reloaded.
    pub settings: watch::Receiver<Arc<config::Config>>,
    pub membership: Membership,
    /// Once this is cancelled, the service saves what it has learned and returns.
    pub shutdown: CancellationToken,
}

impl Replica {
    /// The settings in force now.
    pub fn config(&self) -> Arc<config::Config> {
        self.settings.borrow().clone()
    }

    /// Returns once the settings are newer than when this last returned.
    pub async fn reloaded(&mut self) {
        if self.settings.changed().await.is_err() {
            std::future::pending().await
        }
    }
}
