//! Paths among the files of a commit.

use super::{File, Files};

const MOST_LINKS: usize = 40;

pub fn join(folder: &str, name: &str) -> String {
    if folder.is_empty() { name.to_owned() } else { format!("{folder}/{name}") }
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// Each file at any depth in the folder: its path, and its path from the folder.
pub fn below<'a>(files: &'a Files, folder: &str) -> impl Iterator<Item = (&'a str, &'a str)> + use<'a> {
    let prefix = join(folder, "");
    files.range(prefix.clone()..).map_while(move |(path, _)| Some((path.as_str(), path.strip_prefix(&prefix)?)))
}

pub fn is_folder(files: &Files, path: &str) -> bool {
    path.is_empty() || below(files, path).next().is_some()
}

/// Where `path` leads from `folder`, with every link followed. Nothing need be there.
pub fn resolve(files: &Files, folder: &str, path: &str) -> Result<String, String> {
    let outside = || format!("{path} leads outside the repository");
    if path.starts_with('/') {
        return Err(outside());
    }
    let mut reached: Vec<_> = folder.split('/').filter(|part| !part.is_empty()).collect();
    let mut ahead: Vec<_> = path.rsplit('/').collect();
    let mut links = 0;
    while let Some(part) = ahead.pop() {
        match part {
            "" | "." => continue,
            ".." => {
                reached.pop().ok_or_else(outside)?;
                continue;
            }
            _ => reached.push(part),
        }
        if let Some(File::Link(target)) = files.get(&reached.join("/")) {
            links += 1;
            if links > MOST_LINKS {
                return Err(format!("{path} is a loop of symbolic links"));
            }
            if target.starts_with('/') {
                return Err(outside());
            }
            reached.pop();
            ahead.extend(target.rsplit('/'));
        }
    }
    Ok(reached.join("/"))
}
