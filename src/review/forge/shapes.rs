//! Requests, comments and statuses, in furrow's terms and in each forge's JSON. Pure.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::api::ForgeType;
use crate::text;

/// GitHub's limit, less the dots of a cut.
const LONGEST_DESCRIPTION: usize = 137;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Request {
    pub number: u64,
    pub state: State,
    /// Its last commit. Only one that is open is sure to have it.
    pub commit: String,
    pub branch: String,
    pub target: String,
    /// The target's last commit, where the forge says.
    pub target_commit: Option<String>,
    /// Someone who may not push to the repository could have made it.
    pub is_fork: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum State {
    Open,
    Closed,
    /// With the commit that it became.
    Merged(String),
}

impl Request {
    pub fn read(kind: ForgeType, json: &Value) -> Option<Self> {
        let text = |pointer: &str| json.pointer(pointer).and_then(Value::as_str);
        let commit = |pointer: &str| text(pointer).filter(|id| is_commit(id)).map(str::to_owned);
        let differ = |one: &Value, other: &Value| one.as_u64().is_none() || one != other;
        let (number, head, branch, target, is_fork) = match kind {
            ForgeType::GitLab => {
                let is_fork = differ(&json["source_project_id"], &json["target_project_id"]);
                ("iid", "/sha", "/source_branch", "/target_branch", is_fork)
            }
            ForgeType::GitHub => {
                let is_fork = differ(&json["head"]["repo"]["id"], &json["base"]["repo"]["id"]);
                ("number", "/head/sha", "/head/ref", "/base/ref", is_fork)
            }
            ForgeType::Gitea => {
                // A reader can open one with no branch at all, by pushing to `refs/for/`.
                let has_no_branch = text("/head/label") == Some("");
                let is_fork = has_no_branch || differ(&json["head"]["repo_id"], &json["base"]["repo_id"]);
                ("number", "/head/sha", "/head/ref", "/base/ref", is_fork)
            }
        };
        let state = match text("/state")? {
            // GitLab locks a request while it merges it.
            "open" | "opened" | "locked" => commit(head).map(|_| State::Open)?,
            state if state == "merged" || json["merged"] == true || json["merged_at"].is_string() => {
                let merge = commit("/merge_commit_sha").or(commit("/squash_commit_sha")).or(commit(head));
                State::Merged(merge.unwrap_or_default())
            }
            _ => State::Closed,
        };
        Some(Self {
            number: json[number].as_u64()?,
            state,
            commit: commit(head).unwrap_or_default(),
            branch: text(branch).unwrap_or_default().to_owned(),
            target: text(target)?.to_owned(),
            target_commit: commit("/base/sha"),
            is_fork,
        })
    }
}

fn is_commit(text: &str) -> bool {
    text.len() == 40 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Comment {
    pub id: u64,
    pub author: Author,
    pub body: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Author {
    pub id: u64,
    pub login: String,
    /// A GitHub App.
    pub is_bot: bool,
}

impl Comment {
    /// `None` also for what GitLab writes by itself, which quotes titles.
    pub fn read(kind: ForgeType, json: &Value) -> Option<Self> {
        let (author, login) =
            if kind == ForgeType::GitLab { (&json["author"], "username") } else { (&json["user"], "login") };
        let author = Author {
            id: author["id"].as_u64()?,
            login: author[login].as_str()?.into(),
            is_bot: author["type"] == "Bot",
        };
        Some(Self {
            id: json["id"].as_u64().filter(|_| json["system"] != true)?,
            author,
            body: json["body"].as_str()?.into(),
        })
    }
}

/// A commit status.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Check {
    pub light: Light,
    pub description: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Light {
    Pending,
    Success,
    Failure,
}

impl Check {
    pub fn new(light: Light, description: impl Into<String>) -> Self {
        Self { light, description: text::cut(description.into(), LONGEST_DESCRIPTION) }
    }

    /// GitLab files it under `reference`.
    pub fn to_json(&self, kind: ForgeType, name: &str, reference: &str) -> Value {
        let state = match self.light {
            Light::Pending => "pending",
            Light::Success => "success",
            Light::Failure if kind == ForgeType::GitLab => "failed",
            Light::Failure => "failure",
        };
        match kind {
            ForgeType::GitLab => {
                json!({"state": state, "name": name, "description": self.description, "ref": reference})
            }
            ForgeType::GitHub | ForgeType::Gitea => {
                json!({"state": state, "context": name, "description": self.description})
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_is_a_fork_unless_the_forge_shows_otherwise() {
        let is_fork = |head: Value, base: Value| {
            let head = json!({"sha": "a".repeat(40), "repo": head});
            let json = json!({"number": 1, "state": "open", "head": head, "base": {"ref": "main", "repo": base}});
            Request::read(ForgeType::GitHub, &json).unwrap().is_fork
        };
        assert!(!is_fork(json!({"id": 1}), json!({"id": 1})));
        assert!(is_fork(json!({"id": 2}), json!({"id": 1})));
        assert!(is_fork(Value::Null, json!({"id": 1})) && is_fork(Value::Null, Value::Null));
    }

    #[test]
    fn an_open_request_needs_a_commit_and_a_merged_one_names_its_own() {
        let state = |state: &str, head: &str, squash: Value| {
            let json =
                json!({"iid": 1, "state": state, "sha": head, "target_branch": "main", "squash_commit_sha": squash});
            Request::read(ForgeType::GitLab, &json).map(|request| request.state)
        };
        let [head, squash] = ["a", "b"].map(|digit| digit.repeat(40));
        assert_eq!(state("opened", "../../user", Value::Null), None);
        assert_eq!(state("locked", &head, Value::Null), Some(State::Open));
        assert_eq!(state("merged", &head, json!(squash)), Some(State::Merged(squash)));
        assert_eq!(state("merged", &head, Value::Null), Some(State::Merged(head)));
    }
}
