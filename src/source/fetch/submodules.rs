//! Downloads submodules. libgit2's own update can't find an older pin in a shallow fetch, and would
//! hand the credentials to any server that `.gitmodules` names.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::path::{Path, PathBuf};

use git2::{ObjectType, Oid, Repository};

use super::Request;
use super::session::{Session, Wanted};
use crate::conditions::Problem;
use crate::source::reasons::GIT_OPERATION_FAILED;
use crate::source::target::{BRANCHES, TAGS};

const MOST_SUBMODULES: usize = 500;

/// Makes their objects readable through `repository`, and gives each one's tree by its path.
pub fn fetch(
    request: &Request,
    main: &Session,
    repository: &Repository,
    commit: Oid,
) -> Result<HashMap<PathBuf, Oid>, Problem> {
    let mut trees = HashMap::new();
    let mut parents = VecDeque::from([(PathBuf::new(), main.address.clone(), commit)]);
    let mut bytes_left = main.bytes_left();
    while let Some((folder, parent, commit)) = parents.pop_front() {
        let pins = pins(repository, commit).map_err(|error| main.problem(error.message()))?;
        for (path, url, pin) in pins {
            let path = folder.join(path);
            if !request.contents.reaches(&path) {
                continue;
            }
            let failed = |cause: &str| Problem::retry(GIT_OPERATION_FAILED, format!("submodule {path:?}: {cause}"));
            if trees.len() == MOST_SUBMODULES {
                return Err(failed(&format!("there are more than {MOST_SUBMODULES} submodules")));
            }
            let address = parent.submodule(&url).map_err(|why| failed(&format!("its URL is not valid: {why}")))?;
            if address.is_ssh() && !main.address.shares_credentials_with(&address) {
                return Err(failed(&format!(
                    "'{address}' needs an SSH key, and credentials are for the server of spec.url alone: \
                     give .gitmodules a relative URL, or use spec.include"
                )));
            }
            if request.proxy.is_some() && !address.is_https() {
                return Err(failed("a proxy can be used only for https:// URLs"));
            }
            let session = Session::new(request, address, bytes_left)?;
            let tree = download(&session, repository, pin).map_err(|problem| failed(&problem.message))?;
            bytes_left = session.bytes_left();
            trees.insert(path.clone(), tree);
            parents.push_back((path, session.address, pin));
        }
    }
    Ok(trees)
}

fn download(session: &Session, into: &Repository, pin: Oid) -> Result<Oid, Problem> {
    let fetched = session.fetch(|listed, is_retry| {
        let at_pin = listed.iter().find(|(name, id)| **id == pin && git2::Reference::is_valid_name(name));
        Ok(Some(match is_retry {
            false => Wanted::Tips(vec![at_pin.map_or_else(|| pin.to_string(), |(name, _)| name.clone())]),
            true => Wanted::History(vec![format!("{BRANCHES}*"), format!("{TAGS}*")]),
        }))
    })?;
    let tree = fetched.and_then(|repository| {
        into.odb().ok()?.add_disk_alternate(repository.path().join("objects").to_str()?).ok()?;
        repository.find_commit(pin).ok().map(|commit| commit.tree_id())
    });
    tree.ok_or_else(|| session.problem(&format!("no branch or tag has commit {pin}")))
}

/// The path, URL and commit of each submodule that both `.gitmodules` and the tree have.
fn pins(repository: &Repository, commit: Oid) -> Result<Vec<(String, String, Oid)>, git2::Error> {
    let tree = repository.find_commit(commit)?.tree()?;
    let Some(file) = tree.get_name(".gitmodules") else { return Ok(Vec::new()) };
    let text = String::from_utf8_lossy(repository.find_blob(file.id())?.content()).into_owned();
    let pin = |(path, url): (String, String)| {
        let entry = tree.get_path(Path::new(&path)).ok().filter(|entry| entry.kind() == Some(ObjectType::Commit))?;
        Some((path, url, entry.id()))
    };
    Ok(urls_by_path(&text).into_iter().filter_map(pin).collect())
}

/// libgit2's reader of this format would follow an `[include]` to the controller's files.
fn urls_by_path(text: &str) -> BTreeMap<String, String> {
    let lines: Vec<_> = text.trim_start_matches('\u{feff}').lines().map(str::trim).collect();
    let read = |section: &[&str]| {
        let settings = || section.iter().rev().filter_map(|line| line.split_once('='));
        let get = |key| settings().find(|(name, _)| name.trim().eq_ignore_ascii_case(key)).map(|it| unquote(it.1));
        Some((get("path")?, get("url")?))
    };
    lines.chunk_by(|_, next| !next.starts_with('[')).filter_map(read).collect()
}

fn unquote(value: &str) -> String {
    let (mut plain, mut quoted, mut symbols) = (String::new(), false, value.chars());
    while let Some(symbol) = symbols.next() {
        match symbol {
            '"' => quoted = !quoted,
            '#' | ';' if !quoted => break,
            '\\' => plain.extend(symbols.next()),
            _ => plain.push(symbol),
        }
    }
    plain.trim().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gitmodules_is_read_as_people_save_it() {
        let text = "\u{feff}[submodule \"a\"]\r\n\tpath = \"é #1\"\r\n\tURL=../a.git ; why\r\n# url = old\r\n\
                    [submodule \"b\"]\npath = b\n[submodule \"c\"]\nurl = ../c\npath = c d";
        let expected = [("c d", "../c"), ("é #1", "../a.git")].map(|(path, url)| (path.to_owned(), url.to_owned()));
        assert_eq!(urls_by_path(text), expected.into());
    }
}
