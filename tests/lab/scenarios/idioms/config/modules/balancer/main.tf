variable "name" {}
variable "vpc_id" {}
variable "subnets" {}
variable "groups" {}
variable "targets" {}

resource "aws_lb" "this" {
  name            = substr(replace(var.name, "/[^a-z-]/", ""), 0, 32)
  internal        = true
  security_groups = var.groups
  idle_timeout    = null

  dynamic "subnet_mapping" {
    for_each = var.subnets

    content {
      subnet_id = subnet_mapping.value
    }
  }
}

resource "aws_lb_target_group" "this" {
  for_each             = var.targets
  name_prefix          = substr(each.key, 0, 6)
  port                 = 8080
  protocol             = upper("http")
  vpc_id               = var.vpc_id
  deregistration_delay = 10

  health_check {
    path    = "/${each.key}/health"
    port    = 8081
    matcher = 200
  }

  stickiness {
    type    = "lb_cookie"
    enabled = each.key == "api"
  }
}

resource "aws_lb_target_group_attachment" "this" {
  for_each         = var.targets
  target_group_arn = aws_lb_target_group.this[each.key].arn
  target_id        = each.value
  port             = 8080
}

resource "aws_lb_listener" "redirect" {
  load_balancer_arn = aws_lb.this.id
  port              = "80"

  default_action {
    type = "redirect"

    redirect {
      port        = 8080
      status_code = "HTTP_301"
    }
  }
}

resource "aws_lb_listener" "this" {
  load_balancer_arn = aws_lb.this.arn
  port              = 8080
  protocol          = "HTTP"

  default_action {
    type = "fixed-response"

    fixed_response {
      content_type = "application/json"
      message_body = jsonencode({ error = "<none>" })
      status_code  = 404
    }
  }
}

resource "aws_lb_listener_rule" "split" {
  listener_arn = aws_lb_listener.this.arn
  priority     = 5

  action {
    type = "forward"

    forward {
      dynamic "target_group" {
        for_each = { worker = 10, api = 90 }

        content {
          arn    = aws_lb_target_group.this[target_group.key].id
          weight = target_group.value
        }
      }
    }
  }

  condition {
    query_string {
      key   = "beta"
      value = "yes"
    }
  }

  condition {
    http_header {
      http_header_name = "X-Beta"
      values           = ["b", "a"]
    }
  }

  condition {
    host_header {
      values = formatlist("%s.shop.example", ["www", "api"])
    }
  }
}

output "balancer" {
  value = aws_lb.this
}
