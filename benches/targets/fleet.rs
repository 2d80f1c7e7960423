//! Thousands of converged objects: memory, idling and restarts.

use std::fs;
use std::ops::Range;
use std::os::unix::fs::symlink;
use std::time::{Duration, Instant};

use crate::modules;
use crate::report::{self, medians, time};
use crate::seed::Original;
use crate::site::{Converged, GIT_REPOSITORY, Site};
use crate::support::is_ready;
use crate::watch::Watch;

const OBJECTS_PER_REPOSITORY: usize = 10;
const IDLE_WINDOW: Duration = Duration::from_secs(10);

/// Medians over restarts. Times are seconds from the start of the process.
struct Restart {
    ready: f64,
    first_check: f64,
    at_rest: f64,
    megabytes: f64,
    idle_percent: f64,
    undue_runs: usize,
}

pub fn measure() {
    let site = Site::counting();
    let original = site.converge(&modules::small(0));
    let tenth = grow_and_restart(&site, &original, 0..50);
    let whole = grow_and_restart(&site, &original, 50..500);

    let of = "5,000 objects on 500 repositories:";
    let megabytes = |fleet: &Restart| format!("{:.0} MB", fleet.megabytes);
    let at_500 = |figure| format!("{figure} at 500");
    let (figure, baseline) = (megabytes(&whole), at_500(megabytes(&tenth)));
    report::row(&format!("{of} peak resident memory"), figure, baseline, "≤ 150 MB", whole.megabytes <= 150.0);
    let percent = |fleet: &Restart| format!("{:.1} %", fleet.idle_percent);
    let (figure, baseline) = (percent(&whole), at_500(percent(&tenth)));
    report::row(&format!("{of} a core, between polls"), figure, baseline, "≤ 2 %", whole.idle_percent <= 2.0);
    for (what, whole, tenth) in [
        ("a restart until `/readyz`", whole.ready, tenth.ready),
        ("a restart until a requested check is done", whole.first_check, tenth.first_check),
    ] {
        report::row(&format!("{of} {what}"), time(whole), at_500(time(tenth)), "≤ 10 s", whole <= 10.0);
    }
    let (what, growth) = (format!("{of} a restart until the controller rests"), whole.at_rest / tenth.at_rest);
    let figure = format!("{} ({growth:.1} ×)", time(whole.at_rest));
    report::row(&what, figure, at_500(time(tenth.at_rest)), "≤ 10 ×", growth <= 10.0);
    report::count(&format!("{of} runs that weren't due, in all restarts"), whole.undue_runs + tenth.undue_runs, 0);
}

fn grow_and_restart(site: &Site, original: &Converged, repositories: Range<usize>) -> Restart {
    site.usage().until_quiet();
    site.stop();
    let (bare, total) = (original.repo.bare_dir(), repositories.end);
    // The same commit under another URL, so that no fetch is shared.
    let alias = |number| {
        let name = format!("fleet-{number}");
        symlink(&bare, bare.with_file_name(&name)).unwrap();
        (name.clone(), format!("http://{}/{name}", original.repo.http_server().address()))
    };
    Original::of(original).copy(site, &repositories.map(alias).collect::<Vec<_>>(), OBJECTS_PER_REPOSITORY);
    site.resume();
    Watch::start(site.everywhere(GIT_REPOSITORY)).until_all(total + 1, is_ready);
    site.usage().until_quiet();

    let copies_run = || site.cli_starts().iter().filter(|(word, at)| word == "plan" && at.contains("/fleet-")).count();
    let before = copies_run();
    let [ready, first_check, at_rest, megabytes, idle_percent] = medians(3, |_| restart(site, original));
    Restart { ready, first_check, at_rest, megabytes, idle_percent, undue_runs: copies_run() - before }
}

fn restart(site: &Site, original: &Converged) -> [f64; 5] {
    site.stop();
    // A new pod has an empty volume. Process runners keep here what pods would keep in the cluster.
    for entry in fs::read_dir(site.controller().data_dir()).unwrap().flatten() {
        if entry.file_name() != "runners" && entry.path().is_dir() {
            fs::remove_dir_all(entry.path()).unwrap();
        }
    }
    let start = Instant::now();
    site.resume();
    let ready = start.elapsed().as_secs_f64();
    let first_check = ready + original.check();
    let usage = site.usage();
    let at_rest = (usage.until_quiet() - start).as_secs_f64();
    let idle_percent = usage.percent_over(IDLE_WINDOW);
    // A scrape is part of normal life, and the page is large.
    site.controller().metrics();
    [ready, first_check, at_rest, usage.peak_megabytes(), idle_percent]
}
