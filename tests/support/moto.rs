//! moto, which stands in for AWS.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, SocketAddr, TcpStream};
use std::time::Duration;

use tempfile::TempDir;
use url::form_urlencoded;

use super::net::http;
use super::{Daemon, free_port, scratch, tool};

/// moto checks no signature, but reads the region and the service from it.
const AUTHORIZATION: &str = "AWS4-HMAC-SHA256 Credential=test/20250101/us-west-2/ec2/aws4_request, \
                             SignedHeaders=host, Signature=0";

pub struct Moto {
    address: SocketAddr,
    daemon: Daemon,
    _dir: TempDir,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Instance {
    pub id: String,
    /// Such as `running` or `terminated`.
    pub state: String,
    pub tags: BTreeMap<String, String>,
}

impl Moto {
    /// For a wait on several runs of the AWS provider, each of which takes seconds of a core just to start.
    pub const PATIENCE: Duration = Duration::from_secs(360);

    pub fn start(ip: IpAddr) -> Self {
        let address = SocketAddr::new(ip, free_port(ip));
        let dir = scratch();
        let mut command = tool("moto_server");
        command.args(["--host", &ip.to_string(), "--port", &address.port().to_string()]);
        let daemon = Daemon::start(&command, &dir.path().join("moto.log"));
        daemon.wait_until("it listened", || TcpStream::connect(address).is_ok());
        Self { address, daemon, _dir: dir }
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// The text of an `*_override.tf` that points the AWS provider here.
    pub fn provider_override(&self) -> String {
        let url = self.url();
        let endpoints = ["ec2", "iam", "sts"].map(|name| format!("    {name} = \"{url}\"\n"));
        format!("provider \"aws\" {{\n  endpoints {{\n{}  }}\n}}\n", endpoints.concat())
    }

    /// The instances in us-west-2, terminated ones too.
    pub fn instances(&self) -> Vec<Instance> {
        let all = self.ec2("DescribeInstances", &[]);
        let ids: BTreeSet<_> = elements(&all, "instanceId").collect();
        ids.into_iter().map(|id| self.instance(id)).collect()
    }

    fn instance(&self, id: &str) -> Instance {
        let xml = self.ec2("DescribeInstances", &[("InstanceId.1", id)]);
        let state = elements(&xml, "instanceState").flat_map(|state| elements(state, "name"));
        let text = |item, name| elements(item, name).collect::<String>();
        let tags = elements(&xml, "tagSet").flat_map(|set| elements(set, "item"));
        Instance {
            id: id.to_owned(),
            state: state.collect(),
            tags: tags.map(|tag| (text(tag, "key"), text(tag, "value"))).collect(),
        }
    }

    pub fn set_tag(&self, instance_id: &str, key: &str, value: &str) {
        let tag = [("ResourceId.1", instance_id), ("Tag.1.Key", key), ("Tag.1.Value", value)];
        self.ec2("CreateTags", &tag);
    }

    /// Calls the S3 API on `path`, a bucket or a bucket and a key, and gives the body.
    pub fn s3(&self, method: &str, path: &str) -> String {
        let authorization = AUTHORIZATION.replace("us-west-2/ec2", "us-east-1/s3");
        let url = format!("{}/{path}", self.url());
        let answer = http(|client| client.request(method.parse().unwrap(), url).header("Authorization", authorization));
        let (status, body) = answer.unwrap_or_else(|| panic!("no answer:\n{}", self.daemon.log()));
        let body = String::from_utf8(body).unwrap();
        assert_eq!(status, 200, "{method} {path}: {body}");
        body
    }

    /// Calls the EC2 API in us-west-2, and gives its XML answer.
    pub fn ec2(&self, action: &str, parameters: &[(&str, &str)]) -> String {
        let form = form_urlencoded::Serializer::new(String::new())
            .extend_pairs([("Action", action), ("Version", "2016-11-15")])
            .extend_pairs(parameters)
            .finish();
        let answer = http(|client| {
            client
                .post(self.url())
                .header("Authorization", AUTHORIZATION)
                .header("Content-Type", "application/x-www-form-urlencoded")
                .body(form)
        });
        let (status, body) = answer.unwrap_or_else(|| panic!("no answer:\n{}", self.daemon.log()));
        let body = String::from_utf8(body).unwrap();
        assert_eq!(status, 200, "{action}: {body}");
        body
    }
}

/// The raw content of each `<name>` element. Enough for elements that don't nest in themselves.
fn elements<'a>(xml: &'a str, name: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    let (open, close) = (format!("<{name}>"), format!("</{name}>"));
    let content = |rest: &'a str| Some(rest.split_once(&close)?.0);
    let found: Vec<_> = xml.split(&open).skip(1).filter_map(content).collect();
    found.into_iter()
}
