"""One group on every kind of holder, its twin, an empty group, and a client group that a peer names."""


def build(lab):
    lab.configure("config")
    lab.apply()
