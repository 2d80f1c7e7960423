terraform {
  required_providers {
    random = { source = "hashicorp/random", version = "~> 3.6" }
  }
}

variable "rotation" {
  description = "Raise it to replace the password."
  type        = number
}

resource "random_password" "database" {
  length  = 24
  special = false
  keepers = { rotation = var.rotation }
}

output "password" {
  value     = random_password.database.result
  sensitive = true
}
