//! A repository and a state, each at two sizes a factor of ten apart.

use std::fs;
use std::time::Instant;

use crate::modules;
use crate::report::{self, medians, time};
use crate::site::Site;
use crate::support::Repo;

const FILE_BYTES: usize = 10_000;

pub fn measure() {
    compare("From a commit to applied, repository of 50 MB", "5 MB", with_files(500), with_files(5000));
    compare("A check, state of 10 MB", "1 MB", with_state(10), with_state(100));
}

fn compare(what: &str, tenth_size: &str, tenth: [f64; 2], whole: [f64; 2]) {
    let show = |[seconds, megabytes]: [f64; 2]| format!("{}, peak {megabytes:.0} MB", time(seconds));
    let [slower, larger] = [0, 1].map(|figure| whole[figure] / tenth[figure]);
    let (furrow, baseline) = (format!("{} ({slower:.1} ×, {larger:.1} ×)", show(whole)), show(tenth));
    report::row(what, furrow, format!("{baseline} at {tenth_size}"), "≤ 10 ×", slower.max(larger) <= 10.0);
}

fn with_files(count: usize) -> [f64; 2] {
    let (site, repo) = (Site::start(), Repo::http());
    fs::create_dir(repo.work_dir().join("data")).unwrap();
    for number in 0..count {
        fs::write(repo.work_dir().join(format!("data/{number}.txt")), noise(FILE_BYTES)).unwrap();
    }
    repo.commit(&[("module/main.tf", &modules::built_in(0))]);
    let object = site.converge_on(repo);
    let [seconds] = medians(3, |round| {
        let start = Instant::now();
        let (revision, _) = object.push(&modules::built_in(round + 1));
        [(object.until_applied(&revision) - start).as_secs_f64()]
    });
    [seconds, site.usage().peak_megabytes()]
}

/// Each resource has its input in the state twice.
fn with_state(resources: usize) -> [f64; 2] {
    let site = Site::start();
    let resource = |number| format!("resource \"terraform_data\" \"r{number}\" {{ input = \"{}\" }}\n", noise(50_000));
    let object = site.converge(&(0..resources).map(resource).collect::<String>());
    let [seconds] = medians(5, |_| [object.check()]);
    [seconds, site.usage().peak_megabytes()]
}

/// Text that compresses only by half.
fn noise(length: usize) -> String {
    let mut bytes = vec![0; length / 2];
    getrandom::fill(&mut bytes).unwrap();
    hex::encode(bytes)
}
