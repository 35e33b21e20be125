resource "aws_security_group" "runner" {
  name = "runner"
}

resource "aws_security_group" "extra" {
  name = "extra"
}

resource "aws_instance" "runner" {
  ami             = "ami-12c6146b"
  instance_type   = "t3.micro"
  security_groups = [aws_security_group.runner.name, aws_security_group.extra.name]
}
