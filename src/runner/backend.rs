//! Where the CLI keeps state: in a file of furrow's, or in the object's own backend.

use std::path::{Component, Path, PathBuf};
use std::{env, fs, io};

use serde_json::Value;

use super::module::{Module, remove};
use crate::protocol::{DEFAULT_WORKSPACE, Job, OwnBackend, Setup};

// Paths that the CLI sees are relative: a saved plan records its backend's path.
const DEFAULT_STATE: &str = ".furrow/terraform.tfstate";
const OTHER_STATES: &str = ".furrow/workspaces";
pub const SEED: &str = ".furrow/seed.tfstate";
/// Of several override files, the last by name wins.
const OVERRIDE_FILE: &str = "zzz_furrow_override.tf";
const CODE_ENDINGS: [&str; 4] = [".tf", ".tofu", ".tf.json", ".tofu.json"];
/// Where `init` notes the backend and `workspace select` the workspace.
const CHOICES: [&str; 2] = [".terraform/terraform.tfstate", ".terraform/environment"];
/// Where the CLI leaves a state that its backend refused.
pub const ERRORED_STATE: &str = "errored.tfstate";

const KEEPS_PLANS: &str =
    "a merge request is not planned on a `cloud` or `remote` backend, which would keep a plan to apply";

/// The file that holds the job's state, when there is no backend of the object's own.
pub fn state_file(setup: &Setup) -> String {
    match setup.workspace.as_str() {
        DEFAULT_WORKSPACE => DEFAULT_STATE.into(),
        other => format!("{OTHER_STATES}/{other}/terraform.tfstate"),
    }
}

/// What `TF_WORKSPACE` is set to. Other backends refuse a workspace that they don't have yet.
pub fn fixed_workspace(setup: &Setup) -> Option<&str> {
    let is_fixed = setup.backend.as_ref().is_none_or(|own| own.is_cloud && setup.workspace != DEFAULT_WORKSPACE);
    is_fixed.then_some(&setup.workspace)
}

pub fn furnish(module: &Module, job: &Job) -> io::Result<()> {
    // `init` would offer to migrate a committed state.
    remove(&module.0.join("terraform.tfstate"))?;
    remove(&module.0.join(ERRORED_STATE))?;
    let block = match &job.setup.backend {
        // Before `init`, which may make the workspace.
        Some(own) if own.is_read_only && own.is_cloud => return Err(io::Error::other(KEEPS_PLANS)),
        Some(own) => own.block.clone(),
        None => {
            let state = state_file(&job.setup);
            fs::create_dir_all(module.0.join(&state).parent().unwrap_or(&module.0))?;
            module.write(&state, &job.state.0)?;
            Some(format!("backend \"local\" {{\npath = \"{DEFAULT_STATE}\"\nworkspace_dir = \"{OTHER_STATES}\"\n}}"))
        }
    };
    match block {
        Some(block) => module.write(OVERRIDE_FILE, format!("terraform {{\n{block}\n}}\n")),
        None => remove(&module.0.join(OVERRIDE_FILE)),
    }
}

/// Whether OpenTofu's state encryption may be set up. A wrong yes costs one run of the CLI.
pub fn may_encrypt(module: &Module) -> bool {
    let is_code = |file: &PathBuf| CODE_ENDINGS.iter().any(|ending| file.to_string_lossy().ends_with(ending));
    let mut code = fs::read_dir(&module.0).into_iter().flatten().flatten().map(|entry| entry.path()).filter(is_code);
    env::var_os("TF_ENCRYPTION").is_some_and(|value| !value.is_empty())
        || code.any(|file| fs::read_to_string(file).is_ok_and(|text| text.contains("key_provider")))
}

pub fn set_seed_aside(module: &Module, setup: &Setup) -> io::Result<()> {
    fs::rename(module.0.join(state_file(setup)), module.0.join(SEED))
}

/// So that `init` starts afresh, and never copies a state from one backend to another.
pub fn forget_choices(module: &Module) -> io::Result<()> {
    CHOICES.iter().try_for_each(|file| remove(&module.0.join(file)))
}

/// Refuses a backend whose state would go with the runner.
pub fn check_choice(module: &Module, setup: &Setup) -> io::Result<()> {
    let chosen: Value = serde_json::from_slice(&module.read(CHOICES[0]).unwrap_or_default()).unwrap_or_default();
    let (kind, config) = (chosen["backend"]["type"].as_str().unwrap_or("local"), &chosen["backend"]["config"]);
    let location = &config[if setup.workspace == DEFAULT_WORKSPACE { "path" } else { "workspace_dir" }];
    let lasts = |own: &OwnBackend, path: &Path| {
        let is_mounted = own.lasting_folders.iter().any(|folder| path.starts_with(folder));
        is_mounted && !path.starts_with(&module.0) && path.components().all(|it| it != Component::ParentDir)
    };
    let complaint = match &setup.backend {
        None if kind == "local" && config["path"] == DEFAULT_STATE => return Ok(()),
        None => {
            format!("an override file sets a backend in place of furrow's: rename it to sort before {OVERRIDE_FILE}")
        }
        Some(own) if own.is_read_only && matches!(kind, "cloud" | "remote") => KEEPS_PLANS.into(),
        Some(own) if own.is_read_only && kind == "consul" && setup.workspace != DEFAULT_WORKSPACE => {
            "a merge request is not planned on a named workspace in Consul, which is locked to be read".into()
        }
        Some(own) if kind != "local" || location.as_str().is_some_and(|it| lasts(own, it.as_ref())) => return Ok(()),
        Some(_) => "the state would be lost with the runner: use another backend, or a path on a lasting volume".into(),
    };
    Err(io::Error::other(complaint))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_read_only_run_is_refused_where_the_backend_would_keep_its_plan() {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join(".terraform")).unwrap();
        let allows = |kind: &str, is_read_only| {
            fs::write(folder.path().join(CHOICES[0]), format!(r#"{{"backend": {{"type": "{kind}"}}}}"#)).unwrap();
            let backend = Some(OwnBackend { is_read_only, ..OwnBackend::default() });
            let setup = Setup { backend, workspace: "named".into(), ..Setup::default() };
            check_choice(&Module(folder.path().into()), &setup).is_ok()
        };
        assert_eq!(["cloud", "remote", "consul", "s3"].map(|kind| allows(kind, true)), [false, false, false, true]);
        assert!(allows("cloud", false));
    }
}
