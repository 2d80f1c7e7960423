//! Fetches an Application's source, with Argo CD's credentials.
