resource "aws_network_interface" "shared" {
  subnet_id = aws_subnet.public[1].id
}

resource "aws_network_interface_sg_attachment" "shared" {
  security_group_id    = aws_security_group.edge.id
  network_interface_id = aws_network_interface.shared.id
}

resource "aws_lb" "network" {
  name               = "network"
  load_balancer_type = "network"
  internal           = true
  subnets            = [for subnet in aws_subnet.private : subnet.id]
}

resource "aws_alb_target_group" "tcp" {
  name        = "tcp"
  port        = 5432
  protocol    = "TCP"
  target_type = "ip"
  vpc_id      = aws_vpc.main.id
}

resource "aws_alb_target_group_attachment" "tcp" {
  target_group_arn = aws_alb_target_group.tcp.arn
  target_id        = "10.0.10.20"
  port             = 5433
}

resource "aws_alb_listener" "tcp" {
  load_balancer_arn = aws_lb.network.arn
  port              = 5432
  protocol          = "TCP"

  default_action {
    type             = "forward"
    target_group_arn = aws_alb_target_group.tcp.arn
  }
}

resource "aws_alb_listener_rule" "redirect" {
  listener_arn = aws_lb_listener.http.arn
  priority     = 90

  condition {
    host_header {
      values = ["old.example.com", "older.example.com"]
    }
  }

  condition {
    http_header {
      http_header_name = "X-Legacy"
      values           = ["yes"]
    }
  }

  action {
    type = "redirect"

    redirect {
      host        = "www.example.com"
      status_code = "HTTP_301"
    }
  }
}

resource "aws_security_group" "spelling" {
  name   = "spelling"
  vpc_id = aws_vpc.main.id

  ingress {
    from_port        = 53
    to_port          = 53
    protocol         = "17"
    cidr_blocks      = ["10.0.0.0/16"]
    ipv6_cidr_blocks = ["2001:db8::/32"]
    description      = "DNS"
  }

  ingress {
    from_port       = 443
    to_port         = 443
    protocol        = "TCP"
    security_groups = [aws_security_group.edge.id]
    self            = true
  }
}

resource "aws_launch_template" "detailed" {
  name_prefix   = "detailed-"
  description   = "Most blocks in use"
  image_id      = "ami-12c6146b"
  instance_type = "t3.small"
  user_data     = base64encode("#!/bin/sh\nexport TOKEN=canary-secret-template\n")

  block_device_mappings {
    device_name = "/dev/xvda"

    ebs {
      volume_size = 30
      volume_type = "gp3"
      encrypted   = true
    }
  }

  metadata_options {
    http_tokens = "required"
  }

  network_interfaces {
    associate_public_ip_address = false
    security_groups             = [aws_security_group.admin.id]
  }

  tag_specifications {
    resource_type = "instance"
    tags          = { Role = "worker" }
  }
}

variable "licence" {
  default   = "canary-secret-licence"
  sensitive = true
}

resource "aws_instance" "detailed" {
  ami               = "ami-12c6146b"
  instance_type     = "t3.small"
  subnet_id         = aws_subnet.public[1].id
  source_dest_check = false
  user_data_base64  = base64encode("#!/bin/sh\nexport KEY=canary-secret-encoded\n")
  tags              = { Name = "detailed", Licence = var.licence }

  root_block_device {
    volume_size = 16
  }

  metadata_options {
    http_tokens = "required"
  }
}
