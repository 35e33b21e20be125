resource "aws_eip" "nat" {}

resource "aws_nat_gateway" "main" {
  allocation_id = aws_eip.nat.id
  subnet_id     = aws_subnet.private[0].id
}

resource "aws_route_table" "standalone" {
  vpc_id = aws_vpc.main.id
}

resource "aws_route" "nat_as_gateway" {
  route_table_id         = aws_route_table.standalone.id
  destination_cidr_block = "192.0.2.0/24"
  gateway_id             = aws_nat_gateway.main.id
}

resource "aws_route" "nat" {
  route_table_id         = aws_route_table.standalone.id
  destination_cidr_block = "0.0.0.0/0"
  nat_gateway_id         = aws_nat_gateway.main.id
}

resource "aws_route_table" "nat_as_gateway" {
  vpc_id = aws_vpc.main.id

  route {
    cidr_block = "0.0.0.0/0"
    gateway_id = aws_nat_gateway.main.id
  }
}

resource "aws_instance" "firewall" {
  for_each      = toset(["failed", "standby", "spare"])
  ami           = "ami-12c6146b"
  instance_type = "t3.small"
  subnet_id     = aws_subnet.private[0].id
}

resource "aws_route" "failed_over" {
  route_table_id         = aws_route_table.standalone.id
  destination_cidr_block = "198.51.100.0/24"
  network_interface_id   = aws_instance.firewall["failed"].primary_network_interface_id
}

resource "aws_route" "moved_by_hand" {
  route_table_id         = aws_route_table.standalone.id
  destination_cidr_block = "203.0.113.0/24"
  network_interface_id   = aws_instance.firewall["spare"].primary_network_interface_id
}
