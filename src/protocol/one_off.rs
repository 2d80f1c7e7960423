//! What a person asks one plan to do besides what the code says. The object's annotation holds a list of them.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Address, Report};
use crate::digest;

pub const MOST_ONE_OFFS: usize = 50;
const KEY_DIGITS: usize = 12;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct OneOff {
    #[serde(flatten)]
    pub action: OneOffAction,
    pub address: Address,
    /// It tells a new request from the same one before.
    pub at: Timestamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "camelCase")]
pub enum OneOffAction {
    Replace,
    Import { id: String },
}

impl OneOff {
    pub fn read_all(annotation: Option<&str>) -> Result<Vec<Self>, String> {
        let all: Vec<Self> = serde_json::from_str(annotation.unwrap_or("[]")).map_err(|error| error.to_string())?;
        if all.len() > MOST_ONE_OFFS { Err(format!("it has over {MOST_ONE_OFFS} entries")) } else { Ok(all) }
    }

    /// `None` if there is to be no annotation.
    pub fn write_all(all: &[Self]) -> Option<String> {
        serde_json::to_string(all).ok().filter(|_| !all.is_empty())
    }

    /// What the ledger knows it by.
    pub fn key(&self) -> String {
        let id = match &self.action {
            OneOffAction::Replace => "",
            OneOffAction::Import { id } => id,
        };
        let mut key = digest::Fingerprint::default().add(self.to_string()).add(id).add(self.at.to_string()).finish();
        key.truncate(KEY_DIGITS);
        key
    }

    pub fn verb(&self) -> &'static str {
        self.action.verb()
    }
}

impl Report {
    /// A runner from before one-off plans makes an ordinary one.
    pub fn ignores_one_offs(&self, asked: usize) -> bool {
        match self {
            Self::Unchanged { .. } => asked > 0,
            Self::Changes { review, .. } => review.one_offs != asked,
            Self::Unstable { .. } | Self::Applied { .. } | Self::Failed(_) => false,
        }
    }
}

impl OneOffAction {
    /// Also the command that asks for it.
    pub fn verb(&self) -> &'static str {
        match self {
            Self::Replace => "replace",
            Self::Import { .. } => "import",
        }
    }
}

impl fmt::Display for OneOff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.verb(), self.address)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Objects carry annotations like this one. Never edit it.
    const ANNOTATION: &str = r#"[{"action":"replace","address":"a.b[0]","at":"2030-01-01T00:00:00Z","by":"me"},{"action":"import","id":"i-1","address":"a.c","at":"2030-01-01T00:00:01Z"}]"#;

    #[test]
    fn an_earlier_runners_plan_is_no_one_off_plan() {
        let companion = crate::protocol::PlanCompanion {
            effects: Default::default(),
            provider_lock: String::new(),
            engine: "tofu".into(),
            written: Vec::new().into(),
            text: None,
        };
        let plan = Box::new(crate::protocol::PlanFiles { plan: Vec::new().into(), companion, readable: None });
        let changes =
            Report::Changes { summary: Default::default(), plan, review: serde_json::from_str("{}").unwrap() };
        for report in [changes, Report::Unchanged { provider_lock: String::new(), plan: None, unhealthy: None }] {
            assert!(report.ignores_one_offs(1) && !report.ignores_one_offs(0));
        }
    }

    #[test]
    fn an_annotation_is_read_as_it_was_written_and_a_wrong_one_is_refused() {
        let all = OneOff::read_all(Some(ANNOTATION)).unwrap();
        assert_eq!(OneOff::write_all(&all).unwrap(), ANNOTATION);
        assert_ne!(all[0].key(), OneOff { at: all[1].at, ..all[0].clone() }.key());
        for (right, wrong, words) in [(r#""id""#, r#""ID""#, "missing field `id`"), ("a.c", "a.c }", "an address is")] {
            assert!(OneOff::read_all(Some(&ANNOTATION.replace(right, wrong))).unwrap_err().contains(words));
        }
    }
}
