//! Reads the plan's text that `storeReadablePlan: human` keeps in ConfigMaps.

use kube::ResourceExt;
use kube::api::ListParams;

use super::names::Role;
use super::{Store, failed};
use crate::conditions::Problem;

impl Store {
    /// `None` unless it is of the plan `id`.
    pub async fn read_readable_plan(&self, id: &str) -> Result<Option<String>, Problem> {
        let ours = ListParams::default().labels(&Role::Plan.selector_for(&self.names.object));
        let found = self.config_maps.list(&ours).await.map_err(failed("list the plan of", &self.names.object))?.items;
        let part = |number| {
            let name = self.names.plan("", number, found.len());
            let part = found.iter().find(|part| part.name_any() == name)?;
            part.annotations().get("savedPlan").filter(|saved| *saved == id)?;
            part.data.as_ref()?.get("tfplan").map(String::as_str)
        };
        Ok((0..found.len()).map(part).collect::<Option<String>>().filter(|text| !text.is_empty()))
    }
}
