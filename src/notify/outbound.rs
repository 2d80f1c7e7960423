//! Dials an address that a tenant gave, if that is allowed. Errors quote neither the address nor the reply.

use std::error::Error;
use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{io, iter};

use anyhow::Context;
use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::header::{CONTENT_TYPE, RETRY_AFTER};
use reqwest::{Certificate, Client, ClientBuilder, NoProxy, Response, redirect};
use url::{Host, Url};

use super::hosts::{Hosts, Refusal};
use super::payload::Request;
use crate::conditions::Problem;

const FAILED: &str = "DeliveryFailed";
const TIME_LIMIT: Duration = Duration::from_secs(30);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(3600);

#[derive(Debug)]
pub struct Failure {
    pub problem: Problem,
    pub retry_after: Option<Duration>,
    /// The receiver might take another text.
    pub blames_content: bool,
}

impl From<Problem> for Failure {
    fn from(problem: Problem) -> Self {
        Self { problem, retry_after: None, blames_content: false }
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Problem::retry("AddressRefused", refusal.to_string()).into()
    }
}

/// It resolves names itself, where the guard can't follow. So the environment's is never used unasked.
#[derive(Clone)]
pub struct Proxy {
    host: String,
    setting: reqwest::Proxy,
}

impl Proxy {
    pub fn new(url: &Url, except: Option<NoProxy>) -> anyhow::Result<Self> {
        let setting = reqwest::Proxy::all(url.clone()).map_err(reqwest::Error::without_url)?.no_proxy(except);
        Ok(Self { host: url.host_str().unwrap_or_default().to_owned(), setting })
    }
}

pub struct Outbound {
    guard: Guard,
    /// Trusted besides the system's.
    authorities: Vec<Certificate>,
    /// Made when first needed, since it reads the system's certificates.
    client: OnceLock<Option<Client>>,
}

/// The client's resolver, so that the addresses that are judged are the ones that are dialled.
#[derive(Clone)]
struct Guard {
    hosts: Arc<Hosts>,
    proxy: Option<Proxy>,
}

impl Outbound {
    pub fn new(hosts: Hosts, proxy: Option<Proxy>) -> Self {
        Self { guard: Guard { hosts: Arc::new(hosts), proxy }, authorities: Vec::new(), client: OnceLock::new() }
    }

    /// Another under the same guard.
    pub fn trusting(&self, authorities: Vec<Certificate>) -> Self {
        Self { guard: self.guard.clone(), authorities, client: OnceLock::new() }
    }

    /// Judges an address without dialling it.
    pub async fn check(&self, url: &Url) -> Result<(), Refusal> {
        let hosts = &self.guard.hosts;
        match url.host() {
            Some(Host::Ipv4(address)) => hosts.judge(None, IpAddr::V4(address)),
            Some(Host::Ipv6(address)) => hosts.judge(None, IpAddr::V6(address)),
            // Even a look-up would carry a tenant's words out.
            Some(Host::Domain(name)) if hosts.lists(name) || hosts.lists_addresses() => match look_up(name).await {
                Ok(found) => self.guard.permit(name, &found),
                // A proxy may know it. Without one, the delivery says what is wrong.
                Err(_) => hosts.lists(name).then_some(()).ok_or(Refusal::Unlisted),
            },
            _ => Err(Refusal::Unlisted),
        }
    }

    /// A client that may be used for `url`'s host, and for no other.
    pub async fn client_for(&self, url: &Url) -> Result<&Client, Failure> {
        // The resolver sees neither a literal address nor a name that goes to the proxy.
        if url.domain().is_none() || self.guard.proxy.is_some() {
            self.check(url).await?;
        }
        let client = self.client.get_or_init(|| {
            client(|builder| {
                let builder = builder.timeout(TIME_LIMIT).dns_resolver(self.guard.clone());
                let builder = builder.tls_certs_merge(self.authorities.clone());
                self.guard.proxy.iter().fold(builder, |builder, proxy| builder.proxy(proxy.setting.clone()))
            })
        });
        Ok(client.as_ref().ok_or_else(|| Problem::retry(FAILED, "the controller can't set up TLS"))?)
    }

    pub(super) async fn post(&self, url: &Url, Request { headers, body }: Request) -> Result<(), Failure> {
        let client = self.client_for(url).await?;
        let request = client.post(url.clone()).header(CONTENT_TYPE, "application/json").body(body);
        let request = headers.into_iter().fold(request, |request, (name, value)| request.header(name, value));
        judge_reply(&request.send().await.map_err(|error| failure(&error))?)
    }
}

impl Guard {
    fn permit(&self, name: &str, found: &[SocketAddr]) -> Result<(), Refusal> {
        let verdicts = || found.iter().map(|address| self.hosts.judge(Some(name), address.ip()));
        match self.proxy {
            // It could pick any of them.
            Some(_) => verdicts().collect(),
            None => verdicts().reduce(Result::or).unwrap_or(Err(Refusal::Unlisted)),
        }
    }
}

impl Resolve for Guard {
    fn resolve(&self, name: Name) -> Resolving {
        let guard = self.clone();
        Box::pin(async move {
            let name = name.as_str();
            let mut found = look_up(name).await?;
            if guard.proxy.as_ref().is_none_or(|proxy| proxy.host != name) {
                guard.permit(name, &found)?;
                found.retain(|address| guard.hosts.judge(Some(name), address.ip()).is_ok());
            }
            Ok(Box::new(found.into_iter()) as Addrs)
        })
    }
}

async fn look_up(name: &str) -> io::Result<Vec<SocketAddr>> {
    Ok(tokio::net::lookup_host((name, 0)).await?.collect())
}

pub fn parse(address: &str) -> anyhow::Result<Url> {
    let url = Url::parse(address.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.context("it is not an http or https URL")
}

/// It follows no redirect, and takes no proxy from the environment.
pub fn client(configure: impl Fn(ClientBuilder) -> ClientBuilder) -> Option<Client> {
    let agent = concat!("furrow/", env!("CARGO_PKG_VERSION"));
    let builder = || configure(Client::builder().no_proxy().redirect(redirect::Policy::none()).user_agent(agent));
    // An image without CA roots fails the first build, though plain HTTP needs none.
    builder().build().or_else(|_| builder().tls_certs_only([]).build()).ok()
}

fn judge_reply(reply: &Response) -> Result<(), Failure> {
    let status = reply.status();
    if status.is_success() {
        return Ok(());
    }
    let advice = if status.is_redirection() { ", and redirects are not followed" } else { "" };
    let header = reply.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok());
    Err(Failure {
        problem: Problem::retry(FAILED, format!("the receiver answered {status}{advice}")),
        retry_after: header.and_then(|value| retry_after(value, Timestamp::now())),
        blames_content: matches!(status.as_u16(), 400 | 403 | 413 | 422),
    })
}

pub fn retry_after(value: &str, now: Timestamp) -> Option<Duration> {
    let until_date = || Some(DateTimeParser::new().parse_timestamp(value).ok()?.duration_since(now).as_secs_f64());
    let seconds = value.trim().parse::<f64>().ok().or_else(until_date)?;
    Duration::try_from_secs_f64(seconds.clamp(0.0, LONGEST_RETRY_AFTER.as_secs_f64())).ok()
}

fn causes(error: &reqwest::Error) -> impl Iterator<Item = &(dyn Error + 'static)> {
    iter::successors(error.source(), |cause| match cause.downcast_ref::<io::Error>() {
        // Its `source` skips the error that it wraps.
        Some(wrapper) => wrapper.get_ref().map(|inner| inner as &(dyn Error + 'static)),
        None => (*cause).source(),
    })
}

/// The guard's refusal, if that is what `error` comes from.
pub fn refusal(error: &reqwest::Error) -> Option<Failure> {
    causes(error).find_map(|cause| cause.downcast_ref::<Refusal>()).map(|refusal| (*refusal).into())
}

pub fn failure(error: &reqwest::Error) -> Failure {
    if let Some(refusal) = refusal(error) {
        return refusal;
    }
    let why = match causes(error).find_map(|cause| cause.downcast_ref::<rustls::Error>()) {
        Some(rustls::Error::InvalidCertificate(_)) => {
            "the receiver's certificate is not trusted, or is for another name"
        }
        Some(_) => "the TLS handshake with the receiver failed",
        None if error.is_timeout() => "the receiver gave no answer in time",
        None if error.is_dns() => "the receiver's host name does not resolve",
        None if error.is_connect() => "can't connect to the receiver",
        None if error.is_builder() => "the address or the token can't be put in a request",
        None => "the receiver gave no valid HTTP reply",
    };
    Problem::retry(FAILED, why).into()
}

#[cfg(test)]
mod tests {
    use axum::Router;
    use axum::http::Uri;
    use tokio::sync::mpsc;

    use super::*;

    /// A server on loopback: its port, and the targets of the requests that it gets.
    async fn server() -> (u16, mpsc::UnboundedReceiver<String>) {
        #[allow(deprecated)] // For want of post-quantum key exchange.
        let _ = rustls::crypto::ring::default_provider().install_default();
        let (sender, requests) = mpsc::unbounded_channel();
        let router = Router::new().fallback(async move |uri: Uri| sender.send(uri.to_string()).unwrap());
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        tokio::spawn(async { axum::serve(listener, router).await });
        (port, requests)
    }

    async fn post(allowed: &str, proxy: Option<Proxy>, url: &str) -> Result<(), String> {
        let outbound = Outbound::new(Hosts::parse(allowed).unwrap(), proxy);
        let request = Request { headers: Vec::new(), body: String::new() };
        outbound.post(&url.parse().unwrap(), request).await.map_err(|failure| failure.problem.reason)
    }

    #[tokio::test]
    async fn a_name_is_judged_by_the_address_that_is_dialled() {
        let (port, mut requests) = server().await;
        for host in ["localhost", "127.0.0.1"] {
            let url = format!("http://{host}:{port}/hook");
            assert_eq!(post("127.0.0.2", None, &url).await, Err("AddressRefused".into()));
            assert!(requests.is_empty());
            assert_eq!(post("127.0.0.1", None, &url).await, Ok(()));
            assert_eq!(requests.recv().await.unwrap(), "/hook");
        }
    }

    #[tokio::test]
    async fn a_proxy_is_asked_only_for_what_is_allowed() {
        let ((proxy_port, mut proxied), (port, direct)) = (server().await, server().await);
        let proxy = Some(Proxy::new(&parse(&format!("http://127.0.0.1:{proxy_port}")).unwrap(), None).unwrap());
        let url = format!("http://localhost:{port}/hook");
        assert_eq!(post("127.0.0.2", proxy.clone(), &url).await, Err("AddressRefused".into()));
        assert_eq!(post("localhost", proxy, &url).await, Ok(()));
        assert_eq!(proxied.recv().await.unwrap(), url);
        assert!(proxied.is_empty() && direct.is_empty());
    }

    #[test]
    fn retry_after_is_seconds_or_a_date_and_bounded() {
        let now = "2026-03-01T10:00:00Z".parse().unwrap();
        let seconds = |value| retry_after(value, now).map(|wait| wait.as_secs_f64());
        assert_eq!([seconds("7"), seconds("0.5"), seconds("-1")], [Some(7.0), Some(0.5), Some(0.0)]);
        assert_eq!(seconds("Sun, 01 Mar 2026 10:01:30 GMT"), Some(90.0));
        assert_eq!([seconds("1e300"), seconds("NaN"), seconds("soon")], [Some(3600.0), None, None]);
    }
}
