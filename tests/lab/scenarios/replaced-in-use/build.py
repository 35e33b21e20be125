"""A target group and a cache parameter group are replaced while they are in use."""


def build(lab):
    lab.configure("before")
    lab.apply()
    lab.configure("after")
    lab.plan()
