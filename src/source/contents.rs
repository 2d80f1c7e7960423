//! What a spec says that an artifact holds, besides or instead of its commit's whole tree.

use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::reasons::{ILLEGAL_PATH, INVALID_SPEC};
use crate::api::{Artifact, GitRepositorySpec};
use crate::conditions::Problem;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Contents {
    pub ignore: Option<String>,
    /// The only folders to pack, if there are any.
    pub sparse: Vec<PathBuf>,
    pub submodules: bool,
    pub includes: Vec<Include>,
}

/// The artifact of a GitRepository that `spec.include` names.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Included {
    pub artifact: Artifact,
    pub file: PathBuf,
    /// The file's, which is not the artifact's if it is a copy from another shard.
    pub digest: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Include {
    pub repository: String,
    pub source: Included,
    pub from: PathBuf,
    pub to: PathBuf,
}

impl Contents {
    /// `included` has an entry for each of `spec.include`.
    pub fn new(spec: &GitRepositorySpec, included: &[Included]) -> Result<Self, Problem> {
        let includes = spec.include.iter().zip(included).map(|(include, source)| {
            let repository = include.repository.name.clone();
            let to = include.to_path.as_deref().filter(|path| !path.is_empty()).unwrap_or(&repository);
            Ok(Include {
                from: inside(include.from_path.as_deref().unwrap_or_default(), "include.fromPath", ILLEGAL_PATH)?,
                to: inside(to, "include.toPath", ILLEGAL_PATH)?,
                source: source.clone(),
                repository,
            })
        });
        let sparse = spec.sparse_checkout.iter().map(|path| inside(path, "sparseCheckout", INVALID_SPEC));
        Ok(Self {
            ignore: spec.ignore.clone(),
            sparse: sparse.collect::<Result<_, _>>()?,
            submodules: spec.recurse_submodules,
            includes: includes.collect::<Result<_, Problem>>()?,
        })
    }

    /// Whether the sparse checkout takes in `path`, or something under it.
    pub fn reaches(&self, path: &Path) -> bool {
        self.sparse.is_empty() || self.sparse.iter().any(|folder| path.starts_with(folder) || folder.starts_with(path))
    }
}

/// `./a/`, `/a` and `a` are the same path, and the root is the empty one.
fn inside(text: &str, field: &str, reason: &str) -> Result<PathBuf, Problem> {
    let refuse = |why| Err(Problem::stall(reason, format!("spec.{field}: {text:?} {why}")));
    let mut path = PathBuf::new();
    for step in Path::new(text).components() {
        match step {
            Component::Normal(name) if name.eq_ignore_ascii_case(".git") || text.contains('\0') => {
                return refuse("is a path that no artifact can hold");
            }
            Component::Normal(name) => path.push(name),
            Component::ParentDir if !path.pop() => return refuse("leads out of the repository"),
            _ => {}
        }
    }
    Ok(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_tidied_and_stays_inside() {
        for text in ["a", "./a/", "/a", "b/../a"] {
            assert_eq!(inside(text, "", ""), Ok("a".into()), "{text}");
        }
        assert_eq!(inside("./", "", ""), Ok(PathBuf::new()));
        for text in ["..", "a/../../a", "/../a", "a/.git", "a\0"] {
            assert!(inside(text, "", "").is_err(), "{text}");
        }
    }
}
