//! The four ports that the controller listens on.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener};
use std::str::FromStr;
use std::sync::Arc;

use anyhow::Context;
use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use axum_server::tls_rustls::RustlsConfig;

use super::Args;
use crate::metrics::{self, Metrics};
use crate::run::{self, Runs};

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

/// Bound first, so that a port in use is reported at once. Nothing is answered, `/readyz` included,
/// until the controller has started.
pub struct Listeners {
    pub runners: TcpListener,
    pub artifacts: TcpListener,
    metrics: TcpListener,
    health: TcpListener,
}

impl Listeners {
    pub fn bind(args: &Args) -> anyhow::Result<Self> {
        Ok(Self {
            runners: args.runner_addr.bind("--runner-addr")?,
            artifacts: args.artifact_addr.bind("--artifact-addr")?,
            metrics: args.metrics_addr.bind("--metrics-addr")?,
            health: args.health_addr.bind("--health-addr")?,
        })
    }

    pub async fn serve(
        self,
        tls: RustlsConfig,
        runs: Arc<Runs>,
        artifacts: Router,
        metrics: Arc<Metrics>,
    ) -> anyhow::Result<()> {
        let page = move || std::future::ready(([(CONTENT_TYPE, metrics::CONTENT_TYPE)], metrics.render()));
        let ok = || get(|| std::future::ready("ok\n"));
        tokio::try_join!(
            axum_server::from_tcp_rustls(self.runners, tls)?.serve(run::router(runs).into_make_service()),
            serve_plain(self.artifacts, artifacts),
            serve_plain(self.metrics, Router::new().route("/metrics", get(page))),
            serve_plain(self.health, Router::new().route("/healthz", ok()).route("/readyz", ok())),
        )?;
        Ok(())
    }
}

async fn serve_plain(listener: TcpListener, router: Router) -> io::Result<()> {
    axum::serve(tokio::net::TcpListener::from_std(listener)?, router).await
}
