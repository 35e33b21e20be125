variable "name" {}
variable "port" {}
variable "vpc" {}
variable "address" {}

resource "aws_lb_target_group" "this" {
  name        = "pool-${var.name}"
  port        = var.port
  protocol    = "HTTP"
  target_type = "ip"
  vpc_id      = var.vpc
}

resource "aws_lb_target_group_attachment" "this" {
  target_group_arn = aws_lb_target_group.this.arn
  target_id        = var.address
}

output "arn" {
  value = aws_lb_target_group.this.arn
}
