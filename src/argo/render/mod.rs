//! Turns the files of a commit into the objects that an Application wants. Pure.

mod directory;
mod kustomization;
mod manifests;
#[cfg(test)]
mod tests;
mod tree;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::application::{Complaint, Source};
pub use directory::SUBMODULES;
use manifests::Collector;

/// The most that is read for one Application, in bytes.
pub const LARGEST: u64 = 10_000_000;

/// By path from the repository's root.
pub type Files = BTreeMap<String, File>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum File {
    Content(Vec<u8>),
    Link(String),
    /// There, but not read.
    Skipped,
}

#[derive(Clone, Debug)]
pub struct Rendered {
    pub source_type: &'static str,
    pub objects: Vec<Manifest>,
}

/// The object has an `apiVersion`, a `kind` and a `metadata.name`.
#[derive(Clone, Debug)]
pub struct Manifest {
    pub file: String,
    pub object: Value,
}

/// Whether rendering may need the file's content.
pub fn is_wanted(path: &str) -> bool {
    directory::is_manifest(path) || kustomization::is_named_so(path) || path == SUBMODULES
}

/// Tells whether a link or a kustomization among `files` may lead to a file, whatever its name ends in.
pub fn mentions(files: &Files) -> impl Fn(&str) -> bool + use<> {
    let texts = files.iter().filter_map(|(path, file)| match file {
        File::Link(target) if is_wanted(path) => Some(target.clone()),
        File::Content(bytes) if kustomization::is_named_so(path) => crate::yaml::decode(bytes).ok(),
        _ => None,
    });
    let mut names = BTreeSet::new();
    for text in texts {
        names.extend(text.split(|it: char| it.is_whitespace() || "/\"',[]".contains(it)).map(str::to_owned));
    }
    move |path| names.contains(tree::file_name(path))
}

pub fn render(files: &Files, source: &Source) -> Result<Rendered, Complaint> {
    let unsupported = |what: &str| Err(Complaint::invalid_spec(format!("{what} is not supported")));
    let blocks = [("Kustomize", &source.kustomize), ("Helm", &source.helm), ("Directory", &source.directory)];
    let blocks = blocks.into_iter().chain([("Plugin", &source.plugin)]);
    let explicit: Vec<_> = blocks.filter(|(_, block)| block.as_ref().is_some_and(is_set)).map(|it| it.0).collect();
    match explicit[..] {
        [] | ["Directory"] => {}
        [tool] => return unsupported(&format!("{tool} (spec.source.{})", tool.to_lowercase())),
        _ => {
            let message = format!("multiple application sources defined: {}", explicit.join(","));
            return Err(Complaint::invalid_spec(message));
        }
    }
    let folder = tree::resolve(files, "", &source.path).map_err(Complaint::comparison)?;
    if !tree::is_folder(files, &folder) {
        let fault = if files.contains_key(&folder) { "is not a directory" } else { "does not exist" };
        return Err(Complaint::comparison(format!("{}: app path {fault}", source.path)));
    }
    let mut collector = Collector::new(files);
    let chart = tree::join(&folder, "Chart.yaml");
    let source_type = if explicit.is_empty() && kustomization::find(files, &folder).is_some() {
        kustomization::collect(&mut collector, &folder)?;
        "Kustomize"
    } else if explicit.is_empty() && files.contains_key(&chart) {
        return unsupported(&format!("{chart}: Helm"));
    } else {
        directory::collect(&mut collector, &folder, source.directory.as_ref().unwrap_or(&Value::Null))?;
        "Directory"
    };
    Ok(Rendered { source_type, objects: collector.objects })
}

/// Whether a setting differs from leaving it out.
pub fn is_set(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(false) => false,
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => fields.values().any(is_set),
        _ => true,
    }
}
