//! What a hook says has changed, and whom that concerns. Pure.

use std::collections::BTreeSet;

use serde_json::Value;
use url::Url;

use crate::api::GitReference;

/// Of GitHub and Gitea, GitLab, and Bitbucket Cloud.
const URLS: [&str; 6] = [
    "/repository/clone_url",
    "/repository/ssh_url",
    "/repository/html_url",
    "/project/git_http_url",
    "/project/git_ssh_url",
    "/repository/links/html/href",
];
const MOST_NAMES: usize = 100;
const LONGEST_NAME: usize = 1024;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Push {
    places: BTreeSet<Place>,
    /// Full references. An event about a merge request or a comment has none.
    references: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    host: String,
    /// `None` for SSH, whose port a forge may not know.
    port: Option<u16>,
    path: String,
}

impl Place {
    fn of(text: &str) -> Option<Self> {
        let url = match text.split_once(':').filter(|_| !text.contains("://")) {
            Some((host, path)) => Url::parse(&format!("ssh://{host}/{path}")),
            None => Url::parse(text),
        };
        let url = url.ok().filter(|_| text.len() <= LONGEST_NAME)?;
        Some(Self {
            host: url.host_str()?.to_lowercase(),
            port: url.port_or_known_default().filter(|_| url.scheme() != "ssh"),
            path: url.path().to_lowercase().trim_matches('/').trim_end_matches(".git").to_owned(),
        })
    }

    fn is_on_server_of(&self, other: &Self) -> bool {
        self.host == other.host && self.port.zip(other.port).is_none_or(|(one, other)| one == other)
    }
}

impl Push {
    pub fn parse(payload: &[u8]) -> Option<Self> {
        let event = serde_json::from_slice::<Value>(payload).ok().filter(Value::is_object)?;
        let each = |pointer: &str| event.pointer(pointer).and_then(Value::as_array).into_iter().flatten();
        let urls = URLS.iter().filter_map(|pointer| event.pointer(pointer));
        let urls = urls.chain(each("/repository/links/clone").map(|link| &link["href"]));
        let of_bitbucket_server = each("/changes").map(|change| &change["ref"]["id"]);
        let of_bitbucket_cloud = each("/push/changes").filter_map(|change| {
            let folder = if change["new"]["type"] == "branch" { "heads" } else { "tags" };
            Some(format!("refs/{folder}/{}", change["new"]["name"].as_str()?))
        });
        let references = of_bitbucket_server.chain([&event["ref"]]).filter_map(Value::as_str).map(str::to_owned);
        let references = references.chain(of_bitbucket_cloud).filter(|name| name.len() <= LONGEST_NAME);
        Some(Self {
            places: urls.filter_map(Value::as_str).filter_map(Place::of).take(MOST_NAMES).collect(),
            references: references.take(MOST_NAMES).collect(),
        })
    }

    /// Those of `sources` whose `url` is this repository's. If none is, then those with its path on
    /// any server: a cluster often reaches a forge by another name than the one that it gives itself.
    pub fn pick<'a, T>(&self, sources: &'a [T], url: impl Fn(&T) -> &str) -> Vec<&'a T> {
        let matching = |is_strict: bool| -> Vec<&'a T> {
            let matches = |place: Place| {
                self.places.iter().any(|own| own.path == place.path && (!is_strict || own.is_on_server_of(&place)))
            };
            sources.iter().filter(|source| Place::of(url(source)).is_some_and(matches)).collect()
        };
        Some(matching(true)).filter(|found| !found.is_empty()).unwrap_or_else(|| matching(false))
    }

    /// Whether a source with this `spec.ref` may have something new.
    pub fn moves(&self, followed: &GitReference) -> bool {
        let given = |field: &Option<String>| field.clone().filter(|text| !text.is_empty());
        let has_tag = self.references.iter().any(|name| name.starts_with("refs/tags/"));
        match (given(&followed.name), given(&followed.tag).or(given(&followed.semver))) {
            (Some(name), _) if name.starts_with("refs/heads/") => self.references.contains(&name),
            (Some(_), _) => !self.references.is_empty(),
            (None, Some(_)) => has_tag,
            (None, None) => self
                .references
                .contains(&format!("refs/heads/{}", given(&followed.branch).as_deref().unwrap_or("master"))),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn push(event: Value) -> Push {
        Push::parse(event.to_string().as_bytes()).unwrap()
    }

    #[test]
    fn a_repository_is_found_however_its_url_is_written() {
        let push = push(json!({"repository": {"clone_url": "https://git.test/Team/infra.git"}}));
        let same = ["https://user:token@GIT.test:443/team/infra/", "ssh://git@git.test:2222/team/infra.git"];
        let others = ["https://git.test/team/infra-2", "https://mirror.test/team/infra", "nonsense"];
        assert_eq!(push.pick(&[&same[..], &others[..]].concat(), |url| url), [&same[0], &same[1]]);
        assert_eq!(push.pick(&others, |url| url), [&others[1]]);
    }

    #[test]
    fn only_what_follows_the_pushed_reference_moves() {
        let moves = |event: Value| {
            let followed = [json!({"branch": "main"}), json!({}), json!({"semver": "1.x"})];
            followed.map(|it| push(event.clone()).moves(&serde_json::from_value(it).unwrap()))
        };
        assert_eq!(moves(json!({"ref": "refs/heads/main"})), [true, false, false]);
        assert_eq!(moves(json!({"changes": [{"ref": {"id": "refs/heads/master"}}]})), [false, true, false]);
        assert_eq!(
            moves(json!({"push": {"changes": [{"new": {"type": "tag", "name": "1.0"}}]}})),
            [false, false, true]
        );
        assert_eq!(moves(json!({"action": "opened"})), [false; 3]);
    }
}
