variable "environment" {
  type = string
}

variable "servers" {
  type = map(object({
    size  = optional(string, "t3.small")
    disks = optional(list(object({ device = string, size = number, type = optional(string, "gp3") })), [])
  }))
}

provider "aws" {
  region = "us-east-1"

  default_tags {
    tags = local.tags
  }
}

data "terraform_remote_state" "shared" {
  backend = "local"
  config  = { path = "${path.module}/shared.tfstate" }
}

data "aws_availability_zones" "all" {}

data "aws_caller_identity" "current" {}

locals {
  name = lower(join("-", compact(["Shop", var.environment, ""])))
  tags = { Environment = title(var.environment), Cost = 1200, Managed = true }
  team = try(data.terraform_remote_state.shared.outputs.team, "nobody")
}

resource "terraform_data" "release" {
  input            = { version = 3, channels = ["stable"] }
  triggers_replace = [local.name]
}

module "network" {
  source = "./modules/network"
  name   = local.name
  zones  = slice(data.aws_availability_zones.all.names, 0, 2)
  tags   = { Team = local.team }
}

module "firewall" {
  source = "./modules/firewall"
  name   = local.name
  vpc_id = module.network.vpc_id
  ranges = try(data.terraform_remote_state.shared.outputs.office, ["0.0.0.0/0"])
  rules  = ["https", "ping", "all"]
}

module "server" {
  source    = "./modules/server"
  for_each  = var.servers
  name      = format("%s-%s-%02d", local.name, each.key, index(keys(var.servers), each.key) + 1)
  size      = each.value.size
  disks     = each.value.disks
  subnet_id = element(module.network.subnet_ids, length(each.key))
  groups    = module.firewall.ids
  user_data = templatefile("${path.module}/boot.sh.tftpl", { settings = { role = each.key, debug = false }, port = 8080 })
}

module "balancer" {
  source  = "./modules/balancer"
  name    = local.name
  vpc_id  = module.network.vpc_id
  subnets = module.network.subnet_ids
  groups  = slice(module.firewall.ids, 0, 1)
  targets = { for name, server in module.server : name => server.id }
}

resource "aws_launch_template" "workers" {
  name_prefix   = "${local.name}-"
  image_id      = "ami-12c6146b"
  instance_type = "t3.small"
  ebs_optimized = true
  user_data = base64encode(<<-SCRIPT
    #!/bin/sh
    %{~for zone in ["a", "b"]~}
      echo ${zone}
    %{~endfor~}
    echo ${terraform_data.release.output.version}
  SCRIPT
  )

  block_device_mappings {
    device_name = "/dev/xvda"

    ebs {
      volume_size           = 20
      encrypted             = true
      delete_on_termination = true
    }
  }

  network_interfaces {
    security_groups             = module.firewall.ids
    associate_public_ip_address = false
  }

  dynamic "tag_specifications" {
    for_each = toset(["volume", "instance"])

    content {
      resource_type = tag_specifications.key
      tags          = merge(local.tags, { Name = local.name })
    }
  }
}

resource "aws_elasticache_subnet_group" "main" {
  name       = "Shop-Caches"
  subnet_ids = module.network.subnet_ids
}

resource "aws_elasticache_parameter_group" "main" {
  name   = local.name
  family = "redis6.x"

  dynamic "parameter" {
    for_each = { timeout = 300, maxmemory-policy = "allkeys-lru" }

    content {
      name  = parameter.key
      value = parameter.value
    }
  }
}

resource "aws_elasticache_replication_group" "main" {
  replication_group_id       = "Shop-Sessions"
  description                = coalesce("", "Sessions of ${local.name}")
  node_type                  = "cache.t3.micro"
  engine_version             = "6.x"
  replicas_per_node_group    = 1
  num_node_groups            = 1
  automatic_failover_enabled = true
  auto_minor_version_upgrade = "false"
  maintenance_window         = "Mon:03:00-Mon:04:00"
  parameter_group_name       = aws_elasticache_parameter_group.main.id
  subnet_group_name          = aws_elasticache_subnet_group.main.name
  security_group_ids         = module.firewall.ids
}

data "aws_iam_policy_document" "assume" {
  statement {
    actions = ["sts:AssumeRole"]

    principals {
      type        = "Service"
      identifiers = ["ec2.amazonaws.com"]
    }
  }
}

resource "aws_iam_role" "servers" {
  name               = local.name
  assume_role_policy = data.aws_iam_policy_document.assume.json
}

resource "aws_iam_role_policy" "logs" {
  role = aws_iam_role.servers.id
  policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = ["logs:PutLogEvents"], Resource = "${aws_cloudwatch_log_group.logs.arn}:*" }]
  })
}

resource "aws_cloudwatch_log_group" "logs" {
  name              = "/${local.name}/${data.aws_caller_identity.current.account_id}"
  retention_in_days = "14"
}

resource "aws_route53_zone" "main" {
  name = "shop.example."
}

resource "aws_route53_record" "servers" {
  zone_id = aws_route53_zone.main.zone_id
  name    = "servers"
  type    = "A"
  ttl     = "60"
  records = values(module.server)[*].private_ip
}

output "team" {
  value = local.team
}

output "release" {
  value = terraform_data.release.output
}

output "servers" {
  value = module.server
}

output "network" {
  value = module.network
}

output "group" {
  value = module.firewall.group
}

output "summary" {
  value = yamlencode({ url = "http://${module.balancer.balancer.dns_name}", cache = aws_elasticache_replication_group.main.id })
}

output "balancer" {
  value = module.balancer.balancer
}

output "mixed" {
  value = var.environment == "prod" ? [1, 2] : ["one"]
}

output "connection" {
  value     = { host = aws_elasticache_replication_group.main.primary_endpoint_address, port = 6379 }
  sensitive = true
}

output "logs" {
  value = aws_cloudwatch_log_group.logs.name
}
