use std::fs;

use flate2::read::GzDecoder;
use tar::EntryType::{Directory, Fifo, GNULongLink, GNULongName, Link, Regular, Symlink, XGlobalHeader};

use super::*;
use crate::inputs::{Index, Module};

const LIMIT: u64 = 10_000;

type Entries<'a> = [(EntryType, &'a str, &'a str)];

/// Names go in unchecked. The third field is a link's target, or else the content.
fn tar(entries: &Entries) -> Vec<u8> {
    let mut archive = Builder::new(Vec::new());
    for &(kind, name, text) in entries {
        let (target, content) = if matches!(kind, Link | Symlink) { (text, "") } else { ("", text) };
        let mut header = header(kind, 0o4555, content.len() as u64);
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_link_name_literal(target).unwrap();
        header.set_cksum();
        archive.append(&header, content.as_bytes()).unwrap();
    }
    archive.into_inner().unwrap()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn repacked(input: &[u8], limit: u64) -> Result<Vec<u8>, String> {
    let mut output = Vec::new();
    repack(input, &mut output, limit).map(|()| output).map_err(|error| error.to_string())
}

fn names(archive: &[u8]) -> Vec<String> {
    let mut archive = Archive::new(GzDecoder::new(archive));
    archive.entries().unwrap().map(|entry| entry.unwrap().path().unwrap().display().to_string()).collect()
}

#[test]
fn a_foreign_tarball_unpacks_and_its_hard_links_count_as_inputs() {
    let foreign = |shared| {
        let tar = tar(&[
            (XGlobalHeader, "/tmp/GlobalHead.1", "11 comment=\n"),
            (Directory, "./", ""),
            (Regular, "./lib/é shared.tf", shared),
            (Link, "./lib/é shared.tf", "./lib/é shared.tf"),
            (Link, "./env/a/main.tf", "./lib/é shared.tf"),
            (Fifo, "./pipe", ""),
        ]);
        // In two gzip members, as parallel compressors write it.
        repacked(&[gzip(&tar[..1024]), gzip(&tar[1024..])].concat(), LIMIT).unwrap()
    };
    let archive = foreign("# one");
    assert_eq!(names(&archive), ["lib/é shared.tf", "env", "env/a", "env/a/main.tf", "lib"]);
    let folder = tempfile::tempdir().unwrap();
    Archive::new(GzDecoder::new(&archive[..])).unpack(folder.path()).unwrap();
    assert_eq!(fs::read_to_string(folder.path().join("env/a/main.tf")).unwrap(), "# one");

    let inputs = |archive: &[u8]| Module::find(&Index::read(archive).unwrap(), "env/a", false).unwrap().files_digest;
    assert_ne!(inputs(&archive), inputs(&foreign("# two")));
}

#[test]
fn links_that_lead_out_are_left_out() {
    let links = [("here", "."), ("up", ".."), ("root", "/"), ("round", "here/.."), ("loop", "loop"), ("blank", "")];
    let archive = gzip(&tar(&links.map(|(name, target)| (Symlink, name, target))));
    assert_eq!(names(&repacked(&archive, LIMIT).unwrap()), ["here"]);
}

#[test]
fn what_cannot_be_unpacked_safely_is_refused() {
    let long_name = "n".repeat(2 << 20);
    let (half, too_long) = (&long_name[..5000], &long_name[..4096]);
    let padded = [(GNULongName, "././@LongLink", &long_name[..4000]), (Regular, "a", "")].repeat(3);
    let cases: [(&Entries, &str); 12] = [
        (&[(GNULongName, "././@LongLink", too_long), (Regular, "a", "")], "more than 4095 bytes"),
        (&[(GNULongLink, "././@LongLink", too_long), (Symlink, "a", "")], "more than 4095 bytes"),
        (&padded, "larger than --max-artifact-size"),
        (&[(Regular, "a/../../x", "")], "\"a/../../x\" leads out"),
        (&[(Regular, "/x", "")], "\"/x\" leads out"),
        (&[(Link, "a", "../x")], "\"../x\" leads out"),
        (&[(Link, "a", "missing")], "not to an earlier file"),
        (&[(Symlink, "a", ".."), (Regular, "a/b/x", "")], "\"a\" as two kinds"),
        (&[(Regular, "a/x", ""), (Symlink, "a", "..")], "\"a\" as two kinds"),
        (&[(Symlink, ".", "..")], "as two kinds"),
        (&[(Regular, "a", half), (Regular, "b", half)], "larger than --max-artifact-size, 10000 bytes"),
        (&[(GNULongName, "././@LongLink", &long_name), (Regular, "a", "")], "header is too large"),
    ];
    for (entries, words) in cases {
        let error = repacked(&gzip(&tar(entries)), LIMIT).unwrap_err();
        assert!(error.contains(words), "{words}: {error}");
    }
    let cut_short = gzip(&tar(&[(Regular, "a", "123456")])[..515]);
    for input in [b"PK not gzip".as_slice(), &cut_short] {
        assert!(repacked(input, LIMIT).unwrap_err().contains("can't be unpacked"));
    }
}
