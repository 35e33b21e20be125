"""A rename, a move into a module, `count` to `for_each` and a shifted index, beside a move that is declared."""


def build(lab):
    lab.configure("before")
    lab.apply()
    lab.configure("after")
    lab.plan()
