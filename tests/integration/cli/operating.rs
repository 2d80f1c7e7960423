//! The commands of docs/operating.md.

mod cancel;
mod freeze;
mod history;
mod one_off;

use regex::Regex;
use serde_json::Value;

use super::user::User;
use crate::support::{condition, eventually};
use crate::terraform::stack::Stack;

/// A transcript that is gathered bit by bit, without the lines of progress, which depend on timing.
struct Session {
    user: User,
    text: String,
}

impl Session {
    fn of(stack: &Stack) -> Self {
        Self { user: User::of(&stack.ns), text: String::new() }
    }

    fn run(&mut self, lines: &[&str]) {
        self.text += &self.user.transcript(lines);
    }

    fn run_as(&mut self, user: &User, lines: &[&str]) {
        self.text += &user.transcript(lines);
    }

    /// Waits until the newest run has been stored with `outcome`.
    #[track_caller]
    fn wait_run(&self, outcome: &str) -> Vec<Value> {
        eventually(&format!("a run that is {outcome}"), || {
            let runs: Vec<Value> = serde_json::from_str(&self.user.run("history app -o json").succeeds()).unwrap();
            runs.first().is_some_and(|run| run["outcome"] == outcome).then_some(runs)
        })
    }

    #[track_caller]
    fn assert_snapshot(&self, name: &str) {
        let steady = [(r"(?m)^! \.\.\. .*\n", ""), (r"(?m)(^|Run )[0-9a-f]{8}\b", "${1}xxxxxxxx")];
        let replace = |text: String, (pattern, stand_in): (&str, &str)| {
            Regex::new(pattern).unwrap().replace_all(&text, stand_in).into_owned()
        };
        self.user.assert_snapshot(name, steady.into_iter().fold(self.text.clone(), replace));
    }
}

#[track_caller]
fn wait_reason(stack: &Stack, reason: &str) -> Value {
    stack.wait(&format!("be {reason}"), |it| condition(it, "Ready").reason == reason)
}
