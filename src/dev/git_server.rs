//! Serves one repository on loopback, read-only, with `git http-backend` as a CGI program.

use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result};
use axum::Router;
use axum::body::{Body, Bytes};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::Response;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpListener;

use super::repository;

const PREFIX: &str = "/examples.git";

/// Request headers, and the variables in which Git expects them.
const HEADERS: [(&str, &str); 3] =
    [("content-type", "CONTENT_TYPE"), ("content-encoding", "HTTP_CONTENT_ENCODING"), ("git-protocol", "GIT_PROTOCOL")];

/// Gives the repository's URL.
pub async fn start(repository: PathBuf, git: PathBuf) -> Result<String> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let url = format!("http://{}{PREFIX}", listener.local_addr()?);
    let handler = move |request: Parts, body: Bytes| async move {
        let answer = run_backend(&git, &repository, request, body).await;
        answer.map_err(|error| (StatusCode::INTERNAL_SERVER_ERROR, format!("{error:#}")))
    };
    let router = Router::new().nest(PREFIX, Router::new().fallback(handler));
    tokio::spawn(axum::serve(listener, router).into_future());
    Ok(url)
}

async fn run_backend(git: &Path, repository: &Path, request: Parts, body: Bytes) -> Result<Response> {
    let mut command = repository::command(git);
    command
        .arg("http-backend")
        .env("GIT_PROJECT_ROOT", repository)
        .env("GIT_HTTP_EXPORT_ALL", "1")
        .env("REQUEST_METHOD", request.method.as_str())
        .env("PATH_INFO", request.uri.path())
        .env("QUERY_STRING", request.uri.query().unwrap_or_default())
        .env("CONTENT_LENGTH", body.len().to_string());
    for (header, variable) in HEADERS {
        if let Some(value) = request.headers.get(header) {
            command.env(variable, value.to_str()?);
        }
    }
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = command.kill_on_drop(true).spawn().context("cannot run git")?;
    let mut stdin = child.stdin.take().context("git has no input")?;
    // Git may refuse a request without reading it.
    let send = async move { _ = stdin.write_all(&body).await };
    let ((), output) = tokio::join!(send, child.wait_with_output());
    parse_cgi(output?.stdout)
}

fn parse_cgi(mut output: Vec<u8>) -> Result<Response> {
    let end = output.windows(4).position(|bytes| bytes == b"\r\n\r\n");
    let body = output.split_off(end.context("git http-backend gave no answer")? + 4);
    let mut response = Response::builder();
    for (name, value) in str::from_utf8(&output)?.lines().filter_map(|line| line.split_once(": ")) {
        response = match name {
            "Status" => response.status(value.split(' ').next().unwrap_or_default()),
            _ => response.header(name, value),
        };
    }
    Ok(response.body(Body::from(body))?)
}
