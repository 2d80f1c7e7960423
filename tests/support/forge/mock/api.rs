//! The routes of the two APIs.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Instant;

use axum::body::Body;
use axum::http::request::Parts;
use axum::response::Response;
use serde_json::{Value, json};

use super::{APP_TOKEN, Call, Data, Kind, TOKEN};
use crate::support::forge::{Comment, Person, Status};

const APP: &str = "app[bot]";

struct Reply {
    status: u16,
    headers: Vec<(&'static str, String)>,
    body: Value,
}

fn reply(status: u16, body: Value) -> Reply {
    Reply { status, headers: Vec::new(), body }
}

fn refuse(status: u16, message: &str) -> Reply {
    reply(status, json!({"message": message}))
}

fn header<'a>(call: &'a Parts, name: &str) -> &'a str {
    call.headers.get(name).map_or("", |value| value.to_str().unwrap())
}

fn user(login: &str) -> Value {
    let id = Person::ALL.iter().position(|person| person.login() == login).unwrap_or(9) + 100;
    json!({"id": id, "login": login, "username": login, "type": if login == APP { "Bot" } else { "User" }})
}

impl Data {
    pub(super) fn answer(&mut self, call: &Parts, body: &str) -> Response {
        let (line, body) = (format!("{} {}", call.method, call.uri), serde_json::from_str(body).unwrap_or_default());
        let fault = self.fault.as_ref().filter(|fault| line.contains(fault.words));
        let mut reply =
            match fault.map(|it| (Reply { headers: it.headers.clone(), ..refuse(it.status, "no") }, it.is_late)) {
                Some((refusal, false)) => refusal,
                Some((refusal, true)) => {
                    self.route(call, &body);
                    refusal
                }
                None => self.route(call, &body),
            };
        let (mut text, mut hasher) = (reply.body.to_string(), DefaultHasher::new());
        text.hash(&mut hasher);
        let etag = format!("W/\"{}\"", hasher.finish());
        if call.method == "GET" && reply.status == 200 {
            if header(call, "if-none-match") == etag {
                (reply.status, reply.headers, text) = (304, Vec::new(), String::new());
            }
            reply.headers.push(("etag", etag));
        }
        self.calls.push(Call { line, status: reply.status, at: Instant::now() });
        let response = reply.headers.into_iter().fold(Response::builder(), |it, (name, value)| it.header(name, value));
        response.status(reply.status).body(Body::from(text)).unwrap()
    }

    pub(super) fn add_comment(&mut self, number: u64, author: &str, body: &str) -> u64 {
        let id = self.comments.len() as u64 + 5000;
        self.comments.push((number, Comment { id, author: author.into(), body: body.into() }));
        id
    }

    fn route(&mut self, call: &Parts, body: &Value) -> Reply {
        let path: Vec<&str> = call.uri.path().split('/').skip(2).collect();
        let token = match self.kind {
            Kind::GitHub if header(call, "user-agent").is_empty() => return refuse(403, "a User-Agent is required"),
            Kind::GitHub => header(call, "authorization").strip_prefix("Bearer ").unwrap_or_default(),
            Kind::GitLab => header(call, "private-token"),
        };
        let login = match (token, &path[..]) {
            (_, ["v3", "app", "installations", "42", "access_tokens"]) if token.split('.').count() == 3 => {
                return reply(201, json!({"token": APP_TOKEN, "expires_at": "2999-01-01T00:00:00Z"}));
            }
            (TOKEN, _) => Person::Bot.login(),
            (APP_TOKEN, _) => APP,
            _ => return refuse(401, "Bad credentials"),
        };
        match (self.kind, &path[..]) {
            (_, [_, "user"]) if login == APP => refuse(403, "Resource not accessible by integration"),
            (Kind::GitHub, ["v3", "user"]) | (Kind::GitLab, ["v4", "user"]) => reply(200, user(login)),
            (Kind::GitHub, ["v3", "repos", "team", "infra", rest @ ..]) => self.github(call, rest, login, body),
            (Kind::GitLab, ["v4", "projects", "team%2Fcloud%2Finfra" | "repo", rest @ ..]) => {
                self.gitlab(call, rest, body)
            }
            _ => refuse(404, "Not Found"),
        }
    }

    fn github(&mut self, call: &Parts, path: &[&str], login: &str, body: &Value) -> Reply {
        match (call.method.as_str(), path) {
            ("GET", ["pulls"]) => self.list_requests(call, "open"),
            ("GET", ["pulls", number]) => reply(200, self.request(number.parse().unwrap())),
            ("GET", ["issues", number, "comments"]) => self.list_comments(call, number, "user"),
            ("POST", ["issues", number, "comments"]) => self.write_comment(number, None, login, body, 65_536),
            ("PATCH", ["issues", "comments", id]) => self.write_comment("0", id.parse().ok(), login, body, 65_536),
            ("POST", ["statuses", _]) if body["description"].as_str().unwrap().chars().count() > 140 => {
                refuse(422, "too long")
            }
            ("POST", ["statuses", commit]) => {
                self.add_status(commit, "context", body, &["pending", "success", "failure", "error"])
            }
            ("GET", ["collaborators", who, "permission"]) => {
                reply(200, json!({"permission": if *who == Person::Reader.login() { "read" } else { "write" }}))
            }
            _ => refuse(404, "Not Found"),
        }
    }

    fn gitlab(&mut self, call: &Parts, path: &[&str], body: &Value) -> Reply {
        let bot = Person::Bot.login();
        match (call.method.as_str(), path) {
            ("GET", ["merge_requests"]) => self.list_requests(call, "opened"),
            ("GET", ["merge_requests", number]) => reply(200, self.request(number.parse().unwrap())),
            ("GET", ["merge_requests", number, "notes"]) => self.list_comments(call, number, "author"),
            ("POST", ["merge_requests", number, "notes"]) => self.write_comment(number, None, bot, body, 1_000_000),
            ("PUT", ["merge_requests", number, "notes", id]) => {
                self.write_comment(number, id.parse().ok(), bot, body, 1_000_000)
            }
            ("POST", ["statuses", commit]) => {
                let last = self.statuses.iter().rfind(|(on, status)| on == commit && body["name"] == status.name);
                if let (Some(from @ ("pending" | "running")), Some(to @ ("pending" | "running"))) =
                    (last.map(|(_, last)| last.state.as_str()), body["state"].as_str())
                    && (from, to) != ("pending", "running")
                {
                    return refuse(400, &format!("Cannot transition status via :enqueue from :{from}"));
                }
                self.add_status(commit, "name", body, &["pending", "running", "success", "failed", "canceled"])
            }
            ("GET", ["members", "all", id]) => {
                let is_reader = user(Person::Reader.login())["id"].as_u64() == id.parse().ok();
                reply(200, json!({"access_level": if is_reader { 20 } else { 30 }}))
            }
            _ => refuse(404, "404 Not Found"),
        }
    }

    fn request(&self, number: usize) -> Value {
        let it = &self.requests[number - 1];
        let project = if it.is_fork { 8 } else { 7 };
        match self.kind {
            Kind::GitHub => json!({
                "id": number + 900, "number": number, "state": if it.is_closed { "closed" } else { "open" },
                "merged_at": it.merge.as_ref().map(|_| "2026-01-01T00:00:00Z"), "merge_commit_sha": it.merge,
                "head": {"sha": it.head, "ref": it.branch, "repo": {"id": project}}, "base": {"ref": "main", "repo": {"id": 7}},
            }),
            Kind::GitLab => json!({
                "id": number + 900, "iid": number, "sha": it.head, "source_branch": it.branch, "target_branch": "main",
                "state": if it.merge.is_some() { "merged" } else if it.is_closed { "closed" } else { "opened" },
                "merge_commit_sha": null, "squash_commit_sha": it.merge, "source_project_id": project, "target_project_id": 7,
            }),
        }
    }

    /// Newest first.
    fn list_requests(&self, call: &Parts, open: &str) -> Reply {
        if query(call).get("state").map(String::as_str) != Some(open) {
            return refuse(400, "only open requests are listed here");
        }
        let listed = self.requests.iter().enumerate().rev().filter(|(_, it)| !it.is_closed && !it.is_unlisted);
        self.page(call, listed.map(|(index, _)| self.request(index + 1)).collect())
    }

    fn list_comments(&self, call: &Parts, number: &str, author: &str) -> Reply {
        let own = self.comments.iter().filter(|(on, _)| number.parse() == Ok(*on));
        let mut all: Vec<_> =
            own.map(|(_, it)| json!({"id": it.id, "body": it.body, author: user(&it.author)})).collect();
        if self.kind == Kind::GitLab && query(call).get("sort").is_none_or(|order| order != "asc") {
            all.reverse();
        }
        self.page(call, all)
    }

    fn write_comment(&mut self, number: &str, id: Option<u64>, login: &str, body: &Value, limit: usize) -> Reply {
        let text = body["body"].as_str().unwrap();
        if text.chars().count() > limit {
            return refuse(422, "the body is too long");
        }
        let Some(id) = id else {
            return reply(201, json!({"id": self.add_comment(number.parse().unwrap(), login, text)}));
        };
        match self.comments.iter_mut().find(|(_, comment)| comment.id == id && comment.author == login) {
            Some((_, comment)) => comment.body = text.into(),
            None => return refuse(403, "it is someone else's"),
        }
        reply(200, json!({"id": id}))
    }

    fn add_status(&mut self, commit: &str, name: &str, body: &Value, states: &[&str]) -> Reply {
        let [name, state, description] =
            [name, "state", "description"].map(|field| body[field].as_str().unwrap().to_owned());
        if !states.contains(&state.as_str()) {
            return refuse(422, "no such state");
        }
        self.statuses.push((commit.into(), Status { name, state, description }));
        reply(201, json!({}))
    }

    fn page(&self, call: &Parts, all: Vec<Value>) -> Reply {
        let mut query = query(call);
        let number = |name: &str, default: usize| query.get(name).map_or(default, |text| text.parse().unwrap());
        let (page, size) = (number("page", 1), number("per_page", 20).min(100));
        let has_more = all.len() > page * size;
        query.insert("page".into(), (page + 1).to_string());
        let next = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(&query).finish();
        let link = ("link", format!("<{}{}?{next}>; rel=\"next\"", self.links_to, call.uri.path()));
        let headers = match self.kind {
            Kind::GitHub => Vec::from_iter(has_more.then_some(link)),
            Kind::GitLab => vec![("x-next-page", if has_more { query["page"].clone() } else { String::new() })],
        };
        Reply { headers, ..reply(200, all.into_iter().skip((page - 1) * size).take(size).collect()) }
    }
}

fn query(call: &Parts) -> BTreeMap<String, String> {
    url::form_urlencoded::parse(call.uri.query().unwrap_or_default().as_bytes()).into_owned().collect()
}
