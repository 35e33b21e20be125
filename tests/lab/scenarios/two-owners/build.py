"""Inline blocks and standalone resources that claim the same collection, beside pairs that do not."""


def build(lab):
    lab.configure("config")
    lab.apply()
    lab.plan()
