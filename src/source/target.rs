//! What `spec.ref` asks for.

use git2::Oid;
use serde::{Deserialize, Serialize};

use super::reasons::INVALID_SPEC;
use super::versions::Range;
use crate::api::GitReference;
use crate::conditions::Problem;

pub const BRANCHES: &str = "refs/heads/";
pub const TAGS: &str = "refs/tags/";
/// Ends the name under which a server lists the commit of an annotated tag.
pub const PEELED: &str = "^{}";
const DEFAULT_BRANCH: &str = "master";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Target {
    /// A full reference, and what a revision calls it.
    Reference {
        name: String,
        label: String,
    },
    Versions(String),
    Commit {
        id: String,
        branch: Option<String>,
    },
    /// A revision that was fetched before, under the name that it had then.
    Earlier(String),
}

impl Target {
    /// The order is that of Flux's code. Its API's comments put `semver` before `tag`.
    pub fn new(reference: Option<&GitReference>) -> Result<Self, Problem> {
        let GitReference { commit, name, tag, semver, branch } = reference.cloned().unwrap_or_default();
        let [commit, name, tag, semver, branch] =
            [commit, name, tag, semver, branch].map(|field| field.filter(|text| !text.is_empty()));
        let invalid = |message: String| Err(Problem::stall(INVALID_SPEC, message));
        let under = |prefix: &str, label: String| Ok(Self::Reference { name: format!("{prefix}{label}"), label });
        match (commit, name, tag, semver) {
            (Some(id), ..) if id.len() == 40 && id.bytes().all(|byte| byte.is_ascii_hexdigit()) => {
                Ok(Self::Commit { id, branch })
            }
            (Some(id), ..) => invalid(format!("spec.ref.commit: {id:?} is not a full commit id of 40 hex digits")),
            (_, Some(label), ..) if label.starts_with("refs/") || label == "HEAD" => {
                Ok(Self::Reference { name: label.trim_end_matches(PEELED).to_owned(), label })
            }
            (_, Some(name), ..) => {
                invalid(format!("spec.ref.name: {name:?} is not a full reference, such as refs/heads/main"))
            }
            (_, _, Some(tag), _) => under(TAGS, tag),
            (.., Some(range)) if Range::parse(&range).is_some() => Ok(Self::Versions(range)),
            (.., Some(range)) => {
                invalid(format!("spec.ref.semver: {range:?} is not a range of versions, such as \">=1.2.0 <2.0.0\""))
            }
            _ => under(BRANCHES, branch.unwrap_or_else(|| DEFAULT_BRANCH.to_owned())),
        }
    }

    pub fn is_tag(&self) -> bool {
        match self {
            Self::Reference { name, .. } => name.starts_with(TAGS),
            Self::Versions(_) => true,
            Self::Commit { .. } | Self::Earlier(_) => false,
        }
    }
}

pub fn revision(label: Option<&str>, commit: Oid) -> String {
    label.map_or_else(|| format!("sha1:{commit}"), |label| format!("{label}@sha1:{commit}"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_first_field_that_is_set_wins() {
        let id = "a".repeat(40);
        let reference = |name: &str, label: &str| Target::Reference { name: name.into(), label: label.into() };
        let mut fields = json!({"commit": id, "name": "refs/tags/n^{}", "tag": "t", "semver": "1.x", "branch": "b"});
        for (field, expected) in [
            ("commit", Target::Commit { id: id.clone(), branch: Some("b".into()) }),
            ("name", reference("refs/tags/n", "refs/tags/n^{}")),
            ("tag", reference("refs/tags/t", "t")),
            ("semver", Target::Versions("1.x".into())),
            ("branch", reference("refs/heads/b", "b")),
            ("branch", reference("refs/heads/master", "master")),
        ] {
            assert_eq!(Target::new(Some(&serde_json::from_value(fields.clone()).unwrap())), Ok(expected));
            fields[field] = "".into();
        }
    }
}
