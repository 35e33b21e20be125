"""`clean` plus the types, aliases and spellings that it lacks. Nothing has drifted."""


def build(lab):
    lab.load(lab.scenario.parent / "clean/recorded")
    lab.configure("config")
    lab.apply()
    lab.plan()
