"""Takes the screenshots and the recording in assets/, from the real binary against the lab. Needs DejaVu Sans Mono."""

from functools import cache

from PIL import Image, ImageDraw, ImageFont

from harness.lab import ROOT, Lab
from harness.terminal import ENTER, Terminal

SIZE, CELL, MARGIN = 15, (9, 18), 10
BACKGROUND, FOREGROUND = "#14171c", "#d5dae1"
NAMED = {"brown": "#c4a000", "red": "#e05252", "green": "#4e9a06", "blue": "#5c8fd6", "cyan": "#06989a"}


@cache
def font(bold: bool) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype("DejaVuSansMono-Bold.ttf" if bold else "DejaVuSansMono.ttf", SIZE)


def colour(name: str, default: str) -> str:
    return default if name == "default" else NAMED.get(name, f"#{name}")


def render(terminal: Terminal) -> Image.Image:
    screen, (width, height) = terminal.settle().screen, CELL
    image = Image.new("RGB", (screen.columns * width + 2 * MARGIN, screen.lines * height + 2 * MARGIN), BACKGROUND)
    canvas = ImageDraw.Draw(image)
    for row in range(screen.lines):
        for column in range(screen.columns):
            cell, x, y = screen.buffer[row][column], MARGIN + column * width, MARGIN + row * height
            ink, paper = (colour(cell.fg, FOREGROUND), colour(cell.bg, BACKGROUND))[:: -1 if cell.reverse else 1]
            canvas.rectangle((x, y, x + width - 1, y + height - 1), paper)
            canvas.text((x, y), cell.data, ink, font(cell.bold and cell.data.isascii()))
    return image


def save(terminal: Terminal, name: str) -> Image.Image:
    image = render(terminal)
    image.save(ROOT / f"assets/{name}.png", optimize=True)
    return image


def explore(lab: Lab, *arguments: str, size: tuple[int, int]) -> Terminal:
    """The directory's name is the stack's, so it gets a real one."""
    lab.directory = lab.directory.rename(lab.home / "shop")
    return Terminal("--theme", "dark", *arguments, env=lab.env, directory=lab.directory, size=size)


def explorer() -> None:
    with Lab("console-changes") as lab, explore(lab, size=(132, 30)) as terminal:
        terminal.expect(" · read ").select("aws_lb.public").close_overlay("Resources /")
        save(terminal.send(" ").expect("oncall", "dns_name"), "explorer")


def reach() -> None:
    with Lab("paths") as lab, explore(lab, size=(132, 30)) as terminal:
        terminal.expect(" · read ").select("aws_network_acl.data[1]").expect("oncall").send("p").expect("Broken, now")
        save(terminal.send("j" + ENTER).expect("What blocks it", "oncall"), "reach")


def walkthrough() -> None:
    with Lab("sg-swap") as lab, explore(lab.init(), "--plan", "plan.json", size=(120, 32)) as terminal:
        save(
            terminal.expect(" · read ", "Not safe to apply").select("hidden-change").close_overlay("Resources /"),
            "sg-swap-finding",
        )
        save(terminal.send("m").expect("Step 1 of"), "sg-swap-checklist")
        terminal.send("a").expect("Type").send(("shop" if "Type shop" in terminal.text else "y") + ENTER)
        save(terminal.expect("is done", "✖ 0", " · read "), "sg-swap-done")


def night() -> None:
    """From the alarm to the fix. Each frame has the seconds for which it stays."""
    with Lab("night") as lab, explore(lab.init(), size=(120, 30)) as terminal:
        frames = [(save(terminal.expect("1 down", "CloudTrail lags"), "situation"), 6)]

        def show(keys: str, text: str, seconds: int) -> None:
            frames.append((render(terminal.send(keys).read_out(text)), seconds))

        show(ENTER, "REALITY", 4)
        terminal.close_overlay("REALITY")
        show("jp", "What blocks it", 4)
        terminal.close_overlay("What blocks it")
        show("t", "Timeline", 4)
        save(terminal, "timeline")
        terminal.close_overlay("Timeline")
        show("fG", "as one run", 2)
        show(ENTER, "Step 1 of 4", 4)
        show(ENTER + "shop", "Type shop: shop", 2)
        show(ENTER, "the findings are gone", 3)
        frames.append((render(terminal.close_overlay("as one run").expect("changes nothing", "DeleteNetworkAclEntry")), 5))
    first, *rest = [frame.quantize(128, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE) for frame, _ in frames]
    pauses = [seconds * 1000 for _, seconds in frames]
    first.save(ROOT / "assets/night.gif", save_all=True, append_images=rest, duration=pauses, loop=0, optimize=True)


if __name__ == "__main__":
    explorer()
    reach()
    walkthrough()
    night()
