locals {
  ranges = ["10.0.20.0/24", "10.0.22.0/24"]
}

resource "aws_security_group" "frontend" {
  name   = "web"
  vpc_id = aws_vpc.main.id
}

resource "aws_instance" "frontend" {
  ami                    = "ami-12c6146b"
  instance_type          = "t3.small"
  subnet_id              = aws_subnet.private[0].id
  vpc_security_group_ids = [aws_security_group.frontend.id]
}

resource "aws_ebs_volume" "data" {
  for_each          = { logs = 10, uploads = 20 }
  availability_zone = "us-east-1a"
  size              = each.value
}

resource "aws_subnet" "listed" {
  count      = length(local.ranges)
  vpc_id     = aws_vpc.main.id
  cidr_block = local.ranges[count.index]
}

output "listed" {
  value = aws_subnet.listed[*].cidr_block
}

module "site" {
  source = "./site"
  vpc_id = aws_vpc.main.id
}

resource "aws_launch_template" "second" {
  name     = "declared"
  image_id = "ami-12c6146b"
}

moved {
  from = aws_launch_template.first
  to   = aws_launch_template.second
}

resource "aws_instance" "node" {
  for_each      = toset(["x", "y"])
  ami           = "ami-12c6146b"
  instance_type = "t3.micro"
  subnet_id     = aws_subnet.private[1].id
  tags          = { Name = each.key }
}

resource "aws_ebs_volume" "node" {
  for_each          = toset(["x", "y"])
  availability_zone = aws_instance.node[each.key].availability_zone
  size              = 5
  tags              = { Name = each.key }
}

resource "aws_volume_attachment" "node" {
  for_each    = toset(["x", "y"])
  device_name = "/dev/sdf"
  volume_id   = aws_ebs_volume.node[each.key].id
  instance_id = aws_instance.node[each.key].id
}

resource "aws_eip" "node" {
  for_each = toset(["x", "y"])
  domain   = "vpc"
  instance = aws_instance.node[each.key].id
}
