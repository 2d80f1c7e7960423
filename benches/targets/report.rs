//! Medians, and the rows of the table.

use std::fmt::Display;
use std::time::Instant;

pub fn heading() {
    if cfg!(debug_assertions) {
        println!("This is a debug build, so its times mean little.\n");
    }
    println!("| What | furrow | Baseline | Target | |\n| --- | --- | --- | --- | --- |");
}

pub fn row(what: &str, furrow: impl Display, baseline: impl Display, target: impl Display, is_met: bool) {
    println!("| {what} | {furrow} | {baseline} | {target} | {} |", if is_met { "met" } else { "**missed**" });
}

/// A row that has no target.
pub fn aside(what: &str, furrow: impl Display, baseline: impl Display) {
    println!("| {what} | {furrow} | {baseline} | | |");
}

pub fn count(what: &str, counted: usize, target: usize) {
    row(what, counted, "", target, counted == target);
}

/// A row for a time that may be at most `limit` times its baseline.
pub fn ratio(what: &str, furrow: f64, baseline: f64, limit: f64) {
    let ratio = furrow / baseline;
    row(what, format!("{} ({ratio:.2} ×)", time(furrow)), time(baseline), format!("≤ {limit:.2} ×"), ratio <= limit);
}

pub fn time(seconds: f64) -> String {
    if seconds.abs() < 1.0 { format!("{:.0} ms", seconds * 1000.0) } else { format!("{seconds:.2} s") }
}

pub fn seconds(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64()
}

/// Repeats `round`, and gives the median of each of its figures. A round takes furrow's figure and
/// its baseline one after the other, so that both meet the same noise.
pub fn medians<const N: usize>(rounds: usize, round: impl FnMut(usize) -> [f64; N]) -> [f64; N] {
    let rounds: Vec<[f64; N]> = (0..rounds).map(round).collect();
    std::array::from_fn(|figure| {
        let mut values: Vec<f64> = rounds.iter().map(|round| round[figure]).collect();
        values.sort_by(f64::total_cmp);
        values[values.len() / 2]
    })
}
