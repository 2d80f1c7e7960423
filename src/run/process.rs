//! Runners as child processes. They isolate nothing, and are for a laptop and for tests.

use std::fs::{self, DirBuilder, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::{env, io};

use rustix::process::{Pid, Signal, kill_process};
use serde::{Deserialize, Serialize};
use tokio::process::Command;
use tokio::sync::mpsc::UnboundedSender;

use super::{Blueprint, Endpoint, Health, RUNNER_FAILED, Runner};
use crate::conditions::Problem;
use crate::leader::Fence;
use crate::object_key::ObjectKey;

const CONFIG_FILE: &str = "runner.json";
const RECORD_FILE: &str = "record.json";
const PID_FILE: &str = "pid";
const START_TIME_FILE: &str = "start-time";
const LOG_FILE: &str = "runner.log";
const STOPPING_FILE: &str = "stopping";

#[derive(Serialize, Deserialize)]
struct Record {
    id: String,
    fingerprint: String,
}

pub struct ProcessLauncher {
    /// An absolute path. Each runner has `<namespace>/<name>` in it.
    pub folder: PathBuf,
    /// Told when a runner exits.
    pub wake: UnboundedSender<ObjectKey>,
    /// The next leader may have the same folder.
    pub fence: Fence,
}

impl ProcessLauncher {
    pub(super) fn find(&self, key: &ObjectKey) -> Option<Runner> {
        let folder = self.folder_of(key);
        let Record { id, fingerprint } = serde_json::from_slice(&fs::read(folder.join(RECORD_FILE)).ok()?).ok()?;
        let health = match live_pid(&folder) {
            Some(_) if folder.join(STOPPING_FILE).exists() => Health::Stopping,
            Some(_) => Health::Running,
            None => {
                if self.fence.is_open() {
                    kill_leftovers(&folder);
                }
                Health::Ended("it is no longer running".into())
            }
        };
        let title = format!("process (log: {})", folder.join(LOG_FILE).display());
        // One that has ended leaves a folder, which only retiring it again is sure to remove.
        Some(Runner { id, title, fingerprint, is_retired: health == Health::Stopping, is_shielded: false, health })
    }

    pub(super) fn list(&self) -> Vec<ObjectKey> {
        let names = |folder: &Path| {
            fs::read_dir(folder).into_iter().flatten().flatten().flat_map(|it| it.file_name().into_string())
        };
        let keys =
            |namespace: String| names(&self.folder.join(&namespace)).map(move |name| ObjectKey::new(&namespace, name));
        names(&self.folder).flat_map(keys).collect()
    }

    pub(super) fn launch(
        &self,
        blueprint: &Blueprint,
        endpoint: &Endpoint,
        fingerprint: String,
    ) -> Result<(), Problem> {
        if let Some(name) = blueprint.environment.left_to_kubelet.first() {
            let message = format!(
                "the value of {name} in spec.runnerPodTemplate needs a pod, and this controller runs processes"
            );
            return Err(Problem::retry(RUNNER_FAILED, message));
        }
        self.check_fence()?;
        self.spawn(blueprint, endpoint, fingerprint).map_err(|error| {
            let _ = fs::remove_dir_all(self.folder_of(&blueprint.key));
            Problem::retry(RUNNER_FAILED, format!("can't start the runner: {error}"))
        })
    }

    pub(super) fn retire(&self, key: &ObjectKey) -> Result<(), Problem> {
        self.check_fence()?;
        let folder = self.folder_of(key);
        let retired = match live_pid(&folder) {
            Some(pid) => fs::write(folder.join(STOPPING_FILE), "").and_then(|()| Ok(kill_process(pid, Signal::TERM)?)),
            None if folder.exists() => fs::remove_dir_all(&folder),
            None => Ok(()),
        };
        retired.map_err(|error| Problem::retry(RUNNER_FAILED, format!("can't stop the runner: {error}")))
    }

    fn spawn(&self, blueprint: &Blueprint, endpoint: &Endpoint, fingerprint: String) -> io::Result<()> {
        let (key, folder) = (blueprint.key.clone(), self.folder_of(&blueprint.key));
        DirBuilder::new().recursive(true).mode(0o700).create(folder.join("home"))?;
        let (id, config) = endpoint.enrol(&key, folder.join("work"));
        fs::write(folder.join(CONFIG_FILE), config)?;
        fs::write(folder.join(RECORD_FILE), serde_json::to_vec(&Record { id, fingerprint })?)?;
        let log = File::create(folder.join(LOG_FILE))?;

        // This link still works after the binary's file has been replaced.
        let mut command = Command::new("/proc/self/exe");
        command.arg0("furrow").arg("runner").arg(folder.join(CONFIG_FILE));
        command.env_clear().env("HOME", folder.join("home")).envs(env::var_os("PATH").map(|path| ("PATH", path)));
        command.envs(&blueprint.environment.values);
        let mut child = command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log).spawn()?;
        let pid = child.id().unwrap_or_default().to_string();
        fs::write(folder.join(START_TIME_FILE), start_time(&pid).unwrap_or_default())?;
        fs::write(folder.join(PID_FILE), pid)?;

        let (wake, fence) = (self.wake.clone(), self.fence.clone());
        tokio::spawn(async move {
            let _ = child.wait().await;
            // Not if a new runner has the folder by now: that one has no such file.
            if fence.is_open() && folder.join(STOPPING_FILE).exists() {
                let _ = fs::remove_dir_all(&folder);
            }
            let _ = wake.send(key);
        });
        Ok(())
    }

    fn check_fence(&self) -> Result<(), Problem> {
        self.fence.check().map_err(|deposed| Problem::retry(RUNNER_FAILED, deposed.to_string()))
    }

    fn folder_of(&self, key: &ObjectKey) -> PathBuf {
        self.folder.join(&key.namespace).join(&key.name)
    }
}

/// The runner's pid, unless it has exited or the number now belongs to another process.
fn live_pid(folder: &Path) -> Option<Pid> {
    let pid = fs::read_to_string(folder.join(PID_FILE)).ok()?;
    let is_ours = start_time(&pid)? == fs::read_to_string(folder.join(START_TIME_FILE)).ok()?;
    Pid::from_raw(pid.parse().ok()?).filter(|_| is_ours)
}

/// Ends what a dead runner had started, as the end of a container would. Its CLI could otherwise go on applying.
fn kill_leftovers(folder: &Path) {
    let Ok(runner) = fs::read_to_string(folder.join(PID_FILE)) else { return };
    let leftover = |process: fs::DirEntry| {
        let stat = fs::read_to_string(process.path().join("stat")).ok()?;
        let group = stat.rsplit_once(')')?.1.split_whitespace().nth(2)?;
        // The number alone could be another's by now.
        let is_its = group == runner && fs::read_link(process.path().join("cwd")).ok()?.starts_with(folder);
        Pid::from_raw(process.file_name().to_str()?.parse().ok()?).filter(|_| is_its)
    };
    for pid in fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(leftover) {
        let _ = kill_process(pid, Signal::KILL);
    }
}

/// When a living process started, which no later process with its pid shares.
fn start_time(pid: &str) -> Option<String> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let fields: Vec<&str> = stat.rsplit_once(')')?.1.split_whitespace().collect();
    let (state, ticks) = (fields.first()?, fields.get(19)?);
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    (*state != "Z").then(|| format!("{ticks} {boot}"))
}
