#!/usr/bin/env python3
"""Times the terminal interface: its first frame, a frame in a long session, and its cost when idle."""

import fcntl
import os
import pty
import select
import signal
import statistics
import struct
import termios
import time
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path

from rig import User, arguments, call, fresh

# Both editors start with this mark.
PROMPT = "›".encode()
MARK = "§".encode()
FRAME_END = b"\x1b[?2026l"
KEYS = 400
IDLE_SECONDS = 5
# A program that asks the terminal something gets its answer at once, and so never waits one out.
ANSWERS = {
    b"\x1b[6n": b"\x1b[1;1R",
    b"\x1b]10;?": b"\x1b]10;rgb:ffff/ffff/ffff\x1b\\",
    b"\x1b]11;?": b"\x1b]11;rgb:0000/0000/0000\x1b\\",
    b"\x1b[?u": b"\x1b[?0u",
    b"\x1b[c": b"\x1b[?62;22c",
}
CODEX_CONFIG = """\
model = "scripted"
model_provider = "local"
check_for_update_on_startup = false
analytics.enabled = false
features.plugins = false
model_providers.local = {{ name = "local", base_url = "{url}/v1", wire_api = "responses" }}
projects."{workspace}".trust_level = "trusted"
"""


class Terminal:
    def __init__(self, end: int, pid: int, began: float) -> None:
        self.end, self.pid, self.began = end, pid, began

    def until(self, text: bytes) -> float:
        """The time at which it was written."""
        seen = b""
        while text not in seen:
            if not select.select([self.end], [], [], 60)[0]:
                raise SystemExit(f"{text!r} never came; the screen had {seen[-2000:]!r}")
            piece = os.read(self.end, 1 << 16)
            seen = seen[-2000:] + piece
            for query in sorted(filter(piece.__contains__, ANSWERS), key=piece.index):
                os.write(self.end, ANSWERS[query])
        return time.perf_counter()

    def settle(self) -> None:
        while select.select([self.end], [], [], 1)[0]:
            os.read(self.end, 1 << 16)

    def write(self, keys: bytes) -> None:
        os.write(self.end, keys)

    def press(self, key: bytes) -> float:
        """Milliseconds until the frame that shows it is whole."""
        began = time.perf_counter()
        self.write(key)
        return (self.until(FRAME_END) - began) * 1e3

    def scheduled(self) -> tuple[float, int]:
        """Milliseconds on a CPU, and how often it was put on one, over all of its threads."""
        files = Path(f"/proc/{self.pid}/task").glob("*/schedstat")
        threads = [[int(field) for field in file.read_text().split()] for file in files]
        return sum(thread[0] for thread in threads) / 1e6, sum(thread[2] for thread in threads)


@contextmanager
def opened(user: User, *command: str | Path) -> Iterator[Terminal]:
    end, other = pty.openpty()
    fcntl.ioctl(end, termios.TIOCSWINSZ, struct.pack("HHHH", 24, 80, 0, 0))
    env = {**user.env(), "TERM": "xterm-256color", "LANG": "C.UTF-8"}
    # Opened in the new session, the terminal controls it with no helper's start-up in the figure.
    streams = [(os.POSIX_SPAWN_OPEN, fd, os.ttyname(other), os.O_RDWR, 0) for fd in range(3)]
    with chdir(user.workspace):
        began = time.perf_counter()
        pid = os.posix_spawn(command[0], command, env, file_actions=streams, setsid=True)
    try:
        yield Terminal(end, pid, began)
    finally:
        os.killpg(pid, signal.SIGKILL)
        os.waitpid(pid, 0)
        os.close(other)
        os.close(end)


def first_frames(user: User, programs: list[Path], rounds: int) -> list[list[float]]:
    """For each program: from launch until its editor is drawn, and until it shows a key pressed then."""
    (user.home / ".codex").mkdir()
    config = CODEX_CONFIG.format(url=user.env()["DEEPSEEK_BASE_URL"], workspace=user.workspace)
    (user.home / ".codex/config.toml").write_text(config)

    def launch(program: Path) -> list[float]:
        with opened(user, program) as terminal:
            drawn = terminal.until(PROMPT)
            terminal.write(MARK)
            return [(at - terminal.began) * 1e3 for at in (drawn, terminal.until(MARK))]

    # They take turns, and the first round warms up.
    times = [[launch(program) for program in programs] for _ in range(rounds + 1)]
    return [[statistics.median(each) for each in zip(*own)] for own in zip(*times[1:])]


def record(user: User, steps: int) -> list[str | Path]:
    """Gives the command that opens a session of this many steps."""
    for n in range(50):
        (user.workspace / f"f{n}").write_text("text\n")
    user.play(call("read", file_path=f"f{n % 50}") for n in range(steps - 1))
    return [user.dsh, "resume", "--patch", user.home / "patch.yml"]


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument(
        "--codex", type=Path, help="the native binary of Codex CLI, to compare with"
    )
    parser.add_argument("--steps", type=int, default=10_000)
    parser.add_argument("--rounds", type=int, default=21)
    given = parser.parse_args()
    with fresh(given.dsh) as new, fresh(given.dsh) as old:
        programs = [given.dsh, *([given.codex.resolve()] if given.codex else [])]
        ours, *peers = first_frames(new, programs, given.rounds)
        print(f"first frame: {ours[0]:.1f} ms, and the first key is shown at {ours[1]:.1f} ms")
        if not peers:
            print("Codex CLI is not compared; give its native binary with --codex PATH")
        for peer in peers:
            print(f"Codex CLI: {peer[0]:.1f} ms and {peer[1]:.1f} ms")
            print(f"  {peer[0] / ours[0]:.1f}x (target: 4x), and {peer[1] / ours[1]:.1f}x")

        commands = record(new, 1), record(old, given.steps)
        with opened(old, *commands[1]) as long:
            shown = (long.until(b"done") - long.began) * 1e3
            print(f"the end of {given.steps} steps is on the screen after {shown:.0f} ms")
            with opened(new, *commands[0]) as short:
                short.settle()
                long.settle()
                keys = [b"x", b"\x7f"] * (KEYS // 2)
                times = [(short.press(key), long.press(key)) for key in keys]
                early, late = (statistics.median(own) for own in zip(*times))
            print(f"key to frame: {early:.3f} ms after 1 step, {late:.3f} ms after {given.steps}")
            print(f"  ratio {late / early:.2f} (target: 1.2 at most)")
            # Spare threads end after ten seconds, and would take their counts along.
            time.sleep(11)
            before = long.scheduled()
            time.sleep(IDLE_SECONDS)
            cpu, wakings = (after - was for after, was in zip(long.scheduled(), before))
            print(f"idle for {IDLE_SECONDS} s: {cpu:.3f} ms of CPU, {wakings} wakings (target: 0)")
    is_late = any(peer[0] < 4 * ours[0] for peer in peers)
    raise SystemExit(is_late or late > 1.2 * early or wakings > 0)


if __name__ == "__main__":
    main()
