//! What went wrong with a request, in Flink's own words where it has any.

use std::time::{Duration, SystemTime};

use proto_schemas::printable;
use reqwest::StatusCode;
use reqwest::header::{HeaderMap, LOCATION, RETRY_AFTER};

/// A mistaken header must not stop Tidegate for longer.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(3600);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot reach {url}: {cause}")]
    Unreachable { url: String, cause: String },
    #[error("{url} answered {status}: {detail}")]
    Status { url: String, status: StatusCode, detail: String, retry_after: Option<Duration> },
    #[error("{url} did not answer as Flink's REST API does: {cause}")]
    Malformed { url: String, cause: String },
    #[error("{0}")]
    Unusable(String),
}

impl Error {
    pub(crate) fn of_reply(
        url: String,
        status: StatusCode,
        headers: &HeaderMap,
        body: &[u8],
    ) -> Self {
        let header = |name| headers.get(name)?.to_str().ok();
        let detail = match header(LOCATION).filter(|_| status.is_redirection()) {
            // The query of a login page may hold a secret.
            Some(to) => format!("it redirects to {}", printable(without_query(to), 200)),
            None => detail(status, body),
        };
        Self::Status { url, status, detail, retry_after: header(RETRY_AFTER).and_then(delay) }
    }

    pub(crate) fn is_not_found(&self, what: &str) -> bool {
        matches!(self, Self::Status { status: StatusCode::NOT_FOUND, detail, .. } if detail.contains(what))
    }

    /// Whether the request certainly had no effect, and would be turned down again.
    pub fn is_refusal(&self) -> bool {
        matches!(self, Self::Status { status, .. } if matches!(status.as_u16(), 400 | 401 | 403 | 405 | 409))
    }

    /// How long the server has asked to be left alone.
    pub fn retry_after(&self) -> Option<Duration> {
        if let Self::Status { retry_after, .. } = self { *retry_after } else { None }
    }
}

pub(crate) fn without_query(url: &str) -> &str {
    url.split_once('?').map_or(url, |(before, _)| before)
}

/// `Retry-After` is a number of seconds, or a date.
fn delay(header: &str) -> Option<Duration> {
    let until = || httpdate::parse_http_date(header).ok()?.duration_since(SystemTime::now()).ok();
    Some(header.parse().map(Duration::from_secs).ok().or_else(until)?.min(LONGEST_RETRY_AFTER))
}

/// The line of a Flink error that says the most, or a hint when the answer is not Flink's.
fn detail(status: StatusCode, body: &[u8]) -> String {
    #[derive(serde::Deserialize)]
    struct Errors {
        errors: Vec<String>,
    }
    let text = match serde_json::from_slice(body) {
        Ok(Errors { errors }) => errors.join("\n"),
        // A proxy's page of HTML says no more than its status.
        Err(_) if body.trim_ascii_start().starts_with(b"<") => String::new(),
        Err(_) => String::from_utf8_lossy(body.trim_ascii()).into_owned(),
    };
    let cause = text.lines().rev().find_map(|line| line.strip_prefix("Caused by: "));
    let line = cause.or_else(|| text.lines().find(|line| line.contains("Exception: ")));
    match (status.as_u16(), line) {
        (401 | 403, _) => "check the cluster's token, or its username and password".into(),
        (404, None) => "check the URL and its path prefix".into(),
        (_, Some(line)) => printable(line, 300),
        (_, None) => printable(text.lines().next().unwrap_or("it gave no reason"), 300),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_seconds_or_a_date_and_has_a_limit() {
        let in_a_minute = httpdate::fmt_http_date(SystemTime::now() + Duration::from_secs(60));
        assert!((1..=60).contains(&delay(&in_a_minute).unwrap().as_secs()));
        let delays = ["7", "99999999", "soon", "Sun, 06 Nov 1994 08:49:37 GMT"].map(delay);
        assert_eq!(delays, [Some(Duration::from_secs(7)), Some(LONGEST_RETRY_AFTER), None, None]);
    }
}
