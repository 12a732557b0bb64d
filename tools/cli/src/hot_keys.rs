//! The part of `tidegate explain` that is about skew.

use fleet::JobView;
use proto_schemas::{Blocked, HotKey, Response, SkewAdvice, Time};
use wording::Wording;

use crate::output;

pub fn paragraphs(job: &JobView) -> impl Iterator<Item = String> {
    job.skew.iter().map(|advice| {
        let mut lines = vec![advice.text()];
        lines.extend(keys(advice));
        lines.extend(unopened_proposal(job, advice));
        lines.join("\n")
    })
}

fn keys(advice: &SkewAdvice) -> Option<String> {
    let row = |key: &HotKey| [key.text(), key.share.to_string(), key.fan_out.to_string()];
    let keys = &advice.skew.keys;
    (!keys.is_empty())
        .then(|| output::table(["HOT KEY", "SHARE", "INSTANCES"], keys.iter().map(row)))
}

/// A proposal that has become the open change is described with that.
fn unopened_proposal(job: &JobView, advice: &SkewAdvice) -> Option<String> {
    let Response::Propose { reroute, purpose } = &advice.response else { return None };
    if job.record.open.iter().any(|open| open.action.reroute() == Some(reroute)) {
        return None;
    }
    let backoff = job.record.reroute_backoff.filter(|it| Time::now() < it.until);
    let wait = backoff.map(|it| format!(" {}", Blocked::Backoff { until: it.until }.text()));
    Some(format!("Advice: {}, {}.{}", reroute.text(), purpose.text(), wait.unwrap_or_default()))
}
