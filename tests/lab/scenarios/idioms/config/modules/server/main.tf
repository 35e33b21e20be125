variable "name" {}
variable "size" {}
variable "disks" {}
variable "subnet_id" {}
variable "groups" {}
variable "user_data" {}

resource "aws_instance" "this" {
  count                  = 1
  ami                    = "ami-12c6146b"
  instance_type          = var.size
  subnet_id              = var.subnet_id
  vpc_security_group_ids = var.groups
  user_data              = var.user_data
  key_name               = null
  source_dest_check      = null
  tags                   = { Name = var.name }
  volume_tags            = { Name = var.name }

  root_block_device {
    volume_size = "20"
    iops        = null
  }

  dynamic "ebs_block_device" {
    for_each = var.disks

    content {
      device_name = ebs_block_device.value.device
      volume_size = ebs_block_device.value.size
      volume_type = ebs_block_device.value.type
      kms_key_id  = try(ebs_block_device.value.key, null)
    }
  }
}

resource "aws_eip" "this" {
  domain = "vpc"
}

resource "aws_eip_association" "this" {
  allocation_id = aws_eip.this.id
  instance_id   = one(aws_instance.this[*].id)
}

output "id" {
  value = try(aws_instance.this[0].id, null)
}

output "private_ip" {
  value = concat(aws_instance.this.*.private_ip, [""])[0]
}

output "address" {
  value = aws_eip.this.public_ip
}

output "disks" {
  value = try(aws_instance.this[0].root_block_device, null)
}

output "tags_all" {
  value = try(aws_instance.this[0].tags_all, {})
}
