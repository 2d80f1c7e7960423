use std::io::Read;

use flate2::read::GzDecoder;
use git2::ObjectType;
use tempfile::TempDir;

use super::*;

const FILE: &str = "100644";
const FOLDER: &str = "40000";
const LINK: &str = "120000";

/// Writes objects by hand, as Git itself would refuse to.
struct Objects {
    repository: Repository,
    _folder: TempDir,
}

impl Objects {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        Self { repository: Repository::init_bare(&folder).unwrap(), _folder: folder }
    }

    fn blob(&self, text: &str) -> Oid {
        self.repository.blob(text.as_bytes()).unwrap()
    }

    fn tree(&self, entries: &[(&str, &str, Oid)]) -> Oid {
        let encode =
            |(mode, name, id): &(&str, &str, Oid)| [format!("{mode} {name}\0").as_bytes(), id.as_bytes()].concat();
        let bytes: Vec<u8> = entries.iter().flat_map(encode).collect();
        self.repository.odb().unwrap().write(ObjectType::Tree, &bytes).unwrap()
    }

    fn pack(&self, entries: &[(&str, &str, Oid)]) -> Result<Vec<u8>, Error> {
        let mut bytes = Vec::new();
        self.pack_into(entries, &mut bytes).map(|()| bytes)
    }

    fn pack_into(&self, entries: &[(&str, &str, Oid)], output: impl Write) -> Result<(), Error> {
        let (contents, submodules) = (&Contents::default(), &HashMap::new());
        let recipe = Recipe { contents, submodules, largest_size: 1 << 30, large_file_lock: self.repository.path() };
        write(&self.repository, &self.repository.find_tree(self.tree(entries))?, &recipe, output)
    }

    /// One line for each entry of the archive: mode, path, and content or target.
    fn listing(&self, entries: &[(&str, &str, Oid)]) -> Vec<String> {
        let bytes = self.pack(entries).unwrap();
        let describe = |mut entry: tar::Entry<_>| {
            let header = entry.header().clone();
            assert_eq!([header.uid(), header.gid(), header.mtime()].map(Result::unwrap), [0; 3]);
            let mut text = String::from_utf8(entry.link_name_bytes().unwrap_or_default().into()).unwrap();
            entry.read_to_string(&mut text).unwrap();
            format!("{:o} {} {text}", header.mode().unwrap(), entry.path().unwrap().display()).trim().to_owned()
        };
        tar::Archive::new(GzDecoder::new(&*bytes)).entries().unwrap().map(Result::unwrap).map(describe).collect()
    }
}

#[test]
fn the_layout_is_fluxs_with_links_kept() {
    let git = Objects::new();
    let x = git.blob("x");
    let folder = git.tree(&[(LINK, "in", git.blob("../a.tf")), (LINK, "out", git.blob("../..")), (FILE, "p.png", x)]);
    let tree = [(FILE, "a.tf", x), (FOLDER, "a", folder), ("100755", "run", x), ("160000", "submodule", x)];
    assert_eq!(git.listing(&tree), ["750 .", "750 a", "777 a/in ../a.tf", "600 a.tf x", "700 run x", "750 submodule"]);
    assert_eq!(git.pack(&tree).unwrap(), git.pack(&tree).unwrap());
}

#[test]
fn long_names_and_targets_survive() {
    let (git, long) = (Objects::new(), "é".repeat(120));
    let listing = git.listing(&[(LINK, "link", git.blob(&long)), (FILE, &long, git.blob("x"))]);
    assert_eq!(listing, ["750 .".into(), format!("777 link {long}"), format!("600 {long} x")]);
}

#[test]
fn a_restored_file_brings_its_folder() {
    let git = Objects::new();
    let folder = git.tree(&[(FILE, "drop", git.blob("x")), (FILE, "keep", git.blob("x"))]);
    let tree = [(FILE, ".sourceignore", git.blob("/*\n!a/keep")), (FOLDER, "a", folder), (FOLDER, "b", folder)];
    assert_eq!(git.listing(&tree), ["750 .", "750 a", "600 a/keep x"]);
}

#[test]
fn git_folders_and_impossible_links_are_dropped() {
    let git = Objects::new();
    let folder = git.tree(&[(FILE, "config", git.blob("x"))]);
    let tree = [
        (FOLDER, ".GIT", folder),
        (FOLDER, ".git", folder),
        (FILE, ".sourceignore", git.blob("!.git")),
        (LINK, "empty", git.blob("")),
        (LINK, "nul", git.blob("..\0x")),
    ];
    assert_eq!(git.listing(&tree), ["750 .", "600 .sourceignore !.git"]);
}

#[test]
fn entries_that_could_escape_are_refused() {
    let git = Objects::new();
    let x = git.blob("x");
    let folder = git.tree(&[(FILE, "x", x)]);
    for tree in [
        &[(FOLDER, "..", folder)][..],
        &[(FOLDER, ".", folder)],
        &[(FILE, "../x", x)],
        &[(FILE, "/x", x)],
        &[(LINK, "a", x), (FILE, "a.tf", x), (FOLDER, "a", folder)],
    ] {
        // libgit2 refuses some of these itself.
        let error = git.pack(tree).unwrap_err().to_string();
        assert!(error.contains("Git would not check out") || error.contains("failed to parse tree"), "{error}");
    }
}

#[test]
fn a_tree_without_end_is_refused() {
    let git = Objects::new();
    let name = "n".repeat(60);
    let nest = |levels, names: &[&str]| {
        let wrap = |inner, _| git.tree(&names.iter().map(|name| (FOLDER, *name, inner)).collect::<Vec<_>>());
        git.pack(&[(FOLDER, "top", (0..levels).fold(git.tree(&[]), wrap))]).unwrap_err().to_string()
    };
    assert_eq!(nest(300, &["a"]), "the tree has folders more than 200 deep");
    assert_eq!(nest(70, &[&name]), "the tree has a path of more than 4095 bytes");
    assert!(nest(60, &["a", &name]).starts_with("the tree has more than 500000 entries"));
}

#[test]
fn only_a_large_file_is_packed_under_the_lock() {
    struct Watcher<'a>(&'a Path, bool);
    impl Write for Watcher<'_> {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.1 |= File::open(self.0)?.try_lock().is_err();
            Ok(bytes.len())
        }
        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    let git = Objects::new();
    for (size, locked) in [(LARGE_FILE, false), (LARGE_FILE + 1, true)] {
        let mut watcher = Watcher(git.repository.path(), false);
        git.pack_into(&[(FILE, "a", git.blob(&"x".repeat(size)))], &mut watcher).unwrap();
        assert_eq!(watcher.1, locked);
    }
}
