variable "name" {}
variable "vpc_id" {}
variable "ranges" {}
variable "rules" {}

variable "known" {
  type = map(list(any))
  default = {
    https = [443, 443, "tcp", "HTTPS"]
    ping  = [8, -1, "icmp", "Ping"]
    all   = [-1, -1, "-1", "Everything"]
  }
}

resource "aws_security_group" "standalone" {
  name_prefix = "${var.name}-"
  vpc_id      = var.vpc_id

  lifecycle {
    create_before_destroy = true
  }
}

resource "aws_security_group_rule" "listed" {
  count             = length(var.rules)
  security_group_id = aws_security_group.standalone.id
  type              = "ingress"
  cidr_blocks       = compact(split(",", join(",", var.ranges)))
  ipv6_cidr_blocks  = []
  prefix_list_ids   = []
  from_port         = var.known[var.rules[count.index]][0]
  to_port           = var.known[var.rules[count.index]][1]
  protocol          = var.known[var.rules[count.index]][2]
  description       = var.known[var.rules[count.index]][3]
}

resource "aws_vpc_security_group_egress_rule" "ports" {
  for_each          = { for pair in setproduct(["udp", "tcp"], [53]) : join("-", pair) => pair }
  security_group_id = aws_security_group.standalone.id
  ip_protocol       = each.value[0]
  from_port         = each.value[1]
  to_port           = each.value[1]
  cidr_ipv4         = "${cidrhost("10.0.0.0/16", 2)}/32"
}

resource "aws_security_group" "inline" {
  name   = "${var.name}-inline"
  vpc_id = var.vpc_id

  dynamic "ingress" {
    for_each = [{ port = "22", self = true }, { port = 9100, groups = [aws_security_group.standalone.id] }]
    iterator = rule

    content {
      from_port       = rule.value.port
      to_port         = lookup(rule.value, "last", rule.value.port)
      protocol        = "6"
      self            = lookup(rule.value, "self", null)
      security_groups = lookup(rule.value, "groups", [])
    }
  }

  egress = [{
    description      = null
    from_port        = 0
    to_port          = 0
    protocol         = "all"
    cidr_blocks      = ["0.0.0.0/0"]
    ipv6_cidr_blocks = ["::/0"]
    prefix_list_ids  = []
    security_groups  = []
    self             = false
  }]
}

output "ids" {
  value = [aws_security_group.standalone.id, aws_security_group.inline.id]
}

output "group" {
  value = aws_security_group.standalone
}
