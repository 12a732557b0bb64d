//! Moves that are interrupted, and brokers on which none may begin.

use anyhow::{Context, Result, ensure};
use integration_tests::{PATIENCE, nth_change, says};
use kafka::THROTTLE;
use krafka::admin::{ConfigOp, ConfigResource};
use proto_schemas::{Blocked, Change, Event, Reason, Stage, Throttle};
use testbed::{Kafka, KafkaSetup, Tidegate, TierLoad, eventually};
use wording::Wording;

use super::{admin, on_ssd, settings, settles};

/// Slow enough that a copy of 8 MB can be caught half way.
const SLOW: &str = "mode = 'auto'\nheat = false\nthrottle = '200kB/s'\npins = { orders = 'ssd' }";

async fn set_throttle(kafka: &Kafka, on: ConfigResource, limit: u64) -> Result<()> {
    let edits = [(on, vec![ConfigOp::set(THROTTLE, limit.to_string())])];
    let answers = admin(kafka).await?.incremental_alter_configs(edits, Default::default()).await?;
    Ok(answers.into_values().collect::<Result<(), _>>()?)
}

async fn throttle(kafka: &Kafka, broker: i32) -> Result<Throttle> {
    let settings = config::Kafka { brokers: kafka.address.clone(), ..Default::default() };
    Ok(kafka::Client::new(&settings)?.broker(broker, "orders").await?.throttle)
}

/// Waits until a part of a replica has reached the broker's SSD, and returns the change's id.
async fn mid_copy(kafka: &Kafka, tidegate: &Tidegate, broker: usize) -> Result<String> {
    let look = async || {
        let view = tidegate.json(&["explain", &format!("broker-{broker}")]).await?;
        let copied =
            view["progress"]["copied"].as_u64().filter(|_| view["change"]["stage"] == "applying");
        ensure!(copied.is_some_and(|bytes| (1..6_000_000).contains(&bytes)), "{}", view["text"]);
        let copies = kafka.logs_in(broker, "ssd")?.into_iter().filter(|it| it.ends_with("-future"));
        assert!(copies.count() <= 1, "one at a time");
        view["change"]["id"].as_str().map(String::from).context("it has no id")
    };
    eventually(PATIENCE, look).await.with_context(|| tidegate.log())
}

async fn ended(tidegate: &Tidegate, stage: Stage, nth: usize) -> Result<Change> {
    nth_change(tidegate, "broker-1", stage, nth).await
}

#[tokio::test]
async fn no_record_is_lost_when_the_controller_or_a_broker_is_killed_in_a_move() -> Result<()> {
    let mut kafka = Kafka::start(KafkaSetup::of(3)).await?;
    let load = TierLoad::start(&mut kafka, 4, 8).await?;
    set_throttle(&kafka, ConfigResource::broker_default(), 50_000_000).await?;
    set_throttle(&kafka, ConfigResource::broker(1), 70_000_000).await?;
    let mut tidegate = Tidegate::up(&settings(&kafka, "1GB", SLOW), &[]).await?;

    let id = mid_copy(&kafka, &tidegate, 1).await?;
    assert_eq!(throttle(&kafka, 1).await?.own, Some(200_000));
    tidegate.kill().await?;
    tidegate.start(&[]).await?;
    let resumed = async || {
        let mut journal = tidegate.journal().await?.into_iter();
        ensure!(journal.any(|it| matches!(it.event, Event::Moved { id: own, .. } if own == id)));
        Ok(())
    };
    eventually(PATIENCE, resumed).await.with_context(|| tidegate.log())?;

    mid_copy(&kafka, &tidegate, 1).await?;
    kafka.kill(1).await?;
    says(&tidegate, &["status"], &["broker-1: The broker cannot be read"]).await?;
    let others_stop = async || {
        let copies = [kafka.logs_in(2, "ssd")?, kafka.logs_in(3, "ssd")?].concat();
        ensure!(!copies.iter().any(|it| it.ends_with("-future")), "{copies:?}");
        Ok(())
    };
    eventually(PATIENCE, others_stop).await?;
    kafka.restart(1)?;
    settles(&kafka, &tidegate, |ssd| ssd == [[0, 1, 2, 3]; 3]).await?;

    let inherited = Some(50_000_000);
    assert_eq!(throttle(&kafka, 1).await?, Throttle { own: Some(70_000_000), inherited });
    assert_eq!(throttle(&kafka, 2).await?, Throttle { own: None, inherited });
    let moved = |entry: proto_schemas::JournalEntry| match entry.event {
        Event::Moved { replica, .. } => Some((entry.target, replica.partition)),
        _ => None,
    };
    let moves: Vec<_> = tidegate.journal().await?.into_iter().filter_map(moved).collect();
    assert_eq!(moves.len(), std::collections::BTreeSet::from_iter(&moves).len(), "{moves:?}");
    load.audit(&kafka).await
}

#[tokio::test]
async fn a_move_is_cancelled_by_revert_or_a_stall_and_none_begins_with_a_directory_offline()
-> Result<()> {
    let mut kafka = Kafka::start(KafkaSetup::of(1)).await?;
    let _load = TierLoad::start(&mut kafka, 2, 8).await?;
    let as_it_was = on_ssd(&kafka)?;
    let mut tidegate = Tidegate::up(&settings(&kafka, "1GB", SLOW), &[]).await?;

    tidegate.run(&["revert", &mid_copy(&kafka, &tidegate, 1).await?]).await?;
    assert_eq!(ended(&tidegate, Stage::RolledBack, 0).await?.reason, Some(Reason::Cancelled));
    assert_eq!(
        (on_ssd(&kafka)?, throttle(&kafka, 1).await?),
        (as_it_was.clone(), Throttle::default())
    );

    // Under so low a limit, Kafka lets one fetch through and then nothing for ten seconds.
    set_throttle(&kafka, ConfigResource::broker(1), 20_000).await?;
    tidegate.stop().await?;
    let impatient = settings(&kafka, "1GB", &format!("{SLOW}\nstall_timeout = '3s'"));
    std::fs::write(tidegate.folder().join("tidegate.toml"), impatient)?;
    tidegate.start(&[]).await?;
    tidegate.run(&["resume", "broker-1"]).await?;
    let change = ended(&tidegate, Stage::RolledBack, 1).await?;
    let proto_schemas::Action::MoveReplicas(moves) = &change.action else { panic!("{change:?}") };
    let first = &moves.moves[0];
    assert!(
        matches!(&change.reason, Some(Reason::Stalled { partition, .. }) if *partition == first.partition),
        "{}",
        change.text()
    );
    assert_eq!((on_ssd(&kafka)?, throttle(&kafka, 1).await?.own), (as_it_was, Some(20_000)));

    std::fs::rename(kafka.dir(1, "ssd"), kafka.dir(1, "unplugged"))?;
    std::fs::write(kafka.dir(1, "ssd"), "")?;
    says(&tidegate, &["status"], &["impeded", "ssd\" is offline"]).await?;
    assert!(tidegate.json(&["explain", "broker-1"]).await?["verdict"]["proposal"].is_null());
    Ok(())
}

#[tokio::test]
async fn advise_mode_lets_a_copy_finish_and_removes_the_throttle_and_doctor_finds_one_that_is_left()
-> Result<()> {
    let mut kafka = Kafka::start(KafkaSetup::of(1)).await?;
    let _load = TierLoad::start(&mut kafka, 4, 8).await?;
    let on_ssd_before = on_ssd(&kafka)?[0].len();
    let tidegate = Tidegate::up(&settings(&kafka, "1GB", SLOW), &[]).await?;
    mid_copy(&kafka, &tidegate, 1).await?;
    assert!(!tidegate.run(&["doctor"]).await?.contains(THROTTLE));
    tidegate.edit_settings(&settings(&kafka, "1GB", &SLOW.replace("auto", "advise")))?;

    let reason = ended(&tidegate, Stage::Done, 0).await?.reason;
    assert_eq!(reason, Some(Reason::CutShort { by: Blocked::AdviseMode }));
    assert_eq!(on_ssd(&kafka)?[0].len(), on_ssd_before + 1);
    assert_eq!(throttle(&kafka, 1).await?, Throttle::default());

    set_throttle(&kafka, ConfigResource::broker(1), 200_000).await?;
    let finding =
        ["nothing is being copied", &format!("--entity-name 1 --delete-config {THROTTLE}")];
    says(&tidegate, &["doctor"], &finding).await?;
    // With no cluster in its settings, it takes what the running Tidegate has read.
    let folder = tidegate.folder().display().to_string();
    says(&Tidegate::new("")?, &["doctor", "--data-dir", &folder], &finding).await.map(drop)
}

#[tokio::test]
async fn a_broker_before_4_2_gets_only_advice() -> Result<()> {
    let mut kafka =
        Kafka::start(KafkaSetup { libraries: ".cache/kafka-old", ..KafkaSetup::of(1) }).await?;
    let _load = TierLoad::start(&mut kafka, 2, 1).await?;
    let as_it_was = on_ssd(&kafka)?;
    let tidegate = Tidegate::up(&settings(&kafka, "1GB", SLOW), &[]).await?;
    says(
        &tidegate,
        &["explain", "broker-1"],
        &["to SSD: it is pinned", "cannot move now. Before Kafka 4.2"],
    )
    .await?;
    says(&tidegate, &["doctor"], &["Kafka 4.1 answers", "KAFKA-19458", "problems found: 1"])
        .await?;
    let id = ended(&tidegate, Stage::Proposed, 0).await?.id;
    assert!(
        tidegate
            .run(&["approve", &id])
            .await
            .unwrap_err()
            .to_string()
            .contains("cannot be approved")
    );
    assert_eq!(on_ssd(&kafka)?, as_it_was);
    Ok(())
}
