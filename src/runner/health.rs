//! Health checks. An address can come from a sensitive output, so errors show only its template.

use std::collections::BTreeMap;

use serde_json::json;
use tokio::net::TcpStream;

use super::template::Data;
use crate::outbound;
use crate::protocol::{HealthCheck, Target};

pub async fn check(checks: &[HealthCheck], outputs: &BTreeMap<String, String>) -> Result<(), String> {
    let data = Data::new(&json!(outputs));
    for HealthCheck { name, target, timeout } in checks {
        let (kind, template) = match target {
            Target::Tcp(template) => ("TCP", template),
            Target::Http(template) => ("HTTP", template),
        };
        let probe = async {
            let address = data.render_either(template)?;
            match target {
                Target::Tcp(_) => connect(address.trim()).await,
                Target::Http(_) => get(address.trim()).await,
            }
        };
        let result = tokio::time::timeout(*timeout, probe).await;
        result
            .unwrap_or_else(|_| Err(format!("no answer within {timeout:?}")))
            .map_err(|cause| format!("{kind} health check error: {name}, url: {template}: {cause}"))?;
    }
    Ok(())
}

async fn connect(address: &str) -> Result<(), String> {
    if address.contains('/') || address.rsplit_once(':').is_none_or(|(_, port)| port.parse::<u16>().is_err()) {
        return Err("the address must be host:port, with no scheme".to_owned());
    }
    TcpStream::connect(address).await.map(drop).map_err(|error| error.to_string())
}

async fn get(url: &str) -> Result<(), String> {
    let url = outbound::parse(url)?;
    let response = outbound::client(&url, |builder| builder)?.get(url).send().await.map_err(outbound::describe)?;
    match response.status().as_u16() {
        200..400 => Ok(()),
        status => Err(format!("the reply has status {status}")),
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use axum::http::StatusCode;
    use axum::response::Redirect;
    use axum::{Router, routing};

    use super::*;

    async fn run(targets: &[Target], timeout: Duration) -> Result<(), String> {
        let router = Router::new()
            .route("/ok", routing::get(async || StatusCode::NOT_MODIFIED))
            .route("/bad", routing::get(async || (StatusCode::BAD_REQUEST, "private")))
            .route("/moved", routing::get(async || Redirect::to("/bad")))
            .route("/silent", routing::get(std::future::pending::<()>));
        // Bound but not listening, so the port refuses and stays ours.
        let closed = tokio::net::TcpSocket::new_v4().unwrap();
        closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
        let outputs = BTreeMap::from([
            ("up".to_owned(), outbound::serve(router).await),
            ("down".to_owned(), closed.local_addr().unwrap().to_string()),
        ]);
        let named =
            |(n, target): (usize, &Target)| HealthCheck { name: format!("c{n}"), target: target.clone(), timeout };
        check(&targets.iter().enumerate().map(named).collect::<Vec<_>>(), &outputs).await
    }

    const PATIENT: Duration = Duration::from_secs(30);

    #[tokio::test]
    async fn checks_run_in_order_until_one_fails() {
        let mut targets = vec![Target::Tcp("${{ .up }}".into()), Target::Http("http://{{ .up }}/ok".into())];
        assert_eq!(run(&targets, PATIENT).await, Ok(()));
        targets.extend([Target::Http("http://${{ .up }}/bad".into()), Target::Tcp("${{ .down }}".into())]);
        assert_eq!(
            run(&targets, PATIENT).await.unwrap_err(),
            "HTTP health check error: c2, url: http://${{ .up }}/bad: the reply has status 400"
        );
    }

    #[tokio::test]
    async fn failures_give_the_cause_without_the_address() {
        for (target, cause) in [
            (Target::Tcp("${{ .down }}".into()), "refused"),
            (Target::Tcp("tcp://${{ .up }}".into()), "host:port"),
            (Target::Tcp("${{ .gone }}".into()), "no entry for key: gone"),
            (Target::Http("http://${{ .down }}".into()), "refused"),
            (Target::Http("http://${{ .up }}/moved".into()), "status 400"),
            (Target::Http("ftp://${{ .up }}".into()), "not an http"),
        ] {
            let error = run(&[target], PATIENT).await.unwrap_err();
            assert!(error.contains(cause) && !error.contains("127.0.0.1"), "{error}");
        }
    }

    #[tokio::test]
    async fn a_silent_server_times_out() {
        let error = run(&[Target::Http("http://${{ .up }}/silent".into())], Duration::from_millis(200)).await;
        assert!(error.unwrap_err().ends_with("no answer within 200ms"));
    }
}
