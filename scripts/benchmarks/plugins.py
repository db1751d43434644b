#!/usr/bin/env python3
"""What a script plugin costs: at start-up, for each call, and over many loads and unloads."""

import statistics

from rig import Json, User, arguments, call, fresh

SOURCE = """export default { name: "bench", setup(dsh: any) {
  dsh.tool({ name: "nothing", description: "Do nothing", readOnly: true, run: () => "ok" });
} };"""


def launch_ms(user: User, runs: int, *patches: list[Json]) -> list[float]:
    """With each patch. They take turns, so that other load falls on all."""
    rounds = [[user.play([], *rows).ms for rows in patches] for _ in range(runs)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def peak_after_cycles(user: User, cycles: int, first: str) -> tuple[float, float]:
    """Each cycle calls `first`, then unloads. The time of a cycle in ms, and the peak memory in MiB."""
    cycle = call(first, name="bench")["calls"] + call("plugin_unload", name="bench")["calls"]
    script = user.script([call("plugin_load", source=SOURCE), *[{"calls": cycle}] * cycles])
    flags = ["--preset", "creator", "--permission", "danger-full-access"]
    timed = user.time(user.dsh, "headless", *script, *flags, "Go")
    return timed.ms / cycles, timed.peak_mib


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--runs", type=int, default=30)
    parser.add_argument("--cycles", type=int, default=1000)
    args = parser.parse_args()
    with fresh(args.dsh) as user:
        file = user.home / "plugin.ts"
        file.write_text(SOURCE)
        mounted: Json = {"insert": [{"id": "bench", "name": str(file)}]}
        off = [{"id": row, "disabled": True} for row in ("command-plugins", "preset-creator")]
        bare, usual, one = launch_ms(user, args.runs, off, [], [mounted])
        print(f"start-up with no plugin mounted: {usual - bare:+.1f} ms (target: 0)")
        print(f"start-up with one: {one - usual:+.1f} ms")
        steps = user.play([call("nothing")] * args.cycles, mounted).ms - one
        print(
            f"a step that calls its tool: {steps / args.cycles:.2f} ms (a read step's target: 1.4)"
        )
        ms, peak = peak_after_cycles(user, args.cycles, "plugin_load")
        _, history = peak_after_cycles(user, args.cycles, "plugin_unload")
        print(f"{args.cycles} loads and unloads: {ms:.1f} ms each")
        print(
            f"their peak over as many steps that load nothing: {peak - history:+.1f} MiB (target: 0)"
        )


if __name__ == "__main__":
    main()
