//! An outside view of a stack, against which its journal is checked.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, ensure};
use proto_schemas::{Change, Event, JournalEntry, Origin, Reason, Record, Sizes, Stage};
use service_kit::bus::Bucket;
use testbed::eventually;
use wording::Wording;

use crate::PATIENCE;
use crate::stack::Stack;

/// Every journal entry that anyone has published.
pub struct Witness(Arc<Mutex<Vec<JournalEntry>>>);

pub struct Account {
    pub entries: usize,
    /// Those that were sent to the engine.
    pub changes: usize,
    /// Requests that Flink took, and that differed from the one before.
    pub resizes: usize,
}

impl Witness {
    pub async fn of(stack: &Stack) -> Result<Self> {
        let mut entries = stack.bus.subscribe::<JournalEntry>().await?;
        let seen = Arc::<Mutex<Vec<_>>>::default();
        let witness = Self(seen.clone());
        tokio::spawn(async move {
            while let Ok(delivery) = entries.next().await {
                seen.lock().unwrap().extend(delivery.decode::<JournalEntry>().map(|it| it.body));
            }
        });
        Ok(witness)
    }

    /// Pauses the job, lets its change finish, and checks that the journal is whole and that the
    /// engine was asked for nothing but what the journal has, once each.
    pub async fn check(&self, stack: &Stack) -> Result<Account> {
        eventually(PATIENCE, || stack.cli.run(&["pause"])).await?;
        let key = stack.target.key();
        let at_rest = async || {
            let journal = stack.bus.kept::<JournalEntry>(&key).await?;
            let record =
                stack.bus.get::<Record>(Bucket::Records, &key).await?.value.context("no record")?;
            ensure!(
                record.open.as_ref().is_none_or(|it| it.stage.is_pending()),
                "in flight: {:?}",
                record.open
            );
            ensure!(
                journal.iter().map(|entry| entry.number).eq(1..=record.entries),
                "the journal has a gap or a double"
            );
            let seen = self.0.lock().unwrap().clone();
            let lost = seen.iter().find(|entry| entry.target.is_some() && !journal.contains(entry));
            ensure!(lost.is_none(), "lost from the journal: {lost:?}");
            Ok(journal)
        };
        let journal = eventually(PATIENCE, at_rest).await?;
        ensure!(
            !journal.iter().any(|it| matches!(it.event, Event::ChangedByHand { .. })),
            "it took its own change for another's"
        );
        let changes: Vec<_> = journal
            .iter()
            .filter_map(
                |it| if let Event::Change(change) = &it.event { Some(&**change) } else { None },
            )
            .collect();
        check_stages(&changes)?;
        let mut resizes = stack.proxy.with(|state| state.resizes.clone());
        resizes.dedup();
        check_resizes(&changes, &resizes)?;
        Ok(Account {
            entries: journal.len(),
            changes: changes.iter().filter(|it| it.stage == Stage::Applying).count(),
            resizes: resizes.len(),
        })
    }
}

fn check_stages(changes: &[&Change]) -> Result<()> {
    let mut open = HashMap::new();
    for change in changes {
        let follows = open
            .insert(&change.id, change.stage)
            .map_or(change.stage == Stage::Proposed, |before| before.leads_to(change.stage));
        ensure!(follows, "out of order: {}", change.text());
        open.retain(|_, stage| !stage.is_final());
        ensure!(open.len() <= 1, "two changes are open: {open:?}");
    }
    Ok(())
}

/// Each request must have its own journal entry, in order. The one exception is a late request
/// that was repaired.
fn check_resizes(changes: &[&Change], resizes: &[Sizes]) -> Result<()> {
    let explains = |change: &Change, sizes: &Sizes| match (change.stage, &change.reason) {
        (Stage::Applying, _) => change.action.rescale().unwrap().after() == *sizes,
        (Stage::RollingBack, Some(Reason::NotDelivered { .. })) => true,
        (Stage::RollingBack, _) => change.action.rescale().unwrap().before() == *sizes,
        _ => false,
    };
    let (mut rest, mut unexplained) = (changes, 0);
    for sizes in resizes {
        match rest.iter().position(|change| explains(change, sizes)) {
            Some(at) => rest = &rest[at + 1..],
            None => unexplained += 1,
        }
    }
    let repairs = changes
        .iter()
        .filter(|it| it.origin == Origin::Repair && it.stage == Stage::Applying)
        .count();
    ensure!(
        unexplained <= repairs,
        "{unexplained} of the engine's {} requests are not in the journal",
        resizes.len()
    );
    Ok(())
}
