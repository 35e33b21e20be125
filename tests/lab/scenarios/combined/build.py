"""One plan that needs four routes of the walkthrough, and has one change that no finding concerns."""


def build(lab):
    lab.configure("config")
    lab.apply()
    lab.edit("main.tf", 'description = "First"', 'description = "Second"')
    lab.edit("main.tf", "ami-12c6146b", "ami-1812c97b")
    lab.edit("main.tf", '"aws_ebs_volume" "logs"', '"aws_ebs_volume" "archive"')
    lab.edit("network.tf", '  cidr_block = "10.0.0.0/16"\n', '  cidr_block = "10.0.0.0/16"\n  tags       = { Name = "shop" }\n')
    lab.edit("runner.tf", "[aws_security_group.runner.name]", "[aws_security_group.runner.name, aws_security_group.extra.name]")
    lab.plan()
