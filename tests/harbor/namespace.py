"""A Harbor environment that needs no Docker: a folder of its own as the root, with the host's programs in it."""

import asyncio
import shutil
import tempfile
from pathlib import Path

from harbor.environments.base import BaseEnvironment, ExecResult
from harbor.environments.capabilities import EnvironmentCapabilities

# The host's programs are mounted anew for each command, read-only, and only in its own namespace.
ENTER = """
root=$1 cwd=$2; shift 2
for name in usr etc bin sbin lib lib64; do
    if [ -L /$name ]; then [ -L "$root/$name" ] || cp -P /$name "$root/"
    elif [ -d /$name ]; then mkdir -p "$root/$name"; mount --rbind /$name "$root/$name"; mount -o remount,bind,ro "$root/$name"; fi
done
mount --rbind /dev "$root/dev"
mount --rbind /proc "$root/proc"
exec unshare --root "$root" --wd "$cwd" bash -c "$1"
"""


class Namespace(BaseEnvironment):
    root: Path

    @staticmethod
    def type() -> str:
        return "namespace"

    @property
    def capabilities(self) -> EnvironmentCapabilities:
        return EnvironmentCapabilities()

    def _validate_definition(self) -> None:
        """Any folder will do, as it is copied to /app and not built."""

    def _at(self, path: str) -> Path:
        place = self.root / path.lstrip("/")
        place.parent.mkdir(parents=True, exist_ok=True)
        return place

    async def start(self, force_build: bool) -> None:
        self.root = Path(tempfile.mkdtemp(prefix="dsh-harbor-"))
        for name in ["dev", "proc", "tmp", "root", "logs/agent", "logs/verifier", "logs/artifacts"]:
            self._at(name).mkdir()
        await self.upload_dir(self.environment_dir, "/app")

    async def stop(self, delete: bool) -> None:
        shutil.rmtree(self.root)

    async def upload_file(self, source_path: Path | str, target_path: str) -> None:
        shutil.copy(source_path, self._at(target_path))

    async def upload_dir(self, source_dir: Path | str, target_dir: str) -> None:
        shutil.copytree(source_dir, self._at(target_dir), dirs_exist_ok=True)

    async def download_file(self, source_path: str, target_path: Path | str) -> None:
        shutil.copy(self._at(source_path), target_path)

    async def download_dir(self, source_dir: str, target_dir: Path | str) -> None:
        shutil.copytree(self._at(source_dir), target_dir, dirs_exist_ok=True)

    async def exec(
        self,
        command: str,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        timeout_sec: int | None = None,
        user: str | int | None = None,
    ) -> ExecResult:
        variables = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "HOME": "/root"}
        process = await asyncio.create_subprocess_exec(
            *["unshare", "--map-root-user", "--mount", "sh", "-ec", ENTER, "sh"],
            *[str(self.root), cwd or "/app", command],
            env=variables | (self._merge_env(env) or {}),
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
        )
        out, errors = await asyncio.wait_for(process.communicate(), timeout_sec)
        return ExecResult(
            stdout=out.decode(), stderr=errors.decode(), return_code=await process.wait()
        )
