//! Carries what `init` added to a committed lock file over to the next commit.
//!
//! The CLI keeps an installed provider only if the lock has its version, and the hash of its unpacked files. A lock that
//! was made on another platform lacks that hash, and one that `-upgrade` moves past lacks the version.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::{Captures, Regex};

/// A provider's block as the CLI writes it, with its address and version.
static BLOCK: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?m)^provider "([^"]+)" \{\s*version\s*=\s*"([^"]+)"[^{}]*\}"#).expect("the pattern is valid")
});

/// Each block that an `init` was given, and what it made of it.
#[derive(Default)]
pub struct Verified(HashMap<String, String>);

impl Verified {
    pub fn note(&mut self, given: &str, left: &str) {
        for block in BLOCK.captures_iter(given) {
            if let Some(made) = find(left, &block[1]) {
                self.0.insert(block[0].to_owned(), made[0].to_owned());
            }
        }
    }

    /// Replaces the blocks that were seen before. One that changed in any way is verified anew.
    pub fn complete(&self, given: &str, upgrades: bool) -> String {
        let replace = |block: &Captures<'_>| {
            let fits = |made: &&String| upgrades || version(made, &block[1]).as_deref() == Some(&block[2]);
            self.0.get(&block[0]).filter(fits).map_or_else(|| block[0].to_owned(), String::clone)
        };
        BLOCK.replace_all(given, replace).into_owned()
    }
}

/// Whether `init` returned to a committed version whose hashes it wasn't shown.
pub fn went_back(given: &str, completed: &str, left: &str) -> bool {
    BLOCK.captures_iter(given).any(|block| {
        let has_it = |lock: &str| version(lock, &block[1]).as_deref() == Some(&block[2]);
        has_it(left) && !has_it(completed)
    })
}

fn find<'a>(lock: &'a str, address: &str) -> Option<Captures<'a>> {
    BLOCK.captures_iter(lock).find(|block| &block[1] == address)
}

fn version(lock: &str, address: &str) -> Option<String> {
    find(lock, address).map(|block| block[2].to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lock(version: &str, hashes: &str) -> String {
        format!("# Kept\nprovider \"r/a/b\" {{\n  version     = \"{version}\"\n  hashes = [{hashes}]\n}}\n")
    }

    #[test]
    fn only_an_unchanged_block_is_completed_and_only_an_upgrade_moves_it() {
        let (committed, same, newer) = (lock("1.0.0", "zh"), lock("1.0.0", "h1, zh"), lock("2.0.0", "h1"));
        let mut verified = Verified::default();
        verified.note(&committed, &same);
        assert_eq!(verified.complete(&committed, false), same);
        assert_eq!(verified.complete(&lock("1.0.0", "other"), true), lock("1.0.0", "other"));

        verified.note(&committed, &newer);
        assert_eq!(verified.complete(&committed, true), newer);
        assert_eq!(verified.complete(&committed, false), committed);
        assert!(went_back(&committed, &newer, &same));
        assert!(!went_back(&committed, &newer, &newer) && !went_back(&committed, &same, &same));
    }
}
