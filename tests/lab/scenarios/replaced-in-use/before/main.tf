resource "aws_lb" "front" {
  name    = "front"
  subnets = aws_subnet.private[*].id
}

resource "aws_lb_target_group" "site" {
  name     = "site"
  protocol = "HTTP"
  vpc_id   = aws_vpc.main.id
  port     = 80
}

resource "aws_instance" "site" {
  ami           = "ami-12c6146b"
  instance_type = "t3.small"
  subnet_id     = aws_subnet.private[0].id
}

resource "aws_lb_target_group_attachment" "site" {
  target_group_arn = aws_lb_target_group.site.arn
  target_id        = aws_instance.site.id
}

resource "aws_lb_listener" "http" {
  load_balancer_arn = aws_lb.front.arn
  port              = 80
  protocol          = "HTTP"

  default_action {
    type             = "forward"
    target_group_arn = aws_lb_target_group.site.arn
  }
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
