//! Reads what runners send, within bounds. A module's code can read its runner's credential.

use std::collections::HashSet;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use axum::body::{Body, HttpBody};
use bytes::Bytes;
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::object_key::ObjectKey;

const SMALL: u64 = 4 << 20;
const LARGE_AT_ONCE: usize = 2;
/// So that a slow sender can't keep the others waiting.
const READING_TIME: Duration = Duration::from_secs(120);

/// What a runner keeps until it is stored. The first matters most.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Sent {
    State,
    Journal,
}

pub struct Uploads {
    senders: Mutex<HashSet<ObjectKey>>,
    large: Semaphore,
}

/// Counts against the bounds until it is dropped.
pub struct Upload<'a> {
    pub bytes: Bytes,
    uploads: &'a Uploads,
    sender: &'a ObjectKey,
    permit: Option<SemaphorePermit<'a>>,
}

impl Uploads {
    pub fn new() -> Self {
        Self { senders: Mutex::default(), large: Semaphore::new(LARGE_AT_ONCE) }
    }

    pub async fn read<'a>(&'a self, sender: &'a ObjectKey, body: Body, limit: usize) -> Result<Upload<'a>, String> {
        let size = body.size_hint().upper().filter(|size| *size <= limit as u64);
        let size = size.ok_or_else(|| format!("it is over {} MiB, or of unknown size", limit >> 20))?;
        if !self.senders().insert(sender.clone()) {
            return Err("an earlier upload is still being stored".into());
        }
        let mut upload = Upload { bytes: Bytes::new(), uploads: self, sender, permit: None };
        if size > SMALL {
            upload.permit = self.large.acquire().await.ok();
        }
        let read = tokio::time::timeout(READING_TIME, axum::body::to_bytes(body, limit)).await;
        upload.bytes = read.map_err(|_| "it came too slowly")?.map_err(|error| error.to_string())?;
        Ok(upload)
    }

    fn senders(&self) -> MutexGuard<'_, HashSet<ObjectKey>> {
        self.senders.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Upload<'_> {
    fn drop(&mut self) {
        self.uploads.senders().remove(self.sender);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn an_object_sends_one_body_at_a_time_and_none_over_the_limit() {
        let (uploads, key, other) = (Uploads::new(), ObjectKey::new("ns", "a"), ObjectKey::new("ns", "b"));
        assert!(uploads.read(&key, "four".into(), 3).await.is_err());
        let first = uploads.read(&key, "one".into(), 3).await.unwrap();
        assert!(uploads.read(&key, "two".into(), 3).await.is_err());
        assert!(uploads.read(&other, "two".into(), 3).await.is_ok());
        drop(first);
        assert_eq!(uploads.read(&key, "two".into(), 3).await.unwrap().bytes, "two");
    }
}
