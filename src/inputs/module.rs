//! Finds a module in an artifact, and the files that it depends on.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use super::file_facts::is_configuration;
use super::index::{Entry, Index};
use crate::digest::Fingerprint;
use crate::protocol::MAIN_TEMPLATE;

/// Linux's limit, which ends a loop of links.
const MOST_LINKS: usize = 40;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum PathError {
    #[error("leaves the repository")]
    Outside,
    #[error("does not exist, or is ignored by the source")]
    Missing,
    #[error("is not a folder")]
    NotFolder,
    #[error("is not a file")]
    NotFile,
    #[error("has no configuration files (*.tf, *.tofu, *.tf.json)")]
    NoConfiguration,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Module {
    /// Its real folder, relative to the artifact's root.
    pub folder: String,
    pub files_digest: String,
    /// The file in which it declares a backend, or that is a committed state.
    pub own_state: Option<String>,
}

impl Module {
    /// With `reaches_outside`, or on any doubt of its own, the whole artifact counts.
    pub fn find(index: &Index, path: &str, reaches_outside: bool) -> Result<Self, PathError> {
        let folder = resolve(index, Path::new(path.trim_start_matches('/')))?;
        if !matches!(index.get(&folder), Some(Entry::Folder)) {
            return Err(PathError::NotFolder);
        }
        let files: Vec<(&str, &Entry)> = (index.under(&folder))
            .filter(|(path, _)| path.parent() == Some(&folder))
            .filter_map(|(path, entry)| match entry {
                Entry::Link(_) => Some((path.file_name()?.to_str()?, index.get(&resolve(index, path).ok()?)?)),
                _ => Some((path.file_name()?.to_str()?, entry)),
            })
            .filter(|(_, entry)| matches!(entry, Entry::File { .. }))
            .collect();
        // With furrow's override file alone in it, the folder would plan to destroy everything.
        if !files.iter().any(|(name, _)| is_configuration(name) || *name == MAIN_TEMPLATE) {
            return Err(PathError::NoConfiguration);
        }
        let own_state = files.iter().find(|(name, entry)| {
            *name == "terraform.tfstate" || matches!(entry, Entry::File { facts, .. } if facts.declares_backend)
        });
        let reached = if reaches_outside { None } else { reached_folders(index, &folder) };
        Ok(Self {
            files_digest: digest_folders(index, &folder, &reached.unwrap_or_else(|| [PathBuf::new()].into())),
            own_state: own_state.map(|(name, _)| (*name).to_owned()),
            folder: folder.to_string_lossy().into_owned(),
        })
    }

    /// Makes a file elsewhere in the artifact count too, and returns its real path.
    pub fn add_file(&mut self, index: &Index, path: &str) -> Result<String, PathError> {
        let file = resolve(index, Path::new(path.trim_start_matches('/')))?;
        let Some(Entry::File { facts, .. }) = index.get(&file) else { return Err(PathError::NotFile) };
        let reached = if facts.reaches_outside { PathBuf::new() } else { file.clone() };
        let added = digest_folders(index, &file, &[reached].into());
        self.files_digest = Fingerprint::default().add(&self.files_digest).add(added).finish();
        Ok(file.to_string_lossy().into_owned())
    }
}

/// The module's folder and those of the local modules that it reaches, or `None` when in doubt.
fn reached_folders(index: &Index, start: &Path) -> Option<BTreeSet<PathBuf>> {
    let (mut reached, mut unread) = (BTreeSet::from([start.to_owned()]), vec![start.to_owned()]);
    while let Some(folder) = unread.pop() {
        for (path, entry) in index.under(&folder) {
            match entry {
                Entry::Folder => {}
                Entry::Link(_) if resolve(index, path).ok()?.starts_with(&folder) => {}
                Entry::Link(_) => return None,
                Entry::File { facts, .. } if facts.reaches_outside => return None,
                Entry::File { facts, .. } => {
                    for source in &facts.local_modules {
                        let called = path.parent()?.join(source);
                        // Reached through a link, the module would move with that link.
                        let called = walk(index, &called, &mut 0).ok()?;
                        if reached.insert(called.clone()) {
                            unread.push(called);
                        }
                    }
                }
            }
        }
    }
    Some(reached)
}

fn digest_folders(index: &Index, start: &Path, folders: &BTreeSet<PathBuf>) -> String {
    let mut digest = Fingerprint::default();
    digest.add(start.as_os_str().as_encoded_bytes());
    for (path, entry) in folders.iter().flat_map(|folder| index.under(folder)) {
        let (kind, content) = match entry {
            Entry::Folder => continue,
            Entry::Link(target) => ("link", target.as_os_str().as_encoded_bytes()),
            Entry::File { executable, facts } => match &facts.digest {
                Some(content) => (if *executable { "program" } else { "file" }, content.as_bytes()),
                None => continue,
            },
        };
        digest.add(path.as_os_str().as_encoded_bytes()).add(kind).add(content);
    }
    digest.finish()
}

fn resolve(index: &Index, path: &Path) -> Result<PathBuf, PathError> {
    let mut links_left = MOST_LINKS;
    walk(index, path, &mut links_left)
}

/// Follows `path` from the root, as the kernel would, through at most `links_left` links.
fn walk(index: &Index, path: &Path, links_left: &mut usize) -> Result<PathBuf, PathError> {
    let mut at = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if at.pop() => {}
            Component::Normal(name) => match index.get(&at.join(name)) {
                Some(Entry::Link(target)) => {
                    *links_left = links_left.checked_sub(1).ok_or(PathError::Missing)?;
                    at = walk(index, &at.join(target), links_left)?;
                }
                _ => at.push(name),
            },
            _ => return Err(PathError::Outside),
        }
    }
    index.get(&at).map(|_| at).ok_or(PathError::Missing)
}
