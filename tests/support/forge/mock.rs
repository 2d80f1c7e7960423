//! GitHub and GitLab as their API documentation describes them, with real Git behind them.

mod api;

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

use axum::Router;
use axum::http::request::Parts;
use axum::routing::any;
use serde_json::{Value, json};

use super::{Comment, Forge, Person, Status, commit_on};
use crate::support::{HttpOptions, Repo, Run, Scripted, Web};

pub const TOKEN: &str = "token-of-the-bot";
/// What the App's installation 42 is given.
const APP_TOKEN: &str = "token-of-the-app";

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Kind {
    #[default]
    GitHub,
    GitLab,
}

pub struct Mock {
    pub repo: Repo,
    /// The server that its paging links name.
    pub elsewhere: Web<Scripted>,
    data: Arc<Mutex<Data>>,
}

#[derive(Default)]
pub struct Data {
    kind: Kind,
    links_to: String,
    /// By number, from 1.
    pub requests: Vec<Request>,
    /// With their request's number.
    comments: Vec<(u64, Comment)>,
    /// With their commit.
    statuses: Vec<(String, Status)>,
    pub fault: Option<Fault>,
    pub calls: Vec<Call>,
}

#[derive(Clone, Default)]
pub struct Request {
    branch: String,
    head: String,
    is_closed: bool,
    merge: Option<String>,
    pub is_fork: bool,
    /// As when pages shift while they are read.
    pub is_unlisted: bool,
}

/// The answer to each call that has `words` in it.
pub struct Fault {
    pub words: &'static str,
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    /// The call takes effect, and only its reply is lost.
    pub is_late: bool,
}

#[derive(Clone, Debug)]
pub struct Call {
    /// Such as `GET /api/v3/user`.
    pub line: String,
    pub status: u16,
    pub at: Instant,
}

impl Mock {
    pub fn start(kind: Kind) -> Self {
        Self::start_with(kind, HttpOptions::default())
    }

    pub fn start_with(kind: Kind, options: HttpOptions) -> Self {
        let elsewhere = Web::<Scripted>::start();
        let data = Arc::new(Mutex::new(Data { kind, links_to: elsewhere.url(), ..Data::default() }));
        let shared = data.clone();
        let answer = async move |call: Parts, body: String| shared.lock().unwrap().answer(&call, &body);
        let routes = Router::new().route("/api/{*path}", any(answer));
        Self { repo: Repo::http_with(HttpOptions { routes, ..options }), elsewhere, data }
    }

    pub fn data(&self) -> MutexGuard<'_, Data> {
        self.data.lock().unwrap()
    }

    pub fn open_from_fork(&self, branch: &str) -> u64 {
        self.add(branch, true)
    }

    fn add(&self, branch: &str, is_fork: bool) -> u64 {
        let number = self.data().requests.len() as u64 + 1;
        let head = self.publish(number, branch);
        self.data().requests.push(Request { branch: branch.into(), head, is_fork, ..Request::default() });
        number
    }

    fn publish(&self, number: u64, branch: &str) -> String {
        let folder = if self.kind() == Kind::GitLab { "merge-requests" } else { "pull" };
        self.repo.push_refspec(&format!("{branch}:refs/{folder}/{number}/head"));
        self.repo.git().args(["rev-parse", branch]).succeeds().trim().to_owned()
    }

    fn kind(&self) -> Kind {
        self.data().kind
    }
}

impl Forge for Mock {
    fn url(&self) -> String {
        self.repo.url()
    }

    fn settings(&self) -> Value {
        let (forge, api, repository) = match self.kind() {
            Kind::GitHub => ("github", "api/v3", "team/infra"),
            Kind::GitLab => ("gitlab", "api/v4", "team/cloud/infra"),
        };
        json!({"forge": forge, "apiURL": self.url().replace("repo.git", api), "repository": repository})
    }

    fn token(&self) -> String {
        TOKEN.into()
    }

    /// The API shows the push before the request's reference has it.
    fn push(&self, branch: &str, files: &[(&str, &str)]) -> String {
        let commit = commit_on(&self.repo, branch, files);
        let open = self.data().requests.iter().position(|it| it.branch == branch && !it.is_closed);
        if let Some(index) = open {
            self.data().requests[index].head.clone_from(&commit);
            self.publish(index as u64 + 1, branch);
        }
        commit
    }

    fn open(&self, branch: &str) -> u64 {
        self.add(branch, false)
    }

    /// GitLab's is squashed.
    fn merge(&self, number: u64) -> String {
        let how = if self.kind() == Kind::GitLab { "--squash" } else { "--no-ff" };
        let branch = self.data().requests[number as usize - 1].branch.clone();
        self.repo.git().args(["checkout", "main"]).succeeds();
        self.repo.git().args(["merge", "--no-commit", how, &branch]).succeeds();
        // No call is answered between the push and the change of state.
        let mut data = self.data();
        let (commit, request) = (self.repo.push("Merge"), &mut data.requests[number as usize - 1]);
        (request.is_closed, request.merge) = (true, Some(commit.clone()));
        commit
    }

    fn close(&self, number: u64) {
        self.data().requests[number as usize - 1].is_closed = true;
    }

    fn comment(&self, number: u64, author: Person, body: &str) {
        self.data().add_comment(number, author.login(), body);
    }

    fn comments(&self, number: u64) -> Vec<Comment> {
        self.data().comments.iter().filter(|(on, _)| *on == number).map(|(_, comment)| comment.clone()).collect()
    }

    fn statuses(&self, commit: &str) -> Vec<Status> {
        self.data().statuses.iter().filter(|(on, _)| on == commit).map(|(_, status)| status.clone()).collect()
    }
}
