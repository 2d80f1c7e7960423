//! What the ports answer with, which depends on whether this controller leads.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::Router;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::http::header::CONNECTION;
use axum::response::{IntoResponse, Response};
use prometheus_client::encoding::prometheus_text;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::registry::Registry;
use tokio::runtime::Handle;
use tokio::task::JoinSet;
use tower::ServiceExt;

use crate::leader::Fence;
use crate::metrics::Metrics;
use crate::source::Artifacts;

/// What one term offers.
pub struct Services {
    pub fence: Fence,
    pub runtime: Handle,
    pub runners: Router,
    pub artifacts: Artifacts,
    pub metrics: Arc<Metrics>,
}

#[derive(Default)]
enum Role {
    #[default]
    Starting,
    Standby,
    Leader(Arc<Services>),
}

#[derive(Clone, Default)]
pub struct Desk(Arc<Mutex<Role>>);

impl Desk {
    pub fn lead(&self, services: Services) {
        *self.role() = Role::Leader(Arc::new(services));
    }

    pub fn stand_by(&self) {
        *self.role() = Role::Standby;
    }

    /// A standby is ready, or no rolling update could finish.
    pub fn is_ready(&self) -> bool {
        !matches!(*self.role(), Role::Starting)
    }

    /// Has the present term answer. An answer that comes after its end is withheld: it might dismiss a runner.
    pub async fn answer(&self, request: Request, routes: impl FnOnce(&Services) -> Router) -> Response {
        let Some(services) = self.services() else { return try_again() };
        // The task ends with the term, or with the connection.
        let mut task = JoinSet::new();
        task.spawn_on(routes(&services).oneshot(request), &services.runtime);
        match services.fence.guard(task.join_next()).await {
            Ok(Some(Ok(Ok(response)))) => response,
            _ => try_again(),
        }
    }

    pub fn metrics(&self) -> String {
        let (services, mut own, mut page) = (self.services(), Registry::default(), String::new());
        own.register("furrow_leader", "1 if this controller leads", ConstGauge::new(i64::from(services.is_some())));
        prometheus_text::encode(&mut page, &own).expect("writing to a String can't fail");
        services.map(|services| services.metrics.clone()).unwrap_or_default().render(&mut page);
        page
    }

    fn services(&self) -> Option<Arc<Services>> {
        match &*self.role() {
            Role::Leader(services) if services.fence.is_open() => Some(services.clone()),
            _ => None,
        }
    }

    fn role(&self) -> MutexGuard<'_, Role> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A Service picks a replica for each connection, so the next try needs a new one.
fn try_again() -> Response {
    let why = "this controller is not the leader: try again";
    (StatusCode::SERVICE_UNAVAILABLE, [(CONNECTION, "close")], why).into_response()
}
