resource "aws_lb_target_group" "same_name" {
  name     = "same-name"
  protocol = "HTTP"
  vpc_id   = aws_vpc.main.id
  port     = 80

  lifecycle {
    create_before_destroy = true
  }
}

resource "aws_lb_target_group" "destroyed_first" {
  name     = "destroyed-first"
  protocol = "HTTP"
  vpc_id   = aws_vpc.main.id
  port     = 80
}

resource "aws_lb_target_group" "site" {
  name     = "site"
  protocol = "HTTP"
  vpc_id   = aws_vpc.main.id
  port     = 80
}

resource "aws_lb" "front" {
  name    = "front"
  subnets = aws_subnet.private[*].id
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

resource "aws_lb_listener_rule" "first" {
  listener_arn = aws_lb_listener.http.arn
  priority     = 10

  condition {
    path_pattern {
      values = ["/first"]
    }
  }

  action {
    type             = "forward"
    target_group_arn = aws_lb_target_group.site.arn
  }
}

resource "aws_instance" "fixed_address" {
  ami           = "ami-12c6146b"
  instance_type = "t3.small"
  subnet_id     = aws_subnet.private[0].id
  private_ip    = "10.0.0.50"

  lifecycle {
    create_before_destroy = true
  }
}

resource "aws_security_group" "app" {
  name   = "app"
  vpc_id = aws_vpc.main.id
}

resource "aws_instance" "app" {
  ami                    = "ami-12c6146b"
  instance_type          = "t3.small"
  subnet_id              = aws_subnet.private[0].id
  vpc_security_group_ids = [aws_security_group.app.id]
}

resource "aws_security_group_rule" "overlapping" {
  type              = "ingress"
  protocol          = "tcp"
  from_port         = 443
  to_port           = 443
  security_group_id = aws_security_group.app.id
  cidr_blocks       = ["10.1.0.0/16"]

  lifecycle {
    create_before_destroy = true
  }
}

resource "aws_security_group_rule" "disjoint" {
  type              = "ingress"
  protocol          = "tcp"
  from_port         = 444
  to_port           = 444
  security_group_id = aws_security_group.app.id
  cidr_blocks       = ["10.1.0.0/16"]

  lifecycle {
    create_before_destroy = true
  }
}

resource "aws_security_group_rule" "gap" {
  type              = "ingress"
  protocol          = "tcp"
  from_port         = 445
  to_port           = 445
  security_group_id = aws_security_group.app.id
  cidr_blocks       = ["10.1.0.0/16"]
}

resource "aws_security_group_rule" "half_removed" {
  type              = "ingress"
  protocol          = "tcp"
  from_port         = 446
  to_port           = 446
  security_group_id = aws_security_group.app.id
  cidr_blocks       = ["10.1.0.0/16", "10.2.0.0/16"]
}
