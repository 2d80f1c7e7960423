//! Copies of Secrets, kept in another namespace when their own is deleted. They are a stored format.
//!
//! A copy has the original's data. The rest is in an annotation, so that nothing takes it for the original.

use k8s_openapi::api::core::v1::Secret;
use kube::api::{ObjectMeta, Patch, PatchParams};
use kube::{Api, ResourceExt};

use super::bundle::{Origin, ROLE_LABEL, label};
use super::survey::Survey;
use crate::conditions::Problem;
use crate::digest;
use crate::live::FIELD_MANAGER;
use crate::object_key::is_valid_name;
use crate::store::names::map;
use crate::store::{Store, failed};
use crate::text::{LONGEST_NAME, fit_name};

const ROLE: &str = "rescued";
const FROM_NAMESPACE: &str = "furrow.dev/from-namespace";
const FROM_UID: &str = "furrow.dev/from-namespace-uid";
/// Its ending is the version of this format.
const ORIGINAL: &str = "furrow.dev/original-v1";

impl Store {
    /// Copies the state, ledger and history into the namespace `into`, and says where they are. `None` if
    /// there was nothing to copy. A later call brings the copies up to date, and deletes none.
    pub async fn copy_out(&self, namespace_uid: &str, into: &str) -> Result<Option<String>, Problem> {
        let namespace = self.secrets.namespace().unwrap_or_default();
        let origin = Origin { namespace: namespace.to_owned(), uid: namespace_uid.to_owned() };
        let secrets = Survey::take(self.secrets.clone()).await?.read_object(&self.names).await?;
        let copies = Api::<Secret>::namespaced(self.secrets.clone().into_client(), into);
        let params = PatchParams::apply(FIELD_MANAGER).force();
        for secret in &secrets {
            let copy = copy_of(secret, &origin);
            let name = copy.name_any();
            copies.patch_metadata(&name, &params, &Patch::Apply(copy)).await.map_err(failed("write Secret", &name))?;
        }
        Ok((!secrets.is_empty()).then(|| {
            format!(
                "the Secrets {}* in namespace {into}, which `furrow restore --rescued-in {into} -n {namespace}` \
                 brings back",
                prefix(&origin)
            )
        }))
    }
}

fn prefix(origin: &Origin) -> String {
    format!("furrow-rescued-{}-{:.12}-", origin.namespace, digest::sha256(&origin.uid))
}

pub(super) fn copy_of(secret: &Secret, origin: &Origin) -> Secret {
    let rest = Secret { metadata: secret.metadata.clone(), immutable: secret.immutable, ..Secret::default() };
    let metadata = ObjectMeta {
        name: Some(fit_name(&(prefix(origin) + &secret.name_any()), LONGEST_NAME)),
        labels: Some(map([(ROLE_LABEL, ROLE), (FROM_NAMESPACE, &origin.namespace), (FROM_UID, &origin.uid)])),
        annotations: Some(map([(ORIGINAL, &serde_json::to_string(&rest).expect("a Secret is plain data"))])),
        ..ObjectMeta::default()
    };
    Secret { metadata, data: secret.data.clone(), ..Secret::default() }
}

/// What a copy was made of, and where. Any other Secret is its own original.
pub(super) fn original(secret: Secret) -> (Secret, Option<Origin>) {
    let read = |metadata: &ObjectMeta| {
        label(metadata, ROLE_LABEL).filter(|role| *role == ROLE)?;
        let rest: Secret = serde_json::from_str(metadata.annotations.as_ref()?.get(ORIGINAL)?).ok()?;
        let namespace = label(metadata, FROM_NAMESPACE).filter(|name| is_valid_name(name))?.to_owned();
        Some((rest, Origin { namespace, uid: label(metadata, FROM_UID)?.to_owned() }))
    };
    match read(&secret.metadata) {
        Some((rest, origin)) => (Secret { data: secret.data, ..rest }, Some(origin)),
        None => (secret, None),
    }
}
