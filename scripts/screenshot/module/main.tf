# Stands in for every module of the estate in the pictures. It needs no cloud.
terraform {
  required_providers {
    random = { source = "hashicorp/random" }
  }
}

variable "size" { default = "small" }
variable "rotation" { default = "2026-q4" }
variable "replicas" { default = ["eu-west-1a", "eu-west-1b"] }

resource "terraform_data" "instance" {
  input = { size = var.size }
}

resource "terraform_data" "replica" {
  for_each = toset(var.replicas)
  input    = each.key
}

resource "random_id" "credentials" {
  byte_length = 4
  keepers     = { rotation = var.rotation }
}

output "size" { value = var.size }
