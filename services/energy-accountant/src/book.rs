//! Booking a reading into pages. Each begins where the last one ended, so that no time is booked
//! twice, and none is lost to a restart.

use proto_schemas::{Basis, LedgerPage, Seconds, Time, Use};

use crate::{Powers, Resolution};

/// A longer silence is left out, and the report says how much of its period it covers.
const LONGEST_GAP: Seconds = Seconds(300.0);
/// So that a page fits in one message.
const MOST_OPERATORS: usize = 4000;
const OTHERS: &str = "other operators";

/// The pages that the reading changes, oldest first. `last` is the account's latest page, or a blank one.
pub fn book(
    last: &LedgerPage,
    resolution: Resolution,
    at: Time,
    period: Seconds,
    powers: &Powers,
) -> Vec<LedgerPage> {
    let gap = at - last.booked_to;
    let mut from = if gap <= LONGEST_GAP + period {
        last.booked_to
    } else {
        (at - period).max(last.booked_to)
    };
    // A reading that is stretched over a silence measured only the end of it.
    let basis = if at - from > period * 2.0 { Basis::Modelled } else { Basis::Measured };
    let mut pages = Vec::new();
    while from < at {
        let start = resolution.start_of(from);
        let blank = || LedgerPage {
            account: last.account.clone(),
            cluster: last.cluster.clone(),
            start,
            ..LedgerPage::default()
        };
        let mut page = if start == last.start { last.clone() } else { blank() };
        page.booked_to = at.min(start + resolution.length());
        add(&mut page, from, powers, basis);
        from = page.booked_to;
        pages.push(page);
    }
    pages
}

fn add(page: &mut LedgerPage, from: Time, powers: &Powers, basis: Basis) {
    let span = page.booked_to - from;
    page.covered += span;
    page.peak_base = page.peak_base.max(powers.releasable);
    for (node, power) in &powers.nodes {
        page.nodes
            .entry(node.clone())
            .or_default()
            .add(Use { basis: power.basis.max(basis), ..*power }, span.0);
    }
    let mut room =
        MOST_OPERATORS.saturating_sub(page.jobs.values().map(|operators| operators.len()).sum());
    for (job, operators) in &powers.jobs {
        let booked = page.jobs.entry(job.clone()).or_default();
        for (operator, power) in operators {
            let is_new = !booked.contains_key(operator);
            let name = if is_new && room == 0 { OTHERS } else { operator };
            room = room.saturating_sub(is_new.into());
            booked.entry(name.to_owned()).or_default().add(*power, span.0);
        }
    }
    for (job, rate) in &powers.records {
        *page.records.entry(job.clone()).or_default() += rate * span.0;
    }
}
