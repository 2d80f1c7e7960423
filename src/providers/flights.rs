//! Lets all who want the same thing wait for one fetch.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};

use super::Miss;

/// Bounds the memory and sockets that runners can make the controller use.
const MOST_AT_ONCE: usize = 32;

type Flight<T> = Shared<BoxFuture<'static, Result<T, Miss>>>;

#[derive(Default)]
pub struct Flights<T>(Arc<Mutex<HashMap<String, Flight<T>>>>);

impl<T: Clone + Send + Sync + 'static> Flights<T> {
    /// Waits for the fetch of `key`, which is `fetch` unless one is under way. It goes on if all its callers leave.
    pub fn join(&self, key: String, fetch: BoxFuture<'static, Result<T, Miss>>) -> Flight<T> {
        let mut flights = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(flight) = flights.get(&key) {
            return flight.clone();
        }
        if flights.len() >= MOST_AT_ONCE {
            return async { Err(Miss::Failed("too many downloads are under way".into())) }.boxed().shared();
        }
        let (all, own_key) = (self.0.clone(), key.clone());
        let task = tokio::spawn(async move {
            let result = fetch.await;
            all.lock().unwrap_or_else(PoisonError::into_inner).remove(&own_key);
            result
        });
        let flight = task.map(|ended| ended.unwrap_or_else(|error| Err(Miss::Failed(error.to_string()))));
        flights.entry(key).or_insert(flight.boxed().shared()).clone()
    }
}

#[cfg(test)]
mod tests {
    use futures::channel::oneshot;

    use super::*;

    #[tokio::test]
    async fn callers_share_a_fetch_until_it_ends_and_only_so_many_run() {
        let (flights, (finish, finished)) = (Flights::default(), oneshot::channel());
        drop(flights.join("a".into(), async { Ok(finished.await.unwrap()) }.boxed()));
        for key in 1..MOST_AT_ONCE {
            drop(flights.join(key.to_string(), std::future::pending().boxed()));
        }
        let fetch = |key: &str, value: u8| flights.join(key.into(), async move { Ok(value) }.boxed());
        let (joined, refused) = (fetch("a", 2), fetch("b", 2));
        finish.send(1).unwrap();
        assert_eq!(joined.await.unwrap(), 1);
        assert_eq!(refused.await.unwrap_err().to_string(), "too many downloads are under way");
        assert_eq!(fetch("a", 3).await.unwrap(), 3);
    }
}
