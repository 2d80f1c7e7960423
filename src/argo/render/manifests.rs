//! Gathers objects from files, within the limit on size.

use serde_json::Value;

use super::{File, Files, LARGEST, Manifest, tree};
use crate::argo::application::Complaint;
use crate::yaml::{Problem, Reader};

pub struct Collector<'a> {
    pub files: &'a Files,
    pub reader: Reader,
    pub objects: Vec<Manifest>,
    bytes_read: u64,
}

pub fn broken(path: &str, problem: &Problem) -> Complaint {
    Complaint::comparison(format!("{path}: {problem}"))
}

impl<'a> Collector<'a> {
    pub fn new(files: &'a Files) -> Self {
        Self { files, reader: Reader::default(), objects: Vec::new(), bytes_read: 0 }
    }

    pub fn content(&mut self, path: &str) -> Result<&'a [u8], Complaint> {
        let target = tree::resolve(self.files, "", path).map_err(Complaint::comparison)?;
        let fault = match self.files.get(&target) {
            Some(File::Content(bytes)) => {
                self.bytes_read += bytes.len() as u64;
                if self.bytes_read <= LARGEST {
                    return Ok(bytes);
                }
                "exceeded max combined manifest file size of 10 MB"
            }
            Some(_) => "the file is too large, or was not read: end its name in .yaml",
            None => "no such file",
        };
        Err(Complaint::comparison(format!("{path}: {fault}")))
    }

    /// The documents of a file, each with its line.
    pub fn read(&self, path: &str, text: &str) -> Result<Vec<(usize, Value)>, Problem> {
        if !path.ends_with(".json") {
            return self.reader.documents(text).collect();
        }
        // The YAML reader bounds memory, so it sees JSON first, and JSON's own parser then has the say.
        let without_surrogates = text.replace("\\ud", "\\u0").replace("\\uD", "\\u0");
        let as_json = || serde_json::from_str(text).map_err(|error| Problem::new(error.line(), "not valid JSON"));
        self.reader.documents(&without_surrogates).map(|document| Ok((document?.0, as_json()?))).collect()
    }

    pub fn add(&mut self, path: &str, documents: Vec<(usize, Value)>) -> Result<(), Problem> {
        documents.into_iter().try_for_each(|(line, document)| {
            flatten(document, path, &mut self.objects).map_err(|reason| Problem::new(line, reason))
        })
    }
}

fn flatten(mut object: Value, file: &str, objects: &mut Vec<Manifest>) -> Result<(), String> {
    let is_list = object["kind"].as_str().is_some_and(|kind| kind.ends_with("List"));
    match object.get_mut("items").filter(|_| is_list).map(Value::take) {
        Some(Value::Array(items)) => return items.into_iter().try_for_each(|item| flatten(item, file, objects)),
        Some(Value::Null) => return Ok(()),
        Some(_) => return Err("a List's items must be a list".into()),
        None => {}
    }
    for field in ["apiVersion", "kind", "metadata.name"] {
        if field.split('.').fold(&object, |value, key| &value[key]).as_str().is_none_or(str::is_empty) {
            return Err(format!("the object's {field} is missing, or is not a string"));
        }
    }
    let metadata = &object["metadata"];
    if !(metadata["namespace"].is_null() || metadata["namespace"].is_string()) {
        return Err("the object's metadata.namespace is not a string: quote it".into());
    }
    for field in ["labels", "annotations"] {
        let is_text = |value: &Value| value.is_string() || value.is_null();
        if !(metadata[field].is_null() || metadata[field].as_object().is_some_and(|it| it.values().all(is_text))) {
            return Err(format!("the object's metadata.{field} must map names to strings: quote the values"));
        }
    }
    objects.push(Manifest { file: file.to_owned(), object });
    Ok(())
}
