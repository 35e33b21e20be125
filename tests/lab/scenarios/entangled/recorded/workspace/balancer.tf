locals {
  port = 8080
}

resource "aws_lb" "front" {
  name     = "front"
  internal = true
  subnets  = aws_subnet.private[*].id
}

module "blue" {
  source  = "./pool"
  name    = "blue"
  port    = local.port
  vpc     = aws_vpc.main.id
  address = "10.0.0.10"
}

module "green" {
  source  = "./pool"
  name    = "green"
  port    = local.port
  vpc     = aws_vpc.main.id
  address = "10.0.1.10"
}

resource "aws_lb_listener" "http" {
  load_balancer_arn = aws_lb.front.arn
  port              = 80

  default_action {
    type = "forward"

    forward {
      target_group {
        arn = module.blue.arn
      }

      target_group {
        arn = module.green.arn
      }
    }
  }
}
