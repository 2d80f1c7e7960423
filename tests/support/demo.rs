//! `furrow dev`, driven as a person drives it: by the commands that it prints.

use std::ffi::OsStr;
use std::fs;
use std::path::Path;
use std::process::Command;

use rustix::process::{Pid, kill_process_group};
use tempfile::TempDir;

use super::{Daemon, Namespace, Run, Signal, scratch, tools_dir};

pub struct Demo {
    pub daemon: Daemon,
    home: TempDir,
}

impl Demo {
    /// Starts `furrow dev` in an empty folder, with a home and a temporary folder of its own. Like
    /// a terminal's job, it leads a process group.
    pub fn start(furrow: impl AsRef<OsStr>, flags: &[&str]) -> Self {
        let home = scratch();
        let temporary = home.path().join("tmp");
        fs::create_dir(&temporary).unwrap();
        let mut command = Command::new("setsid");
        command.arg(furrow).arg("dev").args(flags);
        command.current_dir(home.path()).env("HOME", home.path());
        command.env("TMPDIR", temporary).env("FURROW_TOOLS", tools_dir());
        let daemon = Daemon::start(&command, &home.path().join("output"));
        Self { daemon, home }
    }

    #[track_caller]
    pub fn wait_for_output(&self, words: &str) {
        let printed = || self.daemon.log().contains(words);
        self.daemon.wait_until(&format!("it printed {words:?}"), printed);
    }

    #[track_caller]
    pub fn wait_for_tour(&self) {
        self.wait_for_output("Ctrl-C stops everything");
    }

    /// Runs the commands printed under a heading, in a terminal set up as printed.
    #[track_caller]
    pub fn paste(&self, heading: &str) -> String {
        self.type_in(&self.commands(heading))
    }

    /// Runs commands in a terminal set up as printed.
    #[track_caller]
    pub fn type_in(&self, commands: &str) -> String {
        let script = format!("{}\n{commands}", self.commands("Set up another terminal"));
        let mut shell = Command::new("/bin/sh");
        shell.env_clear().env("PATH", "/usr/bin:/bin").env("HOME", self.home.path());
        shell.current_dir(self.home.path()).args(["-ec", &script]).succeeds()
    }

    #[track_caller]
    fn commands(&self, heading: &str) -> String {
        let output = self.daemon.log();
        let section = output.lines().skip_while(|line| !line.starts_with(heading)).skip(1);
        let commands: Vec<_> = section.map_while(|line| line.strip_prefix("    ")).collect();
        assert!(!commands.is_empty(), "nothing under {heading:?}:\n{output}");
        commands.join("\n")
    }

    #[track_caller]
    pub fn console_url(&self) -> String {
        self.commands("Open the console")
    }

    /// The examples' namespace. Dropping it deletes them.
    pub fn namespace(&self) -> Namespace {
        let kubeconfig = self.type_in(r#"printf %s "$KUBECONFIG""#);
        Namespace::open(Path::new(&kubeconfig), "default")
    }

    #[track_caller]
    pub fn pid_of(&self, words: &str) -> u32 {
        self.daemon.pid_of(words)
    }

    pub fn press_ctrl_c(&self) {
        let group = Pid::from_raw(self.daemon.pid().try_into().unwrap()).unwrap();
        kill_process_group(group, Signal::INT).unwrap();
    }

    /// The processes and temporary files that it has now.
    pub fn traces(&self) -> Vec<String> {
        let files = fs::read_dir(self.home.path().join("tmp")).unwrap();
        let files = files.map(|entry| entry.unwrap().path().display().to_string());
        let processes = self.daemon.processes().into_iter();
        processes.map(|(_, command_line)| command_line).chain(files).collect()
    }

    /// Asserts that it exits with `code`, and that by then nothing of it is left.
    #[track_caller]
    pub fn assert_ends_cleanly(&mut self, code: i32) {
        assert_eq!(self.daemon.exit_code(), code, "{}", self.daemon.log());
        assert_eq!(self.traces(), [""; 0]);
    }
}

impl Drop for Demo {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- furrow dev\n{}", self.daemon.log());
        }
    }
}
