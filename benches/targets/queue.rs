//! More checks than there are runners.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Instant;

use crate::bare::Bare;
use crate::modules;
use crate::report::{self, medians, seconds, time};
use crate::seed::Original;
use crate::site::{Converged, GIT_REPOSITORY, SLOTS, Site, TERRAFORM};
use crate::support::{is_ready, wait_until};
use crate::watch::Watch;

const CROWD: &str = "crowd";
/// Enough for the bare CLI's rate.
const BARE_CHECKS: usize = 100;

pub fn fairness() {
    let site = Site::counting();
    let (original, other) = (site.converge(&modules::small(0)), site.converge(&modules::small(0)));
    let names = make_crowd(&site, &original, 1000);
    let _ = site.request_all(CROWD, &names);
    wait_until("the checks to be under way", || site.cli_starts().len() > 200);

    let [overtakers, took] = medians(5, |round| {
        let (revision, fetched) = other.push(&modules::small(round + 1));
        let before = site.cli_starts().len();
        let applied = other.until_applied(&revision);
        let starts = site.cli_starts().split_off(before);
        let earlier = starts.iter().take_while(|(_, folder)| !folder.contains(other.ns.name()));
        // The crowd's runners are all new, so each of its checks begins with `init`.
        [earlier.filter(|(command, _)| command == "init").count() as f64, (applied - fetched).as_secs_f64()]
    });
    let checked = site.cli_starts().iter().filter(|(command, _)| command == "plan").count();
    assert!(checked < names.len() - 100, "the queue ran dry");
    let what = "Of one namespace's 1,000 queued checks, those that start between another's artifact and its run";
    let furrow = format!("{overtakers}; applied in {}", time(took));
    report::row(what, furrow, "", "0: the next free slot", overtakers == 0.0);
}

pub fn drain() {
    let site = Site::start();
    let names = make_crowd(&site, &site.converge(&modules::small(0)), 500);
    let objects = Watch::start(site.api(TERRAFORM, CROWD));
    let folders: Vec<Bare> = (0..SLOTS).map(|_| Bare::applied(&site, &modules::small(0))).collect();

    let [furrow, plan, init_and_plan] = medians(3, |_| {
        let start = Instant::now();
        let end = objects.until_all(names.len(), site.request_all(CROWD, &names));
        site.usage().until_quiet();
        [
            names.len() as f64 / (end - start).as_secs_f64(),
            bare_rate(&folders, |bare| bare.run(&["plan"])),
            bare_rate(&folders, |bare| bare.fresh_copy().run(&["init", "plan"])),
        ]
    });
    let beside = |baseline: f64| format!("{furrow:.1} a second ({:.2} ×)", furrow / baseline);
    let (baseline, is_met) = (format!("{plan:.1} a second"), furrow >= 0.8 * plan);
    report::row("Draining 500 checks, beside `plan` alone", beside(plan), baseline, "≥ 0.8 ×", is_met);
    let baseline = format!("{init_and_plan:.1} a second");
    report::aside("The same, beside `init` and `plan` in a new folder", beside(init_and_plan), baseline);
}

fn make_crowd(site: &Site, original: &Converged, count: usize) -> Vec<String> {
    site.usage().until_quiet();
    site.stop();
    Original::of(original).copy(site, &[(CROWD.into(), original.repo.url())], count);
    site.resume();
    Watch::start(site.api(GIT_REPOSITORY, CROWD)).until(is_ready);
    site.usage().until_quiet();
    site.names(CROWD)
}

/// Checks a second, with one at a time in each folder.
fn bare_rate(folders: &[Bare], check: impl Fn(&Bare) -> f64 + Sync) -> f64 {
    let taken = AtomicUsize::new(0);
    let work_in = |folder| {
        while taken.fetch_add(1, Ordering::Relaxed) < BARE_CHECKS {
            check(folder);
        }
    };
    let took = seconds(|| thread::scope(|scope| folders.iter().for_each(|folder| _ = scope.spawn(|| work_in(folder)))));
    BARE_CHECKS as f64 / took
}
