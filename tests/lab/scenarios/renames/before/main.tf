locals {
  ranges = ["10.0.20.0/24", "10.0.21.0/24", "10.0.22.0/24"]
}

resource "aws_security_group" "web" {
  name   = "web"
  vpc_id = aws_vpc.main.id
}

resource "aws_instance" "web" {
  ami                    = "ami-12c6146b"
  instance_type          = "t3.small"
  subnet_id              = aws_subnet.private[0].id
  vpc_security_group_ids = [aws_security_group.web.id]
}

resource "aws_ebs_volume" "data" {
  count             = 2
  availability_zone = "us-east-1a"
  size              = [10, 20][count.index]
}

resource "aws_subnet" "listed" {
  count      = length(local.ranges)
  vpc_id     = aws_vpc.main.id
  cidr_block = local.ranges[count.index]
}

output "listed" {
  value = aws_subnet.listed[*].cidr_block
}

resource "aws_lb_target_group" "site" {
  name     = "site"
  protocol = "HTTP"
  vpc_id   = aws_vpc.main.id
  port     = 80
}

resource "aws_launch_template" "first" {
  name     = "declared"
  image_id = "ami-12c6146b"
}

resource "aws_instance" "node" {
  count         = 2
  ami           = "ami-12c6146b"
  instance_type = "t3.micro"
  subnet_id     = aws_subnet.private[1].id
  tags          = { Name = ["x", "y"][count.index] }
}

resource "aws_ebs_volume" "node" {
  count             = 2
  availability_zone = aws_instance.node[count.index].availability_zone
  size              = 5
  tags              = { Name = ["x", "y"][count.index] }
}

resource "aws_volume_attachment" "node" {
  count       = 2
  device_name = "/dev/sdf"
  volume_id   = aws_ebs_volume.node[count.index].id
  instance_id = aws_instance.node[count.index].id
}

resource "aws_eip" "node" {
  count    = 2
  domain   = "vpc"
  instance = aws_instance.node[count.index].id
}

resource "aws_eip" "spare" {
  count = 2
}
