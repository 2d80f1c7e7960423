//! The page's API. It is the page's alone, and changes with it.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{FromRequestParts, Path, Query, Request, State};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use kube::Client;
use serde::Deserialize;

use super::board::{Board, Changes};
use super::gate::refusal;
use super::views::{Detail, Drift, Log, Plan, Run, Session, Versions};
use crate::conditions::Problem;
use crate::freeze;
use crate::object_key::ObjectKey;
use crate::steer::{self, Error, ErrorKind, Object, Right};

const ANSWER_WITHIN: Duration = Duration::from_secs(30);

pub struct App {
    pub client: Client,
    pub session: Session,
    pub board: Board,
}

type Answer<T> = Result<Json<T>, Failure>;

pub fn router(app: Arc<App>) -> Router {
    let object = Router::new()
        .route("/detail", get(detail))
        .route("/plan", get(plan))
        .route("/drift", get(drift))
        .route("/log", get(log))
        .route("/runs", get(runs))
        .route("/versions", get(versions))
        .route("/approve", post(approve))
        .route("/replan", post(replan))
        .route("/suspend", post(suspend))
        .route("/resume", post(resume));
    Router::new()
        .route("/session", get(session))
        .route("/fleet", get(fleet))
        .nest("/objects/{namespace}/{name}", object)
        .layer(middleware::from_fn(in_time))
        .with_state(app)
}

async fn in_time(request: Request, next: Next) -> Response {
    tokio::time::timeout(ANSWER_WITHIN, next.run(request)).await.unwrap_or_else(|_| {
        let message = format!("the cluster has not answered in {} seconds", ANSWER_WITHIN.as_secs());
        Failure(Error::new(ErrorKind::Unreachable, message)).into_response()
    })
}

async fn session(State(app): State<Arc<App>>) -> Json<Session> {
    Json(app.session.clone())
}

#[derive(Deserialize)]
struct Since {
    #[serde(default)]
    since: u64,
}

async fn fleet(State(app): State<Arc<App>>, Query(Since { since }): Query<Since>) -> Json<Changes> {
    Json(app.board.since(since))
}

async fn detail(Subject(client, object): Subject) -> Answer<Detail> {
    let forbidden = unless_forbidden(Right::on("patch", &object.key()).require(&client).await)?.err();
    let freezes = steer::freezes_around(&client, &freeze::Scope::Object(object.key())).await;
    Ok(Json(Detail::of(&object, forbidden, &freezes)))
}

async fn plan(Subject(client, object): Subject) -> Answer<Option<Plan>> {
    Ok(Json(match steer::waiting_plan(&client, &object).await {
        Err(error) if matches!(error.kind, ErrorKind::NoPlan | ErrorKind::PlanChanged) => None,
        found => unless_forbidden(found)?.map_or_else(|why| Plan::in_status(&object, why), |it| Some(Plan::of(it))),
    }))
}

/// Also drift that has ended, since under `auto` it is repaired before anyone looks.
async fn drift(Subject(client, object): Subject) -> Answer<Option<Drift>> {
    Ok(Json(match unless_forbidden(steer::open(&client, &object).await)? {
        Ok((_, ledger)) => ledger.drift.map(Drift::of),
        Err(why) => Drift::in_status(&object, why),
    }))
}

#[derive(Deserialize)]
struct Which {
    run: Option<String>,
}

async fn log(Subject(client, object): Subject, Query(Which { run }): Query<Which>) -> Answer<Option<Log>> {
    let (store, _) = steer::open(&client, &object).await?;
    Ok(Json(store.run(run.as_deref()).await?.map(Log::of)))
}

async fn runs(Subject(client, object): Subject) -> Answer<Vec<Run>> {
    let (store, _) = steer::open(&client, &object).await?;
    Ok(Json(store.runs().await?.into_iter().map(Run::of).collect()))
}

async fn versions(Subject(client, object): Subject) -> Answer<Versions> {
    Ok(Json(Versions::of(&object, steer::state_versions(&client, &object).await?)))
}

#[derive(Deserialize)]
struct Approval {
    plan: String,
}

async fn approve(Subject(client, object): Subject, Json(Approval { plan }): Json<Approval>) -> Answer<()> {
    Ok(Json(steer::approve(&client, &object.key(), &plan).await.map(drop)?))
}

async fn replan(Subject(client, object): Subject) -> Answer<()> {
    Ok(Json(steer::replan(&client, &object.key()).await.map(drop)?))
}

async fn suspend(Subject(client, object): Subject) -> Answer<()> {
    Ok(Json(steer::suspend(&client, &object.key()).await.map(drop)?))
}

async fn resume(Subject(client, object): Subject) -> Answer<()> {
    Ok(Json(steer::resume(&client, &object.key()).await.map(drop)?))
}

/// A right that the user lacks is something to show, where any other error fails the request.
fn unless_forbidden<T>(result: steer::Result<T>) -> steer::Result<Result<T, String>> {
    match result {
        Err(error) if error.kind == ErrorKind::Forbidden => Ok(Err(error.message)),
        other => other.map(Ok),
    }
}

/// The object that a request's path names, freshly read. Only those on the board can be reached.
struct Subject(Client, Object);

impl FromRequestParts<Arc<App>> for Subject {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Failure> {
        let named = Path::<ObjectKey>::from_request_parts(parts, app).await;
        let Path(key) = named.map_err(|rejection| Error::new(ErrorKind::NotFound, rejection.body_text()))?;
        if !app.board.has(&key.to_string()) {
            return Err(Error::new(ErrorKind::NotFound, format!("this console shows no object {key}")).into());
        }
        Ok(Self(app.client.clone(), steer::find(&app.client, &key).await?))
    }
}

struct Failure(Error);

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl From<Problem> for Failure {
    fn from(problem: Problem) -> Self {
        Self(problem.into())
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let Error { kind, message } = self.0;
        let status = match kind {
            ErrorKind::Unreachable => StatusCode::BAD_GATEWAY,
            ErrorKind::Forbidden => StatusCode::FORBIDDEN,
            ErrorKind::NotInstalled | ErrorKind::NotFound => StatusCode::NOT_FOUND,
            _ => StatusCode::CONFLICT,
        };
        refusal(status, &format!("{kind:?}"), &message)
    }
}
