//! Times changes by a watch. Polling would be late, and would take the processor from what is measured.

use std::collections::HashSet;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use futures::StreamExt;
use kube::Api;
use kube::api::DynamicObject;
use kube::runtime::{WatchStreamExt, watcher};
use serde_json::{Value, json};
use tokio::task::JoinHandle;

use crate::support::block_on;

/// How long a wait may go without any change.
const SILENCE: Duration = Duration::from_secs(300);

pub struct Watch {
    changes: Receiver<(Instant, DynamicObject)>,
    task: JoinHandle<()>,
}

impl Watch {
    /// It begins with the objects as they are.
    pub fn start(api: Api<DynamicObject>) -> Self {
        let (sender, changes) = mpsc::channel();
        let objects = watcher(api, watcher::Config::default()).default_backoff().applied_objects();
        let forward = objects.filter_map(async |object| object.ok()).for_each(move |object| {
            let _ = sender.send((Instant::now(), object));
            async {}
        });
        let mut task = None;
        block_on(async { task = Some(tokio::spawn(forward)) });
        Self { changes, task: task.unwrap() }
    }

    /// When an object was seen for which `holds`.
    #[track_caller]
    pub fn until(&self, holds: impl Fn(&Value) -> bool) -> Instant {
        self.until_all(1, holds)
    }

    /// When that had been seen of `count` objects.
    #[track_caller]
    pub fn until_all(&self, count: usize, holds: impl Fn(&Value) -> bool) -> Instant {
        let (mut done, mut last) = (HashSet::new(), Value::Null);
        loop {
            let Ok((at, object)) = self.changes.recv_timeout(SILENCE) else {
                panic!("only {} of {count} got there; the last status was {}", done.len(), last["status"]);
            };
            last = json!(object);
            if holds(&last) && done.insert(object.metadata.uid) && done.len() == count {
                return at;
            }
        }
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.task.abort();
    }
}
