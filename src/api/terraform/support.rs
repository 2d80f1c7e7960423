//! Which fields of the spec this release doesn't honour.

use super::TerraformSpec;
use crate::api::is_unset;

impl TerraformSpec {
    pub(crate) fn unsupported_fields(&self) -> Vec<&'static str> {
        let source_ref = &self.source_ref;
        let source_group = source_ref.api_version.as_deref().and_then(|version| version.split('/').next());
        let fields = [
            (
                "sourceRef.apiVersion outside source.toolkit.fluxcd.io",
                !matches!(source_group, None | Some("" | "source.toolkit.fluxcd.io")),
            ),
            ("branchPlanner", self.branch_planner.as_ref().is_some_and(|planner| !is_unset(planner))),
        ];
        fields.into_iter().filter_map(|(name, set)| set.then_some(name)).collect()
    }
}
