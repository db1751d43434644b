"""The commands. A time is that of the whole process."""

import json
from collections.abc import Callable
from pathlib import Path

from rig import Json, call
from server import results, serving

from cases.case import RUNS, Case, Cost, Growth, Trial
from cases.homes import (
    attempt,
    change_to_all,
    long_session,
    many_sessions,
    own_session,
    repository,
    waiting_session,
)
from cases.inputs import NEEDLE

# Readies one run, and gives its arguments.
Arguments = Callable[[Trial], list[str | Path]]


def command(
    name: str, size: tuple[int, str], time: Growth, memory: Growth, ready: Arguments, has: str = ""
) -> Case:
    """What it prints must have the text `has`."""

    def measure(trial: Trial) -> Cost:
        costs = []
        for _ in range(RUNS):
            arguments = ready(trial)
            run = trial.user.time(trial.user.dsh, *arguments)
            if has not in run.stdout:
                raise SystemExit(f"it did not print {has!r}: {run.stdout[:500]}")
            costs.append(Cost(run.ms, run.peak_mib))
        return min(costs)

    return Case(name, *size, time, memory, measure)


def on_session(name: str, *flags: str) -> Arguments:
    return lambda it: [name, long_session(it), *flags]


def on_fork(name: str, *flags: str) -> Arguments:
    return lambda it: [name, own_session(it), *flags]


def on_run(name: str, *flags: str) -> Arguments:
    return lambda it: [name, waiting_session(it), *flags]


def on_home(*arguments: str) -> Arguments:
    def ready(trial: Trial) -> list[str | Path]:
        many_sessions(trial)
        return [*arguments]

    return ready


def middle(trial: Trial) -> str:
    """About the event that is halfway through the long session."""
    return str(trial.size * 4)


def resume(trial: Trial) -> list[str | Path]:
    trial.say("resumed")
    return ["resume", own_session(trial), "Go on"]


def finished(trial: Trial) -> list[str | Path]:
    long_session(trial)
    return ["headless", "--name=long", "Go"]


def named(trial: Trial) -> list[str | Path]:
    many_sessions(trial)
    trial.say("done")
    return ["headless", "--name", trial.inputs.name(), "Go"]


def continued(trial: Trial) -> list[str | Path]:
    many_sessions(trial)
    trial.say("continued")
    return ["headless", "--continue", "--model", "deepseek/deepseek-flash", "Go on"]


def detach(trial: Trial) -> list[str | Path]:
    *arguments, name, task = named(trial)
    # It would otherwise wait for ever for a model that has gone.
    trial.stack.callback(attempt, trial.user, "stop", str(name))
    return [*arguments, name, "--detach", task]


def in_worktree(trial: Trial) -> list[str | Path]:
    repository(trial)
    return ["headless", "--worktree", *trial.user.script([call("bash", command="true")]), "Go"]


def on_worktree(action: str) -> Arguments:
    """Every file has changed in it."""

    def ready(trial: Trial) -> list[str | Path]:
        repository(trial)
        user = trial.user
        user.time(user.dsh, "headless", "--worktree", *user.script([change_to_all(trial)]), "Go")
        return ["worktree", action, user.newest(), *["--force"] * (action == "remove")]

    return ready


def checked(*flags: str) -> Arguments:
    """A run that writes a file, with a check that looks for it."""

    def ready(trial: Trial) -> list[str | Path]:
        repository(trial)
        file = trial.inputs.name()
        script = trial.user.script([call("bash", command=f"touch {file}")])
        return ["headless", *flags, "--check", f"test -f {file}", *script, "Go"]

    return ready


def rewind(trial: Trial) -> list[str | Path]:
    session = long_session(trial)
    trial.user.time(trial.user.dsh, "rewind", session, "--to", "turn:1", "--yes")
    return ["rewind", session, "--to", middle(trial), "--yes"]


def undo(trial: Trial) -> list[str | Path]:
    session = long_session(trial)
    trial.user.time(trial.user.dsh, "rewind", session, "--to", "turn:1", "--yes")
    return ["undo", session, "--all", "--yes"]


def bisect(trial: Trial) -> list[str | Path]:
    test = f"! grep -qs 'step {trial.size // 20 * 10}$' log.txt"
    return ["bisect", long_session(trial), "--json", "--", test]


def rollouts(trial: Trial) -> list[str | Path]:
    """Of a run of four steps. The second goes wrong, though only the first time."""
    ideas = iter(["wrong"])

    def answer(request: Json) -> Json:
        match results(request):
            case []:
                return call("bash", command="git status --short")
            case [_]:
                return call("bash", command=f"echo {next(ideas, 'right')}")
            case [_, idea]:
                return call("bash", command=f"echo {idea.split()[0]} > answer")
            case _:
                return {"text": "done"}

    repository(trial)
    trial.user.variables |= trial.stack.enter_context(serving(answer))
    trial.user.time(trial.user.dsh, "headless", "Go")
    return ["bisect", "--rollouts", "2", "--", "grep", "-qx", "right", "answer"]


def omit(trial: Trial) -> list[str | Path]:
    session = own_session(trial)
    last = trial.user.time(trial.user.dsh, "replay", session, "--json", "--last", "30").stdout
    result = next(it for it in map(json.loads, last.splitlines()) if it["type"] == "tool/result")
    return ["omit", session, "--event", str(result["seq"])]


def export(trial: Trial) -> list[str | Path]:
    session = long_session(trial)
    (archive := trial.user.home / "session.dsh").unlink(missing_ok=True)
    return ["export", session, "--files", "--output", archive]


def import_(trial: Trial) -> list[str | Path]:
    """Into an empty home."""
    trial.user.variables.pop("DSH_HOME", None)
    arguments = export(trial)
    trial.user.time(trial.user.dsh, *arguments)
    trial.user.variables["DSH_HOME"] = trial.user.time(
        "mktemp", "-dp", trial.user.home
    ).stdout.strip()
    return ["import", arguments[-1]]


def models(trial: Trial) -> list[str | Path]:
    listing = [{"id": f"model-{n}", "context_length": 1000 * n} for n in range(trial.size)]
    url = trial.serve("application/json", json.dumps({"data": listing}).encode())
    provider = {"id": "llm-pi-ai", "config": {"providers": {"lab": {"baseURL": url}}}}
    return ["models", "lab", *trial.user.patch(provider)]


def mcp(trial: Trial) -> list[str | Path]:
    trial.add_mcp_server(trial.size)
    return ["mcp", "list", "--json"]


def plugin(trial: Trial) -> list[str | Path]:
    name = trial.inputs.name()
    return [
        "plugin",
        "add",
        "--yes",
        trial.write(f"{name}.ts", trial.inputs.plugin(name, trial.size)),
    ]


def plugin_of_files(trial: Trial) -> list[str | Path]:
    name, parts = trial.inputs.name(), range(trial.size)
    for n in parts:
        text = json.dumps(trial.inputs.code(20))
        trial.write(f"{name}/part{n}.ts", f"export const text{n}: string = {text};")
    imports = "".join(f'export {{ text{n} }} from "./part{n}.ts";\n' for n in parts)
    trial.write(f"{name}/plugin.ts", imports + trial.inputs.plugin(name, 1))
    return ["plugin", "add", "--yes", f"./{name}"]


def plugin_test(trial: Trial) -> list[str | Path]:
    entry = {
        "prompt": "Go",
        "model": [call("tried_0"), {"text": "done"}],
        "expect": {"results": ["ok"]},
    }
    entries = [{"name": f"entry {n}", **entry} for n in range(trial.size)]
    trial.write("tried.test.yml", json.dumps(entries))
    return ["plugin", "test", trial.write("tried.ts", trial.inputs.plugin("tried", 1))]


def with_plugins(trial: Trial) -> list[str | Path]:
    """The launch of a run that has as many plugins, of five tools each."""
    names = [f"plugin{n}" for n in range(trial.size)]
    files = [trial.write(trial.user.home / f"{it}.ts", trial.inputs.plugin(it, 5)) for it in names]
    rows = [{"id": name, "name": file} for name, file in zip(names, files, strict=True)]
    return ["headless", *trial.user.script([], {"insert": rows}), "Go"]


def config(trial: Trial) -> list[str | Path]:
    rows = [
        {"id": f"row-{n}", "name": "repeat-tool-reminder", "config": {"thresholds": [n + 2]}}
        for n in range(trial.size)
    ]
    return ["config", "rows", *trial.user.patch({"insert": rows})]


STEPS, SESSIONS, TREE = (200, "steps"), (20, "sessions"), (100, "files")
CASES = [
    command("resume", STEPS, "linear", "linear", resume, "resumed"),
    command("headless --name, finished", STEPS, "linear", "linear", finished, "done"),
    command("headless --check", TREE, "linear", "linear", checked()),
    command("headless --attempts 3", TREE, "linear", "linear", checked("--attempts", "3")),
    command("headless --worktree", TREE, "linear", "linear", in_worktree, "done"),
    command("worktree apply", (30, "changed files"), "linear", "linear", on_worktree("apply")),
    command("worktree remove", (30, "changed files"), "linear", "linear", on_worktree("remove")),
    command("send", STEPS, "constant", "constant", on_run("send", "One more thing")),
    command("approve", STEPS, "constant", "constant", on_run("approve", "--no")),
    command("stop", STEPS, "constant", "constant", on_run("stop")),
    command("replay", STEPS, "linear", "constant", on_session("replay"), "done"),
    command(
        "replay --last", STEPS, "constant", "constant", on_session("replay", "--last", "20"), "done"
    ),
    command(
        "replay --file",
        STEPS,
        "linear",
        "linear",
        on_session("replay", "--file", "log.txt"),
        "step 0",
    ),
    command("replay --verify", STEPS, "linear", "linear", on_session("replay", "--verify")),
    command("replay --rerun", (20, "steps"), "linear", "linear", on_session("replay", "--rerun")),
    command(
        "fork", STEPS, "linear", "linear", lambda it: ["fork", long_session(it), "--at", middle(it)]
    ),
    command("rewind", STEPS, "linear", "linear", rewind),
    command("undo", STEPS, "linear", "linear", undo),
    command("changes", STEPS, "linear", "linear", lambda it: ["changes", long_session(it)], "diff"),
    command("bisect", STEPS, "linear", "linear", bisect, '"seq"'),
    command("bisect --rollouts 2", TREE, "linear", "linear", rollouts, "falls at step 2"),
    command(
        "diff",
        STEPS,
        "linear",
        "linear",
        lambda it: ["diff", long_session(it), own_session(it, middle(it))],
    ),
    command("omit", STEPS, "linear", "linear", omit),
    command("export", STEPS, "linear", "linear", export),
    command(
        "export, atif", STEPS, "linear", "linear", on_session("export", "--format=atif"), "done"
    ),
    command(
        "export, messages",
        STEPS,
        "linear",
        "linear",
        on_session("export", "--format=messages"),
        "done",
    ),
    command("import", STEPS, "linear", "linear", import_),
    command("rm", STEPS, "constant", "constant", on_fork("rm")),
    command("sessions", SESSIONS, "linear", "linear", on_home("sessions"), "Go"),
    command("report", SESSIONS, "linear", "linear", on_home("report"), "all"),
    command("score", STEPS, "linear", "linear", on_fork("score", "1")),
    command(
        "search",
        SESSIONS,
        "linear",
        "constant",
        on_home("search", NEEDLE, "--limit", "1000"),
        NEEDLE,
    ),
    command("doctor", SESSIONS, "linear", "constant", on_home("doctor")),
    command("gc", SESSIONS, "linear", "linear", on_home("gc")),
    # These add sessions to the home, so they come after the cases that read all of it.
    command("headless --name, new", SESSIONS, "constant", "constant", named, "done"),
    command("headless --continue", SESSIONS, "linear", "linear", continued, "continued"),
    command("headless --detach", SESSIONS, "constant", "constant", detach),
    command("models", (100, "models"), "linear", "linear", models, "lab/model-0"),
    command("mcp list", (30, "tools"), "linear", "linear", mcp, "t0"),
    command("plugin add", (5, "tools"), "linear", "linear", plugin),
    command("plugin add, several files", (10, "files"), "linear", "linear", plugin_of_files),
    command("plugin test", (10, "entries"), "linear", "constant", plugin_test, "entry 0"),
    command("headless, with plugins", (10, "plugins"), "linear", "linear", with_plugins, "done"),
    command("config rows", (20, "more rows"), "linear", "linear", config, "row-0"),
]
