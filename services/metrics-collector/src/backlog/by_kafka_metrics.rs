use super::positions::Positions;
use super::{Behind, Sample};

#[derive(Default)]
pub struct ByKafkaMetrics(super::by_age::ByAge);

impl ByKafkaMetrics {
    pub fn estimate(&mut self, sample: &Sample, _: &Positions) -> Vec<Option<Behind>> {
        self.0.estimate(sample)
    }
}
