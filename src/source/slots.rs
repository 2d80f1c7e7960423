//! Bounds the polls that run at once. A server that hangs holds only its own share.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

const IN_ALL: usize = 32;
const FOR_ONE_SERVER: usize = 4;

pub struct Slots {
    all: Arc<Semaphore>,
    servers: Mutex<HashMap<String, Weak<Semaphore>>>,
}

/// Held for as long as a poll runs.
pub struct Slot {
    _permits: [OwnedSemaphorePermit; 2],
}

impl Default for Slots {
    fn default() -> Self {
        Self { all: Arc::new(Semaphore::new(IN_ALL)), servers: Mutex::default() }
    }
}

impl Slots {
    pub async fn take(&self, server: String) -> Slot {
        let acquire = async |slots: Arc<Semaphore>| slots.acquire_owned().await.expect("it is never closed");
        // The server's first, so that those who wait for it hold nothing that others need.
        Slot { _permits: [acquire(self.share_of(server)).await, acquire(self.all.clone()).await] }
    }

    fn share_of(&self, server: String) -> Arc<Semaphore> {
        let mut servers = self.servers.lock().unwrap_or_else(PoisonError::into_inner);
        servers.retain(|_, share| share.strong_count() > 0);
        let share = servers.get(&server).and_then(Weak::upgrade);
        let share = share.unwrap_or_else(|| Arc::new(Semaphore::new(FOR_ONE_SERVER)));
        servers.insert(server, Arc::downgrade(&share));
        share
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn one_server_takes_only_its_share_of_the_whole() {
        let slots = Slots::default();
        let take = |server: String| slots.take(server).now_or_never();
        let hanging: Vec<_> = (0..100).filter_map(|_| take("hanging".into())).collect();
        let others: Vec<_> = (0..100).filter_map(|number| take(number.to_string())).collect();
        assert_eq!((hanging.len(), others.len()), (FOR_ONE_SERVER, IN_ALL - FOR_ONE_SERVER));
        drop(hanging);
        assert!(take("hanging".into()).is_some());
    }
}
