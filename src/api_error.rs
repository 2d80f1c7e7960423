//! Reading the errors of the Kubernetes API.

use crate::conditions::Problem;

/// The object changed after it was read, or was made in the meantime.
pub fn is_conflict(error: &kube::Error) -> bool {
    matches!(error, kube::Error::Api(status) if status.code == 409)
}

pub fn is_forbidden(error: &kube::Error) -> bool {
    matches!(error, kube::Error::Api(status) if status.code == 403)
}

/// Turns "not found" into `None`.
pub fn found<T>(result: kube::Result<T>) -> kube::Result<Option<T>> {
    match result {
        Err(kube::Error::Api(status)) if status.code == 404 => Ok(None),
        other => other.map(Some),
    }
}

/// The API server's own words, without the client's wrapping.
pub fn describe(error: &kube::Error) -> String {
    match error {
        kube::Error::Api(status) => status.message.clone(),
        other => other.to_string(),
    }
}

/// Reports a failed request, such as `can't read Secret "x": <the server's words>`.
pub fn problem(reason: &str, attempt: &str, error: &kube::Error) -> Problem {
    Problem::retry(reason, format!("can't {attempt}: {}", describe(error)))
}
