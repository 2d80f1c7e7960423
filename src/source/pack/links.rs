//! Follows symbolic links as the kernel will once the artifact is unpacked.

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};

/// Linux's limit.
const MOST_HOPS: u32 = 40;

/// The target of each link, by its path from the root.
pub struct Links<'a>(HashMap<&'a Path, &'a Path>);

impl<'a> Links<'a> {
    pub fn new(links: impl IntoIterator<Item = (&'a Path, &'a Path)>) -> Self {
        Self(links.into_iter().collect())
    }

    /// False for a link that loops, or leaves the root at any point, through other links too.
    pub fn stays_inside(&self, path: &Path) -> bool {
        !self.0.contains_key(path) || self.walk(&mut PathBuf::new(), path, &mut 0).is_some()
    }

    /// Moves `place` along `route`. A name that doesn't exist counts as a folder, since a run may make it.
    fn walk(&self, place: &mut PathBuf, route: &Path, hops: &mut u32) -> Option<()> {
        for step in route.components() {
            match step {
                Component::RootDir | Component::Prefix(_) => return None,
                Component::CurDir => {}
                Component::ParentDir => place.pop().then_some(())?,
                Component::Normal(name) => {
                    place.push(name);
                    if let Some(target) = self.0.get(place.as_path()) {
                        *hops += 1;
                        place.pop();
                        (*hops <= MOST_HOPS).then(|| self.walk(place, target, hops))??;
                    }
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
        let cases = [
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
