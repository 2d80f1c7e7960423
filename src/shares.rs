//! A semaphore for each owner, kept for as long as it is in use.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use tokio::sync::Semaphore;

#[derive(Default)]
pub struct Shares(Mutex<HashMap<String, Weak<Semaphore>>>);

impl Shares {
    pub fn of(&self, owner: String, size: usize) -> Arc<Semaphore> {
        let mut shares = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        shares.retain(|_, share| share.strong_count() > 0);
        let share = shares.get(&owner).and_then(Weak::upgrade).unwrap_or_else(|| Arc::new(Semaphore::new(size)));
        shares.insert(owner, Arc::downgrade(&share));
        share
    }
}
