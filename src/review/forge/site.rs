//! Where a repository's API is. Pure.

use url::Url;

use crate::api::ForgeType;
use crate::conditions::Problem;
use crate::outbound;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Site {
    pub kind: ForgeType,
    pub api: Url,
    /// Such as `team/infra`.
    pub repository: String,
}

impl Site {
    /// What is not given follows from `source`, the GitRepository's URL.
    pub fn new(kind: ForgeType, api: Option<&str>, repository: Option<&str>, source: &str) -> Result<Self, Problem> {
        let invalid = |message: &str| Problem::stall("InvalidSpec", message);
        let source = Url::parse(source).map_err(|_| invalid("the GitRepository's spec.url is not a URL"))?;
        let mut path: Vec<&str> = plain_path(source.path()).split('/').collect();
        // Only GitLab nests groups, so elsewhere the rest is the folder that the forge is served from.
        let depth = if kind == ForgeType::GitLab { 0 } else { path.len().saturating_sub(2) };
        let folder: String = path.drain(..depth).map(|name| format!("/{name}")).collect();

        let api = api.map_or_else(|| default_api(kind, &source, &folder), str::to_owned);
        let api = outbound::parse(&api).map_err(|_| invalid("apiURL is not an http or https URL"))?;
        if !api.username().is_empty() || api.password().is_some() || api.query().is_some() {
            return Err(invalid("apiURL can't have a user, a password or a query: put the token in the Secret"));
        }
        let path = path.join("/");
        let served_from = api.path().trim_matches('/').strip_suffix("api/v4").unwrap_or_default();
        let repository = repository.map_or(path.strip_prefix(served_from).unwrap_or(&path), plain_path);
        let names: Vec<&str> = repository.split('/').collect();
        let is_odd = names.iter().any(|name| ["", ".", ".."].contains(name));
        if is_odd || (kind != ForgeType::GitLab && names.len() != 2) {
            return Err(invalid(&format!(
                "the repository {repository:?} is not of the form OWNER/NAME: set spec.repository"
            )));
        }
        Ok(Self { kind, repository: repository.to_owned(), api })
    }

    /// Each of `path` is one segment, whatever is in it.
    pub fn url(&self, path: &[&str]) -> Url {
        let mut url = self.api.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(path);
        }
        url
    }

    pub fn in_repository(&self, path: &[&str]) -> Url {
        let start: Vec<&str> = match self.kind {
            ForgeType::GitLab => vec!["projects", &self.repository],
            ForgeType::GitHub | ForgeType::Gitea => ["repos"].into_iter().chain(self.repository.split('/')).collect(),
        };
        self.url(&[&start[..], path].concat())
    }

    /// Where the repository keeps a request's last commit, a fork's too.
    pub fn reference_of(&self, number: u64) -> String {
        let folder = if self.kind == ForgeType::GitLab { "merge-requests" } else { "pull" };
        format!("refs/{folder}/{number}/head")
    }

    /// In bytes, which are never fewer than the characters that forges count.
    pub fn longest_comment(&self) -> usize {
        if self.kind == ForgeType::GitLab { 1_000_000 } else { 65_536 }
    }
}

fn plain_path(path: &str) -> &str {
    path.trim_matches('/').trim_end_matches(".git")
}

fn default_api(kind: ForgeType, source: &Url, folder: &str) -> String {
    let host = source.host_str().unwrap_or_default().to_lowercase();
    let origin = match source.scheme() {
        "ssh" => format!("https://{host}"),
        _ => source.origin().ascii_serialization(),
    };
    match kind {
        ForgeType::GitHub if host == "github.com" || host == "ssh.github.com" => "https://api.github.com".into(),
        ForgeType::GitHub => format!("{origin}/api/v3"),
        ForgeType::GitLab => format!("{origin}/api/v4"),
        ForgeType::Gitea => format!("{origin}{folder}/api/v1"),
    }
}

#[cfg(test)]
mod tests {
    use super::ForgeType::{GitHub, GitLab, Gitea};
    use super::*;

    #[test]
    fn the_api_and_the_repository_follow_from_the_source() {
        for (kind, api, source, expected) in [
            (GitHub, None, "ssh://git@github.com/a/b.git", "https://api.github.com/repos/a/b/x%2Fy"),
            (GitHub, None, "https://me:token@git.test/a/b/", "https://git.test/api/v3/repos/a/b/x%2Fy"),
            (Gitea, None, "http://git.test:3000/git/a/b.git", "http://git.test:3000/git/api/v1/repos/a/b/x%2Fy"),
            (GitLab, None, "ssh://git@git.test:2222/a/b/c", "https://git.test/api/v4/projects/a%2Fb%2Fc/x%2Fy"),
            (GitLab, Some("https://h/lab/api/v4/"), "https://h/lab/a/b", "https://h/lab/api/v4/projects/a%2Fb/x%2Fy"),
        ] {
            assert_eq!(Site::new(kind, api, None, source).unwrap().in_repository(&["x/y"]).as_str(), expected);
        }
    }

    #[test]
    fn what_would_lead_a_request_elsewhere_is_refused() {
        let source = "https://git.test/a/b";
        for repository in ["a", "a/b/c", "../user", "a//b", ""] {
            assert!(Site::new(Gitea, None, Some(repository), source).unwrap_err().message.contains("OWNER/NAME"));
        }
        for api in ["ftp://git.test", "https://me:secret@git.test", "https://git.test?token=secret"] {
            let message = Site::new(Gitea, Some(api), None, source).unwrap_err().message;
            assert!(message.contains("apiURL") && !message.contains("secret"), "{message}");
        }
    }
}
