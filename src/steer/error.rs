//! Why something was not done, in one line.

use std::iter;
use std::sync::LazyLock;

use regex::Regex;

use crate::conditions::Problem;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    Unreachable,
    NotInstalled,
    Forbidden,
    NotFound,
    NoPlan,
    /// Another plan waits than the one that was named.
    PlanChanged,
    Refused,
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    /// For a failed request. `attempt` completes "can't".
    pub fn api(attempt: &str, error: &kube::Error) -> Self {
        let (kind, cause) = match error {
            kube::Error::Api(status) => match status.code {
                401 => (ErrorKind::Forbidden, "the cluster does not accept your credentials".into()),
                403 => (ErrorKind::Forbidden, plain_refusal(&status.message)),
                404 => (ErrorKind::NotFound, status.message.clone()),
                429 | 500.. => (ErrorKind::Unreachable, status.message.clone()),
                _ => (ErrorKind::Refused, status.message.clone()),
            },
            kube::Error::HyperError(_) | kube::Error::Service(_) => (ErrorKind::Unreachable, root_cause(error)),
            other => (ErrorKind::Refused, other.to_string()),
        };
        Self::new(kind, format!("can't {attempt}: {cause}"))
    }

    /// For a request that can be "not found" only if the kind is.
    pub fn api_of_kind(attempt: &str, error: &kube::Error) -> Self {
        match Self::api(attempt, error) {
            Self { kind: ErrorKind::NotFound, .. } => Self::new(
                ErrorKind::NotInstalled,
                "this cluster has no CRD for Terraform objects: install furrow, or choose another --context",
            ),
            other => other,
        }
    }
}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        Self::new(ErrorKind::Refused, problem.message)
    }
}

pub(super) fn lack_of_right(user: &str, verb: &str, resource: &str, namespace: Option<&str>) -> String {
    let scope = namespace.map_or("across the cluster".into(), |it| format!("in the namespace {it}"));
    format!("{user} lacks the right to {verb} {resource} {scope}")
}

/// Any other refusal than RBAC's, such as a webhook's or a quota's, stays as it is.
fn plain_refusal(message: &str) -> String {
    static RBAC: LazyLock<Regex> = LazyLock::new(|| {
        let scope = r#"(?:in the namespace "([^"]+)"|at the cluster scope)"#;
        Regex::new(&format!(r#"User "([^"]+)" cannot (\S+) resource "([^"]+)" in API group "[^"]*" {scope}$"#))
            .expect("a valid pattern")
    });
    RBAC.captures(message)
        .map_or_else(|| message.to_owned(), |it| lack_of_right(&it[1], &it[2], &it[3], it.get(4).map(|it| it.as_str())))
}

fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}
