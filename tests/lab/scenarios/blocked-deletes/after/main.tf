resource "aws_security_group" "held" {
  name        = "held"
  vpc_id      = aws_vpc.main.id
  description = "Second"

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
  description = "Second"
}

resource "aws_security_group" "naming" {
  name   = "naming"
  vpc_id = aws_vpc.main.id

  ingress {
    from_port   = 443
    to_port     = 443
    protocol    = "tcp"
    cidr_blocks = ["10.0.0.0/16"]
  }
}

resource "aws_lb" "front" {
  name    = "front"
  subnets = aws_subnet.private[*].id
}

resource "aws_lb_target_group" "forwarded" {
  name     = "forwarded"
  protocol = "HTTP"
  vpc_id   = aws_vpc.main.id
  port     = 8080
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
  port     = 8080
}

resource "aws_elasticache_subnet_group" "main" {
  name       = "main"
  subnet_ids = aws_subnet.private[*].id
}

resource "aws_elasticache_parameter_group" "redis" {
  name   = "sessions"
  family = "redis7"
}

resource "aws_elasticache_replication_group" "sessions" {
  replication_group_id = "sessions"
  description          = "Sessions"
  node_type            = "cache.t3.micro"
  engine_version       = "7.0"
  parameter_group_name = aws_elasticache_parameter_group.redis.name
  subnet_group_name    = aws_elasticache_subnet_group.main.name
  apply_immediately    = true
}

resource "aws_ebs_volume" "data" {
  count             = 2
  availability_zone = "us-east-1a"
  size              = 10
}
