resource "aws_security_group" "inline" {
  name   = "inline"
  vpc_id = aws_vpc.main.id

}

resource "aws_security_group" "standalone" {
  name   = "standalone"
  vpc_id = aws_vpc.main.id
}

resource "aws_instance" "app" {
  ami                    = "ami-12c6146b"
  instance_type          = "t3.small"
  subnet_id              = aws_subnet.private[0].id
  vpc_security_group_ids = [aws_security_group.inline.id, aws_security_group.standalone.id]
}

resource "aws_vpc_security_group_ingress_rule" "https" {
  security_group_id = aws_security_group.inline.id
  ip_protocol       = "tcp"
  from_port         = 443
  to_port           = 443
  cidr_ipv4         = "10.1.0.0/16"
}

resource "aws_vpc_security_group_ingress_rule" "ping" {
  security_group_id = aws_security_group.inline.id
  ip_protocol       = "icmp"
  from_port         = -1
  to_port           = -1
  cidr_ipv4         = "10.1.0.0/16"
}

resource "aws_vpc_security_group_ingress_rule" "ssh" {
  security_group_id = aws_security_group.standalone.id
  ip_protocol       = "tcp"
  from_port         = 22
  to_port           = 22
  for_each          = toset(["10.1.0.0/16", "10.2.0.0/16"])
  cidr_ipv4         = each.key
}
