//! Which fields of the spec this release doesn't honour.

use super::TerraformSpec;

impl TerraformSpec {
    pub(crate) fn unsupported_fields(&self) -> Vec<&'static str> {
        let source_group = self.source_ref.api_version.as_deref().and_then(|version| version.split('/').next());
        match source_group {
            None | Some("" | "source.toolkit.fluxcd.io") => Vec::new(),
            Some(_) => vec!["sourceRef.apiVersion outside source.toolkit.fluxcd.io"],
        }
    }
}
