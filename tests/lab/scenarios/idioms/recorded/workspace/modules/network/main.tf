variable "name" {}
variable "zones" {}
variable "tags" {}

resource "aws_vpc" "this" {
  count                = 1
  cidr_block           = "10.0.0.0/16"
  enable_dns_hostnames = true
  instance_tenancy     = "default"
  tags                 = merge({ Name = var.name }, var.tags)
}

resource "aws_vpc_ipv4_cidr_block_association" "extra" {
  vpc_id     = aws_vpc.this[0].id
  cidr_block = "10.1.0.0/16"
}

locals {
  vpc_id = try(aws_vpc_ipv4_cidr_block_association.extra.vpc_id, aws_vpc.this[0].id, "")
}

resource "aws_default_security_group" "this" {
  vpc_id = local.vpc_id
}

resource "aws_default_route_table" "this" {
  default_route_table_id = aws_vpc.this[0].default_route_table_id
  propagating_vgws       = []
}

resource "aws_subnet" "this" {
  count                = length(var.zones)
  vpc_id               = local.vpc_id
  cidr_block           = element(concat(cidrsubnets("10.0.0.0/16", 4, 8), [""]), count.index)
  availability_zone    = length(regexall("^[a-z]{2}-", var.zones[count.index])) > 0 ? var.zones[count.index] : null
  availability_zone_id = null
  tags                 = { Name = format("${var.name}-%s", substr(var.zones[count.index], -1, 1)), Empty = "", Unset = null }
}

resource "aws_internet_gateway" "this" {}

resource "aws_internet_gateway_attachment" "this" {
  internet_gateway_id = aws_internet_gateway.this.id
  vpc_id              = local.vpc_id
}

resource "aws_route_table" "this" {
  vpc_id = local.vpc_id
}

resource "aws_route" "out" {
  route_table_id         = aws_route_table.this.id
  destination_cidr_block = "0.0.0.0/0"
  gateway_id             = aws_internet_gateway_attachment.this.internet_gateway_id

  timeouts {
    create = "5m"
  }
}

resource "aws_route_table_association" "this" {
  count          = length(aws_subnet.this)
  subnet_id      = element(aws_subnet.this.*.id, count.index)
  route_table_id = aws_route_table.this.id
}

resource "aws_vpc_endpoint" "s3" {
  vpc_id          = local.vpc_id
  service_name    = "com.amazonaws.us-east-1.s3"
  route_table_ids = [aws_route_table.this.id]
}

output "vpc_id" {
  value = local.vpc_id
}

output "subnet_ids" {
  value = aws_subnet.this[*].id
}

output "ipv6_ranges" {
  value = compact(aws_subnet.this[*].ipv6_cidr_block)
}

output "ipv6_range" {
  value = try(aws_vpc.this[0].ipv6_cidr_block, null)
}
