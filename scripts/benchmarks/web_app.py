#!/usr/bin/env python3
"""Measures the web app in Chromium: opening a long session beside a short one, and scrolling it."""

import json
import subprocess

from replay import EVENTS_PER_STEP, record
from rig import PROJECT, arguments, fresh
from web import serving

APP = PROJECT / "plugins/web/app"


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--events", type=int, default=100_000)
    parser.add_argument("--runs", type=int, default=9)
    given = parser.parse_args()
    if not (APP / "node_modules").exists():
        subprocess.run(["npm", "ci", "--silent"], cwd=APP, check=True)
    with fresh(given.dsh) as user:
        sessions = [record(user, count // EVENTS_PER_STEP) for count in (100, given.events)]
        with serving(user) as server:
            ends = {it["id"]: it["events"] for it in server.call("session/list")}
            address = f"http://{server.address}/?token={server.token}"
            driver = ["node", "benchmark/browser.mjs", address, *sessions, str(given.runs)]
            views = json.loads(subprocess.check_output(driver, cwd=APP))
    print(f"sessions of {' and '.join(str(ends[it]) for it in sessions)} events")
    for view in views:
        short, long, tasks = view["shortMs"], view["longMs"], view["longTasks"]
        print(
            f"the {view['name']} is drawn in {short:.0f} and {long:.0f} ms: {long / short:.2f}x (target 1.5x at most)"
        )
        longest = f", the longest {max(tasks):.0f} ms" if tasks else ""
        print(
            f"  {view['frames']} frames of scrolling: {len(tasks)} tasks over 50 ms (target 0){longest}"
        )


if __name__ == "__main__":
    main()
