//! What a run has printed, and how far its apply has come. It is stored as it is sent, and so a stored format.

use serde::{Deserialize, Serialize};

use crate::text;

/// Of a log as JSON, in which a control character takes six bytes.
pub const LARGEST_LOG: usize = 3 << 20;
pub const MOST_RESOURCES: usize = 500;
const LONGEST_HEAD: usize = 32 << 10;
const LONGEST_TAIL: usize = 224 << 10;
const LONGEST_ADDRESS: usize = 300;
const LONGEST_ACTION: usize = 16;

/// Masked already. Of a long log it holds the beginning and the end.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RunLog {
    pub head: String,
    /// How many bytes are left out between the two.
    pub omitted: u64,
    pub tail: String,
    /// In the plan's order.
    pub resources: Vec<ResourceProgress>,
    /// How many resources are left out.
    pub more_resources: u32,
    /// How many of those are done.
    pub more_done: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ResourceProgress {
    pub address: String,
    /// `create`, `update`, `replace`, `delete` or `read`.
    pub action: String,
    pub phase: ResourcePhase,
    /// So far, or in all.
    pub seconds: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ResourcePhase {
    Pending,
    Running,
    Done,
    Failed,
}

impl RunLog {
    pub fn push(&mut self, text: &str) {
        let room = if self.tail.is_empty() { LONGEST_HEAD.saturating_sub(self.head.len()) } else { 0 };
        let (head, tail) = text.split_at(text.floor_char_boundary(room));
        self.head += head;
        self.tail += tail;
        // Not at every line, since it moves all the rest.
        if self.tail.len() > 2 * LONGEST_TAIL {
            self.cut_tail();
        }
    }

    /// Within the limits, whoever made it.
    pub fn bounded(mut self) -> Self {
        let excess = self.head.split_off(self.head.floor_char_boundary(LONGEST_HEAD));
        self.omitted = self.omitted.saturating_add(excess.len() as u64);
        self.cut_tail();
        let more = self.resources.drain(self.resources.len().min(MOST_RESOURCES)..).count();
        self.more_resources = self.more_resources.saturating_add(more as u32);
        for ResourceProgress { address, action, .. } in &mut self.resources {
            *address = text::cut(std::mem::take(address), LONGEST_ADDRESS);
            action.truncate(action.floor_char_boundary(LONGEST_ACTION));
        }
        self
    }

    fn cut_tail(&mut self) {
        let excess = self.tail.ceil_char_boundary(self.tail.len().saturating_sub(LONGEST_TAIL));
        self.tail.drain(..excess);
        self.omitted = self.omitted.saturating_add(excess as u64);
    }

    /// How many resources are done, and how many there are.
    pub fn progress(&self) -> (usize, usize) {
        let done = self.resources.iter().filter(|resource| resource.phase == ResourcePhase::Done).count();
        (done + self.more_done as usize, self.resources.len() + self.more_resources as usize)
    }

    pub fn text(&self) -> String {
        self.since(0).0
    }

    /// What follows the first `offset` bytes of all that was printed, and the offset of its end.
    pub fn since(&self, offset: u64) -> (String, u64) {
        let after = |text: &str, start: u64| {
            let skipped = usize::try_from(offset.saturating_sub(start)).unwrap_or(usize::MAX);
            text[text.ceil_char_boundary(skipped.min(text.len()))..].to_owned()
        };
        let head_end = self.head.len() as u64;
        let tail_start = head_end.saturating_add(self.omitted);
        let gap = match tail_start.saturating_sub(offset.max(head_end)) {
            0 => String::new(),
            missed => format!("\nfurrow: {missed} bytes of the log are left out here\n"),
        };
        let end = tail_start.saturating_add(self.tail.len() as u64);
        (after(&self.head, 0) + &gap + &after(&self.tail, tail_start), end.max(offset))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_follower_gets_each_byte_once_and_a_latecomer_gets_both_ends() {
        let (mut log, mut whole, mut followed, mut offset) = (RunLog::default(), String::new(), String::new(), 0);
        for number in 0..200 {
            let line = format!("{number} {}\n", "é".repeat(2000));
            log.push(&line);
            whole += &line;
            let new;
            (new, offset) = log.clone().bounded().since(offset);
            followed += &new;
        }
        assert!(followed == whole);
        let log = log.bounded();
        assert!(log.head.len() <= LONGEST_HEAD && log.tail.len() <= LONGEST_TAIL);
        assert!(whole.starts_with(&log.head) && whole.ends_with(&log.tail));
        let missed = whole.len() - log.head.len() - log.tail.len();
        assert!(log.text().contains(&format!("furrow: {missed} bytes of the log are left out")));
        assert_eq!(RunLog::default().since(7), (String::new(), 7));
    }
}
