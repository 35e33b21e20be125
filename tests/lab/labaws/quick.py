"""The suite's provider mirror, in which the provider's package is a launcher of a few lines.

Terraform hashes a package each time that it runs, and the real one is over a gigabyte. The launcher also puts relay.py before
the provider. Recordings always carry the real package's hash; only a lab's own copy of them is changed.
"""

import base64
import hashlib
import re
import shlex
import sys
import zipfile
from pathlib import Path

LOCK = ".terraform.lock.hcl"
PACKAGES = "*/hashicorp/aws/*/*/terraform-provider-aws*"
# Unless told not to, the provider logs every call in full, and Terraform parses that only to drop it.
LOGS = ("SDK", "SDK_PROTO", "SDK_MUX", "SDK_FRAMEWORK", "SDK_HELPER_SCHEMA", "PROVIDER_AWS")
# Any other client gets the provider itself, as does a Terraform that wants TLS or logs.
LAUNCHER = """#!/bin/sh
read -r parent < /proc/$PPID/comm
case $parent:$PLUGIN_CLIENT_CERT:$TF_LOG in
  terraform::|tofu::) PLUGIN_UNIX_SOCKET_DIR={shared} {quiet} exec {python} -IB {relay} {real} {schemas} {shared} $PPID ;;
  *) exec {real} ;;
esac
"""


class Mirrors:
    """One for each toolchain, under a directory that lasts as long as the labs that use it."""

    def __init__(self, directory: Path, home: Path, types: str) -> None:
        self.directory, self.hashes = directory, {}
        (directory / "types").write_text(types)
        relay = Path(__file__).with_name("relay.py")
        key = hashlib.sha256(types.encode() + relay.read_bytes()).hexdigest()[:16]
        for plugins in (registry.parent for registry in home.glob("*/plugins/registry.terraform.io")):
            toolchain, mirror = plugins.parent, directory / plugins.parent.name
            (toolchain / "schemas").mkdir(exist_ok=True)
            packages = sorted(plugins.glob(PACKAGES))
            real = packages[0]
            paths = {"python": sys.executable, "relay": relay, "real": real, "shared": directory}
            paths["schemas"] = toolchain / "schemas" / f"{real.name}-{key}"
            quoted = {name: shlex.quote(str(path)) for name, path in paths.items()}
            script = LAUNCHER.format(**quoted, quiet=" ".join(f"TF_LOG_{name}=off" for name in LOGS))
            for package in packages:
                launcher = mirror / package.relative_to(plugins)
                launcher.parent.mkdir(parents=True)
                launcher.write_text(script)
                launcher.chmod(0o755)
            (mirror / "terraformrc").write_text(f'provider_installation {{\n  filesystem_mirror {{ path = "{mirror}" }}\n}}\n')
            listing = f"{hashlib.sha256(script.encode()).hexdigest()}  {real.name}\n"
            self.hashes[toolchain.name] = b"h1:" + base64.b64encode(hashlib.sha256(listing.encode()).digest())

    def variables(self, toolchain: str) -> dict[str, str]:
        return {"TF_CLI_CONFIG_FILE": str(self.directory / toolchain / "terraformrc"), "TF_DISABLE_PLUGIN_TLS": "1"}

    def relock(self, workspace: Path, toolchain: str) -> None:
        """Puts the launcher's hash in each lock file, and in the copy of it that a saved plan holds."""

        def relocked(lock: bytes) -> bytes:
            return re.sub(rb'(/hashicorp/aws" \{[^}]*?")h1:[^"]+', lambda found: found[1] + self.hashes[toolchain], lock)

        for lock in workspace.rglob(LOCK):
            lock.write_bytes(relocked(lock.read_bytes()))
        for plan in workspace.rglob("*.tfplan"):
            with zipfile.ZipFile(plan) as archive:
                members = [(member, archive.read(member)) for member in archive.infolist()]
            with zipfile.ZipFile(plan, "w") as archive:
                for member, content in members:
                    archive.writestr(member, relocked(content) if member.filename == LOCK else content)
