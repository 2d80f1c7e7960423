//! Which plans may be applied.

const PREFIX: &str = "plan-";
const FEWEST_DIGITS: usize = 8;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Approval {
    pub mode: Mode,
    /// What the spec and the annotation offer as plan ids.
    pub ids: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Auto,
    Manual,
    /// Stores plans, and applies none.
    PlanOnly,
    /// Only checks for drift.
    Disabled,
}

impl Mode {
    pub fn can_apply(self) -> bool {
        matches!(self, Self::Auto | Self::Manual)
    }
}

impl Approval {
    pub fn new(approve_plan: Option<&str>, annotation: Option<&str>) -> Self {
        let (mode, id) = match approve_plan.unwrap_or_default().trim() {
            "auto" => (Mode::Auto, None),
            "disable" => (Mode::Disabled, None),
            "manual" => (Mode::Manual, None),
            id => (Mode::Manual, Some(id)),
        };
        let ids = id.into_iter().chain(annotation.map(str::trim)).filter(|id| !id.is_empty());
        Self { mode, ids: ids.map(str::to_owned).collect() }
    }

    pub fn names(&self, plan_id: &str) -> bool {
        self.mode.can_apply() && self.ids.iter().any(|id| is_id(id) && plan_id.starts_with(id.as_str()))
    }
}

pub fn is_id(text: &str) -> bool {
    text.strip_prefix(PREFIX).is_some_and(|it| it.len() >= FEWEST_DIGITS && it.bytes().all(|it| it.is_ascii_hexdigit()))
}

#[cfg(test)]
mod tests {
    use super::*;

    const ID: &str = "plan-0123456789ab";

    #[test]
    fn an_id_needs_eight_digits() {
        for id in [ID, "plan-01234567", " plan-012345678\n"] {
            assert!(Approval::new(Some(id), None).names(ID), "{id}");
            assert!(Approval::new(Some("manual"), Some(id)).names(ID), "{id}");
        }
        for id in ["", "plan-", "plan-0123456", "plan-0123456789abc", "plan-main-0123456789", "0123456789ab", "auto"] {
            assert!(!Approval::new(Some(id), Some(id)).names(ID), "{id}");
        }
    }

    #[test]
    fn the_annotation_sets_no_mode_and_does_not_beat_disable() {
        assert_eq!(Approval::new(None, Some("auto")).mode, Mode::Manual);
        assert!(!Approval::new(Some("disable"), Some(ID)).names(ID));
    }
}
