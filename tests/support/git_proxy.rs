//! An HTTP proxy that asks for a password, and tunnels to one server alone.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::git::LOOPBACK;

pub struct Proxy {
    pub url: String,
    tunnels: Arc<AtomicUsize>,
}

impl Proxy {
    pub fn start(server: SocketAddr, user: &str, password: &str) -> Self {
        let listener = TcpListener::bind((LOOPBACK, 0)).unwrap();
        let proxy = Self { url: format!("http://{}", listener.local_addr().unwrap()), tunnels: Arc::default() };
        let (login, tunnels) = (BASE64_STANDARD.encode(format!("{user}:{password}")), proxy.tunnels.clone());
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (login, tunnels) = (login.clone(), tunnels.clone());
                thread::spawn(move || serve(client, server, &login, &tunnels));
            }
        });
        proxy
    }

    pub fn tunnels(&self) -> usize {
        self.tunnels.load(Ordering::SeqCst)
    }
}

fn serve(mut client: TcpStream, server: SocketAddr, login: &str, tunnels: &AtomicUsize) -> io::Result<()> {
    let mut from_client = BufReader::new(client.try_clone()?);
    loop {
        let lines = from_client.by_ref().lines().map_while(Result::ok);
        let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        if !head.first().is_some_and(|line| line.starts_with(&format!("CONNECT {server} "))) {
            return client.write_all(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n");
        }
        if head.iter().any(|line| line.ends_with(&format!(": Basic {login}"))) {
            break;
        }
        client
            .write_all(b"HTTP/1.1 407 Log in\r\nProxy-Authenticate: Basic realm=\"p\"\r\nContent-Length: 0\r\n\r\n")?;
    }
    let mut to_server = TcpStream::connect(server)?;
    let mut from_server = to_server.try_clone()?;
    tunnels.fetch_add(1, Ordering::SeqCst);
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
    thread::spawn(move || io::copy(&mut from_server, &mut client).and_then(|_| client.shutdown(Shutdown::Write)));
    io::copy(&mut from_client, &mut to_server)?;
    to_server.shutdown(Shutdown::Write)
}
