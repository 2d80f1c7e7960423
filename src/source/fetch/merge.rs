//! Merges a request's commit into its branch, as the forge would, and packs the branch before and after.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;

use git2::{Oid, Repository, Signature};
use serde::{Deserialize, Serialize};

use super::checkout::Checkout;
use super::session::{Listed, Session, Wanted};
use super::{Built, Fetched, Request, cannot_pack, submodules, write};
use crate::conditions::Problem;
use crate::source::target::{self, BRANCHES};

#[derive(Clone, Serialize, Deserialize)]
pub struct Proposal {
    pub branch: String,
    /// The full reference under which the forge keeps the request.
    pub reference: String,
    /// What that must point at: no other commit has been judged fit to run.
    pub commit: String,
}

#[derive(Serialize, Deserialize)]
pub enum Merged<T> {
    Clean(T),
    /// With the paths that conflict.
    Conflict(BTreeSet<String>),
}

pub struct Sides {
    before: Fetched,
    merge: Oid,
    merged_submodules: HashMap<PathBuf, Oid>,
}

impl Proposal {
    pub fn fetch(&self, request: &Request, session: &Session) -> Result<Merged<Sides>, Problem> {
        let (mut tips, names) = (None, [format!("{BRANCHES}{}", self.branch), self.reference.clone()]);
        let repository = session.fetch(|listed, _| {
            tips = Some(self.tips(listed, &names)?);
            // The merge base may be any distance back.
            Ok(Some(Wanted::History(names.to_vec())))
        })?;
        let (repository, (base, head)) = repository.zip(tips).ok_or_else(|| session.problem("nothing was fetched"))?;
        if let Some(verification) = &request.verification {
            for commit in [base, head] {
                verification.check(&repository, None, commit, commit, &target::revision(None, commit))?;
            }
        }
        let merge = match merge(&repository, base, head).map_err(|error| session.problem(error.message()))? {
            Merged::Clean(merge) => merge,
            Merged::Conflict(paths) => return Ok(Merged::Conflict(paths)),
        };
        let submodules_of = |commit| match request.contents.submodules {
            true => submodules::fetch(request, session, &repository, commit),
            false => Ok(HashMap::new()),
        };
        let (submodules, merged_submodules) = (submodules_of(base)?, submodules_of(merge)?);
        let revision = target::revision(Some(&self.branch), base);
        let checkout = Checkout { repository, tag: None, tip: base, commit: base, revision };
        Ok(Merged::Clean(Sides { before: Fetched { checkout, verified: None, submodules }, merge, merged_submodules }))
    }

    pub fn pack(
        &self,
        merged: Merged<Sides>,
        request: &Request,
        outputs: &[PathBuf; 2],
    ) -> Result<Merged<[Built; 2]>, Problem> {
        let Sides { before: mut side, merge, merged_submodules } = match merged {
            Merged::Clean(sides) => sides,
            Merged::Conflict(paths) => return Ok(Merged::Conflict(paths)),
        };
        let before = write(&side, request, &outputs[0]).map_err(|error| cannot_pack(&side.checkout, error))?;
        (side.checkout.commit, side.submodules) = (merge, merged_submodules);
        side.checkout.revision = format!("{}@sha1:{}", self.reference, self.commit);
        let after = write(&side, request, &outputs[1]).map_err(|error| cannot_pack(&side.checkout, error))?;
        Ok(Merged::Clean([before, after]))
    }

    fn tips(&self, listed: &Listed, [branch, reference]: &[String; 2]) -> Result<(Oid, Oid), String> {
        let tip = |name: &str| listed.get(name).copied().ok_or_else(|| format!("couldn't find remote ref {name}"));
        match (tip(branch)?, tip(reference)?) {
            (base, head) if head.to_string() == self.commit => Ok((base, head)),
            (_, head) => Err(format!("{reference} is at {head}, and the forge's API says {}", self.commit)),
        }
    }
}

fn merge(repository: &Repository, base: Oid, head: Oid) -> Result<Merged<Oid>, git2::Error> {
    let mut index = repository.merge_commits(&repository.find_commit(base)?, &repository.find_commit(head)?, None)?;
    if index.has_conflicts() {
        let entries = index.conflicts()?.flatten().filter_map(|it| it.our.or(it.their).or(it.ancestor));
        return Ok(Merged::Conflict(entries.map(|entry| String::from_utf8_lossy(&entry.path).into_owned()).collect()));
    }
    let tree = repository.find_tree(index.write_tree_to(repository)?)?;
    let nobody = Signature::now("furrow", "furrow@invalid")?;
    Ok(Merged::Clean(repository.commit(None, &nobody, &nobody, "Merge", &tree, &[])?))
}
