// Opens and scrolls two sessions in Chromium, and prints the figures as JSON. scripts/benchmarks/web_app.py runs it.
import { chromium } from "@playwright/test";
import { median } from "d3-array";
import { chromiumPath } from "../tests/browsers.mjs";

const [address = "", short = "", long = "", runs = "9"] = process.argv.slice(2);
const FRAMES = 300;

/** `drawn` is there once the view has content, and `scroller` scrolls it. */
const views = {
  chat: { path: "", drawn: ".item[data-type=turn-end]", scroller: "[role=log]" },
  trajectory: { path: "/trajectory", drawn: ".event .summary", scroller: "[role=listbox]" },
};

const browser = await chromium.launch({ executablePath: chromiumPath() });
const page = await browser.newPage({ viewport: { width: 1360, height: 860 } });
await page.goto(address);

/**
 * The milliseconds from the start of the navigation to the first frame with content.
 * @param {string} session
 * @param {typeof views.chat} view
 */
async function open(session, { path, drawn }) {
  await page.goto(new URL(`/s/${session}${path}`, address).href, { waitUntil: "commit" });
  const shown = await page.waitForFunction(
    (drawn) => document.querySelector(drawn) && performance.now(),
    drawn,
  );
  const ms = Number(await shown.jsonValue());
  // What follows the first frame must not run into the next measurement.
  await page.waitForLoadState("networkidle");
  return ms;
}

/**
 * Scrolls up as a fast wheel does, and then from end to end as a dragged thumb does. Gives the long tasks.
 * @param {Element} scroller
 * @param {number} frames
 */
async function scroll(scroller, frames) {
  /** @type {number[]} */
  const tasks = [];
  const observer = new PerformanceObserver((list) =>
    tasks.push(...list.getEntries().map((task) => task.duration)),
  );
  observer.observe({ type: "longtask" });
  for (let frame = 0; frame < 2 * frames; frame++) {
    if (frame < frames) scroller.scrollBy(0, -120);
    else scroller.scrollTo(0, scroller.scrollHeight * (2 - (frame + 1) / frames));
    await new Promise(requestAnimationFrame);
  }
  return [...tasks, ...observer.takeRecords().map((task) => task.duration)];
}

const figures = [];
for (const [name, view] of Object.entries(views)) {
  const times = [];
  for (let run = 0; run < Number(runs); run++)
    times.push({ short: await open(short, view), long: await open(long, view) });
  figures.push({
    name,
    shortMs: median(times, (time) => time.short),
    longMs: median(times, (time) => time.long),
    frames: 2 * FRAMES,
    longTasks: await page.locator(view.scroller).evaluate(scroll, FRAMES),
  });
}
await browser.close();
console.log(JSON.stringify(figures));
