"""dsh as an agent for Harbor: `harbor run --agent dsh.harbor:Dsh --model PROVIDER/MODEL`.

It needs the package `harbor`, and a `dsh` binary that runs in the task's environment.
"""

import json
import os
import shlex
import shutil
from pathlib import Path, PurePosixPath

from harbor.agents.capabilities import AgentCapabilities
from harbor.agents.installed.base import BaseInstalledAgent
from harbor.agents.options import InstalledAgentOptions
from harbor.environments.base import BaseEnvironment
from harbor.models.agent.context import AgentContext
from pydantic import Field

FOLDER = PurePosixPath("/installed-agent")
BINARY, HOME = FOLDER / "dsh", FOLDER / "home"
TASK, PATCH, SESSION = HOME / "task.md", HOME / "cordis.patch.yml", HOME / "session"
NO_WEB, WEB_ROWS = HOME / "no-web.yml", ["tool-web-fetch", "tool-web-search"]
TOTALS = {
    "n_input_tokens": "total_prompt_tokens",
    "n_cache_tokens": "total_cached_tokens",
    "n_output_tokens": "total_completion_tokens",
    "cost_usd": "total_cost_usd",
}


class Options(InstalledAgentOptions):
    """Each is given as `--agent-kwarg NAME=VALUE`. `config` is a patch file."""

    binary: str | None = Field(
        default=None, description="The dsh to upload; else $DSH_BINARY, else the one on the PATH."
    )
    flags: str = Field(default="", description="More flags for dsh headless: '--max-cost 2'.")


class Dsh(BaseInstalledAgent):
    """The task's environment is the sandbox, so dsh runs in it with full access."""

    capabilities = AgentCapabilities(
        atif=True, resume=True, native_config=True, reasoning_effort=True, native_web_tools=True
    )
    options_model = Options
    options: Options
    # The session's totals after its earlier steps. Harbor adds up what each step reports.
    _reported: dict[str, float]

    @staticmethod
    def name() -> str:
        return "dsh"

    def get_version_command(self) -> str:
        return f"{BINARY} --version"

    def parse_version(self, stdout: str) -> str:
        return stdout.split()[-1]

    async def install(self, environment: BaseEnvironment) -> None:
        binary = self.options.binary or os.environ.get("DSH_BINARY") or shutil.which("dsh")
        if not binary or not Path(binary).is_file():
            raise RuntimeError(
                f"there is no dsh at {binary or 'any folder of the PATH'} to upload; "
                "name one with --agent-kwarg binary=PATH"
            )
        await environment.upload_file(binary, str(BINARY))
        # An image whose glibc is too old fails here, with the loader's own words.
        await self.exec_as_root(environment, f"chmod 755 {BINARY} && {BINARY} --version")

    async def configure(self, environment: BaseEnvironment) -> None:
        owner = shlex.quote(str(environment.default_user or "root"))
        await self.exec_as_root(
            environment,
            f"mkdir -p {HOME} && chown {owner} {HOME}"
            f' && {{ [ -e {BINARY} ] || ln -s "$(command -v dsh)" {BINARY}; }}',
        )
        if (config := self.config_source) is not None:
            # Harbor passes inline JSON only as an object, which is one row of a patch.
            patch = config.read_text() if isinstance(config, Path) else json.dumps([config])
            await self._upload(environment, patch, PATCH)

    async def run(
        self, instruction: str, environment: BaseEnvironment, context: AgentContext
    ) -> None:
        # A leading slash would make it one of dsh's commands.
        task = self.render_instruction(instruction)
        await self._upload(environment, f" {task}" if task.startswith("/") else task, TASK)
        if self.options.disable_web_search:
            rows = [{"id": row, "disabled": True} for row in WEB_ROWS]
            await self._upload(environment, json.dumps(rows), NO_WEB)
        if not self._resume:
            self._reported = {}
        logs, env = self.environment_logs_dir, self._variables()
        lines = shlex.quote(str(logs / "dsh.jsonl"))
        session = f'--session-id "$(cat {SESSION})"' if self._resume else ""
        flags = shlex.join(self._flags())
        try:
            await self.exec_as_agent(
                environment, f"{BINARY} headless {session} {flags} - < {TASK} > {lines}", env
            )
        finally:
            # After a timeout it is still at work, and must not be while the verifier runs.
            trajectory, archive = (
                shlex.quote(str(logs / it)) for it in ["trajectory.json", "run.dsh"]
            )
            await environment.exec(
                f"""sed -n '1s/.*"sessionId":"\\([^"]*\\)".*/\\1/p' {lines} > {SESSION}
                id=$(cat {SESSION}); [ -n "$id" ] || exit 0
                grep -q '^{{"type":"final"' {lines} || {BINARY} stop "$id"
                rm -f {trajectory} {archive}
                {BINARY} export "$id" --format atif --output {trajectory}
                {BINARY} export "$id" --output {archive}""",
                env=env,
            )

    def populate_context_post_run(self, context: AgentContext) -> None:
        file = self.logs_dir / "trajectory.json"
        if not file.is_file():
            return
        trajectory = json.loads(file.read_text())
        for field, name in TOTALS.items():
            # A cost that is not known stays unknown.
            if (total := trajectory["final_metrics"].get(name)) is not None:
                setattr(context, field, total - self._reported.get(name, 0))
                self._reported[name] = total
        context.metadata = {"session": trajectory["session_id"], "end": trajectory["extra"]["end"]}

    def _flags(self) -> list[str]:
        flags = ["--json", "--permission", "danger-full-access"]
        if self.model_name:
            flags += ["--model", self.model_name]
        if self.options.reasoning_effort:
            flags += ["--effort", self.options.reasoning_effort]
        if self.options.disable_web_search:
            flags += ["--patch", str(NO_WEB)]
        return flags + shlex.split(self.options.flags)

    def _variables(self) -> dict[str, str]:
        """Of the host's keys, only that of the chosen provider goes into the environment."""
        provider = (self.model_name or "deepseek").split("/")[0].upper().replace("-", "_")
        names = [f"{provider}_API_KEY", f"{provider}_BASE_URL"]
        given = {name: value for name in names if (value := self._get_env(name))}
        return given | {"DSH_HOME": str(HOME)}

    async def _upload(self, environment: BaseEnvironment, text: str, to: PurePosixPath) -> None:
        await self._upload_config_text(
            environment, content=text, remote_path=str(to), filename=to.name
        )
