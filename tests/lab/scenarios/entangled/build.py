"""Replacements whose order hangs on what Terraform depends on: whole modules, attachments and shared code."""


def build(lab):
    lab.configure("before")
    lab.apply()
    lab.edit("service/main.tf", '"Managed"', '"The ${var.name} service"')
    lab.edit("groups.tf", "tools, first", "tools, second")
    lab.edit("groups.tf", "extras = []", 'extras = ["logs", "metrics"]')
    lab.edit("balancer.tf", "port = 8000", "port = 8080")
    lab.plan()
