"""Has the real `harbor run` score dsh on the tasks beside this file, and has Harbor's validator and
Hugging Face `datasets` read what dsh exports. The model is scripted. `scripts/check-harbor` runs it."""

import base64
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import datasets
from harbor.utils.trajectory_validator import TrajectoryValidator
from rig import Json, User, call, fresh, model_at
from server import EVENTS, listening, stream

HERE = Path(__file__).parent
PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
INPUT_TOKENS = 1000


def bash(command: str) -> Json:
    return call("bash", command=command, description="Do it")


def answer(messages: list[Json]) -> Json:
    whole, latest = json.dumps(messages), json.dumps(messages[-1])
    if "tool_result" in latest:
        return {"text": "Done."}
    if "Write the password" in latest:
        told = re.search(r"password is (\w+)", whole)
        return bash(f"echo {told[1] if told else 'unknown'} > password.txt")
    return next(
        (reply for words, reply in [
            ("Write the sum", bash("echo $(($(paste -sd+ numbers.txt))) > sum.txt")),
            # It sorts them as text, which is wrong.
            ("Sort numbers", bash("sort -o numbers.txt numbers.txt")),
            ("process id", bash("echo $$ > pid; exec sleep 1000")),
            ("Look at", call("read_image", file_path="dot.png")),
            ("Delegate", call("subagent", description="Adding", prompt="Write the sum")),
        ] if words in latest),
        {"text": "Noted. " * 200},
    )  # fmt: skip


def respond(body: bytes) -> tuple[str, bytes]:
    request = json.loads(body)
    messages = request["messages"]
    said = answer(messages) if request.get("tools") else {"text": "A summary."}
    return EVENTS, stream(said, len(messages), INPUT_TOKENS)


def validated(file: Path) -> Json:
    validator = TrajectoryValidator()
    assert validator.validate(file), validator.errors
    trajectory: Json = json.loads(file.read_text())
    return trajectory


def check_harbor(user: User) -> None:
    jobs = user.home / "jobs"
    command: list[str | Path] = [
        Path(sys.executable).with_name("harbor"),
        "run",
        "--quiet",
        "--yes",
    ]
    command += ["--path", HERE / "tasks", "--jobs-dir", jobs, "--env", "namespace:Namespace"]
    command += [
        "--agent",
        "dsh.harbor:Dsh",
        "--agent-kwarg",
        f"binary={user.dsh}",
        "--resume-trajectory",
    ]
    command += ["--model", "deepseek/deepseek-flash", "--n-concurrent", "1"]
    subprocess.run(command, env=dict(os.environ) | user.env(), check=True)
    results = {it.parent.name.split("__")[0]: it for it in jobs.glob("*/*/result.json")}
    trials = {name: json.loads(file.read_text()) for name, file in results.items()}
    faults = {name: it["exception_info"] for name, it in trials.items() if it["exception_info"]}
    assert {name: it["exception_type"] for name, it in faults.items()} == {
        "endless": "AgentTimeoutError"
    }, faults
    rewards = {name: it["verifier_result"]["rewards"]["reward"] for name, it in trials.items()}
    assert rewards == {"sum": 1, "sort": 0, "recall": 1, "endless": 1}, rewards

    used = trials["sum"]["agent_result"]
    assert used["n_input_tokens"] == 2 * INPUT_TOKENS and used["cost_usd"] > 0, used
    steps = [it["agent_result"]["n_input_tokens"] for it in trials["recall"]["step_results"]]
    assert steps == [INPUT_TOKENS, 2 * INPUT_TOKENS], steps
    assert trials["endless"]["agent_result"]["metadata"]["end"] == "cancelled"
    assert len([validated(file) for file in jobs.rglob("trajectory.json")]) == 5
    print("harbor run scored the four tasks as expected:", rewards)


def check_exports(user: User) -> None:
    def dsh(*words: str) -> str:
        return user.time(user.dsh, *words).stdout.strip()

    (user.workspace / "dot.png").write_bytes(base64.b64decode(PIXEL))
    (user.workspace / "numbers.txt").write_text("40\n2\n")
    dsh("headless", "--tag", "kind=plain", "Remember this")
    dsh(
        "headless",
        "--model",
        "anthropic/claude-sonnet-4-5",
        "--tag",
        "kind=rich",
        "Look at the picture",
    )
    for message in ["Delegate it", "Remember this", "/compact", "Write the sum"]:
        dsh("resume", user.newest(), message)
    original = user.newest()
    fork = dsh("fork", "--at", "turn:2")
    dsh("resume", fork, "Write the sum")

    whole = validated(
        user.workspace / dsh("export", original, "--format", "atif", "--output", "whole.json")
    )
    text = json.dumps(whole)
    assert (
        '"type": "image"' in text
        and '"compaction"' in text
        and len(whole["subagent_trajectories"]) == 1
    )
    (user.home / "fork.json").write_text(dsh("export", fork, "--format", "atif"))
    copied = [
        step.get("is_copied_context", False) for step in validated(user.home / "fork.json")["steps"]
    ]
    assert copied[0] and not copied[-1]

    file = user.workspace / dsh(
        "export", "--all", "--format", "messages", "--output", "train.jsonl"
    )
    lines = [json.loads(line) for line in file.read_text().splitlines()]
    loaded = datasets.load_dataset(
        "json", data_files=str(file), split="train", cache_dir=str(user.home / "cache")
    )
    assert len(loaded) == len(lines) == 5, (len(loaded), len(lines))
    for row, line in zip(loaded, lines, strict=True):
        assert [it["content"] for it in row["messages"]] == [
            it["content"] for it in line["messages"]
        ]
        assert row["tools"] == line["tools"]
    print("Harbor's validator took the trajectories, and datasets loaded", len(loaded), "examples")


if __name__ == "__main__":
    with listening(respond) as url:
        for check in [check_exports, check_harbor]:
            with fresh(Path(sys.argv[1])) as user:
                user.variables = model_at(url) | {
                    "ANTHROPIC_BASE_URL": url,
                    "ANTHROPIC_API_KEY": "made-up-key-of-a-check",
                }
                check(user)
