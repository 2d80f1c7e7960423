//! The web console: a page, and the API behind it, on loopback and with the user's own rights.

mod assets;
mod board;
mod gate;
mod routes;
mod views;
mod watch;

use std::convert::Infallible;
use std::net::Ipv4Addr;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use axum::{Router, middleware};
use kube::Client;
use tokio::net::TcpListener;

pub use watch::Scope;

use self::board::Board;
use self::routes::App;
use self::views::Session;
use crate::{digest, steer};

/// It listens already, and answers once it is served.
pub struct Console {
    listener: TcpListener,
    token: String,
    app: Arc<App>,
}

impl Console {
    /// Port 0 takes any that is free.
    pub async fn open(client: Client, cluster: String, scope: Scope, port: u16) -> Result<Self> {
        scope.check(&client).await?;
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
        let listener = listener.with_context(|| format!("can't listen on port {port}"))?;
        let session = Session { cluster, user: steer::username(&client).await, scope };
        let app = Arc::new(App { client, session, board: Board::default() });
        Ok(Self { listener, token: digest::random_token(), app })
    }

    /// The token is in the fragment, which a browser sends to no server.
    pub fn url(&self) -> Result<String> {
        Ok(format!("http://{}/#token={}", self.listener.local_addr()?, self.token))
    }

    pub async fn serve(self) -> Result<Infallible> {
        let Self { listener, token, app } = self;
        let api = routes::router(app.clone()).layer(middleware::from_fn_with_state(token, gate::require_token));
        let router = Router::new().nest("/api", api).merge(assets::router()).layer(middleware::from_fn(gate::guard));
        tokio::select! {
            served = axum::serve(listener, router).into_future() => {
                served.context("the console stopped")?;
                bail!("the console stopped")
            }
            never = app.session.scope.mirror(&app.client, &app.board) => match never {},
        }
    }
}
