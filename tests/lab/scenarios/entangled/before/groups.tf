locals {
  services = toset(["api", "jobs"])
}

module "service" {
  source   = "./service"
  for_each = local.services
  name     = each.key
  vpc      = aws_vpc.main.id
  subnet   = aws_subnet.private[0].id
}

resource "aws_security_group" "store" {
  name   = "store"
  vpc_id = aws_vpc.main.id
}

# With a computed key, this depends on all that the modules hold, their instances too.
resource "aws_security_group_rule" "store" {
  for_each                 = local.services
  type                     = "ingress"
  security_group_id        = aws_security_group.store.id
  source_security_group_id = module.service[each.key].group
  from_port                = 5432
  to_port                  = 5432
  protocol                 = "tcp"
}

resource "aws_security_group" "tools" {
  name        = "tools"
  description = "tools, first"
  vpc_id      = aws_vpc.main.id

  ingress {
    from_port   = 22
    to_port     = 22
    protocol    = "tcp"
    cidr_blocks = ["10.0.0.0/8"]
  }
}

resource "aws_network_interface" "tools" {
  subnet_id = aws_subnet.private[0].id
}

resource "aws_network_interface_sg_attachment" "tools" {
  security_group_id    = aws_security_group.tools.id
  network_interface_id = aws_network_interface.tools.id
}

locals {
  extras = []
}

resource "aws_security_group" "extra" {
  for_each = toset(local.extras)
  name     = each.key
  vpc_id   = aws_vpc.main.id
}

resource "aws_instance" "store" {
  ami                    = "ami-12c6146b"
  instance_type          = "t3.micro"
  subnet_id              = aws_subnet.private[1].id
  vpc_security_group_ids = compact(concat([aws_security_group.store.id], values(aws_security_group.extra)[*].id))
}
