//! Works out what each node draws, shares that out among jobs and operators, and keeps the ledger.

mod accountant;
mod attribution;
mod book;
mod ledger;
mod meters;
mod report;
mod resolution;

use std::time::Duration;

use accountant::Accountant;
use anyhow::Result;
pub use attribution::{Powers, of_disks, of_nodes};
pub use book::book;
use proto_schemas::{EnergyQuery, NodeSnapshot, Snapshot, TierVerdict};
pub use report::Report;
pub use resolution::Resolution;
use service_kit::{Replica, Share};

pub const NAME: &str = "energy-accountant";

pub async fn run(mut replica: Replica) -> Result<()> {
    let shutdown = replica.shutdown.clone();
    let mut accountant = Accountant::open(&replica)?;
    let mut jobs = Share::by_cluster::<Snapshot>(&replica).await?;
    let mut nodes = Share::of::<NodeSnapshot>(&replica).await?;
    let mut brokers = Share::of::<TierVerdict>(&replica).await?;
    let mut questions = replica.bus.take_questions::<EnergyQuery>().await?;
    let mut tidy = tokio::time::interval(Duration::from_secs(60));
    loop {
        let result = tokio::select! {
            () = shutdown.cancelled() => break,
            () = replica.reloaded() => accountant.follow_settings(),
            _ = tidy.tick() => accountant.tidy().await,
            news = jobs.next() => { accountant.note_job(&news?); Ok(()) }
            news = nodes.next() => accountant.book_nodes(&news?).await,
            news = brokers.next() => accountant.book_disks(&news?).await,
            question = questions.next() => accountant.answer(&question?).await,
        };
        if let Err(error) = result {
            tracing::warn!("the ledger is behind: {error:#}");
        }
    }
    accountant.close().await;
    Ok(())
}
