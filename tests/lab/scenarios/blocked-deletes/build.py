"""Deletes that something still in use will block, each beside one that goes through."""


def build(lab):
    lab.configure("before")
    lab.apply()
    subnet = lab.attributes("aws_subnet.occupied")["id"]
    lab.console("ec2").create_network_interface(SubnetId=subnet, Description="VPC Endpoint Interface vpce-0123456789abcdef0")
    lab.configure("after")
    lab.plan()
