//! A running `furrow ui`.

use std::process::Command;

use reqwest::{Method, RequestBuilder};
use tempfile::TempDir;

use super::{Daemon, net, scratch};

pub struct Console {
    pub daemon: Daemon,
    /// As it was printed, with the token.
    pub url: String,
    _dir: TempDir,
}

impl Console {
    #[track_caller]
    pub fn start(command: &Command) -> Self {
        let dir = scratch();
        let daemon = Daemon::start(command, &dir.path().join("output"));
        daemon.wait_until("it printed its address", || daemon.log().contains("Ctrl-C stops it"));
        let url = daemon.log().split_whitespace().find(|word| word.starts_with("http://")).unwrap().to_owned();
        Self { daemon, url, _dir: dir }
    }

    pub fn origin(&self) -> &str {
        self.url.split_once("/#").unwrap().0
    }

    pub fn token(&self) -> &str {
        self.url.split_once("#token=").unwrap().1
    }

    /// The status and body of a request that has only what `fill` gives it.
    #[track_caller]
    pub fn send(
        &self,
        method: Method,
        path: &str,
        fill: impl FnOnce(RequestBuilder) -> RequestBuilder,
    ) -> (u16, String) {
        let url = format!("{}{path}", self.origin());
        let (status, body) = net::http(|client| fill(client.request(method, url))).expect("the console is silent");
        (status, String::from_utf8(body).unwrap())
    }
}
