//! The kinds of value that settings have.

use std::fmt;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use proto_schemas::{Bytes, BytesPerSec, Seconds};
use serde::de::Error;
use serde::{Deserialize, Deserializer};

/// Reads a span such as `500ms`, `60s`, `5min`, `1h 30m` or `7d`.
pub fn parse_span(text: &str) -> Result<Seconds, String> {
    let days = jiff::SpanRelativeTo::days_are_24_hours();
    match text.trim().parse::<jiff::Span>().and_then(|span| span.to_duration(days)) {
        Ok(span) if !span.is_negative() => Ok(Seconds(span.as_secs_f64())),
        _ => Err(format!("{text:?} is not a span of time such as \"60s\", \"5min\" or \"2h\"")),
    }
}

/// Reads a size such as `500GB` or `1 MiB`. A bare number is refused, since its unit is a guess.
pub fn parse_size(text: &str) -> Result<Bytes, String> {
    match text.trim().parse::<bytesize::ByteSize>() {
        Ok(size) if size.0 > 0 && text.contains(char::is_alphabetic) => Ok(Bytes(size.0)),
        _ => Err(format!("{text:?} is not a size such as \"20MB\" or \"1.5TiB\"")),
    }
}

fn text<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    Ok(match toml::Value::deserialize(deserializer)? {
        toml::Value::String(text) => text,
        other => other.to_string(),
    })
}

pub(crate) fn span<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Seconds, D::Error> {
    parse_span(&text(deserializer)?).map_err(D::Error::custom)
}

/// Reads a size a second, such as `20MB/s`. A small `b` before the slash is a bit, as in `100Mb/s`.
pub fn parse_rate(text: &str) -> Result<BytesPerSec, String> {
    let bits = if text.trim().ends_with("b/s") { 8.0 } else { 1.0 };
    parse_size(text.trim().trim_end_matches("/s")).map(|size| BytesPerSec(size.float() / bits))
}

pub(crate) fn rate<'de, D: Deserializer<'de>>(deserializer: D) -> Result<BytesPerSec, D::Error> {
    parse_rate(&text(deserializer)?).map_err(D::Error::custom)
}

pub(crate) fn is_web_address(url: &str) -> bool {
    url.starts_with("http://") || url.starts_with("https://")
}

/// Text that is never printed.
#[derive(Clone, PartialEq, schemars::JsonSchema)]
pub struct Secret(String);

impl Secret {
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    pub fn expose(&self) -> &str {
        &self.0
    }

    /// A secret that is given in place, or else in a file.
    pub fn or_file(given: &Option<Self>, file: &Option<PathBuf>) -> Result<Option<Self>> {
        let (None, Some(path)) = (given, file) else { return Ok(given.clone()) };
        let text = std::fs::read_to_string(path)
            .with_context(|| format!("cannot read {}", path.display()))?;
        let text = text.trim_start_matches('\u{feff}').trim();
        ensure!(!text.is_empty(), "{} is empty", path.display());
        Ok(Some(Self::new(text)))
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("<secret>")
    }
}

impl<'de> Deserialize<'de> for Secret {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // The usual error would quote the value.
        String::deserialize(deserializer)
            .map(Self)
            .map_err(|_| D::Error::custom("expected text in quotes"))
    }
}

/// The wording of the first rule that does not hold.
pub(crate) fn first_broken<const COUNT: usize>(rules: [(bool, &str); COUNT]) -> Result<(), String> {
    rules.iter().find(|(holds, _)| !holds).map_or(Ok(()), |(_, rule)| Err(rule.to_string()))
}
