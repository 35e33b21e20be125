"""Two Memcached clusters are about to grow: one at once, the other in its maintenance window."""


def build(lab):
    lab.configure("before")
    lab.apply()
    lab.configure("after")
    lab.plan()
