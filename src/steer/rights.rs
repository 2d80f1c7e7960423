//! Who the user is and what they may do, so that nobody is asked a question whose answer would be refused.

use k8s_openapi::api::authentication::v1::SelfSubjectReview;
use k8s_openapi::api::authorization::v1::{ResourceAttributes, SelfSubjectAccessReview};
use kube::{Api, Client};

use super::error::lack_of_right;
use super::{Error, ErrorKind, Result};
use crate::object_key::ObjectKey;

#[derive(Clone, Copy)]
pub struct Right<'a> {
    pub verb: &'a str,
    pub group: &'a str,
    /// With any subresource, as in `pods/exec`.
    pub resource: &'a str,
    pub namespace: Option<&'a str>,
    pub name: Option<&'a str>,
}

impl<'a> Right<'a> {
    /// Over one Terraform object.
    pub fn on(verb: &'a str, key: &'a ObjectKey) -> Self {
        let right = Self::core(verb, "terraforms", &key.namespace);
        Self { group: "infra.contrib.fluxcd.io", name: Some(&key.name), ..right }
    }

    pub fn on_leases(verb: &'a str, namespace: &'a str) -> Self {
        Self { group: "coordination.k8s.io", ..Self::core(verb, "leases", namespace) }
    }

    pub fn core(verb: &'a str, resource: &'a str, namespace: &'a str) -> Self {
        Self { verb, group: "", resource, namespace: Some(namespace), name: None }
    }

    pub fn attributes(&self) -> ResourceAttributes {
        let mut path = self.resource.split('/').map(str::to_owned);
        ResourceAttributes {
            verb: Some(self.verb.into()),
            group: Some(self.group.into()),
            resource: path.next(),
            subresource: path.next(),
            namespace: self.namespace.map(str::to_owned),
            name: self.name.map(str::to_owned),
            ..Default::default()
        }
    }

    pub async fn is_granted(&self, client: &Client) -> Result<bool> {
        let mut review = SelfSubjectAccessReview::default();
        review.spec.resource_attributes = Some(self.attributes());
        let answer = Api::all(client.clone()).create(&Default::default(), &review).await;
        Ok(answer.map_err(|error| Error::api("check your rights", &error))?.status.is_some_and(|it| it.allowed))
    }

    pub async fn require(&self, client: &Client) -> Result<()> {
        if self.is_granted(client).await? {
            return Ok(());
        }
        let user = username(client).await.unwrap_or_else(|| "this user".into());
        Err(Error::new(ErrorKind::Forbidden, lack_of_right(&user, self.verb, self.resource, self.namespace)))
    }
}

pub async fn username(client: &Client) -> Option<String> {
    let review = Api::all(client.clone()).create(&Default::default(), &SelfSubjectReview::default()).await;
    review.ok()?.status?.user_info?.username
}
