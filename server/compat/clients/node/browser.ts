// Headless Chromium as a command. It takes a line of JSON for each step, and answers with a line
// that says what the page then shows.

import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { createInterface } from "node:readline";
import { chromium } from "playwright-core";

type Step =
  | { verb: "open"; url: string }
  | { verb: "click"; link: string }
  | { verb: "search"; text: string }
  | { verb: "dress"; scheme: "light" | "dark"; width: number }
  | { verb: "photograph"; path: string }
  | { verb: "look" };

const PROGRAMS = ["chromium-headless-shell", "chromium"];
const PATIENCE_MS = 120_000;
const HEIGHT = 720;

function findChromium(): string {
  const dirs = (process.env.PATH ?? "").split(delimiter);
  const found = PROGRAMS.flatMap((name) => dirs.map((dir) => join(dir, name))).find(existsSync);
  if (found === undefined) throw new Error(`PATH has none of ${PROGRAMS.join(", ")}`);
  return found;
}

/** Runs in the page. */
function look() {
  const all = (selector: string, root: ParentNode = document) => [
    ...root.querySelectorAll<HTMLElement>(selector),
  ];
  const text = (element?: Element | null) => element?.textContent ?? "";
  const rows = (table: HTMLElement) => {
    const titles = all("thead tr:last-child th", table).map(text);
    const cells = (row: HTMLElement) => all("td", row).map((cell, at) => [titles[at], text(cell)]);
    return all("tbody tr", table).map((row) => Object.fromEntries(cells(row)));
  };
  return {
    title: document.title,
    health: text(all("#health")[0]),
    text: text(all("#view")[0]),
    tiles: Object.fromEntries(all("dt").map((it) => [text(it), text(it.nextElementSibling)])),
    tables: Object.fromEntries(all("table").map((table) => [table.ariaLabel, rows(table)])),
    tags: [...new Set(all("main *").map((element) => element.localName))],
    background: getComputedStyle(document.body).backgroundColor,
    is_dimmed: getComputedStyle(all("#view")[0]).opacity !== "1",
    overflows: document.documentElement.scrollWidth > innerWidth,
  };
}

const browser = await chromium.launch({
  executablePath: findChromium(),
  // No name resolves, so nothing leaves the machine.
  args: ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
});
const page = await browser.newPage({ viewport: { width: 1240, height: HEIGHT } });
page.setDefaultTimeout(PATIENCE_MS);

/** Exceptions, breaches of the content security policy, and requests to other origins. */
const faults: string[] = [];
let origin = "";
page.on("pageerror", (error) => faults.push(String(error)));
page.on("console", (message) => {
  // A broker that is down, or has no such topic, is no fault of the page's.
  if (message.type() === "error" && !message.location().url.includes("/api/")) {
    faults.push(message.text());
  }
});
page.on("request", (request) => {
  if (new URL(request.url()).origin !== origin) faults.push(`a request for ${request.url()}`);
});

async function take(step: Step): Promise<unknown> {
  switch (step.verb) {
    case "open":
      origin = new URL(step.url).origin;
      return page.goto(step.url);
    case "click":
      return page.getByRole("link", { name: step.link, exact: true }).first().click();
    case "search":
      return page.getByRole("searchbox").fill(step.text);
    case "dress":
      await page.setViewportSize({ width: step.width, height: HEIGHT });
      return page.emulateMedia({ colorScheme: step.scheme });
    case "photograph":
      return page.screenshot({ path: step.path, fullPage: true });
    case "look":
      return;
  }
}

try {
  for await (const line of createInterface({ input: process.stdin })) {
    await take(JSON.parse(line));
    console.log(JSON.stringify({ ...(await page.evaluate(look)), faults }));
  }
} finally {
  await browser.close();
}
