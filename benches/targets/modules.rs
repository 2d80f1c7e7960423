//! The modules that are measured. Each has an edition, whose change is a change to a resource.

use crate::support::Moto;

pub fn aws(version: &str, moto: &Moto, edition: usize) -> String {
    let url = moto.url();
    format!(
        r#"
terraform {{
  required_providers {{
    aws = {{ source = "hashicorp/aws", version = "{version}" }}
  }}
}}
provider "aws" {{
  region     = "us-west-2"
  access_key = "test"
  secret_key = "test"
  endpoints {{
    ec2 = "{url}"
    iam = "{url}"
    sts = "{url}"
  }}
}}
resource "aws_instance" "server" {{
  instance_type = "t2.micro"
  ami           = "ami-830c94e3"
  tags          = {{ Edition = "{edition}" }}
}}
output "id" {{ value = aws_instance.server.id }}
"#
    )
}

pub fn small(edition: usize) -> String {
    format!("resource \"random_pet\" \"name\" {{\n  count  = 5\n  prefix = \"edition-{edition}\"\n}}\n")
}

/// It needs no provider, so that hundreds are applied quickly.
pub fn built_in(edition: usize) -> String {
    format!("resource \"terraform_data\" \"edition\" {{ input = {edition} }}\n")
}
