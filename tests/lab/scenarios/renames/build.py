"""A rename, a move into a module, `count` to `for_each` with what follows it, and a shifted index, beside a declared move."""


def build(lab):
    lab.configure("before")
    lab.apply()
    lab.configure("after")
    lab.plan()
