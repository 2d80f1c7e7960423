//! A row for each object, and what has changed since any version, so that a page that is up to date is sent nothing.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde::Serialize;

use super::views::Row;

/// A page that has missed more removals than this is sent everything.
const MOST_REMOVALS: usize = 1000;

#[derive(Default)]
pub struct Board(Mutex<Rows>);

#[derive(Default)]
struct Rows {
    version: u64,
    /// By key, each with the version at which it last changed.
    present: HashMap<String, (u64, Arc<Row>)>,
    removed: HashMap<String, u64>,
    /// Removals up to this version are forgotten.
    forgotten: u64,
    is_loaded: bool,
    trouble: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Changes {
    version: u64,
    /// What is not among the rows is gone.
    is_whole: bool,
    rows: Vec<Arc<Row>>,
    removed: Vec<String>,
    is_loaded: bool,
    trouble: Option<String>,
}

impl Board {
    pub fn put(&self, row: Row) {
        let mut rows = self.rows();
        if rows.present.get(&row.key).is_none_or(|(_, known)| known.version != row.version) {
            let version = rows.advance();
            rows.removed.remove(&row.key);
            rows.present.insert(row.key.clone(), (version, Arc::new(row)));
        }
    }

    pub fn remove(&self, key: &str) {
        self.rows().remove(key);
    }

    /// A whole list has been read, and had these.
    pub fn listed(&self, keys: &HashSet<String>) {
        let mut rows = self.rows();
        let gone: Vec<String> = rows.present.keys().filter(|key| !keys.contains(*key)).cloned().collect();
        gone.iter().for_each(|key| rows.remove(key));
        (rows.is_loaded, rows.trouble) = (true, None);
        rows.advance();
    }

    /// Why the rows may be old, until the next whole list.
    pub fn set_trouble(&self, message: String) {
        let mut rows = self.rows();
        rows.trouble = Some(message);
        rows.advance();
    }

    pub fn has(&self, key: &str) -> bool {
        self.rows().present.contains_key(key)
    }

    pub fn since(&self, version: u64) -> Changes {
        let rows = self.rows();
        let is_whole = version == 0 || !(rows.forgotten..=rows.version).contains(&version);
        let changed = rows.present.values().filter(|(at, _)| is_whole || *at > version);
        let removed = rows.removed.iter().filter(|(_, at)| !is_whole && **at > version);
        Changes {
            version: rows.version,
            is_whole,
            rows: changed.map(|(_, row)| row.clone()).collect(),
            removed: removed.map(|(key, _)| key.clone()).collect(),
            is_loaded: rows.is_loaded,
            trouble: rows.trouble.clone(),
        }
    }

    fn rows(&self) -> MutexGuard<'_, Rows> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Rows {
    fn advance(&mut self) -> u64 {
        self.version += 1;
        self.version
    }

    fn remove(&mut self, key: &str) {
        if self.removed.len() >= MOST_REMOVALS {
            self.removed.clear();
            self.forgotten = self.version;
        }
        let version = self.advance();
        self.present.remove(key);
        self.removed.insert(key.to_owned(), version);
    }
}

#[cfg(test)]
mod tests {
    use kube::api::DynamicObject;
    use serde_json::json;

    use super::*;

    fn row(name: &str, version: &str) -> Row {
        let metadata = json!({"namespace": "ns", "name": name, "resourceVersion": version});
        Row::of(&serde_json::from_value::<DynamicObject>(json!({"metadata": metadata})).unwrap().into())
    }

    fn summary(changes: Changes) -> (bool, Vec<String>, Vec<String>) {
        (changes.is_whole, changes.rows.iter().map(|row| row.key.clone()).collect(), changes.removed)
    }

    #[test]
    fn a_page_is_sent_only_what_it_lacks_also_after_a_new_list() {
        let board = Board::default();
        ["same", "changed", "gone"].into_iter().for_each(|name| board.put(row(name, "1")));
        let seen = board.since(0).version;
        assert_eq!(summary(board.since(seen)), (false, vec![], vec![]));

        board.set_trouble("down".into());
        board.put(row("same", "1"));
        board.put(row("changed", "2"));
        assert_eq!(board.since(seen).trouble.as_deref(), Some("down"));
        board.listed(&["ns/same".into(), "ns/changed".into()].into());
        assert_eq!(board.since(seen).trouble, None);
        assert_eq!(summary(board.since(seen)), (false, vec!["ns/changed".into()], vec!["ns/gone".into()]));
    }

    #[test]
    fn a_page_that_missed_forgotten_removals_is_sent_everything() {
        let board = Board::default();
        board.put(row("stays", "1"));
        let seen = board.since(0).version;
        (0..=MOST_REMOVALS).for_each(|number| board.remove(&format!("ns/{number}")));
        assert_eq!(summary(board.since(seen)), (true, vec!["ns/stays".into()], vec![]));
    }
}
