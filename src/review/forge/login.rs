//! From a Secret to a forge that can be called.

use std::sync::Arc;

use kube::Api;
use reqwest::Certificate;
use tokio::sync::OnceCell;

use super::connection::{AUTHENTICATION_FAILED, Connection};
use super::{Forge, Site};
use crate::api::ForgeType;
use crate::conditions::Problem;
use crate::digest::Fingerprint;
use crate::notify::outbound::Outbound;
use crate::object_key::ObjectKey;
use crate::review::Context;
use crate::source::SecretKeys;

impl Forge {
    /// Gives `former` again if nothing has changed.
    pub async fn log_in(
        context: &Context,
        site: &Site,
        secret: &ObjectKey,
        former: Option<&Arc<Self>>,
    ) -> Result<Arc<Self>, Problem> {
        let secrets = Api::namespaced(context.client.clone(), &secret.namespace);
        let mut keys = SecretKeys::read(&secrets, &secret.name, AUTHENTICATION_FAILED).await?;
        let authorities = keys.file("ca.crt")?;
        let former = former.filter(|former| former.authorities == authorities && former.api.site == *site);
        let outbound = match (former, &authorities) {
            (Some(former), _) => former.api.outbound.clone(),
            (None, None) => context.outbound.clone(),
            (None, Some(pem)) => {
                let found = Certificate::from_pem_bundle(pem.as_bytes()).ok().filter(|found| !found.is_empty());
                let found = found.ok_or_else(|| keys.problem("has a `ca.crt` with no certificate in PEM"))?;
                Arc::new(context.outbound.trusting(found))
            }
        };
        let token = token(context, site, &mut keys, &outbound).await?;
        let login = Fingerprint::default().add(site.api.origin().ascii_serialization()).add(&token).finish();
        if let Some(former) = former.filter(|former| former.api.login == login && former.api.secret == keys.name) {
            return Ok(former.clone());
        }
        let gate = context.gates.of(&login);
        let api = Connection { site: site.clone(), outbound, token, secret: keys.name, login, gate };
        Ok(Arc::new(Self { api, authorities, account: OnceCell::new() }))
    }
}

async fn token(context: &Context, site: &Site, keys: &mut SecretKeys, outbound: &Outbound) -> Result<String, Problem> {
    if site.kind == ForgeType::GitHub && keys.text("githubAppPrivateKey")?.is_some() {
        keys.set("githubAppBaseURL", site.api.as_str());
        let client = outbound.client_for(&site.api).await.map_err(|failure| failure.problem)?;
        return context.merges.app_token(keys, client.clone()).await;
    }
    match keys.word("token")?.filter(|token| !token.is_empty()) {
        Some(token) if token.bytes().all(|byte| byte.is_ascii_graphic()) => Ok(token),
        Some(_) => Err(keys.problem("has a `token` with a space or a character that no token has")),
        None if keys.keys().any(|key| key.ends_with("RefreshToken")) => {
            Err(keys.problem("has no `token`, and furrow can't use an OAuth refresh token"))
        }
        None => Err(keys.missing("token")),
    }
}
