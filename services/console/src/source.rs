//! What the handlers read from. Any number of open pages cost one reading of the fleet at a time.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use config::Config;
use fleet::Fleet;
use service_kit::Replica;
use service_kit::bus::Bus;
use tokio::sync::Mutex;

const SHORTEST_USE: Duration = Duration::from_millis(500);
const LONGEST_USE: Duration = Duration::from_secs(5);
/// A reading serves for this many times what it took, which bounds the cost of a large fleet.
const USE_PER_COST: u32 = 20;

pub struct Source {
    pub bus: Bus,
    replica: Replica,
    /// With the time until which it serves.
    reading: Mutex<Option<(Instant, Arc<Fleet>)>>,
}

impl Source {
    pub fn new(replica: &Replica) -> Self {
        Self { bus: replica.bus.clone(), replica: replica.clone(), reading: Mutex::default() }
    }

    pub fn config(&self) -> Arc<Config> {
        self.replica.config()
    }

    pub async fn fleet(&self) -> Result<Arc<Fleet>> {
        let mut reading = self.reading.lock().await;
        let began = Instant::now();
        reading.take_if(|(until, _)| *until <= began);
        if let Some((_, fleet)) = &*reading {
            return Ok(fleet.clone());
        }
        let mut fleet = Fleet::read(&self.bus).await?;
        fleet.read_power(&self.bus).await?;
        let fleet = Arc::new(fleet);
        let serves = (began.elapsed() * USE_PER_COST).clamp(SHORTEST_USE, LONGEST_USE);
        *reading = Some((Instant::now() + serves, fleet.clone()));
        Ok(fleet)
    }

    /// So that whoever gave an order sees its effect at once.
    pub async fn forget(&self) {
        *self.reading.lock().await = None;
    }
}
