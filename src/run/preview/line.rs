//! Who has the next runner. Namespaces take turns, however many plans each has waiting.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::shares::Shares;

pub struct Line {
    runners: Arc<Semaphore>,
    namespaces: Shares,
}

impl Line {
    pub fn new(at_once: usize) -> Self {
        Self { runners: Arc::new(Semaphore::new(at_once)), namespaces: Shares::default() }
    }

    pub async fn wait(&self, namespace: &str) -> Option<OwnedSemaphorePermit> {
        let _only_one_in_line = self.namespaces.of(namespace.to_owned(), 1).acquire_owned().await;
        self.runners.clone().acquire_owned().await.ok()
    }
}

#[cfg(test)]
mod tests {
    use futures::future::join_all;

    use super::*;

    #[tokio::test]
    async fn a_namespace_with_many_plans_does_not_keep_another_waiting() {
        let (line, served) = (Line::new(1), std::sync::Mutex::new(String::new()));
        let plan = async |namespace: &str| {
            let _runner = line.wait(namespace).await;
            served.lock().unwrap().push_str(namespace);
            tokio::task::yield_now().await;
        };
        join_all(["a", "a", "a", "a", "b", "b"].map(plan)).await;
        assert_eq!(*served.lock().unwrap(), "aababa");
    }
}
