"""The tools. A time is that of a step: from the model's answer to its next request."""

import json
from collections.abc import Callable, Iterable, Iterator

from rig import Json, call

from cases.case import RUNS, Case, Cost, Growth, Trial, stand_in
from cases.driver import play
from cases.homes import FILES
from cases.inputs import NEEDLE

Script = Callable[[Trial], Iterable[Json]]
ROUNDS = range(RUNS)


def tool(name: str, size: tuple[int, str], needs: Growth, script: Script, *flags: str) -> Case:
    """Of the script's last steps that call the tool, the fastest counts."""

    def measure(trial: Trial) -> Cost:
        steps = play(trial, list(script(trial)), *flags)
        return min([cost for called, cost in steps if called == case.subject][-RUNS:])

    # A session holds all that its steps have said, so its memory may always grow with them.
    case = Case(name, *size, needs, "linear", measure)
    return case


def patch(trial: Trial, row: str, **config: object) -> None:
    """Turns a row on."""
    change = {"id": row, "disabled": False} | ({"merge": config} if config else {})
    trial.write(trial.user.home / ".dsh/cordis.patch.yml", json.dumps([change]))


def together(answers: Iterable[Json], width: int = 10) -> list[Json]:
    """The same calls, in fewer steps."""
    calls = [each for answer in answers for each in answer["calls"]]
    return [{"calls": calls[start : start + width]} for start in range(0, len(calls), width)]


def after_history(*answers: Json) -> Script:
    def script(trial: Trial) -> list[Json]:
        files = trial.inputs.tree(trial.user.workspace, FILES)
        return [*together(trial.inputs.steps(files, trial.size)), *answers]

    return script


def in_tree(answer: Json) -> Script:
    def script(trial: Trial) -> list[Json]:
        trial.inputs.tree(trial.user.workspace, trial.size)
        return [answer] * RUNS

    return script


def long_file(trial: Trial) -> str:
    return trial.write("long.rs", trial.inputs.code(trial.size))


def cat(trial: Trial) -> list[Json]:
    return [call("bash", command=f"cat {long_file(trial)}")] * RUNS


def edit(trial: Trial) -> Iterator[Json]:
    yield call("read", file_path=long_file(trial), limit=5)
    for n in ROUNDS:
        yield call("edit", file_path="long.rs", old_string=f"// {n}.", new_string="// changed")


def edit_legacy(trial: Trial) -> Iterator[Json]:
    text = "".join(f"// 这一行是用中文写的注释 编号 {n}.\n" for n in range(trial.size))
    yield call("read", file_path=trial.write("gbk.c", text.encode("gbk")), limit=5)
    for n in ROUNDS:
        yield call("edit", file_path="gbk.c", old_string=f"编号 {n}.", new_string="已经修改")


def notebook(trial: Trial) -> Iterator[Json]:
    file = trial.write("a.ipynb", trial.inputs.notebook(trial.size))
    for n in ROUNDS:
        yield call("read", file_path=file)
        yield call("edit", file_path=file, old_string=f"# cell {n}.", new_string="# changed")


def read_pdf(trial: Trial) -> list[Json]:
    return [call("read", file_path=trial.write("a.pdf", trial.inputs.pdf(trial.size)))] * RUNS


def read_folder(trial: Trial) -> list[Json]:
    for n in range(trial.size):
        trial.write(f"many/{n}.rs", "")
    return [call("read", file_path="many")] * RUNS


def among_secrets(trial: Trial) -> list[Json]:
    """Each secret is in a `.env` of its own, and is looked for in a long output."""
    for n in range(trial.size):
        trial.write(f"app{n}/.env", f"API_TOKEN={trial.inputs.rng.randbytes(16).hex()}\n")
    return [call("bash", command=f"cat {trial.write('long.rs', trial.inputs.code(2000))}")] * RUNS


def apply_patch(trial: Trial) -> Iterator[Json]:
    patch(trial, "llm-deepseek", tools=["apply_patch"])
    yield call("read", file_path=long_file(trial), limit=5)
    for n in ROUNDS:
        hunk = f"*** Update File: long.rs\n@@\n+// added {n}\n"
        yield call("apply_patch", input=f"*** Begin Patch\n{hunk}*** End Patch")


def editor(trial: Trial) -> Iterator[Json]:
    view = {"path": long_file(trial)}
    yield call("str_replace_editor", command="view", view_range=[1, 5], **view)
    for n in ROUNDS:
        yield call(
            "str_replace_editor", command="str_replace", old_str=f"// {n}.", new_str="", **view
        )


def write(trial: Trial) -> list[Json]:
    """Each replaces every line of the one before."""
    contents = (trial.inputs.code(trial.size) for _ in range(RUNS + 1))
    return [call("write", file_path="new.rs", content=it) for it in contents]


def images(trial: Trial) -> list[Json]:
    return [call("read_image", file_path=trial.write("a.png", trial.inputs.png(trial.size)))]


def lsp(trial: Trial) -> list[Json]:
    patch(trial, "tool-lsp")
    callers = "".join(f"int f{n}(void) {{ return used({n}); }}\n" for n in range(trial.size))
    file = trial.write("a.c", f"int used(int);\n{callers}")
    return [call("lsp", operation="findReferences", file_path=file, line=1, character=5)] * RUNS


def job_output(trial: Trial) -> Iterator[Json]:
    command = f"cat {long_file(trial)}"
    for n in ROUNDS:
        yield call("bash", command=command, run_in_background=True)
        yield call("job_output", job_id=f"bash-{n + 1}", wait=True)


def terminals(trial: Trial) -> Iterator[Json]:
    patch(trial, "tool-terminal")
    command = f"cat {long_file(trial)}"
    for terminal in (f"terminal-{n + 1}" for n in ROUNDS):
        yield call("terminal_open")
        yield call("terminal_send", sessionId=terminal, text=command)
        yield call("terminal_read", sessionId=terminal, count=20)
        yield call("terminal_close", sessionId=terminal)


def children(trial: Trial) -> list[Json]:
    tasks = (trial.inputs.words(30) for _ in range(trial.size))
    return together((call("subagent", description="Look", prompt=it) for it in tasks), trial.size)


def external(name: str, row: str, program: str) -> Case:
    def script(trial: Trial) -> list[Json]:
        patch(trial, row, command=stand_in(program, trial.size))
        return [call(name, description="Look", prompt="Look")] * RUNS

    return tool(name, (30, "calls"), "linear", script, "--preset", "external", "--allow-network")


def workflow(trial: Trial) -> list[Json]:
    script = "return (await parallel(args.tasks.map((task) => () => agent(task)))).length"
    tasks = [trial.inputs.words(30) for _ in range(trial.size)]
    return [call("workflow", script=script, args={"tasks": tasks})]


def run_code(trial: Trial) -> list[Json]:
    files = json.dumps(trial.inputs.tree(trial.user.workspace, trial.size))
    code = f"for (const file_path of {files}) await tools.read({{ file_path, limit: 5 }});"
    return [call("run_code", code=code)] * RUNS


def skills(trial: Trial) -> list[Json]:
    for n in range(trial.size):
        text = f"---\ndescription: Use for job {n}\n---\n{trial.inputs.code(50)}"
        trial.write(trial.user.home / f".dsh/skills/skill-{n}/SKILL.md", text)
    return [call("skill", name="skill-0")] * RUNS


def plugins(trial: Trial) -> list[Json]:
    sources = (trial.inputs.plugin(trial.inputs.name(), trial.size) for _ in ROUNDS)
    return [call("plugin_load", source=it) for it in sources]


def mcp(trial: Trial) -> Iterator[Json]:
    """The first 50 tools are already too many to be listed in a request."""
    trial.add_mcp_server(50 + trial.size)
    for n in ROUNDS:
        yield call("mcp_search", query=f"record t{n}")
        yield call("mcp_call", tool=f"mcp__many__t{n}", arguments={})


def fetch(trial: Trial, kind: str, body: bytes) -> list[Json]:
    url = trial.serve(kind, body)
    patch(trial, "tool-web-fetch", allowHosts=[url.removeprefix("http://")])
    return [call("web_fetch", url=url)] * RUNS


def search(trial: Trial) -> list[Json]:
    words = trial.inputs.words
    hits = [
        {"url": f"https://{n}.test/", "title": words(6), "content": words(40)}
        for n in range(trial.size)
    ]
    url = trial.serve("application/json", json.dumps({"results": hits}).encode())
    trial.user.variables["SEARXNG_BASE_URL"] = url
    return [call("web_search", queries=[words(3), words(4)]) for _ in ROUNDS]


LINES, TREE, HISTORY = (2000, "lines"), (500, "files"), (50, "calls before")
AGENTS, MCP_TOOLS = (10, "subagents"), (100, "more tools")
PAGES, CELLS = (20, "pages"), (50, "cells")
MINIMAL = ("--preset", "minimal")
CASES = [
    tool(
        "read, 100 lines",
        LINES,
        "constant",
        lambda it: [call("read", file_path=long_file(it), limit=100)] * RUNS,
    ),
    tool("read, a PDF", PAGES, "linear", read_pdf),
    tool("read, a notebook", CELLS, "linear", notebook),
    tool("read, a folder", (500, "entries"), "linear", read_folder),
    # An image of over 2,000 pixels a side is scaled down, which is another job.
    tool("read_image", (400_000, "pixels"), "linear", images),
    tool("read_image, scaled down", (4_500_000, "pixels"), "linear", images),
    tool("write", (500, "lines"), "linear", write),
    tool("edit", LINES, "linear", edit),
    tool("edit, a notebook", CELLS, "linear", notebook),
    tool("edit, in GBK", LINES, "linear", edit_legacy),
    tool("apply_patch", LINES, "linear", apply_patch),
    tool("str_replace_editor", LINES, "linear", editor, *MINIMAL),
    tool("glob", TREE, "linear", in_tree(call("glob", pattern="*.rs"))),
    tool("grep", TREE, "linear", in_tree(call("grep", pattern=NEEDLE))),
    tool(
        "grep, across lines",
        TREE,
        "linear",
        in_tree(call("grep", pattern=rf"{NEEDLE}.*\n.*;", multiline=True, context=2)),
    ),
    tool("lsp", (100, "references"), "linear", lsp),
    tool("bash, output", LINES, "linear", cat),
    tool("bash, persistent", LINES, "linear", cat, *MINIMAL),
    tool("bash, a change", TREE, "linear", in_tree(call("bash", command="echo more >> log.txt"))),
    tool("bash, among secrets", (30, "secrets"), "linear", among_secrets),
    tool("job_output", LINES, "linear", job_output),
    tool("terminal_send", LINES, "linear", terminals),
    tool("terminal_read", LINES, "constant", terminals),
    tool("subagent", AGENTS, "linear", children),
    tool(
        "subagent_fork",
        HISTORY,
        "linear",
        after_history(*[call("subagent_fork", description="Look", prompt="Look")] * RUNS),
    ),
    external("subagent_claude_code", "preset-claude-code", "claude"),
    external("subagent_codex", "preset-codex", "codex"),
    tool("workflow", AGENTS, "linear", workflow),
    tool("run_code", (20, "calls"), "linear", run_code, "--preset", "code"),
    tool("compact", HISTORY, "linear", after_history(call("compact"))),
    tool(
        "session_search",
        HISTORY,
        "linear",
        after_history(*[call("session_search", query=NEEDLE)] * RUNS),
    ),
    tool(
        "session_event_read",
        HISTORY,
        "constant",
        after_history(*[call("session_event_read", seq=20)] * RUNS),
    ),
    # Any skill's front matter may claim the name, and may have changed.
    tool("skill", (20, "skills"), "linear", skills),
    tool("plugin_load", (4, "tools"), "linear", plugins, "--preset", "creator"),
    tool("mcp_search", MCP_TOOLS, "linear", mcp),
    tool("mcp_call", MCP_TOOLS, "linear", mcp),
    tool(
        "web_fetch",
        (300, "blocks"),
        "linear",
        lambda it: fetch(it, "text/html", it.inputs.page(it.size).encode()),
    ),
    tool(
        "web_fetch, a PDF",
        PAGES,
        "linear",
        lambda it: fetch(it, "application/pdf", it.inputs.pdf(it.size)),
    ),
    tool("web_search", (20, "hits"), "linear", search),
]
