//! The calls that a planner makes to GitHub, GitLab or Gitea.

mod connection;
mod limits;
mod login;
mod shapes;
mod site;

use std::time::Duration;

use reqwest::{Method, StatusCode};
use serde_json::{Value, json};
use tokio::sync::OnceCell;
use url::Url;

pub use connection::Pages;
pub use limits::Gates;
pub use shapes::{Author, Check, Comment, Light, Request, State};
pub use site::Site;

use self::connection::{Connection, Reply, foreign};
use crate::api::ForgeType;
use crate::conditions::Problem;

/// GitLab's Developer.
const LEAST_WRITING_LEVEL: u64 = 30;

pub struct Forge {
    api: Connection,
    authorities: Option<String>,
    account: OnceCell<Account>,
}

/// Whom the token belongs to.
#[derive(Clone, Copy)]
pub enum Account {
    User(u64),
    /// GitHub doesn't tell an App's token which App it is of.
    App,
}

impl Account {
    pub fn is(self, author: &Author) -> bool {
        match self {
            Self::User(id) => author.id == id,
            Self::App => author.is_bot,
        }
    }
}

impl Forge {
    pub fn site(&self) -> &Site {
        &self.api.site
    }

    /// Changes with the token.
    pub fn login(&self) -> &str {
        &self.api.login
    }

    /// How long its rate limit still keeps it from being asked.
    pub fn pause(&self) -> Duration {
        self.api.gate.time_left()
    }

    pub async fn account(&self) -> Result<Account, Problem> {
        const ATTEMPT: &str = "find the token's account";
        let ask = async {
            let reply = self.api.get(self.site().url(&["user"])).await?;
            if reply.status == StatusCode::FORBIDDEN && reply.says("not accessible by integration") {
                return Ok(Account::App);
            }
            reply.json(ATTEMPT)?["id"].as_u64().map(Account::User).ok_or_else(|| foreign(ATTEMPT))
        };
        self.account.get_or_try_init(|| ask).await.copied()
    }

    pub async fn open_requests(&self, known: &mut Pages<Request>) -> Result<Vec<Request>, Problem> {
        let (kind, mut url) = (self.kind(), self.site().in_repository(&[self.requests()]));
        url.set_query(Some(if kind == ForgeType::GitLab { "state=opened" } else { "state=open" }));
        let attempt = format!("list the open requests at {}", url.path());
        self.api.list(url, known, &attempt, |json| Request::read(kind, json)).await
    }

    /// `None` if it was deleted.
    pub async fn request(&self, number: u64) -> Result<Option<Request>, Problem> {
        const ATTEMPT: &str = "read the request";
        let reply = self.api.get(self.site().in_repository(&[self.requests(), &number.to_string()])).await?;
        if reply.status == StatusCode::NOT_FOUND {
            return Ok(None);
        }
        Request::read(self.kind(), &reply.json(ATTEMPT)?).map(Some).ok_or_else(|| foreign(ATTEMPT))
    }

    /// What `keep` makes of each comment. It must answer alike each time for the same `known`.
    pub async fn comments<T: Clone>(
        &self,
        number: u64,
        known: &mut Pages<T>,
        keep: impl Fn(Comment) -> Option<T>,
    ) -> Result<Vec<T>, Problem> {
        let (kind, mut url) = (self.kind(), self.comments_of(number));
        // Oldest first, so that a new one moves no other to another page.
        url.set_query((kind == ForgeType::GitLab).then_some("order_by=created_at&sort=asc"));
        self.api.list(url, known, "list the comments", |json| Comment::read(kind, json).and_then(&keep)).await
    }

    /// Replaces the comment `id`, or adds one.
    pub async fn write_comment(&self, number: u64, id: Option<u64>, body: &str) -> Result<(), Problem> {
        let (method, url) = match (id.map(|id| id.to_string()), self.kind()) {
            (None, _) => (Method::POST, self.comments_of(number)),
            (Some(id), ForgeType::GitLab) => {
                (Method::PUT, self.site().in_repository(&["merge_requests", &number.to_string(), "notes", &id]))
            }
            (Some(id), _) => (Method::PATCH, self.site().in_repository(&["issues", "comments", &id])),
        };
        self.api.write(method, url, &json!({"body": body})).await?.check("write the comment")
    }

    pub async fn set_check(&self, commit: &str, reference: &str, name: &str, check: &Check) -> Result<(), Problem> {
        let url = self.site().in_repository(&["statuses", commit]);
        let mut body = check.to_json(self.kind(), name, reference);
        let is_refused =
            |reply: &Reply| reply.status == StatusCode::BAD_REQUEST && reply.says("Cannot transition status");
        let mut reply = self.api.write(Method::POST, url.clone(), &body).await?;
        // GitLab takes a new description only with a new state, and has one more for what has not ended.
        if is_refused(&reply) && check.light == Light::Pending {
            body["state"] = json!("running");
            reply = self.api.write(Method::POST, url, &body).await?;
        }
        if is_refused(&reply) { Ok(()) } else { reply.check("set the commit status") }
    }

    pub async fn may_write(&self, author: &Author) -> Result<bool, Problem> {
        const ATTEMPT: &str = "see whether a commenter may write";
        let url = match self.kind() {
            ForgeType::GitLab => self.site().in_repository(&["members", "all", &author.id.to_string()]),
            _ => self.site().in_repository(&["collaborators", &author.login, "permission"]),
        };
        let reply = self.api.get(url).await?;
        match reply.status {
            StatusCode::NOT_FOUND => Ok(false),
            // Gitea tells that only to an administrator. Others can see who may be assigned.
            StatusCode::FORBIDDEN if self.kind() == ForgeType::Gitea => {
                let (url, mut known) = (self.site().in_repository(&["assignees"]), Pages::default());
                let ids = self.api.list(url, &mut known, ATTEMPT, |user: &Value| user["id"].as_u64()).await?;
                Ok(ids.contains(&author.id))
            }
            _ => {
                let rights = reply.json(ATTEMPT)?;
                Ok(matches!(rights["permission"].as_str(), Some("write" | "maintain" | "admin" | "owner"))
                    || rights["access_level"].as_u64().is_some_and(|level| level >= LEAST_WRITING_LEVEL))
            }
        }
    }

    fn kind(&self) -> ForgeType {
        self.api.site.kind
    }

    fn requests(&self) -> &'static str {
        if self.kind() == ForgeType::GitLab { "merge_requests" } else { "pulls" }
    }

    fn comments_of(&self, number: u64) -> Url {
        match self.kind() {
            ForgeType::GitLab => self.site().in_repository(&["merge_requests", &number.to_string(), "notes"]),
            _ => self.site().in_repository(&["issues", &number.to_string(), "comments"]),
        }
    }
}
