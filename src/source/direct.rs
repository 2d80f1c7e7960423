//! Reads a repository that no GitRepository stands for.

use std::fs::File;
use std::path::Path;
use std::time::Duration;

use serde::de::DeserializeOwned;

use super::address::Address;
use super::child::{Children, Job, no_room};
use super::contents::Contents;
use super::fetch::{Errand, Revision};
use super::github_app::Tokens;
use super::lending::Keyring;
use crate::api::GitReference;
use crate::conditions::Problem;

const TIMEOUT: Duration = Duration::from_secs(90);

pub struct Git {
    children: Children,
    tokens: Tokens,
}

pub struct Remote<'a> {
    pub url: &'a str,
    pub keyring: &'a Keyring,
    /// Whose share of the fetches at once it takes.
    pub namespace: &'a str,
}

pub struct Tree {
    pub commit: String,
    /// A plain tar file of every entry, with no name on disk. Its links may lead anywhere.
    pub tar: File,
}

impl Git {
    pub fn new(work_dir: &Path, largest_size: u64) -> Self {
        Self { children: Children::new(work_dir, largest_size), tokens: Tokens::default() }
    }

    /// Gives `None` if the revision is still at the `known` commit.
    pub async fn tree(
        &self,
        remote: &Remote<'_>,
        revision: Revision,
        known: Option<&str>,
    ) -> Result<Option<Tree>, Problem> {
        let folder = self.children.scratch().map_err(no_room)?;
        let output = folder.path().join("tree.tar");
        let tar = File::create_new(&output).map_err(no_room)?;
        let commit: Option<String> = self.run(remote, Errand::Tree { revision, output }, known).await?;
        Ok(commit.map(|commit| Tree { commit, tar }))
    }

    /// The `spec.ref` that means the same as the revision.
    pub async fn reference(&self, remote: &Remote<'_>, revision: Revision) -> Result<GitReference, Problem> {
        self.run(remote, Errand::Reference(revision), None).await
    }

    async fn run<T: DeserializeOwned>(
        &self,
        remote: &Remote<'_>,
        errand: Errand,
        known: Option<&str>,
    ) -> Result<T, Problem> {
        let reword = |problem| remote.keyring.reword(problem);
        let address = Address::parse(remote.url).map_err(reword)?;
        let (credentials, app) = remote.keyring.open(&address, &self.tokens, TIMEOUT).await.map_err(reword)?;
        let _slot = self.children.slot(remote.namespace, &address).await;
        let job = Job {
            address: &address,
            credentials,
            errand,
            contents: Contents::default(),
            verification: None,
            stored_revision: known.map(str::to_owned),
            timeout: TIMEOUT,
        };
        let answer = self.children.run(job).await;
        self.tokens.review(app, &answer);
        answer.map_err(reword)
    }
}
