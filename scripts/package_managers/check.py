"""Has a scripted model work on each project, with a user at the terminal who says yes for the session."""

import argparse
import functools
import json
import os
import pty
import shutil
import subprocess
import sys
import tempfile
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from packages import HOST, put, stock
from projects import PROJECTS, Project

COMMIT = "git add -A && git commit -qm work"


class Mirror(SimpleHTTPRequestHandler):
    def log_message(self, format: str, *args: object) -> None:
        pass


def answer_all(argv: list[str], cwd: Path, env: dict[str, str]) -> int:
    """Runs it on a terminal, and returns how many approvals it asked for."""
    keys, terminal = pty.openpty()
    with subprocess.Popen(argv, cwd=cwd, env=env, stdin=terminal, stdout=terminal, stderr=terminal):
        os.close(terminal)
        screen, answered = b"", 0
        while True:
            try:
                screen += os.read(keys, 4096)
            except OSError:
                break
            if screen.count(b"Allow? ") > answered:
                answered += 1
                os.write(keys, b"s\r")
    os.close(keys)
    return answered


def contents(home: Path) -> dict[Path, bytes]:
    """All but the dsh home and the workspace."""
    paths = (it for it in home.rglob("*") if it.relative_to(home).parts[0] not in (".dsh", "code"))
    return {path: path.read_bytes() if path.is_file() else b"" for path in paths}


def check(project: Project, root: Path, dsh: Path, subprocess_row: dict[str, object]) -> str | None:
    """What went wrong, if anything."""
    home, workspace = root / "home", root / "home/code/app"
    put(home, {".gitconfig": "[user]\nname = T\nemail = t@example.com\n", **project.settings})
    put(workspace, {".gitignore": "node_modules\n.venv\ntarget\nbuild\n.gradle\n", **project.files})
    steps = [*project.steps, COMMIT]
    calls = [{"name": "bash", "arguments": {"command": f"{it} && echo PASSED"}} for it in steps]
    script = [*({"calls": [call]} for call in calls), {"text": "done"}]
    rows = [
        {"id": "llm-scripted", "disabled": False, "config": {"models": {"m": script}}},
        {"id": "subprocess", "config": subprocess_row},
    ]
    put(home, {".dsh/cordis.patch.yml": json.dumps(rows)})
    env = {"PATH": os.environ["PATH"], "HOME": str(home), "LANG": "C.UTF-8", "TERM": "dumb"}
    # Java takes the home from the user database, which this user is not in.
    env["JAVA_TOOL_OPTIONS"] = f"-Duser.home={home}"
    env["RUSTUP_HOME"] = os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup"))
    env["DEEPSEEK_BASE_URL"] = "http://127.0.0.1:0"

    def run(*argv: str) -> str:
        return subprocess.check_output(argv, cwd=workspace, env=env, text=True)

    run("git", "init", "-q")
    before = contents(home)
    approvals = answer_all([str(dsh), "headless", "--model", "scripted/m", "Go"], workspace, env)
    events = map(json.loads, run(str(dsh), "replay", "--json").splitlines())
    results = [it["data"]["message"]["content"] for it in events if it["type"] == "tool/result"]
    for step, blocks in zip(steps, results, strict=False):
        if "PASSED" not in (text := "".join(block["text"] for block in blocks)):
            return f"{step} failed:\n{text[-1500:]}"
    if run("git", "log", "--format=%s") != "work\n":
        return "nothing was committed"
    if contents(home) != before:
        return "the real home changed"
    return None if approvals == 1 else f"it took {approvals} approvals"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dsh", type=Path, default=Path(__file__).parents[2] / "target/debug/dsh")
    parser.add_argument("--without-namespaces", action="store_true")
    parser.add_argument("managers", nargs="*", metavar="MANAGER", help=", ".join(PROJECTS))
    given = parser.parse_args()
    if unknown := set(given.managers) - set(PROJECTS):
        parser.error(f"there is no project for {', '.join(unknown)}")
    failed = False
    # Not in /tmp, which commands may write.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        stock(mirror := Path(folder, "mirror"))
        handler = functools.partial(Mirror, directory=str(mirror))
        server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        addresses = {HOST: f"127.0.0.1:{server.server_port}"}
        row = {"addresses": addresses, "namespaces": not given.without_namespaces}
        for name in given.managers or PROJECTS:
            project = PROJECTS[name]
            fault: str | None = f"not run, as {project.program} is not on the PATH"
            if shutil.which(project.program):
                fault = check(project, Path(folder, name), given.dsh.resolve(), row)
            print(f"{name}: {fault or 'passed, with one approval'}", flush=True)
            failed |= fault is not None
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
