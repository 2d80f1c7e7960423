//! How far an apply has come with each resource.

use std::collections::HashMap;
use std::time::Instant;

use super::mask::Mask;
use super::progress::{Event, Happening};
use crate::protocol::{MOST_RESOURCES, ResourcePhase, ResourceProgress};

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

    /// With how many are left out. Those that have failed or are at work are the last to be.
    pub fn resources(&self) -> (Vec<ResourceProgress>, u32) {
        let mut listed: Vec<_> = self.entries.iter().enumerate().collect();
        listed.sort_by_key(|(_, it)| !matches!(it.progress.phase, ResourcePhase::Failed | ResourcePhase::Running));
        listed.truncate(MOST_RESOURCES);
        listed.sort_by_key(|(place, _)| *place);
        let progress = |(_, entry): &(usize, &Entry)| match (entry.progress.phase, entry.began) {
            (ResourcePhase::Running, Some(began)) => {
                ResourceProgress { seconds: began.elapsed().as_secs(), ..entry.progress.clone() }
            }
            _ => entry.progress.clone(),
        };
        (listed.iter().map(progress).collect(), (self.entries.len() - listed.len()) as u32)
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
            tally.resources()
        };
        note("a.hunter2", "replace", Happening::Planned);
        note("a.hunter2", "delete", Happening::Began);
        assert_eq!(note("a.hunter2", "delete", Happening::Ended).0[0].phase, ResourcePhase::Running);
        let done = note("a.hunter2", "create", Happening::Ended).0.remove(0);
        assert_eq!((&*done.address, &*done.action, done.phase), ("a.***", "replace", ResourcePhase::Done));

        (0..MOST_RESOURCES).for_each(|number| _ = note(&format!("b.c[{number}]"), "create", Happening::Planned));
        let (listed, more) = note("z.last", "create", Happening::Failed);
        assert_eq!((listed.len(), more, &*listed[MOST_RESOURCES - 1].address), (MOST_RESOURCES, 2, "z.last"));
    }
}
