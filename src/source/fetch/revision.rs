//! A revision given as one text, such as Argo CD's `targetRevision`. Only the server can say which kind it is.

use git2::{Oid, Repository};
use serde::{Deserialize, Serialize};

use super::checkout::{Checkout, wherever};
use super::session::{Listed, Session, Wanted};
use crate::api::GitReference;
use crate::conditions::Problem;
use crate::source::target::{self, BRANCHES, PEELED, TAGS};
use crate::source::versions::{Range, Version};

const HEAD: &str = "HEAD";
const FULL_ID: usize = 40;
const SHORTEST_ID: usize = 7;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Revision {
    pub name: String,
    /// What comes before the version in the tags that a range chooses from.
    pub tag_prefix: String,
}

#[derive(Debug, PartialEq)]
enum Meaning {
    /// The full name of a listed reference.
    Reference(String),
    /// The same, of the highest tag in a range.
    Highest(String),
    /// An id, or its beginning.
    Commit(String),
}

impl Revision {
    /// Gives `None` if it is still at the `stored` commit.
    pub(super) fn checkout(&self, session: &Session, stored: Option<&str>) -> Result<Option<Checkout>, Problem> {
        let mut id = String::new();
        let repository = session.fetch(|listed, _| {
            let wanted;
            (id, wanted) = match self.meaning(listed)? {
                Meaning::Commit(id) => (id.clone(), wherever(&id, listed)),
                Meaning::Reference(name) | Meaning::Highest(name) => {
                    let commit = listed.get(&format!("{name}{PEELED}")).unwrap_or(&listed[&name]);
                    (commit.to_string(), Wanted::Tips(vec![name]))
                }
            };
            Ok(stored.is_none_or(|stored| !stored.starts_with(&id)).then_some(wanted))
        })?;
        let Some(repository) = repository else { return Ok(None) };
        let commit = self.find(session, &repository, &id)?;
        Ok(Some(Checkout { repository, tag: None, tip: commit, commit, revision: target::revision(None, commit) }))
    }

    /// Downloads nothing, except to complete an id.
    pub(super) fn reference(&self, session: &Session) -> Result<GitReference, Problem> {
        let mut reference = GitReference::default();
        let repository = session.fetch(|listed, _| {
            reference = self.as_reference(self.meaning(listed)?, session.head.borrow().clone());
            Ok(reference.commit.as_ref().filter(|id| id.len() < FULL_ID).map(|id| wherever(id, listed)))
        })?;
        if let (Some(repository), Some(id)) = (repository, &mut reference.commit) {
            *id = self.find(session, &repository, id)?.to_string();
        }
        Ok(reference)
    }

    fn meaning(&self, listed: &Listed) -> Result<Meaning, String> {
        let name = if self.name.is_empty() { HEAD } else { &self.name };
        let is_id = (SHORTEST_ID..=FULL_ID).contains(&name.len()) && name.bytes().all(|byte| byte.is_ascii_hexdigit());
        let commit = is_id.then(|| Meaning::Commit(name.to_ascii_lowercase()));
        let spellings = [name.to_owned(), format!("{BRANCHES}{name}"), format!("{TAGS}{name}")];
        let reference = spellings.into_iter().find(|full| listed.contains_key(full)).map(Meaning::Reference);
        let meaning = match is_id && name.len() == FULL_ID {
            true => commit,
            false => self.highest(listed).map(Meaning::Highest).or(reference).or(commit),
        };
        meaning.ok_or_else(|| format!("{name:?} is no branch, tag or commit, nor a range that a tag is in"))
    }

    fn highest(&self, listed: &Listed) -> Option<String> {
        let range = Range::parse(&self.name).filter(|_| Version::lenient(&self.name).is_none())?;
        let version = |name: &str| Version::lenient(name.strip_prefix(TAGS)?.strip_prefix(&self.tag_prefix)?);
        let tags = listed.keys().filter_map(|name| Some((version(name)?, name)));
        tags.filter(|(version, _)| range.contains(version)).max().map(|(_, name)| name.clone())
    }

    /// `head` is the reference that `HEAD` stands for.
    fn as_reference(&self, meaning: Meaning, head: Option<String>) -> GitReference {
        let none = GitReference::default();
        let is_strict = |tag: &str| Version::of_tag(&tag[TAGS.len()..]).is_some();
        let name = match meaning {
            Meaning::Commit(id) => return GitReference { commit: Some(id), ..none },
            // `ref.semver` knows no prefix, and no version of fewer than three numbers.
            Meaning::Highest(tag) if self.tag_prefix.is_empty() && is_strict(&tag) => {
                return GitReference { semver: Some(self.name.clone()), ..none };
            }
            Meaning::Reference(name) if name == HEAD => head.unwrap_or(name),
            Meaning::Reference(name) | Meaning::Highest(name) => name,
        };
        let under = |prefix| name.strip_prefix(prefix).map(str::to_owned);
        let (branch, tag) = (under(BRANCHES), under(TAGS));
        GitReference { name: (branch.is_none() && tag.is_none()).then_some(name), branch, tag, ..none }
    }

    fn find(&self, session: &Session, repository: &Repository, id: &str) -> Result<Oid, Problem> {
        let commit = repository.find_object_by_prefix(id, None).and_then(|object| object.peel_to_commit());
        let fault = || format!("{:?} names no single commit of any branch or tag", self.name);
        commit.map(|commit| commit.id()).map_err(|_| session.problem(&fault()))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_revision_is_read_in_argos_order() {
        let id = "a".repeat(40);
        let branches = ["main", "1.x", "9.x", "1.2", "abcdef0", &id].map(|name| format!("{BRANCHES}{name}"));
        let tags = ["v1.2.0", "v1.3.0", "v2.1", "app/v1.9.0"].map(|name| format!("{TAGS}{name}"));
        let names = branches.into_iter().chain(tags).chain([HEAD.into(), "refs/pull/1/head".into()]);
        let listed: Listed = names.map(|name| (name, Oid::from_str(&id).unwrap())).collect();
        let read = |name: &str, prefix: &str| {
            let revision = Revision { name: name.into(), tag_prefix: prefix.into() };
            let meaning = revision.meaning(&listed).ok()?;
            Some(json!(revision.as_reference(meaning, Some("refs/heads/main".into()))))
        };
        for (name, expected) in [
            (&*id, json!({"commit": id})),
            ("", json!({"branch": "main"})),
            ("HEAD", json!({"branch": "main"})),
            ("1.x", json!({"semver": "1.x"})),
            ("2.x", json!({"tag": "v2.1"})),
            ("9.x", json!({"branch": "9.x"})),
            ("1.2", json!({"branch": "1.2"})),
            ("v1.2.0", json!({"tag": "v1.2.0"})),
            ("refs/heads/main", json!({"branch": "main"})),
            ("refs/pull/1/head", json!({"name": "refs/pull/1/head"})),
            ("abcdef0", json!({"branch": "abcdef0"})),
            ("ABCDEF1", json!({"commit": "abcdef1"})),
        ] {
            assert_eq!(read(name, ""), Some(expected), "{name}");
        }
        assert_eq!(read("1.*", "app/"), Some(json!({"tag": "app/v1.9.0"})));
        for name in ["1.2.0", "abcdef", ">=3", "nowhere"] {
            assert_eq!(read(name, ""), None, "{name}");
        }
    }
}
