resource "aws_lb" "site" {
  name            = "site"
  internal        = true
  subnets         = aws_subnet.private[*].id
  security_groups = [aws_security_group.cache.id]
}

resource "aws_lb_target_group" "site" {
  for_each = toset(["blue", "green"])
  name     = each.key
  port     = 80
  protocol = "HTTP"
  vpc_id   = aws_vpc.main.id
}

resource "aws_lb_target_group_attachment" "green" {
  for_each         = toset(["standby", "spare"])
  target_group_arn = aws_lb_target_group.site["green"].arn
  target_id        = aws_instance.firewall[each.key].id
  port             = 80
}

resource "aws_lb_listener" "site" {
  load_balancer_arn = aws_lb.site.arn
  port              = 80

  default_action {
    type = "forward"

    forward {
      target_group {
        arn = aws_lb_target_group.site["green"].arn
      }
    }
  }
}

resource "terraform_data" "release" {
  input = "second"
}

resource "aws_lb_listener_rule" "replaced" {
  listener_arn = aws_lb_listener.site.arn
  priority     = 10

  action {
    type             = "forward"
    target_group_arn = aws_lb_target_group.site["blue"].arn
  }

  condition {
    path_pattern {
      values = ["/shop/*"]
    }
  }

  lifecycle {
    ignore_changes       = [action]
    replace_triggered_by = [terraform_data.release]
  }
}

resource "aws_lb_listener_rule" "kept" {
  listener_arn = aws_lb_listener.site.arn
  priority     = 20

  action {
    type             = "forward"
    target_group_arn = aws_lb_target_group.site["blue"].arn
  }

  condition {
    path_pattern {
      values = ["/blog/*"]
    }
  }

  lifecycle {
    ignore_changes = [action]
  }
}

resource "aws_eip" "edge" {}

resource "aws_lb" "fixed_address" {
  name               = "edge-two"
  load_balancer_type = "network"

  subnet_mapping {
    subnet_id     = aws_subnet.private[0].id
    allocation_id = aws_eip.edge.id
  }

  lifecycle {
    create_before_destroy = true
  }
}

resource "aws_lb" "protected" {
  name                       = "guarded-two"
  internal                   = true
  load_balancer_type         = "network"
  subnets                    = aws_subnet.private[*].id
  enable_deletion_protection = true
}
