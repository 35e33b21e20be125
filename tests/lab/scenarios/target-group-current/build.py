"""The edit of `target-group-cascade` on current Terraform, where `try()` no longer spreads the unknown id."""


def build(lab):
    lab.configure("../target-group-cascade/config")
    lab.apply()
    lab.edit("main.tf", "ami-12c6146b", "ami-1812c97b")
    lab.plan()
