//! Other projects' schemas, which are read from beside the checkout and are not always there.

use std::fs;
use std::io::{self, Write};

use serde_json::Value;

use super::checkout;

/// Where the file is absent, says that `check` is not run.
#[expect(clippy::explicit_write, reason = "the harness hides what a passing test prints with `eprintln!`")]
pub fn upstream_schema(name: &str, check: &str) -> Option<Value> {
    let file = checkout().join("../shared/reference/schemas").join(name);
    if !file.exists() {
        writeln!(io::stderr(), "\nNOT RUN: {check}, as there is no {}", file.display()).unwrap();
        return None;
    }
    Some(serde_json::from_slice(&fs::read(file).unwrap()).unwrap())
}
