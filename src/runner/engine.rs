//! Runs `terraform` or `tofu`, and shows what it prints.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::time::Duration;
use std::{env, io};

use rustix::process::{Pid, Signal, kill_process};
use tokio::io::{AsyncBufReadExt, AsyncRead, BufReader};
use tokio::process::{Child, Command};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::backend;
use super::mask::Mask;
use super::module::CLI_CONFIG_FILE;
use super::progress::Line;
use super::transcript::{self, say};
use crate::protocol::{Journal, Setup, is_reserved_variable};

pub const BACKEND_SETTING: &str = "-backend-config=";
/// In tofu-controller's order of preference.
const NAMES: [&str; 2] = ["terraform", "tofu"];
/// Picks one of them, where both are installed.
const CHOICE: &str = "FURROW_ENGINE";
/// How long a process that the CLI left behind may keep its output open.
const DRAIN_TIME: Duration = Duration::from_secs(5);
const MOST_ERROR_TEXT: usize = 64 * 1024;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Output {
    Show,
    /// Also keeps what was shown.
    ShowAndKeep,
    /// For output that is data, and as secret as the state.
    Capture,
    /// That of `apply -json`, which is shown as text and feeds the journal.
    Progress,
}

pub struct Finished {
    pub status: ExitStatus,
    pub stdout: Vec<u8>,
    stderr: String,
    /// The kernel killed a process of this container meanwhile. The container itself may live on.
    ran_out_of_memory: bool,
}

impl Finished {
    /// True if the state file may lack something that was made: the disk was full, or a provider died at work.
    pub fn may_have_lost_work(&self) -> bool {
        let signs = ["Failed to save state", "Failed to persist state", "Plugin did not respond"];
        signs.iter().any(|sign| self.stderr.contains(sign))
    }

    /// Why the command failed, in the CLI's words where it gave any.
    pub fn complaint(&self) -> String {
        let from_first_error = self.stderr.find("Error: ").map_or(self.stderr.as_str(), |start| &self.stderr[start..]);
        let words = match from_first_error.trim() {
            _ if self.status.signal() == Some(Signal::KILL.as_raw()) => "the CLI was killed by SIGKILL".into(),
            "" => format!("the CLI ended with {}", self.status),
            words => words.to_owned(),
        };
        if self.ran_out_of_memory { format!("OOMKilled, so raise the runner's memory limit: {words}") } else { words }
    }
}

pub struct Engine<'a> {
    pub folder: &'a Path,
    pub setup: &'a Setup,
    pub mask: &'a Mask,
    pub stop: &'a CancellationToken,
    /// For a CLI that hasn't stopped in its time.
    pub kill: &'a CancellationToken,
    pub journal: &'a watch::Sender<Journal>,
}

impl Engine<'_> {
    pub async fn run(&self, arguments: &[&str], output: Output) -> io::Result<Finished> {
        if self.stop.is_cancelled() {
            return Err(io::Error::other("the runner was stopped"));
        }
        let (name, program) = find_program()?;
        if name == "terraform" {
            refuse_tofu_only_files(self.folder)?;
        }
        if output != Output::Capture {
            let shown = arguments.iter().map(|argument| match argument.strip_prefix(BACKEND_SETTING) {
                Some(setting) => format!("{BACKEND_SETTING}{}=***", setting.split('=').next().unwrap_or_default()),
                None => (*argument).to_owned(),
            });
            say!("\n$ {name} {}", self.mask.apply(&shown.collect::<Vec<_>>().join(" ")));
        }
        let kills_before = oom_kills();
        let mut child = self.command(&program).args(arguments).spawn()?;
        let (out, err) = (child.stdout.take(), child.stderr.take());
        let (mut stdout, mut stderr, mut paragraph) = (Vec::new(), String::new(), String::new());
        let mut diagnostics = String::new();
        let reading = async {
            tokio::join!(
                each_line(out, |line| match output {
                    Output::Capture => stdout.extend_from_slice(line),
                    Output::Progress => self.follow(line, &mut diagnostics),
                    shown => {
                        let line = self.mask.apply(&String::from_utf8_lossy(line));
                        show(&line);
                        stdout.extend(if shown == Output::ShowAndKeep { line.as_bytes() } else { &[] });
                    }
                }),
                // By paragraph, since the CLI wraps its errors in the middle of a value.
                each_line(err, |line| {
                    paragraph += &String::from_utf8_lossy(line);
                    if line.trim_ascii().is_empty() || paragraph.len() > MOST_ERROR_TEXT {
                        self.show_error(&std::mem::take(&mut paragraph), &mut stderr);
                    }
                }),
            );
        };
        let status = self.wait_while(&mut child, reading).await?;
        self.show_error(&paragraph, &mut stderr);
        Ok(Finished { status, stdout, stderr: diagnostics + &stderr, ran_out_of_memory: oom_kills() > kills_before })
    }

    fn follow(&self, line: &[u8], errors: &mut String) {
        let Some(line) = Line::parse(line) else { return show(&self.mask.apply(&String::from_utf8_lossy(line))) };
        transcript::note_progress(&line, self.mask);
        if let Some((address, creation)) = line.creation(self.mask) {
            self.journal.send_modify(|journal| drop(journal.0.insert(address, creation)));
        }
        if line.is_error() { self.show_error(&line.text(), errors) } else { show(&self.mask.apply(&line.text())) }
    }

    fn show_error(&self, text: &str, kept: &mut String) {
        let text = self.mask.apply(text);
        show(&text);
        keep_tail(kept, &text);
    }

    fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        // The controller refuses these in a template; an image may still set them.
        for (name, _) in env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_reserved_variable)) {
            command.env_remove(name);
        }
        command.env("TF_IN_AUTOMATION", "1").env("CHECKPOINT_DISABLE", "1");
        command.envs(backend::fixed_workspace(self.setup).map(|name| ("TF_WORKSPACE", name)));
        command.envs(self.setup.cli_config.as_ref().map(|_| ("TF_CLI_CONFIG_FILE", self.folder.join(CLI_CONFIG_FILE))));
        command.envs(super::providers::variables(self.folder));
        command.current_dir(self.folder).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    async fn wait_while(&self, child: &mut Child, reading: impl Future<Output = ()>) -> io::Result<ExitStatus> {
        let mut reading = std::pin::pin!(reading);
        let mut waiting = std::pin::pin!(self.wait(child));
        tokio::select! {
            () = &mut reading => waiting.await,
            status = &mut waiting => {
                let _ = tokio::time::timeout(DRAIN_TIME, reading).await;
                status
            }
        }
    }

    async fn wait(&self, child: &mut Child) -> io::Result<ExitStatus> {
        if let Some(status) = self.stop.run_until_cancelled(child.wait()).await {
            return status;
        }
        // Exactly one signal: it makes the CLI write its state, and a second would abort that.
        if let Some(pid) = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)) {
            let _ = kill_process(pid, Signal::TERM);
        }
        if self.kill.run_until_cancelled(child.wait()).await.is_none() {
            child.start_kill()?;
        }
        child.wait().await
    }
}

pub fn find_program() -> io::Result<(&'static str, PathBuf)> {
    let path = env::var_os("PATH").unwrap_or_default();
    let is_program = |file: &Path| file.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0);
    let choice = env::var_os(CHOICE).unwrap_or_default();
    let names: Vec<&str> = NAMES.into_iter().filter(|name| choice.is_empty() || choice == *name).collect();
    if names.is_empty() {
        return Err(io::Error::other(format!("{CHOICE} must be terraform or tofu")));
    }
    (names.iter())
        .flat_map(|name| env::split_paths(&path).map(move |folder| (*name, folder.join(name))))
        .find(|(_, file)| is_program(file))
        .ok_or_else(|| io::Error::other(format!("no {} on the runner's PATH, {}", names.join(" or "), path.display())))
}

/// The count of this container's cgroup, in version 2 or 1.
fn oom_kills() -> Option<u64> {
    let files = ["/sys/fs/cgroup/memory.events", "/sys/fs/cgroup/memory/memory.oom_control"];
    let counts = files.iter().find_map(|file| std::fs::read_to_string(file).ok())?;
    counts.lines().find_map(|line| line.strip_prefix("oom_kill ")?.parse().ok())
}

/// tofu-controller's switch, for those whose logs must not hold a plan.
fn show(text: &str) {
    if env::var_os("DISABLE_TF_LOGS").is_none_or(|value| value != "1") {
        transcript::print(text);
    }
}

/// Terraform skips such a file, and would plan to destroy what it declares.
fn refuse_tofu_only_files(folder: &Path) -> io::Result<()> {
    for entry in std::fs::read_dir(folder)? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        let twin = [(".tofu", ".tf"), (".tofu.json", ".tf.json")]
            .into_iter()
            .find_map(|(own, common)| Some(format!("{}{common}", name.strip_suffix(own)?)));
        if twin.is_some_and(|twin| !folder.join(twin).exists()) {
            return Err(io::Error::other(format!("terraform would ignore {name}: rename it, or set {CHOICE}=tofu")));
        }
    }
    Ok(())
}

async fn each_line(stream: Option<impl AsyncRead + Unpin>, mut take: impl FnMut(&[u8])) {
    let Some(stream) = stream else { return };
    let (mut stream, mut line) = (BufReader::new(stream), Vec::new());
    while stream.read_until(b'\n', &mut line).await.is_ok_and(|length| length > 0) {
        take(&line);
        line.clear();
    }
}

/// With `TF_LOG` set, the errors come after a great deal of other text.
fn keep_tail(text: &mut String, line: &str) {
    text.push_str(line);
    if text.len() > 2 * MOST_ERROR_TEXT {
        text.drain(..text.floor_char_boundary(text.len() - MOST_ERROR_TEXT));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_only_tofu_reads_needs_a_twin_for_terraform() {
        for (own, twin) in [("a.tofu", "a.tf"), ("a.tofu.json", "a.tf.json")] {
            let folder = tempfile::tempdir().unwrap();
            std::fs::write(folder.path().join(own), "").unwrap();
            assert!(refuse_tofu_only_files(folder.path()).unwrap_err().to_string().contains(own));
            std::fs::write(folder.path().join(twin), "").unwrap();
            refuse_tofu_only_files(folder.path()).unwrap();
        }
    }
}
