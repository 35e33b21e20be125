"""The real binary in a pseudo-terminal, with its screen emulated."""

import fcntl
import os
import pty
import select
import struct
import subprocess
import termios
import time
from collections.abc import Callable
from pathlib import Path
from typing import Self

import pyte

from .lab import BINARY, Lab

ENTER, ESCAPE = "\r", "\x1b"
USUAL_SIZE = (120, 36)
PATIENCE = 180  # seconds; only so that a hang ends


class Terminal:
    def __init__(
        self, *arguments: str, env: dict[str, str], directory: Path, size: tuple[int, int] = USUAL_SIZE, stdin: Path | None = None
    ) -> None:
        self.master, self.slave = pty.openpty()
        self.screen = pyte.Screen(*size)
        self.stream, self.output = pyte.ByteStream(self.screen), bytearray()
        self.resize(*size)
        self.process = subprocess.Popen(
            [BINARY, *arguments],
            cwd=directory,
            env=env | {"TERM": "xterm-256color"},
            stdin=os.open(stdin, os.O_RDONLY) if stdin else self.slave,
            stdout=self.slave,
            stderr=self.slave,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(1, termios.TIOCSCTTY, 0),
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()
        os.close(self.master)
        os.close(self.slave)
        assert b"canary-secret" not in self.output
        assert b"panicked" not in self.output, self.output[-1000:]

    @property
    def text(self) -> str:
        rows = (self.screen.buffer[row] for row in range(self.screen.lines))
        return "\n".join("".join(row[column].data for column in range(self.screen.columns)) for row in rows)

    def resize(self, columns: int, rows: int) -> None:
        self.screen.resize(rows, columns)
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))

    def is_readable(self, timeout: float) -> bool:
        return bool(select.select([self.master], [], [], timeout)[0])

    def read(self, timeout: float) -> bool:
        if not self.is_readable(timeout):
            return False
        chunk = os.read(self.master, 1 << 16)
        self.output += chunk
        self.stream.feed(chunk)
        return True

    def until(self, holds: Callable[[], bool], what: str) -> Self:
        deadline = time.monotonic() + PATIENCE
        while not holds():
            is_alive = self.read(0.1) or self.process.poll() is None or holds()
            assert is_alive and time.monotonic() < deadline, f"waited in vain for {what}:\n{self.text}"
        return self

    def expect(self, *texts: str) -> Self:
        return self.until(lambda: all(text in self.text for text in texts), repr(texts))

    def read_out(self, *texts: str) -> Self:
        """Like `expect`, however the words are wrapped."""

        def words() -> str:
            return " ".join(self.text.replace("┃", " ").replace("│", " ").split())

        return self.until(lambda: all(text in words() for text in texts), repr(texts))

    def drain(self) -> None:
        """Takes a frame, if one comes at once, and does not draw it."""
        timeout = 0.02
        while self.is_readable(timeout):
            self.output += os.read(self.master, 1 << 16)
            timeout = 0

    def send(self, keys: str) -> Self:
        os.write(self.master, keys.encode())
        return self

    def close_overlay(self, title: str) -> Self:
        """Waits, since a key right after Escape would be read as Alt with that key."""
        return self.send(ESCAPE).until(lambda: title not in self.text, f"{title} to close")

    def select(self, text: str) -> Self:
        return self.send(f"/\x15{text}{ENTER}").expect(f"Resources /{text[:12]}").settle()

    def choose(self, text: str) -> Self:
        """Moves down a menu to the line with this text, and takes it."""

        def marked() -> str:
            return next((line for line in self.text.splitlines() if "┃›" in line), "")

        self.expect(text, "┃›").settle()
        while text not in (before := marked()):
            self.send("j").until(lambda: marked() not in ("", before), "the cursor to move").settle()
        return self.send(ENTER)

    def settle(self) -> Self:
        while self.read(0.15):
            pass
        return self

    def wait(self) -> int:
        self.until(lambda: self.process.poll() is not None, "the exit").settle()
        return self.process.returncode

    def is_restored(self) -> bool:
        is_cooked = termios.tcgetattr(self.slave)[3] & termios.ICANON
        last = self.output.rfind
        return bool(is_cooked) and all(last(b"\x1b[?%dl" % mode) > last(b"\x1b[?%dh" % mode) for mode in (1049, 1000, 2004))


def explore(lab: Lab, *arguments: str, size: tuple[int, int] = USUAL_SIZE, stdin: Path | None = None) -> Terminal:
    return Terminal(*arguments, env=lab.env, directory=lab.directory, size=size, stdin=stdin)
