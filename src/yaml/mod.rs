//! All reading and writing of YAML. serde_yaml is used nowhere else.

mod anchors;
mod brackets;
mod edit;
mod kubectl;
#[cfg(test)]
mod kubectl_tests;
mod node;
mod scalar;

use serde::Serialize;
use serde::de::DeserializeOwned;

pub use edit::{encode_like, set};
pub use kubectl::{Problem, Reader, decode};

#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct YamlError(#[from] serde_yaml::Error);

pub fn parse<T: DeserializeOwned>(text: &str) -> Result<T, YamlError> {
    Ok(serde_yaml::from_str(without_byte_order_mark(text))?)
}

/// Splits a stream into the text of its documents, without parsing them.
pub fn split_documents(text: &str) -> Vec<&str> {
    let text = without_byte_order_mark(text);
    let mut documents = Vec::new();
    let (mut start, mut offset) = (0, 0);
    for line in text.split_inclusive('\n') {
        let after_marker = line.strip_prefix("---");
        if after_marker.is_some_and(|rest| rest.is_empty() || rest.starts_with(char::is_whitespace)) {
            documents.push(&text[start..offset]);
            start = offset + "---".len();
        }
        offset += line.len();
    }
    documents.push(&text[start..]);
    documents
}

/// Writes a document that Kubernetes reads back as the same value.
pub fn to_document(value: &impl Serialize) -> Result<String, YamlError> {
    let mut value = serde_yaml::to_value(value)?;
    mark_boolean_words(&mut value);
    let text = serde_yaml::to_string(&value)?;
    Ok(BOOLEAN_WORDS.iter().fold(text, |text, word| text.replace(&marked(word), &format!("\"{word}\""))))
}

/// Strings that serde_yaml leaves unquoted and Kubernetes, on YAML 1.1, takes for booleans.
const BOOLEAN_WORDS: [&str; 6] = ["y", "n", "yes", "no", "on", "off"];

/// serde_yaml can't be told to quote a string, so it writes a stand-in that is then replaced.
fn marked(word: &str) -> String {
    format!("furrow-quote-{word}-here")
}

fn mark_boolean_words(value: &mut serde_yaml::Value) {
    use serde_yaml::Value;
    match value {
        Value::String(text) if BOOLEAN_WORDS.contains(&text.as_str()) => *text = marked(text),
        Value::Sequence(items) => items.iter_mut().for_each(mark_boolean_words),
        Value::Mapping(fields) => {
            for (mut key, mut field) in std::mem::take(fields) {
                mark_boolean_words(&mut key);
                mark_boolean_words(&mut field);
                fields.insert(key, field);
            }
        }
        _ => {}
    }
}

fn without_byte_order_mark(text: &str) -> &str {
    text.strip_prefix('\u{feff}').unwrap_or(text)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn quotes_words_that_kubernetes_reads_as_booleans() {
        let text = to_document(&json!({"n": ["yes", "no", "nor"]})).unwrap();
        assert_eq!(text, "\"n\":\n- \"yes\"\n- \"no\"\n- nor\n");
    }

    #[test]
    fn splits_only_at_markers() {
        let documents = split_documents("\u{feff}a: 1\r\n---\r\nb: |\n  ---\n---- \n--- {c: 3}");
        assert_eq!(documents, ["a: 1\r\n", "\r\nb: |\n  ---\n---- \n", " {c: 3}"]);
    }
}
