//! The values of a Secret, as people save them.

use std::collections::BTreeMap;

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::Api;

use crate::api_error;
use crate::conditions::Problem;

pub struct SecretKeys {
    pub name: String,
    /// The reason that a fault in it is reported with.
    reason: &'static str,
    data: BTreeMap<String, ByteString>,
}

impl SecretKeys {
    pub async fn read(secrets: &Api<Secret>, name: &str, reason: &'static str) -> Result<Self, Problem> {
        let secret = secrets.get(name).await;
        let secret = secret.map_err(|error| api_error::problem(reason, &format!("read Secret {name:?}"), &error))?;
        Ok(Self { name: name.to_owned(), reason, data: secret.data.unwrap_or_default() })
    }

    pub fn lent(name: &str, keys: &BTreeMap<String, String>) -> Self {
        let data = keys.iter().map(|(key, value)| (key.clone(), ByteString(value.as_bytes().into()))).collect();
        Self { name: name.to_owned(), reason: super::reasons::AUTHENTICATION_FAILED, data }
    }

    pub fn set(&mut self, key: &str, value: &str) {
        self.data.insert(key.to_owned(), ByteString(value.into()));
    }

    #[cfg(test)]
    pub fn of(keys: &[(&str, &str)]) -> Self {
        let data = keys.iter().map(|(key, value)| (key.to_string(), ByteString(value.as_bytes().into()))).collect();
        Self { name: "git".into(), reason: super::reasons::AUTHENTICATION_FAILED, data }
    }

    /// An empty value counts as none.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.data.iter().filter(|(_, value)| !value.0.is_empty()).map(|(key, _)| key.as_str())
    }

    /// A value, less the BOM and the last line break that a file or `echo` gives it.
    pub fn text(&self, key: &str) -> Result<Option<String>, Problem> {
        let bytes = self.data.get(key).map_or(&[][..], |value| &value.0);
        let text = str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
        let text = text.ok_or_else(|| self.problem(&format!("has a `{key}` that is not UTF-8 text")))?;
        let text = text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']);
        Ok((!text.is_empty()).then(|| text.to_owned()))
    }

    /// A value in which spaces around it can't be meant.
    pub fn word(&self, key: &str) -> Result<Option<String>, Problem> {
        Ok(self.text(key)?.map(|text| text.trim().to_owned()))
    }

    /// A value of several lines, less CRLF and indents, and with its last newline. Files joined by
    /// `cat` can have a BOM on any line.
    pub fn file(&self, key: &str) -> Result<Option<String>, Problem> {
        let tidy =
            |text: String| text.lines().flat_map(|line| [line.trim_start_matches('\u{feff}').trim(), "\n"]).collect();
        Ok(self.word(key)?.map(tidy))
    }

    pub fn missing(&self, key: &str) -> Problem {
        self.problem(&format!("has no `{key}`"))
    }

    pub fn problem(&self, fault: &str) -> Problem {
        Problem::retry(self.reason, format!("Secret {:?} {fault}", self.name))
    }
}
