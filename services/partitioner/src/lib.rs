//! Merges the sketches of a job's routers, names its hot keys, and proposes how to spread them.

mod fan_out;
mod heat;
mod plan;
mod review;

use anyhow::Context;
use anyhow::Result;
use config::Config;
pub use heat::Heat;
pub use plan::{Pressure, Watch};
use planning::{Link, Service};
use proto_schemas::{Diagnosis, Response, Target};
pub use review::{Surveys, Watches, answer};
use wording::Wording;

pub struct Partitioner;

impl Service for Partitioner {
    const NAME: &'static str = "partitioner";
    type Input = Diagnosis;
    type Learned = Watches;

    fn target(diagnosis: &Diagnosis) -> Target {
        diagnosis.target.clone()
    }

    fn concerns(diagnosis: &Diagnosis) -> bool {
        review::concerns(diagnosis)
    }

    async fn handle(
        config: &Config,
        diagnosis: Diagnosis,
        learned: &mut Watches,
        bus: &mut impl Link,
    ) -> Result<()> {
        let mut surveys = Surveys::new();
        let splits = diagnosis.job.operators.iter().filter_map(|operator| operator.split.as_ref());
        for split in splits.filter(|split| split.routed.is_some()) {
            let reports = bus.survey(&diagnosis.job.run.id, &split.edge).await;
            surveys.insert(split.edge.clone(), reports.context("cannot ask the job's routers")?);
        }
        let policy = config.policy(&diagnosis.target);
        let Some(verdict) = answer(policy, &diagnosis, &surveys, learned) else { return Ok(()) };
        for advice in &verdict.operators {
            if let Response::Propose { reroute, .. } = &advice.response {
                bus.note_figure("imbalance", Some(advice.skew.imbalance.0));
                bus.note("proposal", || reroute.text());
            }
        }
        bus.publish(verdict).await
    }
}
