//! Follows symbolic links as the kernel will once the artifact is unpacked.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::path::{Component, Path};

/// Linux's limit on a path, and on the target of a link.
pub const LONGEST_PATH: usize = 4095;
/// Linux's limit.
const MOST_HOPS: u32 = 40;
const ROOT: usize = 0;

/// The links and their folders as a tree of numbered nodes, so that a step costs the same at any depth.
#[derive(Default)]
pub struct Links<'a> {
    children: HashMap<(usize, &'a OsStr), usize>,
    targets: HashMap<usize, &'a Path>,
}

#[derive(Default)]
struct Walk {
    /// The folders from the root down. `None` is one that holds no link.
    place: Vec<Option<usize>>,
    hops: u32,
    /// Limited, or each of many short links could lead through the same 40 long ones.
    bytes_of_targets: usize,
}

impl<'a> Links<'a> {
    /// Takes each link's path from the root, and its target.
    pub fn new(links: impl IntoIterator<Item = (&'a Path, &'a Path)>) -> Self {
        let mut tree = Self::default();
        for (path, target) in links {
            let node = path.iter().fold(ROOT, |parent, name| {
                let unused = tree.children.len() + 1;
                *tree.children.entry((parent, name)).or_insert(unused)
            });
            tree.targets.insert(node, target);
        }
        tree
    }

    /// False for a link that loops, or leaves the root at any point, through other links too.
    pub fn stays_inside(&self, path: &Path) -> bool {
        let node = path.iter().try_fold(ROOT, |parent, name| self.children.get(&(parent, name)).copied());
        node.is_none_or(|node| !self.targets.contains_key(&node)) || self.follow(&mut Walk::default(), path).is_some()
    }

    /// A name that doesn't exist counts as a folder, since a run may make it.
    fn follow(&self, walk: &mut Walk, route: &Path) -> Option<()> {
        for step in route.components() {
            match step {
                Component::RootDir | Component::Prefix(_) => return None,
                Component::CurDir => {}
                Component::ParentDir => walk.place.pop().map(drop)?,
                Component::Normal(name) => {
                    let parent = walk.place.last().copied().unwrap_or(Some(ROOT));
                    let node = parent.and_then(|parent| self.children.get(&(parent, name)).copied());
                    let Some(target) = node.and_then(|node| self.targets.get(&node)) else {
                        walk.place.push(node);
                        continue;
                    };
                    walk.hops += 1;
                    walk.bytes_of_targets += target.as_os_str().len();
                    (walk.hops <= MOST_HOPS && walk.bytes_of_targets <= LONGEST_PATH).then_some(())?;
                    self.follow(walk, target)?;
                }
            }
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_is_judged_by_where_it_leads() {
        let [long, through_long] = ["", "long/"].map(|start| start.to_owned() + &"a/".repeat(1500));
        let cases = [
            ("long", &*long, true),
            ("through-long", &*through_long, false),
            ("elsewhere", "missing/up", true),
            ("env/shared.tf", "../shared.tf", true),
            ("env/root", "..", true),
            ("here", ".", true),
            ("deep", "a/b/c", true),
            ("through-deep", "deep/../../x", true),
            ("dangling", "not/yet", true),
            ("absolute", "/etc/passwd", false),
            ("up", "..", false),
            ("out-and-back", "../repository/x", false),
            ("through-here", "here/..", false),
            ("through-root", "env/root/../x", false),
            ("through-absolute", "absolute", false),
            ("through-nothing", "missing/../..", false),
            ("loop", "loop/x", false),
        ];
        let links = Links::new(cases.map(|(path, target, _)| (Path::new(path), Path::new(target))));
        for (path, _, inside) in cases {
            assert_eq!(links.stays_inside(Path::new(path)), inside, "{path}");
        }
        assert!(links.stays_inside(Path::new("a/plain/file")));
    }
}
