//! Jobs that a rescale would harm, or would not help. Each is overloaded, and Tidegate may act.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::{Result, ensure};
use proto_schemas::{Cause, Reason, Stage};
use testbed::{Flink, Setup, Submitted, Tidegate, Workload};
use tokio::io::AsyncWriteExt;
use tokio::time::sleep;
use wording::Wording;

use crate::{BRISK, diagnosed, in_auto_mode, nth_change, runs_at, says};

fn overloaded(case: &str) -> Workload {
    Workload::awkward(case, "250:3600").with("checkpoint-seconds", 2)
}

async fn was_never_restarted(tidegate: &Tidegate, name: &str, job: &Submitted) -> Result<()> {
    let changes = tidegate.changes(name).await?;
    ensure!(changes.iter().all(|it| it.stage != Stage::Applying), "{changes:#?}");
    let results = job.logged("results")?;
    ensure!(
        !results.is_empty() && HashSet::<_>::from_iter(&results).len() == results.len(),
        "{name} wrote duplicates"
    );
    Ok(())
}

#[tokio::test]
async fn a_legacy_source_is_never_cloned_and_one_that_cannot_replay_is_never_restarted()
-> Result<()> {
    for major in [2, 1] {
        let (flink, tidegate) = in_auto_mode(major, BRISK).await?;
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
        let socket = overloaded("socket-source").with("port", listener.local_addr()?.port());
        let mut jobs = vec![
            ("socket-source", socket.submit(&flink).await?),
            ("iterator-source", overloaded("iterator-source").submit(&flink).await?),
        ];
        let mut connection = listener.accept().await?.0;
        connection
            .write_all(String::from_iter((0..20_000).map(|it| format!("{it}\n"))).as_bytes())
            .await?;
        for name in ["socket-source", "iterator-source"] {
            says(&tidegate, &["explain", name], &["stores no position"]).await?;
        }
        let chained = says(&tidegate, &["explain", "iterator-source"], &["cannot be seen"]).await?;
        assert!(!chained.contains("healthy"), "{chained}");
        // Its class is in Flink 2 alone.
        if major == 2 {
            jobs.push((
                "legacy-source",
                overloaded("legacy-source").with("chain", false).submit(&flink).await?,
            ));
            let phrases = [
                "a forward edge ties it to \"Source: legacy\"",
                "Put `.rebalance()` after the source",
            ];
            says(&tidegate, &["explain", "legacy-source"], &phrases).await?;
        }
        sleep(Duration::from_secs(15)).await;
        for (name, job) in &jobs {
            was_never_restarted(&tidegate, name, job).await?;
        }
        flink.stop().await?;
    }
    Ok(())
}

#[tokio::test]
async fn what_the_author_pinned_is_kept_until_it_is_freed_and_each_edge_is_sized_as_it_deals()
-> Result<()> {
    let settings = format!("{BRISK}[jobs.freed.operators.'results: Writer']\nmax_parallelism = 8");
    for major in [2, 1] {
        let (flink, tidegate) = in_auto_mode(major, &settings).await?;
        let kept = [
            ("pinned-sink", "submitted at parallelism 1 in a job that is wider"),
            ("custom-partitioner", "behind a custom partitioner"),
            ("global", "A GLOBAL edge sends every record to the first subtask"),
        ];
        let mut jobs = Vec::new();
        for (case, _) in kept {
            jobs.push(overloaded(case).submit(&flink).await?);
        }
        let freed = overloaded("pinned-sink").with("name", "freed").submit(&flink).await?;
        let pointwise = overloaded("rescale").with("parallelism", 2).submit(&flink).await?;

        runs_at(&flink, &freed, |sizes| sizes[1] >= 3).await?;
        runs_at(&flink, &pointwise, |sizes| sizes[1] >= 3 && sizes[1] % sizes[0] == 0).await?;
        for ((case, reason), job) in kept.into_iter().zip(&jobs) {
            let text = says(&tidegate, &["explain", case], &[reason]).await?;
            assert!(!text.contains("hot key"), "{text}");
            was_never_restarted(&tidegate, case, job).await?;
        }
        flink.stop().await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_rescale_that_turns_out_to_alter_the_results_is_undone_and_not_tried_again() -> Result<()>
{
    let (flink, tidegate) = in_auto_mode(2, BRISK).await?;
    let jobs = [
        ("reinterpreted", overloaded("reinterpreted").submit(&flink).await?),
        ("no-replay", overloaded("no-replay").submit(&flink).await?),
    ];
    let crashed = nth_change(&tidegate, "reinterpreted", Stage::RolledBack, 0).await?;
    assert!(matches!(crashed.reason, Some(Reason::Crashing { .. })), "{}", crashed.text());
    let cloned = nth_change(&tidegate, "no-replay", Stage::RolledBack, 0).await?;
    assert!(matches!(cloned.reason, Some(Reason::SourceCloned { .. })), "{}", cloned.text());
    // Longer than the wait after any other change that went wrong.
    sleep(Duration::from_secs(75)).await;
    for (name, job) in jobs {
        says(&tidegate, &["explain", name], &["is not rescaled again"]).await?;
        let changes = tidegate.changes(name).await?;
        assert_eq!(changes.iter().filter(|it| it.stage == Stage::Applying).count(), 1);
        assert_eq!(flink.parallelism(&job.id).await?, [1]);
    }
    flink.stop().await
}

#[tokio::test]
async fn a_job_whose_side_input_has_finished_is_scaled() -> Result<()> {
    for major in [2, 1] {
        let (flink, tidegate) = in_auto_mode(major, BRISK).await?;
        // The side input has long finished when the overload begins.
        let workload =
            Workload::awkward("bounded-side", "40:12,250:3600").with("checkpoint-seconds", 2);
        workload.clone().submit(&flink).await?;
        workload.with("name", "union").with("union", true).submit(&flink).await?;
        for name in ["bounded-side", "union"] {
            let done = nth_change(&tidegate, name, Stage::Done, 0).await?;
            assert!(done.action.rescale().unwrap().slots_to >= 3, "{}", done.text());
        }
        flink.stop().await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_capped_lookup_is_named_as_the_limit_and_its_useless_steps_are_undone() -> Result<()> {
    let (flink, tidegate) =
        in_auto_mode(2, "[defaults]\nlag_objective = '6s'\nverify_for = '15s'").await?;
    let job = overloaded("capped-lookup").submit(&flink).await?;
    let undone = nth_change(&tidegate, "capped-lookup", Stage::RolledBack, 0).await?;
    assert!(matches!(undone.reason, Some(Reason::BoughtNothing { .. })), "{}", undone.text());
    let is_named = |cause: &Cause| matches!(cause, Cause::OutsideBottleneck { ceiling, .. } if (85.0..115.0).contains(&ceiling.0));
    diagnosed(&tidegate, "capped-lookup", |it| is_named(&it.cause)).await?;
    sleep(Duration::from_secs(70)).await;
    assert_eq!(flink.parallelism(&job.id).await?, [1, 1]);
    let history = tidegate.run(&["history", "capped-lookup"]).await?;
    assert!(!history.contains("One key"), "{history}");
    flink.stop().await
}

#[tokio::test]
async fn under_the_operator_one_write_by_another_hand_leaves_tidegate_advising() -> Result<()> {
    let flink = Flink::start(Setup::tuned().with(&["$internal.flink.version: v2_2"])).await?;
    let settings = format!("{BRISK}mode = 'auto'\nstand_back = '5s'");
    let tidegate = Tidegate::up(&settings, &["--flink", &flink.url]).await?;
    let job = Workload::awkward("plain", "40:25,450:3600")
        .with("checkpoint-seconds", 2)
        .submit(&flink)
        .await?;
    says(&tidegate, &["explain", "plain"], &[": healthy"]).await?;
    flink.resize(&job.id, &[1, 2]).await?;

    says(
        &tidegate,
        &["explain", "plain"],
        &["short of capacity", "most likely another autoscaler"],
    )
    .await?;
    sleep(Duration::from_secs(20)).await;
    assert_eq!(flink.parallelism(&job.id).await?, [1, 2]);
    tidegate.run(&["resume", "plain"]).await?;
    runs_at(&flink, &job, |sizes| sizes[1] >= 5).await?;
    flink.stop().await
}

#[tokio::test]
async fn unaligned_checkpoints_are_neither_rescaled_from_nor_advised_on_a_release_with_the_fault()
-> Result<()> {
    let flink =
        Flink::start(Setup { libraries: Some(".cache/flink-old"), major: 1, ..Setup::tuned() })
            .await?;
    let tidegate = Tidegate::up(BRISK, &["--flink", &flink.url, "--mode", "auto"]).await?;
    let job = overloaded("unaligned").submit(&flink).await?;
    let slow = Workload::awkward("failing-checkpoints", "20:3600").with("checkpoint-seconds", 2);
    slow.submit(&flink).await?.mark("slow", true)?;

    let text =
        says(&tidegate, &["explain", "unaligned"], &["FLINK-38267", "to meet the lag objective"])
            .await?;
    assert!(!text.contains("by hand"), "{text}");
    let findings = says(&tidegate, &["doctor"], &["buffer-debloat.enabled: true"]).await?;
    assert!(!findings.contains("unaligned.enabled: true"), "{findings}");
    was_never_restarted(&tidegate, "unaligned", &job).await?;
    flink.stop().await?;

    let (flink, tidegate) = in_auto_mode(1, BRISK).await?;
    overloaded("unaligned").submit(&flink).await?;
    nth_change(&tidegate, "unaligned", Stage::Done, 0).await?;
    flink.stop().await
}
