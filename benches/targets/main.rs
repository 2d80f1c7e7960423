//! `make bench`: measures each target of docs/performance.md beside its baseline, and prints a table.

#[path = "../../tests/support/mod.rs"]
mod support;

mod bare;
mod console;
mod counts;
mod fleet;
mod growth;
mod latency;
mod modules;
mod packed_mirror;
mod queue;
mod report;
mod seed;
mod site;
mod usage;
mod watch;

use std::env;
use std::process::ExitCode;

const PARTS: [(&str, fn()); 10] = [
    ("aws", latency::aws),
    ("small", latency::small),
    ("counts", counts::one_object),
    ("downloads", counts::downloads),
    ("monorepo", counts::monorepo),
    ("fleet", fleet::measure),
    ("fairness", queue::fairness),
    ("drain", queue::drain),
    ("growth", growth::measure),
    ("console", console::measure),
];

fn main() -> ExitCode {
    // cargo adds `--bench`.
    let wanted: Vec<String> = env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let names = PARTS.map(|(name, _)| name);
    if let Some(unknown) = wanted.iter().find(|word| !names.contains(&word.as_str())) {
        eprintln!("no part is called {unknown}: there are {}", names.join(", "));
        return ExitCode::FAILURE;
    }
    report::heading();
    for (name, measure) in PARTS {
        if wanted.is_empty() || wanted.iter().any(|word| word == name) {
            measure();
        }
    }
    ExitCode::SUCCESS
}
