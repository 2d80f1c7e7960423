apiVersion: v2
name: furrow
description: Keeps infrastructure equal to the OpenTofu or Terraform code in Git
type: application
version: 0.1.0
appVersion: 0.1.0
