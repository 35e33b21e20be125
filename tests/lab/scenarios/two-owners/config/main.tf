resource "aws_security_group" "contested" {
  name   = "contested"
  vpc_id = aws_vpc.main.id

  ingress {
    from_port   = 443
    to_port     = 443
    protocol    = "tcp"
    cidr_blocks = ["10.0.0.0/16"]
  }
}

resource "aws_vpc_security_group_ingress_rule" "contested" {
  security_group_id = aws_security_group.contested.id
  ip_protocol       = "tcp"
  from_port         = 22
  to_port           = 22
  cidr_ipv4         = "10.1.0.0/16"
}

resource "aws_security_group" "shared_fairly" {
  name   = "shared-fairly"
  vpc_id = aws_vpc.main.id

  egress {
    from_port   = 0
    to_port     = 0
    protocol    = "-1"
    cidr_blocks = ["0.0.0.0/0"]
  }
}

resource "aws_vpc_security_group_ingress_rule" "shared_fairly" {
  security_group_id            = aws_security_group.shared_fairly.id
  ip_protocol                  = "tcp"
  from_port                    = 22
  to_port                      = 22
  referenced_security_group_id = aws_security_group.contested.id
}

resource "aws_internet_gateway" "main" {
  vpc_id = aws_vpc.main.id
}

resource "aws_route_table" "contested" {
  vpc_id = aws_vpc.main.id

  route {
    cidr_block = "0.0.0.0/0"
    gateway_id = aws_internet_gateway.main.id
  }
}

resource "aws_route" "contested" {
  route_table_id         = aws_route_table.contested.id
  destination_cidr_block = "192.0.2.0/24"
  gateway_id             = aws_internet_gateway.main.id
}

resource "aws_instance" "tagging" {
  ami           = "ami-12c6146b"
  instance_type = "t3.small"
  subnet_id     = aws_subnet.private[0].id
  volume_tags   = { Backup = "daily" }
}

resource "aws_instance" "inline_disk" {
  ami           = "ami-12c6146b"
  instance_type = "t3.small"
  subnet_id     = aws_subnet.private[0].id

  ebs_block_device {
    device_name = "/dev/sdb"
    volume_size = 10
  }
}

resource "aws_instance" "plain" {
  ami           = "ami-12c6146b"
  instance_type = "t3.small"
  subnet_id     = aws_subnet.private[0].id
}

resource "aws_ebs_volume" "data" {
  for_each          = toset(["tagging", "inline_disk", "plain"])
  availability_zone = "us-east-1a"
  size              = 10
  tags              = { Backup = "weekly" }
}

resource "aws_volume_attachment" "data" {
  for_each    = { tagging = aws_instance.tagging.id, inline_disk = aws_instance.inline_disk.id, plain = aws_instance.plain.id }
  device_name = "/dev/sdf"
  volume_id   = aws_ebs_volume.data[each.key].id
  instance_id = each.value
}

resource "aws_instance" "grouped" {
  ami                    = "ami-12c6146b"
  instance_type          = "t3.small"
  subnet_id              = aws_subnet.private[0].id
  vpc_security_group_ids = [aws_security_group.contested.id]
}

resource "aws_network_interface_sg_attachment" "extra" {
  security_group_id    = aws_security_group.shared_fairly.id
  network_interface_id = aws_instance.grouped.primary_network_interface_id
}
