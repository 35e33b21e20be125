variable "name" {}
variable "vpc" {}
variable "subnet" {}

resource "aws_security_group" "this" {
  name        = var.name
  description = "Managed"
  vpc_id      = var.vpc
}

resource "aws_vpc_security_group_ingress_rule" "http" {
  security_group_id = aws_security_group.this.id
  cidr_ipv4         = "10.0.0.0/8"
  from_port         = 8080
  to_port           = 8080
  ip_protocol       = "tcp"
}

resource "aws_instance" "this" {
  ami                    = "ami-12c6146b"
  instance_type          = "t3.micro"
  subnet_id              = var.subnet
  vpc_security_group_ids = [aws_security_group.this.id]
}

output "group" {
  value = aws_security_group.this.id
}
