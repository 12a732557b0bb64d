//! Reading replies within one budget of memory, which all of the process's requests share.

use reqwest::Response;
use tokio::sync::{Semaphore, SemaphorePermit};

const MOST_BYTES: usize = 64 << 20;
/// A reply of up to this waits for no other. The number of connections bounds their sum.
const SMALL: usize = 64 << 10;

static BUDGET: Semaphore = Semaphore::const_new(2 * MOST_BYTES);

pub struct Body {
    pub bytes: Vec<u8>,
    _share: Option<SemaphorePermit<'static>>,
}

/// `None` if it is over 64 MiB.
pub async fn read(response: &mut Response) -> reqwest::Result<Option<Body>> {
    let stated = response.content_length().map(|length| length as usize);
    let (mut bytes, mut share) = (Vec::new(), None);
    while let Some(chunk) = response.chunk().await? {
        let length = stated.unwrap_or(bytes.len() + chunk.len());
        if length > MOST_BYTES {
            return Ok(None);
        }
        // All at once: replies that took their shares bit by bit could each wait for the others.
        if length > SMALL && share.is_none() {
            share = BUDGET.acquire_many(stated.unwrap_or(MOST_BYTES) as u32).await.ok();
        }
        bytes.reserve(length - bytes.len());
        bytes.extend_from_slice(&chunk);
    }
    Ok(Some(Body { bytes, _share: share }))
}
