//! Where the logs that a job reads begin and end. This needs only `Describe` on their topics.

use std::collections::HashMap;

use anyhow::Result;
use krafka::admin::{AdminClient, ListOffsetsOptions, ListedOffset, OffsetSpec, TopicPartition};
use krafka::error::KrafkaError;
use proto_schemas::Partition;

use crate::Client;

#[derive(Clone, Copy, Debug)]
pub struct Extent {
    pub start: i64,
    /// Where the oldest open transaction begins, or else the end.
    pub stable: i64,
    pub end: i64,
}

impl Client {
    /// Those that the user may describe.
    pub async fn topics(&self) -> Result<Vec<String>> {
        self.with_admin(|admin| async move { admin.list_topics(Default::default()).await }).await
    }

    /// A partition that has no leader, or does not exist, is left out.
    pub async fn extents(&self, partitions: &[Partition]) -> Result<HashMap<Partition, Extent>> {
        self.with_admin(|admin| async move {
            let list = |spec, read_committed| {
                let specs = partitions.iter().map(move |it| (it, spec));
                list_offsets(&admin, specs.collect(), read_committed)
            };
            let (starts, stables, ends) = futures::try_join!(
                list(OffsetSpec::Earliest, false),
                list(OffsetSpec::Latest, true),
                list(OffsetSpec::Latest, false),
            )?;
            let extent = |it: &Partition| {
                let (start, end) = (starts.get(it)?.offset, ends.get(it)?.offset);
                Some((it.clone(), Extent { start, stable: stables.get(it)?.offset.min(end), end }))
            };
            Ok(partitions.iter().filter_map(extent).collect())
        })
        .await
    }
}

pub(crate) async fn list_offsets(
    admin: &AdminClient,
    specs: Vec<(&Partition, OffsetSpec)>,
    read_committed: bool,
) -> Result<HashMap<Partition, ListedOffset>, KrafkaError> {
    // A job's snapshot waits for this, so a partition that has no answer is not asked for long.
    let options = ListOffsetsOptions::default()
        .read_committed(read_committed)
        .timeout(std::time::Duration::from_millis(1500));
    let name = |it: &Partition| TopicPartition::new(&*it.topic, it.number);
    let named = Vec::from_iter(specs.iter().map(|(it, spec)| (name(it), *spec)));
    let mut answers = admin.list_offsets(named, options).await?;
    let answer = |(it, _): (&Partition, _)| Some((it.clone(), answers.remove(&name(it))?.ok()?));
    Ok(specs.into_iter().filter_map(answer).collect())
}
