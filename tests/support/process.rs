//! Processes and folders that can't outlive the test binary, however it ends.

use std::io::{self, BufRead, BufReader, Lines, PipeWriter};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::LazyLock;
use std::{fs, iter};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use super::wait::{TIMEOUT, poll};

/// A shell that removes `root` when the last writer of its pipe is gone. The writers are this
/// process and each daemon's keeper, so by then nothing uses the folder.
struct Janitor {
    root: PathBuf,
    pipe: PipeWriter,
    _shell: Child,
}

static JANITOR: LazyLock<Janitor> = LazyLock::new(|| {
    let root = TempDir::with_prefix("furrow-test-").unwrap().keep();
    let (reader, pipe) = io::pipe().unwrap();
    let shell = Command::new("sh")
        .args(["-c", r#"cat; rm -rf -- "$0""#])
        .arg(&root)
        .stdin(reader)
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .process_group(0)
        .spawn()
        .unwrap();
    Janitor { root, pipe, _shell: shell }
});

pub(super) fn scratch_root() -> &'static Path {
    &JANITOR.root
}

/// A new folder, removed when dropped or else when the test binary ends.
pub fn scratch() -> TempDir {
    TempDir::with_prefix_in("", scratch_root()).unwrap()
}

/// Prints its own pid and the command's, runs it, prints its exit code, and stays so that its
/// orphans live on. Not by `&`, which would make them all ignore SIGINT.
const LAUNCHER: &str =
    r#"/bin/sh -c 'echo $PPID; echo $$; exec "$@" >>"$0" 2>&1' "$0" "$@"; echo $?; exec sleep infinity"#;

/// A background process. It and all its descendants end when this is dropped or the test binary
/// ends, and no sooner: those that it leaves behind when killed go on running.
pub struct Daemon {
    keeper: Child,
    reports: Lines<BufReader<ChildStdout>>,
    launcher: u32,
    pid: u32,
    name: String,
    log: PathBuf,
}

impl Daemon {
    /// Runs `command` with its arguments, added variables and folder; its output is appended to `log`.
    pub fn start(command: &Command, log: &Path) -> Self {
        let mut keeper = Command::new(env!("CARGO_BIN_EXE_furrow"));
        keeper.args(["dev", "keep", "--", "/bin/sh", "-c", LAUNCHER]);
        keeper.arg(log).arg(command.get_program()).args(command.get_args());
        for (name, value) in command.get_envs() {
            match value {
                Some(value) => keeper.env(name, value),
                None => keeper.env_remove(name),
            };
        }
        let mut keeper = keeper
            .current_dir(command.get_current_dir().unwrap_or(Path::new(".")))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(JANITOR.pipe.try_clone().unwrap())
            .spawn()
            .unwrap();
        let mut reports = BufReader::new(keeper.stdout.take().unwrap()).lines();
        let [launcher, pid] = [(); 2].map(|()| {
            let line = reports.next().expect("`furrow dev keep` failed");
            line.unwrap().parse().unwrap()
        });
        Self { keeper, reports, launcher, pid, name: command.get_program().display().to_string(), log: log.to_owned() }
    }

    pub fn pid(&self) -> u32 {
        self.pid
    }

    pub fn is_running(&self) -> bool {
        is_running(self.pid)
    }

    pub fn log(&self) -> String {
        read_log(&self.log)
    }

    /// Waits until `ready` holds. Fails with the log, and at once if the process ends.
    #[track_caller]
    pub fn wait_until(&self, what: &str, mut ready: impl FnMut() -> bool) {
        let outcome = poll(2 * TIMEOUT, || {
            let ended = !self.is_running();
            if ready() { Some(Ok(())) } else { ended.then_some(Err("ended")) }
        });
        if let Err(how) = outcome.unwrap_or(Err("timed out")) {
            panic!("{} {how} before {what}:\n{}", self.name, self.log());
        }
    }

    /// Signals the process alone, and waits for its end.
    #[track_caller]
    pub fn stop_with(&self, signal: Signal) {
        send_signal(self.pid, signal);
        self.wait_until("its end", || !self.is_running());
    }

    /// Waits for the end, and gives the exit code as a shell would. Ask only once.
    #[track_caller]
    pub fn exit_code(&mut self) -> i32 {
        self.wait_until("its end", || !self.is_running());
        self.reports.next().unwrap().unwrap().parse().unwrap()
    }

    /// The pid and command line of the process and of all that it has started, orphans included.
    pub fn processes(&self) -> Vec<(u32, String)> {
        let all = fs::read_dir("/proc").unwrap().flatten();
        let pids = all.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        let is_kept = |pid: &u32| {
            let mut ancestors = iter::successors(parent(*pid), |pid| parent(*pid));
            is_running(*pid) && ancestors.any(|ancestor| ancestor == self.keeper.id())
        };
        let command_line = |pid| read_log(format!("/proc/{pid}/cmdline").as_ref()).replace('\0', " ");
        pids.filter(is_kept).filter(|pid| *pid != self.launcher).map(|pid| (pid, command_line(pid))).collect()
    }

    /// The pid of the one among them whose command line holds `words`.
    #[track_caller]
    pub fn pid_of(&self, words: &str) -> u32 {
        let mut processes = self.processes();
        processes.retain(|(_, command_line)| command_line.contains(words));
        assert_eq!(processes.len(), 1, "{words}: {processes:?}");
        processes[0].0
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        // Waiting closes the keeper's standard input, which tells it to end everything.
        let _ = self.keeper.wait();
    }
}

pub(super) fn read_log(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}

/// Whether the process exists and is no zombie.
pub fn is_running(pid: u32) -> bool {
    let stat = read_log(Path::new(&format!("/proc/{pid}/stat")));
    stat.rsplit_once(") ").is_some_and(|(_, rest)| !rest.starts_with('Z'))
}

fn parent(pid: u32) -> Option<u32> {
    let stat = read_log(Path::new(&format!("/proc/{pid}/stat")));
    stat.rsplit_once(") ")?.1.split(' ').nth(1)?.parse().ok()
}

#[track_caller]
pub fn send_signal(pid: u32, signal: Signal) {
    let target = Pid::from_raw(pid.try_into().unwrap()).unwrap();
    kill_process(target, signal).expect("the process to signal is gone");
}

/// Runs a command to its end.
pub trait Run {
    /// Asserts success, and gives the standard output.
    fn succeeds(&mut self) -> String;
    /// Asserts failure, and gives the standard error.
    fn fails(&mut self) -> String;
}

impl Run for Command {
    #[track_caller]
    fn succeeds(&mut self) -> String {
        run(self, true).0
    }

    #[track_caller]
    fn fails(&mut self) -> String {
        run(self, false).1
    }
}

#[track_caller]
fn run(command: &mut Command, success: bool) -> (String, String) {
    let output = match command.output() {
        Ok(output) => output,
        Err(error) => panic!("cannot run {command:?}: {error}"),
    };
    let stdout = String::from_utf8_lossy(&output.stdout).into_owned();
    let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
    let status = output.status;
    assert!(status.success() == success, "{command:?} gave {status}:\n{stdout}{stderr}");
    (stdout, stderr)
}
