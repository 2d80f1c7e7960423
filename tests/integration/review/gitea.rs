//! A real Gitea with one repository, `team/infra`.

use std::fs;
use std::net::SocketAddr;
use std::os::unix::fs::chown;
use std::path::Path;
use std::process::Command;

use reqwest::Method;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::forge::{Comment, Forge, Person, Status, commit_on};
use crate::support::{Daemon, Repo, Run, eventually, free_address, http, http_get, scratch, tool, tools_dir};

const OWNER: &str = "team";
const PASSWORD: &str = "Not-a-s3cret";
const NOBODY: u32 = 65534;
const REPOSITORY: &str = "repos/team/infra";

pub struct Gitea {
    // Dropped in this order.
    _daemon: Daemon,
    _home: TempDir,
    address: SocketAddr,
    /// Only its working copy is used.
    clone: Repo,
    /// Of each `Person`, and then of the owner.
    tokens: Vec<String>,
}

impl Gitea {
    pub fn start() -> Self {
        let (home, address) = (scratch(), free_address());
        install(home.path(), address);
        command(home.path()).arg("migrate").succeeds();
        let mut create = command(home.path());
        create.args(["admin", "user", "create", "--admin", "--username", OWNER, "--password", PASSWORD]);
        create.args(["--email=team@example.com", "--must-change-password=false"]).succeeds();
        let daemon = Daemon::start(command(home.path()).arg("web"), &home.path().join("gitea.log"));
        daemon
            .wait_until("it answered", || matches!(http_get(&format!("http://{address}/api/healthz")), Some((200, _))));

        let mut gitea = Self { _daemon: daemon, _home: home, address, clone: Repo::http(), tokens: Vec::new() };
        let owner = gitea.new_token(OWNER, &["all"]);
        gitea.call_with(&owner, Method::POST, "user/repos", json!({"name": "infra", "default_branch": "main"}));
        for person in Person::ALL {
            let login = person.login();
            let user = json!({
                "username": login, "email": format!("{login}@example.com"), "password": PASSWORD, "must_change_password": false,
            });
            gitea.call_with(&owner, Method::POST, "admin/users", user);
            let rights = json!({"permission": if person == Person::Reader { "read" } else { "write" }});
            gitea.call_with(&owner, Method::PUT, &format!("{REPOSITORY}/collaborators/{login}"), rights);
            // The bot has what the docs ask for, and no more.
            let scopes: &[&str] =
                if person == Person::Bot { &["write:repository", "write:issue", "read:user"] } else { &["all"] };
            let token = gitea.new_token(login, scopes);
            gitea.tokens.push(token);
        }
        gitea.tokens.push(owner);
        gitea
    }

    pub fn add_hook(&self, url: &str, secret: &str) {
        let config = json!({"url": url, "content_type": "json", "secret": secret});
        let hook = json!({"type": "gitea", "active": true, "events": ["push", "pull_request"], "config": config});
        self.call_with(&self.tokens[3], Method::POST, &format!("{REPOSITORY}/hooks"), hook);
    }

    /// As a reader would, from a copy of the repository.
    pub fn open_from_fork(&self, branch: &str, files: &[(&str, &str)]) -> u64 {
        self.call(Person::Reader, Method::POST, "forks", json!({}));
        commit_on(&self.clone, branch, files);
        self.git(Person::Reader, "push", "reader", &["HEAD"]);
        self.open_as(Person::Reader, &format!("reader:{branch}"))
    }

    /// As a reader can without one.
    pub fn open_without_branch(&self, topic: &str, files: &[(&str, &str)]) {
        commit_on(&self.clone, topic, files);
        self.git(Person::Reader, "push", OWNER, &[&format!("HEAD:refs/for/main/{topic}")]);
    }

    pub fn revoke_token(&self) {
        let url = self.api("users/bot/tokens/test");
        assert_eq!(http(|client| client.delete(url).basic_auth("bot", Some(PASSWORD))).unwrap().0, 204);
    }

    fn open_as(&self, person: Person, head: &str) -> u64 {
        let request = json!({"title": head, "head": head, "base": "main"});
        // It takes a push in a moment after it has answered.
        let opened = eventually("Gitea to open the request", || self.try_call(person, Method::POST, "pulls", &request));
        opened["number"].as_u64().unwrap()
    }

    fn git(&self, person: Person, verb: &str, owner: &str, refspecs: &[&str]) {
        let url =
            format!("http://{}:{}@{}/{owner}/infra.git", person.login(), self.tokens[person as usize], self.address);
        self.clone.git().args(["-c", "http.proxy=", verb, &url]).args(refspecs).succeeds();
    }

    fn new_token(&self, login: &str, scopes: &[&str]) -> String {
        let (url, body) = (self.api(&format!("users/{login}/tokens")), json!({"name": "test", "scopes": scopes}));
        let (_, reply) = http(|client| client.post(url).basic_auth(login, Some(PASSWORD)).json(&body)).unwrap();
        let reply: Value = serde_json::from_slice(&reply).unwrap();
        reply["sha1"].as_str().unwrap_or_else(|| panic!("no token: {reply}")).to_owned()
    }

    fn api(&self, path: &str) -> String {
        format!("http://{}/api/v1/{path}", self.address)
    }

    /// `path` is under the repository's.
    #[track_caller]
    fn call(&self, person: Person, method: Method, path: &str, body: Value) -> Value {
        self.call_with(&self.tokens[person as usize], method, &format!("{REPOSITORY}/{path}"), body)
    }

    fn try_call(&self, person: Person, method: Method, path: &str, body: &Value) -> Option<Value> {
        let (status, reply) = self.send(&self.tokens[person as usize], method, &format!("{REPOSITORY}/{path}"), body);
        (status < 300).then_some(reply)
    }

    #[track_caller]
    fn call_with(&self, token: &str, method: Method, path: &str, body: Value) -> Value {
        let (status, reply) = self.send(token, method, path, &body);
        assert!(status < 300, "{path}: {status} {reply}");
        reply
    }

    fn send(&self, token: &str, method: Method, path: &str, body: &Value) -> (u16, Value) {
        let (status, reply) =
            http(|client| client.request(method, self.api(path)).bearer_auth(token).json(body)).unwrap();
        (status, serde_json::from_slice(&reply).unwrap_or_default())
    }

    fn list(&self, path: &str) -> Vec<Value> {
        let mut items: Vec<Value> =
            serde_json::from_value(self.call(Person::Writer, Method::GET, path, Value::Null)).unwrap();
        items.sort_by_key(|item| item["id"].as_u64());
        items
    }
}

impl Forge for Gitea {
    fn url(&self) -> String {
        format!("http://{}/team/infra.git", self.address)
    }

    fn settings(&self) -> Value {
        json!({"forge": "gitea", "apiURL": format!("http://{}/api/v1", self.address)})
    }

    fn token(&self) -> String {
        self.tokens[Person::Bot as usize].clone()
    }

    fn push(&self, branch: &str, files: &[(&str, &str)]) -> String {
        let commit = commit_on(&self.clone, branch, files);
        self.git(Person::Writer, "push", OWNER, &["HEAD"]);
        commit
    }

    fn open(&self, branch: &str) -> u64 {
        self.open_as(Person::Writer, branch)
    }

    fn merge(&self, number: u64) -> String {
        let (path, how) = (format!("pulls/{number}/merge"), json!({"Do": "merge"}));
        // It refuses while it is looking for conflicts.
        eventually("Gitea to merge", || self.try_call(Person::Writer, Method::POST, &path, &how));
        self.clone.git().args(["checkout", "main"]).succeeds();
        self.git(Person::Writer, "pull", OWNER, &["main"]);
        self.clone.git().args(["rev-parse", "HEAD"]).succeeds().trim().to_owned()
    }

    fn close(&self, number: u64) {
        self.call(Person::Writer, Method::PATCH, &format!("pulls/{number}"), json!({"state": "closed"}));
    }

    fn comment(&self, number: u64, author: Person, body: &str) {
        self.call(author, Method::POST, &format!("issues/{number}/comments"), json!({"body": body}));
    }

    fn comments(&self, number: u64) -> Vec<Comment> {
        let comment = |it: &Value| Comment {
            id: it["id"].as_u64().unwrap(),
            author: text(&it["user"]["login"]),
            body: text(&it["body"]),
        };
        self.list(&format!("issues/{number}/comments")).iter().map(comment).collect()
    }

    fn statuses(&self, commit: &str) -> Vec<Status> {
        let status = |it: &Value| Status {
            name: text(&it["context"]),
            state: text(&it["status"]),
            description: text(&it["description"]),
        };
        self.list(&format!("statuses/{commit}?limit=50")).iter().map(status).collect()
    }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap().to_owned()
}

/// Nothing in these settings reaches past loopback.
fn install(home: &Path, address: SocketAddr) {
    let (folder, port) = (home.display(), address.port());
    let settings = format!(
        "WORK_PATH = {folder}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://{address}/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
PATH = {folder}/gitea.db
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 30000
[security]
INSTALL_LOCK = true
[indexer]
ISSUE_INDEXER_TYPE = db
[webhook]
ALLOWED_HOST_LIST = loopback
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
[log]
LEVEL = Warn
"
    );
    fs::write(home.join("app.ini"), settings).unwrap();
    // The tools may be in a folder that only their owner can enter.
    fs::copy(tool("gitea").get_program(), home.join("gitea")).unwrap();
    if is_root() {
        [home.to_owned(), home.join("app.ini")]
            .iter()
            .for_each(|path| chown(path, Some(NOBODY), Some(NOBODY)).unwrap());
    }
}

/// Gitea is not to be run as root, so root runs it as nobody.
fn command(home: &Path) -> Command {
    let mut command = Command::new(if is_root() { "setpriv" } else { "env" });
    if is_root() {
        command.args([format!("--reuid={NOBODY}"), format!("--regid={NOBODY}"), "--clear-groups".into()]);
        command.env("USER", "nobody");
    }
    command.arg(home.join("gitea")).arg("--config").arg(home.join("app.ini")).current_dir(home).env("HOME", home);
    command.env("PATH", format!("{}:/usr/local/bin:/usr/bin:/bin", tools_dir().join("bin").display()));
    command
}

fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}
