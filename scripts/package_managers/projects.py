"""For each package manager: the user's settings, a project that depends on greet, and the commands."""

import json
from dataclasses import dataclass

from packages import DEBIANS_MAVEN, HOST, URL


@dataclass
class Project:
    program: str
    settings: dict[str, str]
    files: dict[str, str]
    steps: list[str]


def node(program: str) -> Project:
    scripts = {"build": "mkdir -p build && cp test.js build/", "test": "node build/test.js"}
    manifest = {"name": "app", "version": "1.0.0", "license": "MIT", "scripts": scripts}
    npmrc = f"registry={URL}/npm/\n//{HOST}/npm/:_authToken=made-up\nupdate-notifier=false\n"
    return Project(
        program,
        {".npmrc": npmrc, ".yarnrc": f'registry "{URL}/npm/"\ndisable-self-update-check true\n'},
        {
            "package.json": json.dumps(manifest),
            "test.js": "require('assert').equal(require('greet'), 'hello')",
        },
        [f"{program} add greet", f"{program} run build", f"{program} test"],
    )


def python(program: str, settings: dict[str, str], more: str, install: str, run: str) -> Project:
    manifest = '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.8"\n'
    files = {"pyproject.toml": manifest + more, "test.py": "import greet\nassert greet.WORD\n"}
    steps = [install, f"{run} -m py_compile test.py", f"{run} test.py"]
    return Project(program, settings, files, steps)


def plugin(name: str) -> str:
    versions = sorted(it.name for it in DEBIANS_MAVEN.glob(f"org/apache/maven/plugins/{name}/*.*"))
    return f"<plugin><artifactId>{name}</artifactId><version>{''.join(versions[-1:])}</version></plugin>"


JAVA = {
    "src/main/java/App.java": """public class App {
        public static void main(String[] a) { if (!Greet.word.equals("hello")) System.exit(1); } }"""
}
POM = f"""<project><modelVersion>4.0.0</modelVersion>
<groupId>made-up</groupId><artifactId>app</artifactId><version>1</version>
<properties><maven.compiler.source>8</maven.compiler.source>
<maven.compiler.target>8</maven.compiler.target></properties>
<dependencies><dependency>
<groupId>made-up</groupId><artifactId>greet</artifactId><version>1</version>
</dependency></dependencies>
<build><plugins>{plugin("maven-resources-plugin")}{plugin("maven-compiler-plugin")}</plugins></build>
</project>"""
MAVEN_SETTINGS = f"""<settings>
<servers><server><id>mine</id><username>ana</username><password>made-up</password></server></servers>
<mirrors><mirror><id>mine</id><mirrorOf>*</mirrorOf><url>{URL}/maven</url></mirror></mirrors>
</settings>"""
GRADLE = """apply plugin: 'application'
mainClassName = 'App'
repositories { maven { url mirror; if (hasProperty('allowInsecureProtocol')) allowInsecureProtocol = true } }
dependencies { implementation 'made-up:greet:1' }
"""
PIP = f"[global]\nindex-url = http://ana:made-up@{HOST}/pypi\ntrusted-host = {HOST}\n"
POETRY = f'[tool.poetry]\npackage-mode = false\n[[tool.poetry.source]]\nname = "m"\nurl = "{URL}/pypi"\n'
CONDA = f"channels: [{URL}/conda]\npkgs_dirs: [~/.conda/pkgs]\nenvs_dirs: [~/.conda/envs]\n"
CARGO = f'[source.crates-io]\nreplace-with = "m"\n[source.m]\nregistry = "sparse+{URL}/cargo/"\n'

PROJECTS = {
    "npm": node("npm"),
    "pnpm": node("pnpm"),
    "yarn": node("yarn"),
    "pip": python(
        "python3",
        {".config/pip/pip.conf": PIP},
        "",
        "python3 -m venv .venv && .venv/bin/pip install greet",
        ".venv/bin/python",
    ),
    "uv": python(
        "uv",
        {".config/uv/uv.toml": f'[[index]]\nurl = "{URL}/pypi"\ndefault = true\n'},
        "",
        "uv add greet",
        "uv run python",
    ),
    "poetry": python("poetry", {}, POETRY, "poetry add greet", "poetry run python"),
    "conda": Project(
        "conda",
        {".condarc": CONDA},
        {"build.sh": "mkdir -p build && greet > build/word"},
        ["conda create -qyn app greet", "conda run -n app sh build.sh", "grep hello build/word"],
    ),
    "cargo": Project(
        "cargo",
        {".cargo/config.toml": CARGO},
        {
            "Cargo.toml": '[package]\nname = "app"\nedition = "2021"\n[dependencies]\ngreet = "1"',
            "src/lib.rs": '#[test] fn greets() { assert_eq!(greet::WORD, "hello") }',
        },
        ["cargo fetch", "cargo build", "cargo test"],
    ),
    "go": Project(
        "go",
        {".config/go/env": f"GOPROXY={URL}/go\nGOSUMDB=off\n"},
        {
            "go.mod": "module app\ngo 1.19\n",
            "app.go": 'package app\nimport "example.test/greet"\nconst Word = greet.Word\n',
            "app_test.go": """package app\nimport "testing"
                func TestWord(t *testing.T) { if Word != "hello" { t.Fail() } }""",
        },
        ["go get example.test/greet@v1.0.0", "go build ./...", "go test -vet=off ./..."],
    ),
    "maven": Project(
        "mvn",
        {".m2/settings.xml": MAVEN_SETTINGS},
        {"pom.xml": POM, **JAVA},
        [
            "mvn -B -q compile",
            "mvn -B -q -o compile",
            "java -cp target/classes:$HOME/.m2/repository/made-up/greet/1/greet-1.jar App",
        ],
    ),
    "gradle": Project(
        "gradle",
        {".gradle/gradle.properties": f"mirror={URL}/maven\nmirrorPassword=made-up\n"},
        {"build.gradle": GRADLE, **JAVA},
        ["gradle -q dependencies", "gradle -q build", "gradle -q run"],
    ),
}
