//! The three policies, on three brokers under live producers and consumers.

use anyhow::Result;
use integration_tests::says;
use testbed::{Kafka, KafkaSetup, Tidegate, TierLoad};

use super::{on_ssd, settings, settles};

#[tokio::test]
async fn hot_partitions_reach_the_ssd_and_leave_when_the_heat_shifts_while_pins_hold() -> Result<()>
{
    let mut kafka = Kafka::start(KafkaSetup::of(3)).await?;
    let load = TierLoad::start(&mut kafka, 7, 4).await?;
    // Each SSD has room for two partitions. Broker 1 leads 0, 3 and 6, broker 2 leads 1 and 4, and broker 3 the others.
    let lines = "pins = { 'orders:6' = 'ssd', 'orders:2' = 'hdd', '__*' = 'hdd' }";
    let as_kafka_placed = on_ssd(&kafka)?;
    load.heat(&kafka, &[0, 1, 2], 200)?;

    let mut tidegate = Tidegate::up(&settings(&kafka, "13MB", lines), &[]).await?;
    says(&tidegate, &["explain", "broker-1"], &["Predicted: at 20.0 MB/s", "advise mode"]).await?;
    says(&tidegate, &["doctor"], &["Kafka 4.2 answers", "has every permission"]).await?;
    tidegate.stop().await?;
    assert_eq!(on_ssd(&kafka)?, as_kafka_placed);

    tidegate.start(&["--mode", "auto"]).await?;
    let pins_hold = |ssd: &[Vec<usize>]| ssd.iter().all(|it| it.contains(&6) && !it.contains(&2));
    settles(&kafka, &tidegate, |ssd| pins_hold(ssd) && ssd[..2] == [[0, 6], [1, 6]]).await?;
    says(&tidegate, &["status"], &["orders-0", "it is hot for its size"]).await?;
    says(&tidegate, &["explain", "orders-2"], &["HDD", "it is pinned"]).await?;

    load.heat(&kafka, &[3, 4, 5], 800)?;
    settles(&kafka, &tidegate, |ssd| ssd == [[3, 6], [4, 6], [5, 6]]).await?;
    says(&tidegate, &["history", "broker-2"], &["moved orders-4", "done"]).await?;
    load.audit(&kafka).await?;

    // The load has ended, so any heat after a restart was remembered.
    tidegate.stop().await?;
    tidegate.start(&[]).await?;
    says(&tidegate, &["explain", "orders-3"], &["it is hot for its size"]).await.map(drop)
}

#[cfg(feature = "full")]
#[tokio::test]
async fn leaders_end_on_the_ssd_after_a_change_of_leader() -> Result<()> {
    use krafka::admin::{ElectionType, TopicPartition};

    let mut kafka = Kafka::start(KafkaSetup::of(3)).await?;
    let load = TierLoad::start(&mut kafka, 3, 4).await?;
    let lines = "leader_follower = true\nleader_settle = '5s'\nmode = 'auto'";
    let tidegate = Tidegate::up(&settings(&kafka, "1GB", lines), &[]).await?;
    settles(&kafka, &tidegate, |ssd| ssd == [[0], [1], [2]]).await?;

    let (admin, first) = (super::admin(&kafka).await?, TopicPartition::new("orders", 0));
    admin
        .alter_partition_reassignments([(first.clone(), Some(vec![2, 3, 1]))], Default::default())
        .await?;
    admin.elect_leaders(ElectionType::Preferred, Some(vec![first]), Default::default()).await?;
    settles(&kafka, &tidegate, |ssd| ssd == [vec![], vec![0, 1], vec![2]]).await?;
    says(&tidegate, &["explain", "orders-0"], &["it is the leader", "it is a follower"]).await?;
    load.audit(&kafka).await
}
