//! How far an apply has come with each resource.

use std::collections::HashMap;
use std::time::Instant;

use super::mask::Mask;
use super::progress::{Event, Happening};
use crate::protocol::{MOST_RESOURCES, ResourcePhase, ResourceProgress, RunLog};

#[derive(Default)]
pub struct Tally {
    entries: Vec<Entry>,
    /// By the real address, since masking makes some alike.
    places: HashMap<String, usize>,
}

struct Entry {
    progress: ResourceProgress,
    /// A replacement takes two.
    steps_left: u32,
    began: Option<Instant>,
}

impl Tally {
    pub fn note(&mut self, event: &Event, mask: &Mask) {
        let place = *self.places.entry(event.address.to_owned()).or_insert(self.entries.len());
        if place == self.entries.len() {
            let (address, action) = (mask.apply(event.address), event.action.to_owned());
            let progress = ResourceProgress { address, action, phase: ResourcePhase::Pending, seconds: 0 };
            self.entries.push(Entry { progress, steps_left: 0, began: None });
        }
        let Entry { progress, steps_left, began } = &mut self.entries[place];
        progress.seconds = began.map_or(0, |began| began.elapsed().as_secs());
        match event.happening {
            Happening::Planned => *steps_left += if event.action == "replace" { 2 } else { 1 },
            _ if progress.phase == ResourcePhase::Failed => {}
            Happening::Began => {
                began.get_or_insert_with(Instant::now);
                progress.phase = ResourcePhase::Running;
            }
            Happening::Ended => {
                *steps_left = steps_left.saturating_sub(1);
                progress.phase = if *steps_left == 0 { ResourcePhase::Done } else { ResourcePhase::Running };
            }
            Happening::Failed => progress.phase = ResourcePhase::Failed,
        }
    }

    /// A log with no text. Those that have failed or are at work are the last to be left out.
    pub fn log(&self) -> RunLog {
        let mut listed: Vec<_> = self.entries.iter().enumerate().collect();
        listed.sort_by_key(|(_, it)| !matches!(it.progress.phase, ResourcePhase::Failed | ResourcePhase::Running));
        let more = listed.split_off(listed.len().min(MOST_RESOURCES));
        listed.sort_by_key(|(place, _)| *place);
        let progress = |(_, entry): &(usize, &Entry)| match (entry.progress.phase, entry.began) {
            (ResourcePhase::Running, Some(began)) => {
                ResourceProgress { seconds: began.elapsed().as_secs(), ..entry.progress.clone() }
            }
            _ => entry.progress.clone(),
        };
        RunLog {
            resources: listed.iter().map(progress).collect(),
            more_resources: more.len() as u32,
            more_done: more.iter().filter(|(_, it)| it.progress.phase == ResourcePhase::Done).count() as u32,
            ..RunLog::default()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_replacement_is_done_after_both_steps_and_a_failure_is_never_left_out() {
        let (mut tally, mask) = (Tally::default(), Mask::new(&["hunter2".into()]));
        let mut note = |address: &str, action, happening| {
            tally.note(&Event { address, action, happening }, &mask);
            tally.log()
        };
        note("a.hunter2", "replace", Happening::Planned);
        note("a.hunter2", "delete", Happening::Began);
        assert_eq!(note("a.hunter2", "delete", Happening::Ended).resources[0].phase, ResourcePhase::Running);
        let done = note("a.hunter2", "create", Happening::Ended).resources.remove(0);
        assert_eq!((&*done.address, &*done.action, done.phase), ("a.***", "replace", ResourcePhase::Done));

        (0..MOST_RESOURCES).for_each(|number| _ = note(&format!("b.c[{number}]"), "create", Happening::Planned));
        note(&format!("b.c[{}]", MOST_RESOURCES - 1), "create", Happening::Ended);
        let log = note("z.last", "create", Happening::Failed);
        assert_eq!((log.resources.len(), &*log.resources[MOST_RESOURCES - 1].address), (MOST_RESOURCES, "z.last"));
        assert_eq!(log.progress(), (2, MOST_RESOURCES + 2));
    }
}
