resource "aws_security_group" "held" {
  name        = "held"
  vpc_id      = aws_vpc.main.id
  description = "First"

  timeouts {
    delete = "5s"
  }
}

resource "aws_instance" "holder" {
  ami                    = "ami-12c6146b"
  instance_type          = "t3.small"
  subnet_id              = aws_subnet.private[0].id
  vpc_security_group_ids = [aws_security_group.held.id]
}

resource "aws_security_group" "unused" {
  name        = "unused"
  vpc_id      = aws_vpc.main.id
  description = "First"
}

resource "aws_security_group" "named" {
  name   = "named"
  vpc_id = aws_vpc.main.id

  timeouts {
    delete = "5s"
  }
}

resource "aws_security_group" "naming" {
  name   = "naming"
  vpc_id = aws_vpc.main.id

  ingress {
    from_port       = 443
    to_port         = 443
    protocol        = "tcp"
    cidr_blocks     = ["10.0.0.0/16"]
    security_groups = [aws_security_group.named.id]
  }
}

resource "aws_security_group" "leaves_with_holder" {
  name   = "leaves-with-holder"
  vpc_id = aws_vpc.main.id
}

resource "aws_instance" "leaving" {
  ami                    = "ami-12c6146b"
  instance_type          = "t3.small"
  subnet_id              = aws_subnet.private[0].id
  vpc_security_group_ids = [aws_security_group.leaves_with_holder.id]
}

resource "aws_lb" "front" {
  name    = "front"
  subnets = aws_subnet.private[*].id
}

resource "aws_lb_target_group" "forwarded" {
  name     = "forwarded"
  protocol = "HTTP"
  vpc_id   = aws_vpc.main.id
  port     = 80
}

resource "aws_lb_listener" "http" {
  load_balancer_arn = aws_lb.front.arn
  port              = 80
  protocol          = "HTTP"

  default_action {
    type             = "forward"
    target_group_arn = aws_lb_target_group.forwarded.arn
  }
}

resource "aws_lb_target_group" "idle" {
  name     = "idle"
  protocol = "HTTP"
  vpc_id   = aws_vpc.main.id
  port     = 80
}

resource "aws_elasticache_subnet_group" "main" {
  name       = "main"
  subnet_ids = aws_subnet.private[*].id
}

resource "aws_elasticache_parameter_group" "redis" {
  name   = "sessions"
  family = "redis6.x"
}

resource "aws_elasticache_replication_group" "sessions" {
  replication_group_id = "sessions"
  description          = "Sessions"
  node_type            = "cache.t3.micro"
  engine_version       = "6.2"
  parameter_group_name = aws_elasticache_parameter_group.redis.name
  subnet_group_name    = aws_elasticache_subnet_group.main.name
  apply_immediately    = true
}

resource "aws_subnet" "occupied" {
  vpc_id     = aws_vpc.main.id
  cidr_block = "10.0.50.0/24"
}

resource "aws_subnet" "vacant" {
  vpc_id     = aws_vpc.main.id
  cidr_block = "10.0.51.0/24"
}

resource "aws_ebs_volume" "data" {
  count             = 2
  availability_zone = "us-east-1a"
  size              = 10
}

resource "aws_volume_attachment" "mounted" {
  device_name = "/dev/sdf"
  volume_id   = aws_ebs_volume.data[0].id
  instance_id = aws_instance.holder.id
}

resource "aws_volume_attachment" "skipped" {
  device_name  = "/dev/sdg"
  volume_id    = aws_ebs_volume.data[1].id
  instance_id  = aws_instance.holder.id
  skip_destroy = true
}
