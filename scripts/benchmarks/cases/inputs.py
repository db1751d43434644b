"""Seeded inputs of any size: prose, code, pages, images, repositories and the steps of a run."""

import itertools
import json
import random
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path

from rig import WORDS, Json, call

# It is in about one line of a hundred.
NEEDLE = "rare_needle"
ODD_WORDS = ["naïve", "修改", "Größe", "x<y", "a&b", "🙂", '"quoted"', "back\\slash", "1e9", "(so)"]


class Inputs:
    def __init__(self, seed: int) -> None:
        self.rng = rng = random.Random(seed)
        made = ["".join(rng.choices("etaoinshrdlucm", k=rng.randint(2, 11))) for _ in range(900)]
        self.vocabulary = [*WORDS * 20, *made, *ODD_WORDS, NEEDLE]

    def name(self) -> str:
        return f"n{self.rng.randrange(10**9)}"

    def words(self, count: int) -> str:
        return " ".join(self.rng.choices(self.vocabulary, k=count))

    def code(self, lines: int) -> str:
        """Every line differs from the others."""
        rng = self.rng
        return "".join(
            f"{'    ' * rng.randrange(4)}{self.words(rng.randint(1, 14))}; // {n}.\n"
            for n in range(lines)
        )

    def markdown(self, words: int) -> list[str]:
        """Paragraphs, lists, tables and code, in chunks of a word."""
        shapes = [
            "{} **{}** `{}`\n\n",
            "## {}\n\n- {}\n- {}\n\n",
            "```rust\n{}\n{}\n{}\n```\n\n",
            "| a | b |\n|---|---|\n| {} | {} |\n\n{}\n\n",
        ]
        chunks: list[str] = []
        while len(chunks) < words:
            parts = (self.words(self.rng.randint(2, 20)) for _ in range(3))
            *block, last = self.rng.choice(shapes).format(*parts).split(" ")
            chunks += [f"{word} " for word in block] + [last]
        return chunks

    def page(self, blocks: int) -> str:
        shapes = [
            "<p>{} <a href='/next'>{}</a></p>",
            "<div><div><h2>{}</h2><ul><li>{}</li></ul></div></div>",
            "<table><tr><th>{}</th></tr><tr><td>{}</td></tr></table>",
            "<pre><code>{}\n{}</code></pre>",
        ]
        texts = (
            self.words(self.rng.randint(2, 30)).replace("<", "&lt;") for _ in itertools.count()
        )
        body = (self.rng.choice(shapes).format(next(texts), next(texts)) for _ in range(blocks))
        return f"<!doctype html><meta charset=utf-8><title>A page</title>{''.join(body)}"

    def png(self, pixels: int) -> bytes:
        """Like a screenshot: flat, with a band of detail."""
        side = int(pixels**0.5)
        rows = (b"\0" + self.rng.randbytes(side // 4).ljust(side * 3, b"\xee") for _ in range(side))
        head = struct.pack(">2I5B", side, side, 8, 2, 0, 0, 0)
        parts = [b"IHDR" + head, b"IDAT" + zlib.compress(b"".join(rows), 1), b"IEND"]
        framed = ((len(it) - 4).to_bytes(4) + it + zlib.crc32(it).to_bytes(4) for it in parts)
        return b"\x89PNG\r\n\x1a\n" + b"".join(framed)

    def pdf(self, pages: int) -> bytes:
        """Each page has 40 lines of text."""
        kids = " ".join(f"{3 + 2 * n} 0 R" for n in range(pages))
        font = "<< /Font << /F << /Type /Font /Subtype /Type1 /BaseFont /Helvetica >> >> >>"
        objects = [
            "<< /Type /Catalog /Pages 2 0 R >>",
            f"<< /Type /Pages /Kids [{kids}] /Count {pages} /MediaBox [0 0 612 792] >>",
        ]
        for n in range(pages):
            lines = "".join(f"({' '.join(self.rng.choices(WORDS, k=12))})' " for _ in range(40))
            text = f"BT /F 10 Tf 16 TL 40 760 Td {lines}ET"
            objects += [
                f"<< /Type /Page /Parent 2 0 R /Resources {font} /Contents {4 + 2 * n} 0 R >>",
                f"<< /Length {len(text)} >>\nstream\n{text}\nendstream",
            ]
        parts = ["%PDF-1.4\n", *(f"{n} 0 obj\n{it}\nendobj\n" for n, it in enumerate(objects, 1))]
        *starts, end = itertools.accumulate(map(len, parts))
        offsets = "".join(f"{it:010} 00000 n \n" for it in starts)
        table = f"xref\n0 {len(parts)}\n0000000000 65535 f \n{offsets}"
        trailer = f"trailer\n<< /Root 1 0 R /Size {len(parts)} >>\nstartxref\n{end}\n%%EOF\n"
        return "".join([*parts, table, trailer]).encode()

    def notebook(self, cells: int) -> str:
        """Each cell has an output, and starts with a comment that gives its number."""

        def cell(n: int) -> Json:
            output = {"output_type": "stream", "name": "stdout", "text": [self.words(30)]}
            source = f"# cell {n}.\n{self.code(8)}".splitlines(keepends=True)
            head = {"cell_type": "code", "id": f"c{n}", "execution_count": n, "metadata": {}}
            return head | {"outputs": [output], "source": source}

        head = {"nbformat": 4, "nbformat_minor": 5, "metadata": {}}
        return json.dumps(head | {"cells": [cell(n) for n in range(cells)]}, indent=1)

    def tree(self, root: Path, files: int) -> list[str]:
        """Source files of uneven sizes, at uneven depths. Gives their paths."""
        rng, folders, names = self.rng, [Path()], []
        lines = self.code(2000).splitlines(keepends=True)
        for n in range(files):
            if n % 12 == 11:
                folders.append(rng.choice(folders) / f"part{n}")
                (root / folders[-1]).mkdir()
            name = rng.choice(folders) / f"file{n}.{rng.choice(['rs', 'py', 'ts', 'md'])}"
            body = rng.choices(lines, k=min(400, int(rng.paretovariate(1.5) * 8)))
            (root / name).write_text(f"// {NEEDLE} {n}\n" + "".join(body))
            names.append(str(name))
        return names

    def steps(self, files: list[str], count: int) -> Iterator[Json]:
        """What an agent does, in its usual proportions. Each fifth step changes a file."""
        rng = self.rng
        for n in range(count):
            file, remark = rng.choice(files), {"text": self.words(rng.randint(1, 15))}
            if n % 10 == 0:
                yield remark | call("bash", command=f"echo step {n} >> log.txt; tail -n 3 {file}")
            elif n % 5 == 0:
                yield call("write", file_path=f"new/{n}.rs", content=self.code(rng.randint(1, 12)))
            elif n % 10 == 3:
                yield call("grep", pattern=NEEDLE, path=file)
            else:
                yield remark | call("read", file_path=file, limit=rng.randint(1, 20))

    def plugin(self, name: str, tools: int) -> str:
        tool = '  dsh.tool({{ name: "{}_{}", description: `{}`, run: (given: object) => "ok" }});\n'
        body = "".join(tool.format(name, n, self.words(8)) for n in range(tools))
        return f'export default {{ name: "{name}", setup(dsh: any) {{\n{body}}} }};'
