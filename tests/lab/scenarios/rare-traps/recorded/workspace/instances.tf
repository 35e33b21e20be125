resource "aws_kms_key" "disks" {}

resource "aws_instance" "key" {
  for_each      = { id = aws_kms_key.disks.key_id, arn = aws_kms_key.disks.arn }
  ami           = "ami-12c6146b"
  instance_type = "t3.small"
  subnet_id     = aws_subnet.private[0].id

  root_block_device {
    volume_size = 20
    encrypted   = true
    kms_key_id  = each.value
  }
}

resource "aws_instance" "public" {
  for_each                    = toset(["stopped", "running"])
  ami                         = "ami-12c6146b"
  instance_type               = "t3.small"
  subnet_id                   = aws_subnet.private[0].id
  associate_public_ip_address = true
}

resource "aws_instance" "larger_disk" {
  ami           = "ami-12c6146b"
  instance_type = "t3.small"
  subnet_id     = aws_subnet.private[0].id

  root_block_device {
    volume_size = 20
  }

  ebs_block_device {
    device_name = "/dev/sdf"
    volume_size = 40
  }
}

resource "aws_instance" "detached_from" {
  ami           = "ami-12c6146b"
  instance_type = "t3.small"
  subnet_id     = aws_subnet.private[0].id
}

resource "aws_ebs_volume" "detached" {
  availability_zone = "us-east-1a"
  size              = 10
  tags              = { Built = "once" }
}

resource "aws_volume_attachment" "destroyed" {
  count       = 0
  device_name = "/dev/sdg"
  instance_id = aws_instance.detached_from.id
  volume_id   = aws_ebs_volume.detached.id
}

resource "aws_ebs_volume" "stamped" {
  availability_zone = "us-east-1a"
  size              = 10
  tags              = { Built = timestamp() }
}

data "aws_subnets" "apps" {
  tags       = { Tier = "apps" }
  depends_on = [aws_subnet.apps]
}

resource "aws_subnet" "apps" {
  vpc_id            = aws_vpc.main.id
  cidr_block        = "10.0.9.0/24"
  availability_zone = "us-east-1b"
  tags              = { Tier = "apps" }
}

resource "aws_instance" "first_subnet" {
  ami           = "ami-12c6146b"
  instance_type = "t3.small"
  subnet_id     = data.aws_subnets.apps.ids[0]
}

resource "aws_launch_template" "workers" {
  for_each               = { left_behind = false, advancing = true }
  name                   = each.key
  image_id               = "ami-12c6146b"
  instance_type          = "t3.medium"
  update_default_version = each.value
}

resource "aws_autoscaling_group" "workers" {
  for_each                  = aws_launch_template.workers
  name                      = each.key
  min_size                  = 0
  max_size                  = 0
  vpc_zone_identifier       = [aws_subnet.private[0].id]
  wait_for_capacity_timeout = "0"

  launch_template {
    id      = each.value.id
    version = "$Default"
  }
}
