//! The ports that the controller listens on.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener};
use std::str::FromStr;

use anyhow::Context;
use axum::Router;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use axum_server::accept::NoDelayAcceptor;
use axum_server::tls_rustls::RustlsConfig;
use tokio::sync::watch;

use super::Args;
use super::desk::Desk;
use crate::metrics;

const USUAL_HOOK_ADDRESS: Address = Address { ip: None, port: 9292 };

/// `IP:PORT`, or `:PORT` for every interface.
#[derive(Clone, Copy)]
pub struct Address {
    ip: Option<IpAddr>,
    port: u16,
}

impl FromStr for Address {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parsed = match text.strip_prefix(':') {
            Some(port) => port.parse().ok().map(|port| Self { ip: None, port }),
            None => text.parse().ok().map(|address: SocketAddr| Self { ip: Some(address.ip()), port: address.port() }),
        };
        parsed.ok_or("write it as :8080 or 127.0.0.1:8080")
    }
}

impl Address {
    fn bind(self, flag: &str) -> anyhow::Result<TcpListener> {
        let listener = match self.ip {
            Some(ip) => TcpListener::bind((ip, self.port)),
            // The first takes IPv4 too; the second is for a machine without IPv6.
            None => TcpListener::bind(
                &[(Ipv6Addr::UNSPECIFIED, self.port).into(), (Ipv4Addr::UNSPECIFIED, self.port).into()][..],
            ),
        };
        let listener = listener.with_context(|| format!("can't listen on port {} for {flag}", self.port))?;
        listener.set_nonblocking(true)?;
        Ok(listener)
    }
}

/// The ports that answer from the start, also while the API server is away.
pub struct Probes {
    metrics: TcpListener,
    health: TcpListener,
}

impl Probes {
    pub fn bind(args: &Args) -> anyhow::Result<Self> {
        Ok(Self { metrics: args.metrics_addr.bind("--metrics-addr")?, health: args.health_addr.bind("--health-addr")? })
    }

    pub async fn serve(self, desk: Desk) -> anyhow::Result<()> {
        let page = async |State(desk): State<Desk>| ([(CONTENT_TYPE, metrics::CONTENT_TYPE)], desk.metrics());
        let readiness = async |State(desk): State<Desk>| match desk.is_ready() {
            true => (StatusCode::OK, "ok\n"),
            false => (StatusCode::SERVICE_UNAVAILABLE, "starting\n"),
        };
        let health = Router::new().route("/healthz", get(async || "ok\n")).route("/readyz", get(readiness));
        tokio::try_join!(
            serve_plain(self.metrics, Router::new().route("/metrics", get(page)).with_state(desk.clone())),
            serve_plain(self.health, health.with_state(desk)),
        )?;
        Ok(())
    }
}

/// A controller that was not asked for hooks starts without them, as when it shares its machine with another.
fn bind_for_hooks(given: Option<Address>, usual: Address) -> anyhow::Result<Option<TcpListener>> {
    match given.unwrap_or(usual).bind("--hook-addr") {
        Err(error) if given.is_none() => {
            tracing::warn!("push hooks are off: {error:#}");
            Ok(None)
        }
        bound => bound.map(Some),
    }
}

/// The ports that need the cluster. They are bound first, so that one in use is reported at once.
pub struct Listeners {
    pub runners: TcpListener,
    pub artifacts: TcpListener,
    hooks: Option<TcpListener>,
}

impl Listeners {
    pub fn bind(args: &Args) -> anyhow::Result<Self> {
        Ok(Self {
            runners: args.runner_addr.bind("--runner-addr")?,
            artifacts: args.artifact_addr.bind("--artifact-addr")?,
            hooks: bind_for_hooks(args.hook_addr, USUAL_HOOK_ADDRESS)?,
        })
    }

    /// A standby answers `hooks` too, since a forge may not try again.
    pub async fn serve(
        self,
        tls: RustlsConfig,
        token: watch::Receiver<String>,
        hooks: Router,
        desk: Desk,
    ) -> anyhow::Result<()> {
        let runners =
            async |State(desk): State<Desk>, request: Request| desk.answer(request, |term| term.runners.clone()).await;
        let artifacts = move |State(desk): State<Desk>, request: Request| {
            let token = token.borrow().clone();
            async move { desk.answer(request, |term| term.artifacts.router(token)).await }
        };
        let runners = Router::new().fallback(runners).with_state(desk.clone());
        // An answer in several writes would wait 40 ms for the runner's delayed acknowledgement.
        let server = axum_server::from_tcp_rustls(self.runners, tls)?.map(|tls| tls.acceptor(NoDelayAcceptor));
        tokio::try_join!(
            server.serve(runners.into_make_service()),
            serve_plain(self.artifacts, Router::new().fallback(artifacts).with_state(desk)),
            async {
                match self.hooks {
                    Some(listener) => serve_plain(listener, hooks).await,
                    None => Ok(()),
                }
            },
        )?;
        Ok(())
    }
}

async fn serve_plain(listener: TcpListener, router: Router) -> io::Result<()> {
    axum::serve(tokio::net::TcpListener::from_std(listener)?, router).await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_port_in_use_stops_only_a_controller_that_was_given_it_for_hooks() {
        let free: Address = "127.0.0.1:0".parse().unwrap();
        let first = bind_for_hooks(None, free).unwrap().unwrap();
        let taken = Address { port: first.local_addr().unwrap().port(), ..free };
        assert!(bind_for_hooks(None, taken).unwrap().is_none());
        assert!(bind_for_hooks(Some(taken), free).unwrap_err().to_string().contains("--hook-addr"));
    }
}
