"""How each harness in the comparison is started, and how a model asks it to run, read and edit."""

import json
import os
from pathlib import Path

from rig import Json, User, call, model_at
from server import stream

Command = list[str | Path]


def installed(variable: str, pattern: str) -> Path:
    """A program in one of the folders that scripts/bench has installed the peers in."""
    return next(Path(os.environ[variable]).glob(pattern))


class Harness:
    """This project's dsh, with its default settings."""

    name = "dsh"

    def __init__(self, user: User) -> None:
        self.user = user

    def command(self, url: str, *, resume: bool) -> Command:
        """Sets the harness up for a model server. Gives the command line, without the task."""
        self.user.variables = model_at(url)
        return [self.user.dsh, "headless", *(["--continue"] if resume else [])]

    def encode(self, answer: Json, number: int) -> bytes:
        return stream(answer, number)

    def run(self, line: str) -> Json:
        return call("bash", command=line, description="A step")

    def read(self, file: str) -> Json:
        return call("read", file_path=file)

    def edit(self, file: str, old: str, new: str) -> Json:
        return call("edit", file_path=file, old_string=old, new_string=new)


class Original(Harness):
    name = "DeepSeek Harness"

    def command(self, url: str, *, resume: bool) -> Command:
        home = self.user.home / ".dsh"
        self.user.variables = model_at(url) | {"DSH_HOME": str(home), "DSH_TELEMETRY_DISABLED": "1"}
        program = installed("ORIGINAL_FOLDER", "lib/*/site-packages/*/runtime/*-runtime-linux-*64")
        if not resume:
            return [program, "headless"]
        stored = (it for it in home.glob("sessions/**/session-*") if it.is_dir())
        return [program, "headless", "--session-id", max(stored, key=os.path.getmtime).name]


class Pi(Harness):
    name = "pi"

    def command(self, url: str, *, resume: bool) -> Command:
        served = {
            "api": "anthropic-messages",
            "baseUrl": url,
            "apiKey": "made-up-key-of-a-benchmark",
            "models": [{"id": "bench", "contextWindow": 1_000_000}],
        }
        (self.user.home / "models.json").write_text(json.dumps({"providers": {"here": served}}))
        self.user.variables = {"PI_CODING_AGENT_DIR": str(self.user.home), "PI_OFFLINE": "1"}
        program = installed("NPM_FOLDER", "node_modules/*/pi-coding-agent/dist/bundle/cli.js")
        flags = ["--model", "here/bench", *(["--continue"] if resume else []), "--print"]
        return [installed("NODE_FOLDER", "bin/node"), program, *flags]

    def run(self, line: str) -> Json:
        return call("bash", command=line)

    def read(self, file: str) -> Json:
        return call("read", path=file)

    def edit(self, file: str, old: str, new: str) -> Json:
        return call("edit", path=file, edits=[{"oldText": old, "newText": new}])


class Codex(Harness):
    """It reads and edits through its shell, and speaks only OpenAI's Responses protocol."""

    name = "Codex CLI"

    def command(self, url: str, *, resume: bool) -> Command:
        self.user.variables = {"CODEX_HOME": str(self.user.home)}
        settings = {
            "model": "bench",
            "model_context_window": 1_000_000,
            "model_provider": "here",
            "model_providers.here.name": "here",
            "model_providers.here.base_url": url,
            "model_providers.here.wire_api": "responses",
            "sandbox_mode": "workspace-write",
            "approval_policy": "never",
            "analytics.enabled": False,
            "features.plugins": False,
            "check_for_update_on_startup": False,
        }
        lines = (f"{key} = {json.dumps(value)}\n" for key, value in settings.items())
        (self.user.home / "config.toml").write_text("".join(lines))
        program = installed("NPM_FOLDER", "node_modules/@openai/*/vendor/*/bin/codex")
        return [program, "exec", *(["resume", "--last"] if resume else [])]

    def encode(self, answer: Json, number: int) -> bytes:
        item: Json
        if "calls" in answer:
            (asked,) = answer["calls"]
            item = {"type": "function_call", "call_id": f"c{number}", "name": asked["name"]}
            item["arguments"] = json.dumps(asked["arguments"])
        else:
            said = {"type": "output_text", "text": answer["text"]}
            item = {"type": "message", "role": "assistant", "content": [said]}
        events = [
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": {"id": f"r{number}"}},
        ]
        return "".join(f"data: {json.dumps(it)}\n\n" for it in events).encode()

    def run(self, line: str) -> Json:
        return call("exec_command", cmd=line, login=False)

    def read(self, file: str) -> Json:
        return self.run(f"cat {file}")

    def edit(self, file: str, old: str, new: str) -> Json:
        patch = ["*** Begin Patch", f"*** Update File: {file}", "@@", f"-{old}", f"+{new}"]
        return self.run("\n".join(["apply_patch <<'PATCH'", *patch, "*** End Patch", "PATCH"]))


ALL = (Harness, Original, Codex, Pi)
