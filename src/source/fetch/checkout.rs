//! Finds a target among a server's references, and downloads its commit.

use git2::{Oid, Repository};

use super::session::{Listed, Session, Wanted};
use crate::conditions::Problem;
use crate::source::target::{self, BRANCHES, PEELED, TAGS, Target};
use crate::source::versions::{Range, Version};

pub struct Checkout {
    pub repository: Repository,
    /// The reference's name after `refs/tags/`.
    pub tag: Option<String>,
    /// The tag object, if the reference has one, and else the commit.
    pub tip: Oid,
    pub commit: Oid,
    pub revision: String,
}

struct Candidate {
    tag: Option<String>,
    tip: Oid,
    commit: Oid,
    revision: String,
}

/// Gives `None` if the target is still at the `stored` revision.
pub fn checkout(session: &Session, target: &Target, stored: Option<&str>) -> Result<Option<Checkout>, Problem> {
    let mut candidates = Vec::new();
    let repository = session.fetch(|listed, _| {
        let wanted;
        (candidates, wanted) = choose(target, listed)?;
        Ok((!is_stored(&candidates, stored)).then_some(wanted))
    })?;
    let Some(repository) = repository else { return Ok(None) };
    let mut found = Vec::new();
    for candidate in candidates {
        let time = commit_time(&repository, &candidate).ok_or_else(|| match target {
            Target::Commit { id, branch: Some(branch) } => format!("branch {branch} has no commit {id}"),
            Target::Commit { id, branch: None } => format!("no branch has commit {id}"),
            Target::Earlier(revision) => format!("no branch or tag has '{revision}' any more"),
            _ => format!("'{}' is not a commit", candidate.revision),
        });
        found.push((time.map_err(|cause| session.problem(&cause))?, candidate));
    }
    // Tags that differ only in `v` or build metadata are one version, and the later commit has it.
    let newest = found.into_iter().max_by_key(|(time, _)| *time).map(|(_, candidate)| candidate);
    let changed = newest.filter(|candidate| stored != Some(&candidate.revision));
    Ok(changed.map(|Candidate { tag, tip, commit, revision }| Checkout { repository, tag, tip, commit, revision }))
}

/// Only a download can decide between tags on different commits.
fn is_stored(candidates: &[Candidate], stored: Option<&str>) -> bool {
    let stored = candidates.iter().find(|candidate| stored == Some(&candidate.revision));
    stored.is_some_and(|stored| candidates.iter().all(|candidate| candidate.commit == stored.commit))
}

/// A tag's signature vouches for the commit that the tag names, whatever the server listed for it.
fn commit_time(repository: &Repository, candidate: &Candidate) -> Option<i64> {
    let commit = repository.find_object(candidate.tip, None).ok()?.peel_to_commit().ok()?;
    (commit.id() == candidate.commit).then(|| commit.time().seconds())
}

fn choose(target: &Target, listed: &Listed) -> Result<(Vec<Candidate>, Wanted), String> {
    let tip = |name: &str| listed.get(name).copied().ok_or_else(|| format!("couldn't find remote ref {name}"));
    let candidate = |name: &str, label: &str| {
        let tip = tip(name)?;
        let commit = listed.get(&format!("{name}{PEELED}")).copied().unwrap_or(tip);
        let tag = name.strip_prefix(TAGS).map(str::to_owned);
        Ok::<_, String>(Candidate { tag, tip, commit, revision: target::revision(Some(label), commit) })
    };
    match target {
        Target::Reference { name, label } => Ok((vec![candidate(name, label)?], Wanted::Tips(vec![name.clone()]))),
        Target::Versions(range) => {
            let names = highest(range, listed).ok_or_else(|| format!("no tag is a version in the range {range:?}"))?;
            let candidates = names.iter().map(|name| candidate(name, &name[TAGS.len()..]));
            Ok((candidates.collect::<Result<_, _>>()?, Wanted::Tips(names)))
        }
        Target::Earlier(revision) => {
            let id = revision.rsplit(':').next().unwrap_or_default();
            let commit = Oid::from_str(id).map_err(|error| error.message().to_owned())?;
            let candidate = Candidate { tag: None, tip: commit, commit, revision: revision.clone() };
            Ok((vec![candidate], wherever(id, listed)))
        }
        Target::Commit { id, branch } => {
            let commit = Oid::from_str(id).map_err(|error| error.message().to_owned())?;
            let branches = match branch.as_ref().map(|branch| format!("{BRANCHES}{branch}")) {
                Some(name) => tip(&name).map(|_| vec![name])?,
                None => listed.keys().filter(|name| name.starts_with(BRANCHES)).cloned().collect(),
            };
            // Never by its id: a forge would hand out a commit that only a stranger's fork has.
            let wanted = match branches.iter().find(|name| listed[*name] == commit) {
                Some(name) => Wanted::Tips(vec![name.clone()]),
                None => Wanted::History(branch.as_ref().map_or(vec![format!("{BRANCHES}*")], |_| branches)),
            };
            let revision = target::revision(branch.as_deref(), commit);
            Ok((vec![Candidate { tag: None, tip: commit, commit, revision }], wanted))
        }
    }
}

/// What to download for the commit whose id begins so, if any branch or tag has it.
pub fn wherever(id: &str, listed: &Listed) -> Wanted {
    let is_own = |name: &str| name.starts_with(BRANCHES) || name.starts_with(TAGS);
    match listed.iter().find(|(name, tip)| is_own(name) && tip.to_string() == id) {
        Some((name, _)) => Wanted::Tips(vec![name.trim_end_matches(PEELED).to_owned()]),
        None => Wanted::History(vec![format!("{BRANCHES}*"), format!("{TAGS}*")]),
    }
}

/// The tags of the highest version in the range.
fn highest(range: &str, listed: &Listed) -> Option<Vec<String>> {
    let range = Range::parse(range)?;
    let versions = listed.keys().filter_map(|name| Some((Version::of_tag(name.strip_prefix(TAGS)?)?, name)));
    let matching: Vec<_> = versions.filter(|(version, _)| range.contains(version)).collect();
    let (best, _) = matching.iter().max()?;
    Some(matching.iter().filter(|(version, _)| version == best).map(|(_, name)| (*name).clone()).collect())
}
