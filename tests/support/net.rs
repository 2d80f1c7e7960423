//! Free ports, and blocking access to the async clients.

use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{self, UnixDatagram};
use std::sync::LazyLock;

use tokio::runtime::{Builder, Runtime};

use super::wait::TIMEOUT;

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    #[allow(deprecated)] // For want of post-quantum key exchange.
    let _ = rustls::crypto::ring::default_provider().install_default();
    let mut builder = Builder::new_multi_thread();
    builder.worker_threads(1).enable_all().build().unwrap()
});

static HTTP: LazyLock<reqwest::Client> = LazyLock::new(|| {
    let builder = reqwest::Client::builder().no_proxy().timeout(TIMEOUT);
    builder.pool_max_idle_per_host(0).build().unwrap()
});

pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    RUNTIME.block_on(future)
}

/// The status and body of a GET, or `None` if nothing answers.
pub fn http_get(url: &str) -> Option<(u16, Vec<u8>)> {
    http(|client| client.get(url))
}

pub fn http(request: impl FnOnce(&reqwest::Client) -> reqwest::RequestBuilder) -> Option<(u16, Vec<u8>)> {
    block_on(async {
        let response = request(&HTTP).send().await.ok()?;
        Some((response.status().as_u16(), response.bytes().await.ok()?.into()))
    })
}

/// A loopback address with a [`free_port`].
pub fn free_address() -> SocketAddr {
    let ip = Ipv4Addr::LOCALHOST.into();
    SocketAddr::new(ip, free_port(ip))
}

/// A port that stays ours while its server restarts: the kernel hands out none from this range,
/// and other tests, in any process, see the reservation.
pub fn free_port(ip: IpAddr) -> u16 {
    let reserve = |port: u16| {
        let name = net::SocketAddr::from_abstract_name(format!("furrow-test-port-{port}")).ok()?;
        let reservation = UnixDatagram::bind_addr(&name).ok()?;
        TcpListener::bind((ip, port)).ok()?;
        std::mem::forget(reservation);
        Some(port)
    };
    (21000..30000).find_map(reserve).unwrap_or_else(|| panic!("cannot listen on any port of {ip}"))
}
