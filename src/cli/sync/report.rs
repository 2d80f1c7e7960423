//! Says how an operation ended.

use std::io::{self, Write};

use anyhow::bail;
use kube::ResourceExt;
use kube::api::DynamicObject;
use serde_json::Value;

use super::follow::{printable, state};

const COLUMNS: [&str; 5] = ["kind", "namespace", "name", "status", "message"];

/// Fails if the operation did.
pub fn print(app: &DynamicObject) -> anyhow::Result<()> {
    let (state, status) = (state(app), &app.data["status"]);
    let resources = state["syncResult"]["resources"].as_array().map_or(&[][..], Vec::as_slice);
    let mut report = table(resources);
    if state["phase"] == "Succeeded" {
        let what = if state["operation"]["sync"]["dryRun"] == true { "dry run" } else { "sync" };
        let revision = text(&state["syncResult"]["revision"]);
        let [sync, health] = ["sync", "health"].map(|it| status[it]["status"].as_str().unwrap_or("Unknown"));
        report += &format!("The {what} of {revision} succeeded. {} is {sync} and {health}.\n", app.name_any());
    }
    match io::stdout().write_all(report.as_bytes()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {}
        result => result?,
    }
    match text(&state["phase"]) {
        "Succeeded" => Ok(()),
        "Failed" | "Error" => bail!("the sync failed: {}", printable(text(&state["message"]))),
        _ => bail!("the operation was withdrawn before it ended"),
    }
}

fn table(resources: &[Value]) -> String {
    if resources.is_empty() {
        return String::new();
    }
    let cells = |resource: &Value| COLUMNS.map(|column| text(&resource[column]).replace(char::is_control, " "));
    let rows: Vec<_> = [COLUMNS.map(str::to_uppercase)].into_iter().chain(resources.iter().map(cells)).collect();
    let widths = [0, 1, 2, 3].map(|column| rows.iter().map(|row| row[column].len()).max().unwrap_or(0));
    let mut table = String::new();
    for [padded @ .., message] in &rows {
        let mut line = String::new();
        for (cell, width) in padded.iter().zip(widths) {
            line += &format!("{cell:width$}  ");
        }
        table += (line + message).trim_end();
        table.push('\n');
    }
    table
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
