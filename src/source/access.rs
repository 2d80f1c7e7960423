//! Reads the Secrets that a poll needs.

use std::time::Duration;

use k8s_openapi::api::core::v1::Secret;
use kube::Api;

use super::credentials::{Credentials, Login};
use super::decide::Poll;
use super::github_app::{self, App, Tokens};
use super::lending::Keyring;
use super::proxy::Proxy;
use super::reasons::{AUTHENTICATION_FAILED, VERIFICATION_ERROR};
use super::secret_keys::SecretKeys;
use super::signature::Verification;
use crate::conditions::Problem;

pub struct Access {
    pub credentials: Credentials,
    pub verification: Option<Verification>,
    /// The fingerprint of the GitHub App whose token is the password.
    pub app: Option<String>,
}

pub async fn read(
    secrets: &Api<Secret>,
    poll: &Poll,
    lent: Option<&Keyring>,
    tokens: &Tokens,
) -> Result<Access, Problem> {
    let read = async |name: &Option<String>| match name {
        Some(name) => SecretKeys::read(secrets, name, AUTHENTICATION_FAILED).await.map(Some),
        None => Ok(None),
    };
    let proxy = read(&poll.proxy_secret).await?.as_ref().map(Proxy::new).transpose()?;
    let (credentials, app) = match (lent, read(&poll.secret).await?) {
        (Some(keyring), _) => keyring.open(&poll.address, tokens, poll.timeout).await?,
        (_, Some(secret)) if poll.github_app => as_github_app(&secret, proxy, tokens, poll.timeout).await?,
        (_, secret) => (Credentials { proxy, ..Credentials::new(&poll.address, secret.as_ref())? }, None),
    };
    let verification = match &poll.verify {
        Some((mode, name)) => {
            Some(Verification::new(*mode, &SecretKeys::read(secrets, name, VERIFICATION_ERROR).await?)?)
        }
        None => None,
    };
    Ok(Access { credentials, verification, app })
}

/// Gives the App's fingerprint too.
pub async fn as_github_app(
    secret: &SecretKeys,
    proxy: Option<Proxy>,
    tokens: &Tokens,
    timeout: Duration,
) -> Result<(Credentials, Option<String>), Problem> {
    let (app, anonymous) = (App::new(secret)?, Credentials { proxy, ..Credentials::trusting(secret)? });
    let password = tokens.get(&app, &anonymous, timeout).await?;
    let login = Login::Basic { user: github_app::USER.into(), password };
    Ok((Credentials { login, ..anonymous }, Some(app.fingerprint)))
}
