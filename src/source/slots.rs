//! Bounds the polls that run at once. A namespace, and each server that it polls, holds only its own share.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::shares::Shares;

const IN_ALL: usize = 32;
/// Two hanging servers leave room in a namespace, and two hanging namespaces in the whole.
const FOR_ONE_NAMESPACE: usize = 12;
/// Counted for each namespace, since a proxy or a submodule can make a poll of any server hang.
const FOR_ONE_SERVER: usize = 4;

pub struct Slots {
    all: Arc<Semaphore>,
    namespaces: Shares,
    servers: Shares,
}

/// Held for as long as a poll runs.
pub struct Slot {
    _permits: [OwnedSemaphorePermit; 3],
}

impl Default for Slots {
    fn default() -> Self {
        Self { all: Arc::new(Semaphore::new(IN_ALL)), namespaces: Shares::default(), servers: Shares::default() }
    }
}

impl Slots {
    pub async fn take(&self, namespace: &str, server: &str) -> Slot {
        let acquire = async |slots: Arc<Semaphore>| slots.acquire_owned().await.expect("it is never closed");
        // The narrowest first, so that those who wait for it hold nothing that others need.
        let server = acquire(self.servers.of(format!("{namespace}/{server}"), FOR_ONE_SERVER)).await;
        let namespace = acquire(self.namespaces.of(namespace.to_owned(), FOR_ONE_NAMESPACE)).await;
        Slot { _permits: [server, namespace, acquire(self.all.clone()).await] }
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn a_server_or_a_namespace_takes_only_its_share_of_the_whole() {
        let slots = Slots::default();
        let take = |namespace: &str, server: &str| slots.take(namespace, server).now_or_never();
        let one_server: Vec<_> = (0..100).filter_map(|_| take("a", "forge")).collect();
        let one_namespace: Vec<_> = (0..100).filter_map(|number| take("b", &number.to_string())).collect();
        let others: Vec<_> = (0..100).filter_map(|number| take(&number.to_string(), "forge")).collect();
        assert_eq!([one_server.len(), one_namespace.len(), others.len()], [4, 12, 16]);
        drop(one_server);
        assert!(take("a", "forge").is_some());
    }
}
