resource "aws_security_group" "app" {
  name        = "app"
  vpc_id      = aws_vpc.main.id
  description = "Application servers"

  timeouts {
    delete = "5s"
  }
}

resource "aws_vpc_security_group_ingress_rule" "app" {
  security_group_id = aws_security_group.app.id
  ip_protocol       = "tcp"
  from_port         = 8080
  to_port           = 8080
  cidr_ipv4         = "10.0.0.0/16"
}

resource "aws_vpc_security_group_egress_rule" "app" {
  security_group_id = aws_security_group.app.id
  ip_protocol       = "-1"
  cidr_ipv4         = "0.0.0.0/0"
}

resource "aws_instance" "app" {
  ami                    = "ami-12c6146b"
  instance_type          = "t3.small"
  subnet_id              = aws_subnet.private[0].id
  vpc_security_group_ids = [aws_security_group.app.id]
}

resource "aws_security_group" "database" {
  name   = "database"
  vpc_id = aws_vpc.main.id

  ingress {
    from_port       = 5432
    to_port         = 5432
    protocol        = "tcp"
    security_groups = [aws_security_group.app.id]
  }
}

resource "aws_security_group" "queue" {
  name   = "queue"
  vpc_id = aws_vpc.main.id
}

resource "aws_security_group_rule" "queue" {
  type                     = "ingress"
  protocol                 = "tcp"
  from_port                = 5672
  to_port                  = 5672
  security_group_id        = aws_security_group.queue.id
  source_security_group_id = aws_security_group.app.id
}

resource "aws_instance" "backend" {
  ami                    = "ami-12c6146b"
  instance_type          = "t3.small"
  subnet_id              = aws_subnet.private[0].id
  vpc_security_group_ids = [aws_security_group.database.id, aws_security_group.queue.id]
}

resource "aws_ebs_volume" "archive" {
  availability_zone = "us-east-1a"
  size              = 10
}
