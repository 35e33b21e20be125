locals {
  ami = "ami-12c6146b"
}

resource "aws_instance" "web" {
  count                  = 2
  ami                    = local.ami
  instance_type          = "t3.small"
  subnet_id              = aws_subnet.app[count.index].id
  private_ip             = "10.0.${10 + count.index}.10"
  vpc_security_group_ids = [aws_security_group.web.id]
}

resource "aws_launch_template" "workers" {
  name                   = "workers"
  image_id               = local.ami
  instance_type          = "t3.small"
  vpc_security_group_ids = [aws_security_group.workers.id]
}

resource "aws_autoscaling_group" "workers" {
  name                      = "workers"
  min_size                  = 2
  max_size                  = 4
  vpc_zone_identifier       = aws_subnet.app[*].id
  wait_for_capacity_timeout = "0"

  launch_template {
    id      = aws_launch_template.workers.id
    version = "$Latest"
  }
}

resource "aws_instance" "api" {
  ami                    = local.ami
  instance_type          = "t3.small"
  subnet_id              = aws_subnet.app[1].id
  private_ip             = "10.0.11.20"
  vpc_security_group_ids = [aws_security_group.api.id]
  tags                   = { Name = "api", Serves = "/health" }
}

resource "aws_lb" "shop" {
  name            = "shop"
  subnets         = aws_subnet.public[*].id
  security_groups = [aws_security_group.lb.id]
  depends_on      = [aws_internet_gateway.shop]
}

resource "aws_lb_target_group" "web" {
  name     = "web"
  vpc_id   = aws_vpc.shop.id
  protocol = "HTTP"
  port     = 8080
}

resource "aws_lb_target_group" "api" {
  name     = "api"
  vpc_id   = aws_vpc.shop.id
  protocol = "HTTP"
  port     = 9000

  health_check {
    path = "/health"
  }
}

resource "aws_lb_target_group_attachment" "web" {
  count            = 2
  target_group_arn = aws_lb_target_group.web.arn
  target_id        = aws_instance.web[count.index].id
  port             = 8080
}

resource "aws_lb_target_group_attachment" "api" {
  target_group_arn = aws_lb_target_group.api.arn
  target_id        = aws_instance.api.id
  port             = 9000
}

resource "aws_lb_listener" "http" {
  load_balancer_arn = aws_lb.shop.arn
  protocol          = "HTTP"
  port              = 80

  default_action {
    type             = "forward"
    target_group_arn = aws_lb_target_group.web.arn
  }
}

resource "aws_lb_listener_rule" "api" {
  listener_arn = aws_lb_listener.http.arn
  priority     = 10

  condition {
    path_pattern {
      values = ["/api/*"]
    }
  }

  action {
    type             = "forward"
    target_group_arn = aws_lb_target_group.api.arn
  }
}

resource "aws_elasticache_subnet_group" "data" {
  name       = "data"
  subnet_ids = aws_subnet.data[*].id
}

resource "aws_elasticache_cluster" "sessions" {
  cluster_id         = "sessions"
  engine             = "redis"
  node_type          = "cache.t3.small"
  num_cache_nodes    = 1
  subnet_group_name  = aws_elasticache_subnet_group.data.name
  security_group_ids = [aws_security_group.cache.id]
}

resource "aws_db_subnet_group" "data" {
  name       = "data"
  subnet_ids = aws_subnet.data[*].id
}

resource "aws_db_instance" "orders" {
  identifier             = "orders"
  engine                 = "postgres"
  instance_class         = "db.t3.small"
  allocated_storage      = 20
  username               = "shop"
  password               = "canary-secret-database"
  db_subnet_group_name   = aws_db_subnet_group.data.name
  vpc_security_group_ids = [aws_security_group.db.id]
  skip_final_snapshot    = true
}
