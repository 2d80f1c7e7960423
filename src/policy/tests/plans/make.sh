#!/usr/bin/env bash
# Writes the plans beside it with the real CLI. No provider calls out: nothing in AWS is read or applied.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
tools=$here/../../../../.tools
export PATH=$tools/bin:$PATH TF_CLI_CONFIG_FILE=$tools/tofurc AWS_EC2_METADATA_DISABLED=true
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Plans the module on standard input, in the present folder.
plan() {
  cat >main.tf
  tofu init >/dev/null
  tofu plan -out=plan >/dev/null
  tofu show -json plan >"$here/$1.json"
}

offline='access_key = "test"
secret_key = "test"
skip_credentials_validation = true
skip_requesting_account_id = true
skip_metadata_api_check = true'

mkdir -p "$work/aws/child" "$work/local"
cd "$work/aws"
cat >child/main.tf <<END
terraform {
  required_providers { aws = { source = "hashicorp/aws" } }
}
resource "aws_ecs_cluster" "by_default" { name = "a" }
END
plan compliant <<END
provider "aws" {
  region = "eu-west-1"
  default_tags { tags = { owner = "platform" } }
  $offline
}
provider "aws" {
  alias  = "bare"
  region = "eu-central-1"
  $offline
}
module "child" { source = "./child" }
resource "aws_ecs_cluster" "own" {
  provider = aws.bare
  name     = "b"
  tags     = { owner = "team" }
}
resource "aws_iam_account_alias" "takes_no_tags" { account_alias = "team" }
resource "random_pet" "name" {}
END
plan offending <<END
provider "aws" {
  region = "us-east-1"
  $offline
}
resource "aws_ecs_cluster" "bare" { name = "a" }
resource "aws_ecs_cluster" "other" {
  name = "b"
  tags = { team = "a" }
}
resource "aws_ecs_cluster" "unknown" {
  name = "c"
  tags = jsondecode(local_file.note.id)
}
resource "aws_cloudformation_stack_set_instance" "elsewhere" {
  stack_set_name = "a"
  region         = "ap-south-1"
}
resource "local_file" "note" {
  filename = "note"
  content  = "a"
}
END
plan variable-region <<END
variable "region" { default = "eu-west-1" }
provider "aws" {
  region = var.region
  $offline
}
resource "aws_iam_account_alias" "name" { account_alias = "team" }
END

cd "$work/local"
plan empty </dev/null
cat >main.tf <<END
resource "terraform_data" "updated" { input = 1 }
resource "terraform_data" "replaced" { triggers_replace = 1 }
resource "terraform_data" "destroyed" {}
resource "terraform_data" "old_name" {}
resource "terraform_data" "same" {}
END
tofu apply -auto-approve >/dev/null
plan destructive <<END
resource "terraform_data" "updated" { input = 2 }
resource "terraform_data" "replaced" { triggers_replace = 2 }
resource "terraform_data" "new_name" {}
resource "terraform_data" "same" {}
moved {
  from = terraform_data.old_name
  to   = terraform_data.new_name
}
END
