//! What people do on a forge, whichever it is.

mod mock;

use serde_json::{Value, json};

pub use self::mock::{Fault, Kind, Mock, TOKEN};
use super::{Repo, Run};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Person {
    /// The planner's account.
    Bot,
    Writer,
    Reader,
}

impl Person {
    pub const ALL: [Self; 3] = [Self::Bot, Self::Writer, Self::Reader];

    pub fn login(self) -> &'static str {
        ["bot", "writer", "reader"][self as usize]
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Comment {
    pub id: u64,
    pub author: String,
    pub body: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Status {
    pub name: String,
    pub state: String,
    pub description: String,
}

pub trait Forge {
    /// The repository's.
    fn url(&self) -> String;
    /// The fields of a planner's spec that lead to it.
    fn settings(&self) -> Value;
    fn token(&self) -> String;
    /// A new branch starts at `main`. Gives the commit.
    fn push(&self, branch: &str, files: &[(&str, &str)]) -> String;
    /// Into `main`. Gives the number.
    fn open(&self, branch: &str) -> u64;
    /// Gives the new commit of `main`.
    fn merge(&self, number: u64) -> String;
    fn close(&self, number: u64);
    fn comment(&self, number: u64, author: Person, body: &str);
    fn comments(&self, number: u64) -> Vec<Comment>;
    /// Oldest first.
    fn statuses(&self, commit: &str) -> Vec<Status>;

    /// The manifest of a planner that is named after its source, with its token in the Secret `forge`.
    fn planner(&self, source: &str, interval: &str) -> Value {
        let mut spec = self.settings();
        spec["sourceRef"] = json!({"name": source});
        spec["secretRef"] = json!({"name": "forge"});
        spec["interval"] = json!(interval);
        json!({"apiVersion": "furrow.dev/v1alpha1", "kind": "PullRequestPlanner", "metadata": {"name": source}, "spec": spec})
    }
}

pub fn commit_on(repo: &Repo, branch: &str, files: &[(&str, &str)]) -> String {
    let branches = repo.git().args(["branch", "--format=%(refname:short)"]).succeeds();
    if branches.lines().any(|name| name == branch) {
        repo.git().args(["checkout", branch]).succeeds();
    } else if !branches.is_empty() {
        repo.git().args(["checkout", "-b", branch, "main"]).succeeds();
    }
    repo.commit(files)
}
