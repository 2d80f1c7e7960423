//! Copies of Secrets, kept in another namespace when their own is deleted. They are a stored format.
//!
//! A copy has the original's data. The rest is in an annotation, so that nothing takes it for the original.

use k8s_openapi::api::core::v1::Secret;
use kube::api::{ListParams, ObjectMeta, Patch, PatchParams};
use kube::{Api, ResourceExt};

use super::bundle::{Origin, ROLE_LABEL, label, portable, read_ledger};
use super::survey::Survey;
use crate::conditions::Problem;
use crate::digest;
use crate::live::FIELD_MANAGER;
use crate::object_key::is_valid_name;
use crate::protocol::LARGEST_FILE;
use crate::store::names::map;
use crate::store::parts::unpack;
use crate::store::state::KEY;
use crate::store::{StateFile, Store, failed};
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
        let secrets = Survey::take(self.secrets.clone()).await?.read_object(&self.names).await?;
        for secret in &secrets {
            self.write_copy(secret, namespace_uid, into).await?;
        }
        Ok((!secrets.is_empty()).then(|| whereabouts(&self.origin(namespace_uid), into)))
    }

    /// Copies the Secret `name`, unless it is a ledger that knows of nothing.
    pub async fn copy_one(&self, name: &str, namespace_uid: &str, into: &str) -> Result<(), Problem> {
        let is_blank = |secret: &Secret| read_ledger(secret).is_ok_and(|ledger| !ledger.is_worth_saving());
        let Some(secret) = self.read_secret(name).await?.filter(|secret| !is_blank(secret)) else { return Ok(()) };
        self.write_copy(&portable(secret), namespace_uid, into).await
    }

    pub(in crate::store) async fn write_copy(
        &self,
        secret: &Secret,
        namespace_uid: &str,
        into: &str,
    ) -> Result<(), Problem> {
        let (copy, params) = (copy_of(secret, &self.origin(namespace_uid)), PatchParams::apply(FIELD_MANAGER).force());
        let name = copy.name_any();
        let written = self.copies(into).patch_metadata(&name, &params, &Patch::Apply(copy)).await;
        written.map(drop).map_err(failed("write Secret", &name))
    }

    /// Where the newest copies are, if an earlier namespace of this name left some that speak of resources.
    pub async fn find_copy(&self, within: &str) -> Result<Option<String>, Problem> {
        let namespace = self.secrets.namespace().unwrap_or_default();
        let from_here = ListParams::default().labels(&format!("{ROLE_LABEL}={ROLE},{FROM_NAMESPACE}={namespace}"));
        let (copies, originals) = (self.copies(within), [self.state_name(), self.names.ledger()]);
        let listed = copies.list_metadata(&from_here).await.map_err(failed("list the Secrets in", within))?;
        let of_this_object = |metadata: ObjectMeta| {
            let origin = self.origin(label(&metadata, FROM_UID)?);
            let is_ours = originals.iter().any(|name| metadata.name == Some(copy_name(&origin, name)));
            is_ours.then_some((metadata.creation_timestamp, origin))
        };
        let newest = listed.into_iter().filter_map(|it| of_this_object(it.metadata)).max();
        let Some((_, origin)) = newest else { return Ok(None) };
        let read = async |name: String| copies.get_opt(&name).await.map_err(failed("read Secret", &name));
        let [state, ledger] = originals.map(|name| copy_name(&origin, &name));
        let (state, ledger) = (read(state).await?, read(ledger).await?);
        // The first of several parts doesn't parse, and is far from empty.
        let parse =
            |copy: &Secret| StateFile::parse(unpack(&copy.data.as_ref()?.get(KEY)?.0, LARGEST_FILE).ok()?.into()).ok();
        let has_resources = state.is_some_and(|copy| parse(&copy).is_none_or(|state| state.view.has_resources));
        let is_in_doubt = ledger.is_some_and(|copy| read_ledger(&copy).is_ok_and(|ledger| ledger.doubts_state()));
        Ok((has_resources || is_in_doubt).then(|| whereabouts(&origin, within)))
    }

    fn origin(&self, uid: &str) -> Origin {
        Origin { namespace: self.secrets.namespace().unwrap_or_default().to_owned(), uid: uid.to_owned() }
    }

    fn copies(&self, namespace: &str) -> Api<Secret> {
        Api::namespaced(self.secrets.clone().into_client(), namespace)
    }
}

fn whereabouts(origin: &Origin, within: &str) -> String {
    let (prefix, namespace) = (prefix(origin), &origin.namespace);
    format!(
        "the Secrets {prefix}* in namespace {within}, which `furrow restore --rescued-in {within} -n {namespace}` brings back"
    )
}

fn copy_name(origin: &Origin, name: &str) -> String {
    fit_name(&(prefix(origin) + name), LONGEST_NAME)
}

fn prefix(origin: &Origin) -> String {
    format!("furrow-rescued-{}-{:.12}-", origin.namespace, digest::sha256(&origin.uid))
}

pub(super) fn copy_of(secret: &Secret, origin: &Origin) -> Secret {
    let rest = Secret { metadata: secret.metadata.clone(), immutable: secret.immutable, ..Secret::default() };
    let metadata = ObjectMeta {
        name: Some(copy_name(origin, &secret.name_any())),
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
