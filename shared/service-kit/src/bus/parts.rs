//! Messages larger than NATS's payload limit. They travel in parts, and arrive whole or not at all.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use async_nats::HeaderMap;
use bytes::{Bytes, BytesMut};

/// `ID/INDEX/COUNT`.
const PART: &str = "Tidegate-Part";
const HEADER_ROOM: usize = 128;
const MOST_BYTES: usize = 64 << 20;

pub fn split(payload: Bytes, max_payload: usize) -> Result<Vec<(HeaderMap, Bytes)>> {
    ensure!(
        payload.len() <= MOST_BYTES,
        "a message of {} bytes is over the 64 MiB limit",
        payload.len()
    );
    let room = max_payload.saturating_sub(HEADER_ROOM).max(1);
    if payload.len() <= room {
        return Ok(vec![(HeaderMap::new(), payload)]);
    }
    let (id, count) = (rand::random::<u64>(), payload.len().div_ceil(room));
    let part = |(index, chunk)| {
        let mut headers = HeaderMap::new();
        headers.insert(PART, format!("{id}/{index}/{count}"));
        (headers, payload.slice_ref(chunk))
    };
    Ok(payload.chunks(room).enumerate().map(part).collect())
}

struct Unfinished {
    id: u64,
    parts: u64,
    bytes: BytesMut,
}

/// Holds at most one unfinished message for each subject.
#[derive(Default)]
pub struct Assembly(HashMap<String, Unfinished>);

impl Assembly {
    /// The whole payload, if this part completes one.
    pub fn add(
        &mut self,
        subject: &str,
        headers: Option<&HeaderMap>,
        part: Bytes,
    ) -> Option<Bytes> {
        let Some(label) = headers.and_then(|headers| headers.get(PART)) else { return Some(part) };
        let numbers: Vec<u64> = label.as_str().split('/').map_while(|it| it.parse().ok()).collect();
        let &[id, index, count] = numbers.as_slice() else { return None };
        let earlier = self.0.remove(subject).filter(|it| it.id == id && it.parts == index);
        let start = || (index == 0).then(|| Unfinished { id, parts: 0, bytes: BytesMut::new() });
        let mut message = earlier.or_else(start)?;
        message.bytes.extend_from_slice(&part);
        message.parts += 1;
        if message.parts == count {
            return Some(message.bytes.freeze());
        }
        if message.bytes.len() < MOST_BYTES {
            self.0.insert(subject.to_owned(), message);
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_that_lost_a_part_is_dropped_and_the_next_one_arrives() {
        let payload = Bytes::from_iter((0..1000).map(|byte| byte as u8));
        let mut parts = split(payload.clone(), 400).unwrap();
        parts.remove(1);
        parts.extend(split(payload.clone(), 400).unwrap());
        let mut assembly = Assembly::default();
        let whole =
            parts.into_iter().filter_map(|(headers, part)| assembly.add("s", Some(&headers), part));
        assert_eq!(whole.collect::<Vec<_>>(), [payload]);
    }
}
