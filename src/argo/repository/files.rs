//! Reads a commit's files into memory, as far as a render may need them.

use std::fs;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Component, Path, PathBuf};

use tar::{Archive, EntryType};

use crate::argo::render::{self, File, Files};

/// A render reads less, but which files it reads is only known then.
const MOST_BYTES: u64 = 3 * render::LARGEST;

struct Stored {
    path: String,
    offset: u64,
    size: u64,
}

/// The files nearest to `folder` are read first, so those of other Applications can't crowd them out.
pub fn read(tar: &fs::File, folder: &str) -> io::Result<Files> {
    let (mut files, mut stored) = (Files::new(), Vec::new());
    for entry in Archive::new(tar).entries_with_seek()? {
        let entry = entry?;
        let path = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        let file = match (entry.header().entry_type(), entry.link_name_bytes()) {
            (EntryType::Symlink, Some(target)) => File::Link(String::from_utf8_lossy(&target).into_owned()),
            (EntryType::Regular, _) => File::Skipped,
            _ => continue,
        };
        if matches!(file, File::Skipped) && entry.size() <= render::LARGEST {
            stored.push(Stored { path: path.clone(), offset: entry.raw_file_position(), size: entry.size() });
        }
        files.insert(path, file);
    }
    let folder: PathBuf = Path::new(folder).components().filter(|step| *step != Component::CurDir).collect();
    stored.sort_by_cached_key(|file| {
        let path = Path::new(&file.path);
        let distance = folder.ancestors().position(|above| path.starts_with(above));
        (file.path != render::SUBMODULES, distance, path.iter().count(), file.size)
    });
    let mut room = MOST_BYTES;
    let mut load = |files: &mut Files, is_chosen: &dyn Fn(&str) -> bool| {
        for Stored { path, offset, size } in stored.iter().filter(|file| is_chosen(&file.path)) {
            let Some(left) = room.checked_sub(*size) else { continue };
            room = left;
            let mut content = vec![0; *size as usize];
            tar.read_exact_at(&mut content, *offset)?;
            files.insert(path.clone(), File::Content(content));
        }
        io::Result::Ok(())
    };
    load(&mut files, &render::is_wanted)?;
    let is_mentioned = render::mentions(&files);
    load(&mut files, &|path| !render::is_wanted(path) && is_mentioned(path))?;
    Ok(files)
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Seek};

    use super::*;

    #[test]
    fn memory_is_bounded_and_the_applications_own_files_come_first() {
        let largest = render::LARGEST;
        let mut tar = tar::Builder::new(tempfile::tempfile().unwrap());
        let sizes = ["a/1.yaml", "a/2.yaml", "a/3.yaml", "z/own.yaml"].map(|path| (path, largest));
        for (path, size) in sizes.into_iter().chain([("z/huge.yaml", largest + 1), ("z/main.tf", 1)]) {
            let mut header = tar::Header::new_gnu();
            header.set_size(size);
            tar.append_data(&mut header, path, io::repeat(b'#').take(size)).unwrap();
        }
        let mut tar = tar.into_inner().unwrap();
        tar.rewind().unwrap();
        let files = read(&tar, "./z/").unwrap();
        let read = files.iter().filter(|(_, file)| matches!(file, File::Content(_))).map(|(path, _)| path);
        assert_eq!(read.collect::<Vec<_>>(), ["a/1.yaml", "a/2.yaml", "z/own.yaml"]);
        assert_eq!(files.len(), 6);
    }
}
