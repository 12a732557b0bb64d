//! The ledger. An account's open page is written to the bus by compare-and-swap, and archived once
//! it is finished. Each replica copies every page to its sled, and reports from there. Of a page's
//! copies only the one that is booked furthest counts, which is what rules out doubles.

use std::collections::HashMap;
use std::ops::Range;

use anyhow::{Context, Result};
use futures::StreamExt;
use proto_schemas::{LedgerPage, Seconds, Time};
use service_kit::bus::Bus;
use service_kit::{Replica, Store};

use crate::{Powers, Resolution, book};

/// A finished page is written at once. Open ones share 20 writes a second, since NATS syncs each.
const SPACING_PER_PAGE: Seconds = Seconds(0.05);
/// Well within the silence that the next booking covers, if this replica dies.
const LONGEST_SPACING: Seconds = Seconds(150.0);
const WRITES_AT_ONCE: usize = 32;

pub struct Ledger {
    bus: Bus,
    store: Store,
    /// The page that each account is being booked into.
    open: HashMap<(String, Resolution), OpenPage>,
}

struct OpenPage {
    page: LedgerPage,
    /// Of the bus's copy, and how far that is booked.
    revision: u64,
    written_to: Time,
}

impl OpenPage {
    async fn write(&mut self, bus: &Bus, resolution: Resolution) -> Result<()> {
        if self.written_to < self.page.booked_to {
            let key = open_key(&self.page.account);
            let swapped = bus.swap(resolution.bucket(), &key, &self.page, self.revision).await?;
            self.revision = swapped.context("another replica has booked this window")?;
            self.written_to = self.page.booked_to;
        }
        Ok(())
    }
}

fn open_key(account: &str) -> String {
    format!("{account}.open")
}

impl Resolution {
    /// Keys are in order of time.
    fn key(self, start: Time) -> String {
        format!("{self:?}/{:015}", start.millis())
    }
}

impl Ledger {
    pub fn open(replica: &Replica) -> Result<Self> {
        Ok(Self {
            bus: replica.bus.clone(),
            store: Store::open(&replica.config().data_dir, replica.service)?,
            open: HashMap::new(),
        })
    }

    pub async fn book(
        &mut self,
        account: &str,
        cluster: &str,
        at: Time,
        period: Seconds,
        powers: &Powers,
    ) -> Result<()> {
        let spacing = (SPACING_PER_PAGE * self.open.len() as f64).min(LONGEST_SPACING);
        for resolution in Resolution::ALL {
            // After an error it stays removed, and is read from the bus again.
            let key = (account.to_owned(), resolution);
            let mut open = match self.open.remove(&key) {
                Some(open) => open,
                None => self.load(account, cluster, resolution, at).await?,
            };
            for page in book(&open.page, resolution, at, period, powers) {
                if page.start != open.page.start && open.page.covered > Seconds::ZERO {
                    self.bus.archive(resolution.bucket(), &open.page).await?;
                }
                open.page = page;
            }
            if at - open.written_to >= spacing || spacing < period {
                open.write(&self.bus, resolution).await?;
            }
            self.open.insert(key, open);
        }
        Ok(())
    }

    async fn load(
        &mut self,
        account: &str,
        cluster: &str,
        resolution: Resolution,
        at: Time,
    ) -> Result<OpenPage> {
        let mut stored =
            self.bus.get::<LedgerPage>(resolution.bucket(), &open_key(account)).await?;
        if stored.value.is_none() {
            // A bus from before the archives has every page in the bucket, under its start.
            stored.value = self.bus.get(resolution.bucket(), &format!("{account}.*")).await?.value;
        }
        // A bus that has lost its store must not start the current page from nothing.
        let current = format!("{}/{account}", resolution.key(resolution.start_of(at)));
        let blank = || LedgerPage {
            account: account.into(),
            cluster: cluster.into(),
            ..LedgerPage::default()
        };
        let page = stored.value.or_else(|| self.store.get(&current)).unwrap_or_else(blank);
        Ok(OpenPage { written_to: page.booked_to, page, revision: stored.revision })
    }

    /// Writes and lets go of the pages that were last booked before a moment.
    pub async fn close_pages(&mut self, before: Time) {
        let closing = self.open.extract_if(|_, open| open.page.booked_to < before);
        let close = |((_, resolution), mut open): ((String, Resolution), OpenPage)| {
            let bus = self.bus.clone();
            // The account's next owner books what this fails to write.
            async move { drop(open.write(&bus, resolution).await) }
        };
        futures::stream::iter(Vec::from_iter(closing))
            .for_each_concurrent(WRITES_AT_ONCE, close)
            .await;
    }

    /// Visits the pages of a period. Each is no longer than `detail`, if such pages are kept.
    pub async fn visit(
        &mut self,
        period: Range<Time>,
        detail: Seconds,
        mut visit: impl FnMut(LedgerPage),
    ) -> Result<()> {
        for (resolution, starts) in Resolution::cover(period, detail, Time::now()) {
            self.catch_up(resolution).await?;
            self.store
                .visit(resolution.key(starts.start)..resolution.key(starts.end), &mut visit)?;
        }
        Ok(())
    }

    pub async fn tidy(&mut self) -> Result<()> {
        for resolution in Resolution::ALL {
            self.store.remove_range(
                resolution.key(Time::default())..resolution.key(resolution.kept_from(Time::now())),
            );
            self.catch_up(resolution).await?;
        }
        self.store.flush();
        Ok(())
    }

    async fn catch_up(&mut self, resolution: Resolution) -> Result<()> {
        self.store.mend();
        let (bus, bucket, store) = (&self.bus, resolution.bucket(), &mut self.store);
        let marks = [format!("archived/{resolution:?}"), format!("copied/{resolution:?}")];
        let [archived, copied] = marks.each_ref().map(|mark| store.get(mark).unwrap_or_default());
        let mut copy = |page: LedgerPage| {
            let key = format!("{}/{}", resolution.key(page.start), page.account);
            match store.get::<LedgerPage>(&key) {
                Some(known) if known.booked_to >= page.booked_to => Ok(()),
                _ => store.put(&key, &page),
            }
        };
        // The open pages come first, so that one which is finished meanwhile is not missed.
        let copied = bus.written_since(bucket, copied, &mut copy).await?;
        let archived = bus.archived_since(bucket, archived, &mut copy).await?;
        self.store.put(&marks[0], &archived)?;
        self.store.put(&marks[1], &copied)
    }
}
