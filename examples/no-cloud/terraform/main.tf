terraform {
  required_providers {
    local  = { source = "hashicorp/local", version = "~> 2.5" }
    random = { source = "hashicorp/random", version = "~> 3.6" }
  }
}

variable "audience" {
  description = "Whom to greet."
  type        = string
}

variable "directory" {
  description = "Where the runner writes the greeting."
  type        = string
  default     = "/tmp"
}

resource "random_pet" "sender" {}

resource "local_file" "greeting" {
  filename        = "${var.directory}/greeting.txt"
  content         = "Hello, ${var.audience}, from ${random_pet.sender.id}!\n"
  file_permission = "0644"
}

output "sender" {
  value = random_pet.sender.id
}

output "greeting" {
  value = local_file.greeting.content
}
