//! A Terraform object's manifest in a person's file.

use std::fs;
use std::io::Write;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use serde_json::Value;
use tempfile::NamedTempFile;

use crate::api::APPROVE_ANNOTATION;
use crate::object_key::ObjectKey;
use crate::yaml::{self, Reader};

pub struct Manifest {
    /// With links followed, so that the file is replaced and not a link to it.
    path: PathBuf,
    bytes: Vec<u8>,
    text: String,
    found: Found,
}

struct Found {
    document: Range<usize>,
    /// Where in the document it is, as a JSON pointer.
    within: String,
    value: Value,
}

impl Manifest {
    /// One that names no namespace fits any, since Kustomize or a flag may give it one.
    pub fn find(path: &Path, key: &ObjectKey) -> anyhow::Result<Self> {
        let path = path.canonicalize()?;
        ensure!(path.is_file(), "it is not a file");
        let bytes = fs::read(&path)?;
        let text = yaml::decode(&bytes)?;
        let mut found = objects_named(&text, &key.name);
        let is_in =
            |found: &Found, namespace: &str| found.value["metadata"]["namespace"].as_str().unwrap_or("") == namespace;
        let elsewhere = found.iter().find_map(|it| it.value["metadata"]["namespace"].as_str()).map(str::to_owned);
        let namespace = if found.iter().any(|it| is_in(it, &key.namespace)) { key.namespace.as_str() } else { "" };
        found.retain(|it| is_in(it, namespace));
        ensure!(found.len() < 2, "it has the Terraform object {} more than once", key.name);
        match (found.pop(), elsewhere) {
            (Some(found), _) => Ok(Self { path, bytes, text, found }),
            (None, Some(other)) => {
                bail!("its Terraform object {} is in the namespace {other}, not {}", key.name, key.namespace)
            }
            (None, None) => {
                Reader::default().documents(&text).try_for_each(|document| document.map(drop))?;
                bail!("it has no Terraform object {}", key.name)
            }
        }
    }

    /// Gives the field that it has set. In the spec, an id would end `auto`.
    pub fn approve(&self, id: &str, is_auto: bool) -> anyhow::Result<String> {
        let Found { document, within, value } = &self.found;
        let (path, field) = match is_auto || value["spec"]["approvePlan"] == "auto" {
            true => {
                (&["metadata", "annotations", APPROVE_ANNOTATION][..], format!("the annotation {APPROVE_ANNOTATION}"))
            }
            false => (&["spec", "approvePlan"][..], "spec.approvePlan".to_owned()),
        };
        let edited = yaml::set(&self.text[document.clone()], within, path, id)
            .with_context(|| format!("can't set {field} and leave the rest as it is: set it to {id} by hand"))?;
        let text = [&self.text[..document.start], &edited, &self.text[document.end..]].concat();
        self.replace(&yaml::encode_like(&self.bytes, &text))?;
        Ok(field)
    }

    /// Whole or not at all.
    fn replace(&self, bytes: &[u8]) -> anyhow::Result<()> {
        let permissions = fs::metadata(&self.path)?.permissions();
        ensure!(!permissions.readonly(), "it is read-only");
        let mut copy = NamedTempFile::new_in(self.path.parent().unwrap_or(&self.path))?;
        copy.write_all(bytes)?;
        copy.as_file().set_permissions(permissions)?;
        copy.persist(&self.path)?;
        Ok(())
    }
}

/// A document that can't be read, such as a template, doesn't hide the others.
fn objects_named(text: &str, name: &str) -> Vec<Found> {
    let mut all = Vec::new();
    for document in yaml::split_documents(text) {
        // Files that were joined each bring their byte order mark.
        let document = document.split_once('\u{feff}').filter(|it| it.0.trim().is_empty()).map_or(document, |it| it.1);
        let start = document.as_ptr().addr() - text.as_ptr().addr();
        let Some(Ok((_, root))) = Reader::default().documents(document).next() else { continue };
        let items = root["items"].as_array().into_iter().flatten().enumerate();
        let candidates =
            [(String::new(), &root)].into_iter().chain(items.map(|(n, item)| (format!("/items/{n}"), item)));
        for (within, value) in candidates {
            let is_ours = value["apiVersion"].as_str().is_some_and(|it| it.starts_with("infra.contrib.fluxcd.io/"));
            if is_ours && value["kind"] == "Terraform" && value["metadata"]["name"] == name {
                all.push(Found { document: start..start + document.len(), within, value: value.clone() });
            }
        }
    }
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    const ID: &str = "plan-0123456789ab";

    fn object(metadata: &str, spec: &str) -> String {
        format!(
            "apiVersion: infra.contrib.fluxcd.io/v1alpha2\nkind: Terraform\nmetadata:\n  {metadata}\nspec:\n  {spec}\n"
        )
    }

    fn approved(bytes: &[u8]) -> anyhow::Result<Vec<u8>> {
        let file = NamedTempFile::new().unwrap();
        fs::write(&file, bytes).unwrap();
        let result = Manifest::find(file.path(), &ObjectKey::new("web", "app")).and_then(|it| it.approve(ID, false));
        let after = fs::read(&file).unwrap();
        assert!(result.is_ok() || after == bytes);
        result.map(|_| after)
    }

    #[test]
    fn the_right_object_is_approved_however_the_file_was_saved() {
        let others =
            [object("name: db", "approvePlan: x"), object("name: app", "approvePlan: x"), "{{ a }}: [\n".into()];
        let ours = |id| object("name: app\n  namespace: web", &format!("approvePlan: {id} # café"));
        let file = |id| format!("# top\n{}--- # ours\n{}...\n", others.join("---\n"), ours(id));
        let forms: [fn(String) -> Vec<u8>; 5] = [
            |text| text.into_bytes(),
            |text| text.replace('\n', "\r\n").into_bytes(),
            |text| format!("\u{feff}{}", text.replace("--- # ours\n", "---\n\u{feff}")).into_bytes(),
            |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
            |text| text.trim_end_matches(['.', '\n']).into(),
        ];
        for (number, saved) in forms.iter().enumerate() {
            assert_eq!(approved(&saved(file("old"))).unwrap(), saved(file(ID)), "form {number}");
        }
    }

    #[test]
    fn auto_stays_on() {
        let after = object(&format!("annotations:\n    {APPROVE_ANNOTATION}: {ID}\n  name: app"), "approvePlan: auto");
        assert_eq!(approved(object("name: app", "approvePlan: auto").as_bytes()).unwrap(), after.as_bytes());
    }

    #[test]
    fn a_file_that_does_not_fit_is_left_alone() {
        let app = object("name: app", "a: 1");
        for (text, cause) in [
            (object("name: db", "a: 1"), "it has no Terraform object app"),
            (object("name: app\n  namespace: other", "a: 1"), "is in the namespace other, not web"),
            (format!("{app}---\n{app}"), "more than once"),
            (format!("{app}\tb: ["), "line 7"),
            (app.replace("spec:", "spec: &s") + "other: *s", "by hand"),
        ] {
            let error = approved(text.as_bytes()).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }
}
