"""Inline rules and `aws_security_group_rule` rewritten as one resource a rule, with no import."""


def build(lab):
    lab.configure("before")
    lab.apply()
    lab.configure("after")
    lab.plan()
