//! Telling a broker's release.

use anyhow::Result;
use integration_tests::says;
use testbed::{Kafka, KafkaSetup, Tidegate};

use super::settings;

#[tokio::test]
async fn a_4_1_broker_that_offers_the_versions_of_4_2_is_not_taken_for_safe() -> Result<()> {
    let setup = KafkaSetup {
        libraries: ".cache/kafka-old",
        settings: "unstable.feature.versions.enable=true",
        ..KafkaSetup::of(1)
    };
    let kafka = Kafka::start(setup).await?;
    let tidegate = Tidegate::new(&settings(&kafka, "1GB", ""))?;
    says(&tidegate, &["doctor"], &["Kafka 4.1 answers", "KAFKA-19571"]).await.map(drop)
}
