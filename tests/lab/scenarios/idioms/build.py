"""What public modules write and a hand-made stack does not, with nothing wrong."""


def build(lab):
    lab.configure("config")
    lab.apply()
    lab.plan()
