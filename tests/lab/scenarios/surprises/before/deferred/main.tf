data "aws_vpc" "main" {
  cidr_block = "10.0.0.0/16"
}

resource "aws_security_group" "this" {
  name   = "deferred"
  vpc_id = data.aws_vpc.main.id
}
