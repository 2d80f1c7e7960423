//! A person with a kubeconfig, and snapshots of what they see.

use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{env, fs};

use regex::{Captures, Regex};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Namespace, Terminal, checkout, furrow, kubectl, scratch, wait_until};

/// What differs from run to run, and what stands for it in a snapshot.
const VARYING: [(&str, &str); 13] = [
    (r"test-[a-z0-9]{5}\b", "test-xxxxx"),
    (r#"/[^\s"']*furrow-test-\w+/\w+"#, "[dir]"),
    (r"127\.0\.0\.1:\d+", "127.0.0.1:[port]"),
    (r#"("terraform_version": ?"|"provider\[\\")[^"/]+"#, "$1[...]"),
    (r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", "[uuid]"),
    (r"\b[0-9a-f]{12}\b", "xxxxxxxxxxxx"),
    (r#"(serial |"serial": ?)\d+"#, "$1[n]"),
    (r"(?m)^(x{12} +)\d+ +", "$1[n]      "),
    (r"(sha1:|sha256:)[0-9a-f]{7,}|\b[0-9a-f]{16,}\b", "$1[hash]"),
    (r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d+)?)?Z?", "[time]"),
    (r"\b(\d+m)?\d+s\b|\b[2-9]m\b", "[t]"),
    // An age's width moves the columns after it.
    (r"\[t\] {3,}", "[t]   "),
    (r"\b(AGE|TOOK|DURATION) {3,}", "$1   "),
];

pub struct User {
    dir: TempDir,
}

impl User {
    /// With every right, and `ns` as the kubeconfig's namespace.
    pub fn of(ns: &Namespace) -> Self {
        Self::configured(ns, |_| {})
    }

    /// With only the rules of a Role in `ns`.
    #[track_caller]
    pub fn with_rules(ns: &Namespace, rules: Value) -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let (role, group) = (format!("role-{}", COUNT.fetch_add(1, Ordering::Relaxed)), "rbac.authorization.k8s.io");
        let mut rules = rules.as_array().unwrap().clone();
        // It shows when the API server has taken the Role in.
        rules.push(json!({"apiGroups": [""], "resources": ["limitranges"], "verbs": ["get"]}));
        let version = format!("{group}/v1");
        ns.apply(json!({"apiVersion": version, "kind": "Role", "metadata": {"name": role}, "rules": rules}));
        ns.apply(json!({
            "apiVersion": version, "kind": "RoleBinding", "metadata": {"name": role},
            "roleRef": {"apiGroup": group, "kind": "Role", "name": role},
            "subjects": [{"apiGroup": group, "kind": "Group", "name": role}],
        }));
        let user = Self::configured(ns, |account| {
            account["as"] = json!("tenant");
            account["as-groups"] = json!([role]);
        });
        let mut can = kubectl(&user.kubeconfig());
        can.args(["auth", "can-i", "get", "limitranges"]);
        wait_until("the Role to count", || can.output().unwrap().status.success());
        user
    }

    fn configured(ns: &Namespace, edit_account: impl FnOnce(&mut Value)) -> Self {
        let mut config: Value = serde_yaml::from_slice(&fs::read(ns.kubeconfig()).unwrap()).unwrap();
        config["contexts"][0]["context"]["namespace"] = json!(ns.name());
        edit_account(&mut config["users"][0]["user"]);
        let user = Self { dir: scratch() };
        fs::write(user.kubeconfig(), config.to_string()).unwrap();
        user
    }

    pub fn kubeconfig(&self) -> PathBuf {
        self.file("kubeconfig")
    }

    /// In the folder where the commands run.
    pub fn file(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    /// `line` is split at spaces.
    pub fn command(&self, line: &str) -> Command {
        let mut command = furrow();
        command.args(line.split_whitespace()).current_dir(self.dir.path()).env("KUBECONFIG", self.kubeconfig());
        command.env("TERM", "xterm").env_remove("NO_COLOR").env_remove("KUBERNETES_SERVICE_HOST");
        command
    }

    pub fn run(&self, line: &str) -> Ran {
        Ran::of(&mut self.command(line))
    }

    pub fn terminal(&self, line: &str) -> Terminal {
        Terminal::start(self.command(line))
    }

    /// Each command with its output, its standard error after `!`, and any exit code but 0.
    pub fn transcript(&self, lines: &[&str]) -> String {
        let entry = |line: &&str| {
            let Ran { code, stdout, stderr } = self.run(line);
            // Lines of progress depend on timing.
            let stderr = stderr.lines().filter(|line| !line.starts_with("... "));
            let stderr: String = stderr.map(|line| format!("! {line}").trim_end().to_owned() + "\n").collect();
            let exit = if code == 0 { String::new() } else { format!("(exit {code})\n") };
            format!("$ furrow {line}\n{stdout}{stderr}{exit}\n")
        };
        lines.iter().map(entry).collect()
    }

    /// `UPDATE_SNAPSHOTS=1` writes the snapshot instead.
    #[track_caller]
    pub fn assert_snapshot(&self, name: &str, text: impl AsRef<str>) {
        let steady = |text: String, (pattern, stand_in): &(&str, &str)| {
            Regex::new(pattern).unwrap().replace_all(&text, *stand_in).into_owned()
        };
        let text = VARYING.iter().fold(number_plans(text.as_ref().trim_end()) + "\n", steady);
        let path = checkout().join(format!("tests/integration/cli/snapshots/{name}.txt"));
        if env::var_os("UPDATE_SNAPSHOTS").is_some() {
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            return fs::write(path, text).unwrap();
        }
        let actual = self.file(&format!("{name}.txt"));
        fs::write(&actual, text).unwrap();
        let difference = Ran::of(Command::new("git").args(["diff", "--no-index", "--"]).args([path, actual]));
        let Ran { code, stdout, stderr } = difference;
        assert!(code == 0, "the output differs; UPDATE_SNAPSHOTS=1 accepts it:\n{stdout}{stderr}");
    }
}

/// So that a snapshot shows which ids are the same.
fn number_plans(text: &str) -> String {
    let mut ids = Vec::new();
    let stand_in = |found: &Captures| {
        let known = ids.iter().position(|id| *id == found[0]).unwrap_or_else(|| {
            ids.push(found[0].to_owned());
            ids.len() - 1
        });
        format!("plan-{:x>12}", known + 1)
    };
    Regex::new("plan-[0-9a-f]{12}").unwrap().replace_all(text, stand_in).into_owned()
}

#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { code: output.status.code().expect("a signal ended it"), stdout, stderr }
    }

    /// Gives the standard output.
    #[track_caller]
    pub fn succeeds(self) -> String {
        assert_eq!(self.code, 0, "{}{}", self.stdout, self.stderr);
        self.stdout
    }

    /// Gives the one line on standard error.
    #[track_caller]
    pub fn fails(self) -> String {
        assert_eq!((self.code, self.stderr.lines().count()), (1, 1), "{}{}", self.stdout, self.stderr);
        self.stderr
    }
}
