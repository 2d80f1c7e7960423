//! Requests to a forge's API. Each goes to the site's own host, and errors quote no reply.

use std::sync::Arc;

use jiff::Timestamp;
use reqwest::header::{ACCEPT, AUTHORIZATION, ETAG, HeaderMap, IF_NONE_MATCH, LINK};
use reqwest::{Method, StatusCode};
use serde_json::Value;
use url::Url;

use super::limits::{Gate, wait_asked};
use super::site::Site;
use crate::api::ForgeType;
use crate::conditions::Problem;
use crate::notify::outbound::{self as guarded, Outbound};
use crate::outbound;

const FAILED: &str = "ForgeRequestFailed";
pub const AUTHENTICATION_FAILED: &str = "AuthenticationFailed";
const LARGEST_REPLY: usize = 32 << 20;
const MOST_PAGES: usize = 200;

pub struct Connection {
    pub site: Site,
    pub outbound: Arc<Outbound>,
    pub token: String,
    /// The name of the Secret that it is from.
    pub secret: String,
    /// A digest of the host and the token.
    pub login: String,
    pub gate: Arc<Gate>,
}

pub struct Reply {
    pub status: StatusCode,
    headers: HeaderMap,
    body: Vec<u8>,
}

/// A list as it was last read. The forge need not send a page again that has not changed.
pub struct Pages<T> {
    login: String,
    pages: Vec<Page<T>>,
}

#[derive(Clone)]
struct Page<T> {
    url: Url,
    etag: Option<String>,
    items: Vec<T>,
    next: Option<Url>,
}

impl<T> Default for Pages<T> {
    fn default() -> Self {
        Self { login: String::new(), pages: Vec::new() }
    }
}

impl Connection {
    pub async fn get(&self, url: Url) -> Result<Reply, Problem> {
        self.send(Method::GET, url, None, None).await
    }

    pub async fn write(&self, method: Method, url: Url, body: &Value) -> Result<Reply, Problem> {
        if self.site.kind == ForgeType::GitHub {
            self.gate.check()?;
            self.gate.space_write().await;
        }
        self.send(method, url, Some(body), None).await
    }

    /// What `read` makes of every item on every page, or an error: never a part.
    pub async fn list<T: Clone>(
        &self,
        mut url: Url,
        known: &mut Pages<T>,
        attempt: &str,
        read: impl Fn(&Value) -> Option<T>,
    ) -> Result<Vec<T>, Problem> {
        let (parameter, size) = if self.site.kind == ForgeType::Gitea { ("limit", 50) } else { ("per_page", 100) };
        url.query_pairs_mut().append_pair(parameter, &size.to_string());
        let (mut pages, mut next) = (Vec::<Page<T>>::new(), Some(url));
        while let Some(url) = next {
            if pages.len() == MOST_PAGES {
                return Err(Problem::retry(FAILED, format!("can't {attempt}: there are over {MOST_PAGES} pages")));
            }
            let former = known.pages.get(pages.len()).filter(|page| page.url == url && known.login == self.login);
            let reply = self.send(Method::GET, url.clone(), None, former.and_then(|it| it.etag.as_deref())).await?;
            let page = match former.filter(|_| reply.status == StatusCode::NOT_MODIFIED) {
                Some(page) => page.clone(),
                None => {
                    let Value::Array(items) = reply.json(attempt)? else { return Err(foreign(attempt)) };
                    let next = next_page(&url, &reply.headers);
                    // A full last page can gain a successor and keep its tag.
                    let etag = header(&reply.headers, ETAG.as_str()).filter(|_| next.is_some() || items.len() < size);
                    Page { etag: etag.map(str::to_owned), items: items.iter().filter_map(&read).collect(), url, next }
                }
            };
            next = page.next.clone();
            pages.push(page);
        }
        let items = pages.iter().flat_map(|page| page.items.clone()).collect();
        *known = Pages { login: self.login.clone(), pages };
        Ok(items)
    }

    async fn send(&self, method: Method, url: Url, body: Option<&Value>, etag: Option<&str>) -> Result<Reply, Problem> {
        self.gate.check()?;
        let client = self.outbound.client_for(&url).await.map_err(|failure| failure.problem)?;
        let request = client.request(method, url);
        let mut request = match self.site.kind {
            ForgeType::GitHub => request.bearer_auth(&self.token).header(ACCEPT, "application/vnd.github+json"),
            ForgeType::GitLab => request.header("private-token", &self.token),
            ForgeType::Gitea => request.header(AUTHORIZATION, format!("token {}", self.token)),
        };
        if let Some(etag) = etag {
            request = request.header(IF_NONE_MATCH, etag);
        }
        if let Some(body) = body {
            request = request.json(body);
        }
        let mut response = request.send().await.map_err(unreached)?;
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(unreached)? {
            body.extend(chunk);
            if body.len() > LARGEST_REPLY {
                return Err(Problem::retry(FAILED, format!("the forge's reply is over {} MiB", LARGEST_REPLY >> 20)));
            }
        }
        let (status, headers) = (response.status(), std::mem::take(response.headers_mut()));
        if let Some(wait) = wait_asked(status.as_u16(), &headers, &body, Timestamp::now()) {
            self.gate.shut_for(wait);
            if matches!(status.as_u16(), 403 | 429) {
                return Err(self.gate.problem());
            }
        }
        if status == StatusCode::UNAUTHORIZED {
            let message =
                format!("the forge answered {status}: the token in Secret {:?} is wrong or has expired", self.secret);
            return Err(Problem::retry(AUTHENTICATION_FAILED, message));
        }
        Ok(Reply { status, headers, body })
    }
}

impl Reply {
    pub fn check(&self, attempt: &str) -> Result<(), Problem> {
        let advice = match self.status.as_u16() {
            200..300 => return Ok(()),
            300..400 => ", and redirects are not followed: if the repository has moved, give its new place",
            403 => ": the token may lack a scope, or its account a right",
            404 => ": check apiURL with its base path, the repository, and that the token may see it",
            _ => "",
        };
        Err(Problem::retry(FAILED, format!("can't {attempt}: the forge answered {}{advice}", self.status)))
    }

    pub fn json(&self, attempt: &str) -> Result<Value, Problem> {
        self.check(attempt)?;
        serde_json::from_slice(&self.body).map_err(|_| foreign(attempt))
    }

    pub fn says(&self, words: &str) -> bool {
        String::from_utf8_lossy(&self.body).contains(words)
    }
}

pub fn foreign(attempt: &str) -> Problem {
    Problem::retry(
        FAILED,
        format!("can't {attempt}: the reply is not that of this forge's API: check `forge` and apiURL"),
    )
}

fn unreached(error: reqwest::Error) -> Problem {
    match guarded::refusal(&error) {
        Some(refusal) => refusal.problem,
        None => Problem::retry(FAILED, format!("can't reach the forge: {}", outbound::describe(error))),
    }
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok().filter(|value| !value.is_empty())
}

/// Of a link, only the query is taken. A forge may know itself by another name, and the token goes to no other.
fn next_page(current: &Url, headers: &HeaderMap) -> Option<Url> {
    let mut next = current.clone();
    let mut links = headers.get_all(LINK).iter().filter_map(|value| value.to_str().ok()).flat_map(|it| it.split('<'));
    let linked = links.find_map(|link| link.split_once('>').filter(|(_, about)| about.contains("rel=\"next\"")));
    match (header(headers, "x-next-page"), linked) {
        (Some(page), _) => {
            let others = current.query_pairs().filter(|(name, _)| name != "page");
            next.query_pairs_mut().clear().extend_pairs(others).append_pair("page", page);
        }
        (None, Some((link, _))) => next.set_query(link.split_once('?').map(|(_, query)| query)),
        (None, None) => return None,
    }
    Some(next)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_next_page_is_on_the_same_host_and_path() {
        let next = |name: &'static str, value: &str| {
            let headers = HeaderMap::from_iter([(name.parse().unwrap(), value.parse().unwrap())]);
            next_page(&"https://git.test/list?page=2&limit=9".parse().unwrap(), &headers).map(String::from)
        };
        let links = r#"<https://a.test/x?page=1>; rel="prev",<https://b.test/y?limit=9&page=3>; rel="next""#;
        assert_eq!(next("link", links).unwrap(), "https://git.test/list?limit=9&page=3");
        assert_eq!(next("x-next-page", "3").unwrap(), "https://git.test/list?limit=9&page=3");
        assert_eq!([next("x-next-page", ""), next("link", r#"<https://a.test/x?page=1>; rel="first""#)], [None, None]);
    }
}
