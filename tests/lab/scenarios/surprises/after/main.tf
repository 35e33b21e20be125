data "aws_ssm_parameter" "image" {
  name = "/images/latest"
}

resource "aws_instance" "newest_image" {
  ami           = data.aws_ssm_parameter.image.insecure_value
  instance_type = "t3.small"
  subnet_id     = aws_subnet.private[0].id
}

resource "aws_instance" "edited_image" {
  ami           = "ami-1812c97b"
  instance_type = "t3.small"
  subnet_id     = aws_subnet.private[0].id
}

resource "aws_ebs_volume" "zone_of_instance" {
  availability_zone = aws_instance.edited_image.availability_zone
  size              = 10
}

resource "aws_ebs_volume" "zone_of_subnet" {
  availability_zone = aws_subnet.private[0].availability_zone
  size              = 20
}

resource "aws_ebs_volume" "grown_by_hand" {
  availability_zone = "us-east-1a"
  size              = 10
}

resource "aws_instance" "elastic" {
  ami                         = "ami-12c6146b"
  instance_type               = "t3.small"
  subnet_id                   = aws_subnet.private[0].id
  associate_public_ip_address = false
}

resource "aws_eip" "elastic" {
  instance = aws_instance.elastic.id
}

resource "aws_elasticache_subnet_group" "main" {
  name       = "main"
  subnet_ids = aws_subnet.private[*].id
}

resource "aws_elasticache_replication_group" "upgraded" {
  replication_group_id = "upgraded"
  description          = "Upgraded by AWS"
  node_type            = "cache.t3.micro"
  engine_version       = "7.0"
  subnet_group_name    = aws_elasticache_subnet_group.main.name
}

resource "aws_instance" "resized" {
  ami           = "ami-12c6146b"
  instance_type = "t3.large"
  subnet_id     = aws_subnet.private[0].id
}

resource "aws_instance" "resized_while_stopped" {
  ami           = "ami-12c6146b"
  instance_type = "t3.large"
  subnet_id     = aws_subnet.private[0].id
}

resource "aws_instance" "retagged" {
  ami           = "ami-12c6146b"
  instance_type = "t3.small"
  subnet_id     = aws_subnet.private[0].id
  tags          = { Name = "second" }
}

resource "aws_lb" "front" {
  name    = "front"
  subnets = aws_subnet.private[*].id
}

resource "aws_lb_target_group" "blue" {
  name     = "blue"
  protocol = "HTTP"
  vpc_id   = aws_vpc.main.id
  port     = 80
}

resource "aws_lb_target_group" "green" {
  name     = "green"
  protocol = "HTTP"
  vpc_id   = aws_vpc.main.id
  port     = 80
}

resource "aws_lb_target_group_attachment" "green" {
  target_group_arn = aws_lb_target_group.green.arn
  target_id        = aws_instance.resized.id
}

resource "aws_lb_listener" "swapped" {
  load_balancer_arn = aws_lb.front.arn
  port              = 80
  protocol          = "HTTP"

  default_action {
    type             = "forward"
    target_group_arn = aws_lb_target_group.blue.arn
  }
}

resource "aws_lb_listener" "untouched" {
  load_balancer_arn = aws_lb.front.arn
  port              = 81
  protocol          = "HTTP"

  default_action {
    type             = "forward"
    target_group_arn = aws_lb_target_group.green.arn
  }
}

resource "aws_subnet" "kubernetes" {
  vpc_id     = aws_vpc.main.id
  cidr_block = "10.0.60.0/24"
}

resource "aws_subnet" "hand_tagged" {
  vpc_id     = aws_vpc.main.id
  cidr_block = "10.0.61.0/24"
}

resource "aws_security_group" "last_block_removed" {
  name   = "last-block-removed"
  vpc_id = aws_vpc.main.id

}

resource "aws_launch_template" "workers" {
  name          = "workers"
  image_id      = "ami-12c6146b"
  instance_type = "t3.small"
}

module "deferred" {
  source     = "./deferred"
  depends_on = [aws_instance.retagged]
}
