variable "vpc_id" {}

resource "aws_lb_target_group" "this" {
  name     = "site"
  protocol = "HTTP"
  vpc_id   = var.vpc_id
  port     = 80
}

resource "aws_eip" "spare" {
  count = 2
}
