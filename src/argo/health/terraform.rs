//! A Terraform object's health. deploy/argo-cd/lua/health.lua says the same, and both are tested on states.yaml.

use serde_json::Value;

use super::{Status, UNSEEN, condition, is_behind, text};
use crate::conditions::READY;

/// Reasons for `Ready=False` that end by themselves.
const WAITS: [&str; 2] = ["DependencyNotReady", "ReplanRequested"];

pub fn check(object: &Value) -> (Status, String) {
    let (status, mut lines) = verdict(object);
    for (kind, truth) in [("Drifted", "True"), ("Converged", "False")] {
        let note = condition(object, kind);
        if note["status"] == truth {
            lines.push(text(&note["message"]).into());
        }
    }
    (status, lines.join("\n"))
}

fn verdict(object: &Value) -> (Status, Vec<String>) {
    if object["spec"]["suspend"] == true {
        return (Status::Suspended, vec!["spec.suspend is set, so nothing runs".into()]);
    }
    let ready = condition(object, READY);
    if ready.is_null() || is_behind(&object["status"]["observedGeneration"], object) {
        return (Status::Progressing, vec![UNSEEN.into()]);
    }
    let (reason, message) = (text(&ready["reason"]), text(&ready["message"]).to_owned());
    let plan = &object["status"]["plan"];
    let waiting = |status, wait| (status, vec![headline(plan, wait), message.clone()]);
    match (text(&ready["status"]), reason) {
        ("True", _) => (Status::Healthy, vec![message]),
        ("False", _) if !WAITS.contains(&reason) => (Status::Degraded, vec![message]),
        (_, "ApplyWindowClosed") => waiting(Status::Suspended, "waits for an apply window"),
        (_, "Frozen") => waiting(Status::Suspended, "waits for a thaw"),
        (_, "TerraformPlannedWithChanges") if object["spec"]["planOnly"] == true => {
            // Nothing will repair this drift.
            let has_drifted = condition(object, "Drifted")["status"] == "True";
            waiting(if has_drifted { Status::Degraded } else { Status::Suspended }, "is not applied under planOnly")
        }
        (_, "TerraformPlannedWithChanges") if plan["hold"].is_null() => {
            waiting(Status::Suspended, "waits for approval")
        }
        (_, "TerraformPlannedWithChanges") => waiting(Status::Suspended, "is held for approval"),
        _ => (Status::Progressing, vec![message]),
    }
}

fn headline(plan: &Value, wait: &str) -> String {
    let line = format!("{} {wait}", plan["pending"].as_str().unwrap_or("The plan"));
    if plan["summary"].is_null() {
        return line;
    }
    let count = |verb| (plan["summary"][verb].as_i64().unwrap_or(0), verb);
    let rare = ["import", "move", "forget"].map(count).into_iter().filter(|(count, _)| *count > 0);
    let counts = ["add", "change", "destroy"].map(count).into_iter().chain(rare);
    format!("{line}: {}", counts.map(|(count, verb)| format!("{count} to {verb}")).collect::<Vec<_>>().join(", "))
}
