# As public modules write them: generated names, and a resource for each rule.

resource "aws_security_group" "lb" {
  name_prefix = "shop-prod-"
  vpc_id      = aws_vpc.shop.id
}

resource "aws_security_group" "web" {
  name_prefix = "shop-prod-"
  vpc_id      = aws_vpc.shop.id
}

resource "aws_security_group" "api" {
  name_prefix = "shop-prod-"
  vpc_id      = aws_vpc.shop.id
}

resource "aws_security_group" "workers" {
  name_prefix = "shop-prod-"
  vpc_id      = aws_vpc.shop.id
}

resource "aws_security_group" "cache" {
  name_prefix = "shop-prod-"
  vpc_id      = aws_vpc.shop.id
}

resource "aws_security_group" "db" {
  name_prefix = "shop-prod-"
  vpc_id      = aws_vpc.shop.id
}

resource "aws_vpc_security_group_ingress_rule" "lb_from_anywhere" {
  security_group_id = aws_security_group.lb.id
  ip_protocol       = "tcp"
  from_port         = 80
  to_port           = 80
  cidr_ipv4         = local.anywhere
}

resource "aws_vpc_security_group_egress_rule" "within" {
  for_each          = { lb = aws_security_group.lb.id, web = aws_security_group.web.id, api = aws_security_group.api.id }
  security_group_id = each.value
  ip_protocol       = "-1"
  cidr_ipv4         = aws_vpc.shop.cidr_block
}

resource "aws_vpc_security_group_ingress_rule" "web_from_lb" {
  security_group_id            = aws_security_group.web.id
  ip_protocol                  = "tcp"
  from_port                    = 8080
  to_port                      = 8080
  referenced_security_group_id = aws_security_group.lb.id
}

resource "aws_vpc_security_group_ingress_rule" "api_from_lb" {
  security_group_id            = aws_security_group.api.id
  ip_protocol                  = "tcp"
  from_port                    = 9000
  to_port                      = 9000
  referenced_security_group_id = aws_security_group.lb.id
}

resource "aws_vpc_security_group_ingress_rule" "cache_from_web" {
  security_group_id            = aws_security_group.cache.id
  ip_protocol                  = "tcp"
  from_port                    = 6379
  to_port                      = 6379
  referenced_security_group_id = aws_security_group.web.id
}

resource "aws_vpc_security_group_ingress_rule" "db_from_api" {
  security_group_id            = aws_security_group.db.id
  ip_protocol                  = "tcp"
  from_port                    = 5432
  to_port                      = 5432
  referenced_security_group_id = aws_security_group.api.id
}
