"""A new description replaces a group that is in use and named by two others. A volume is renamed too."""


def build(lab):
    lab.configure("before")
    lab.apply()
    lab.configure("after")
    lab.plan()
