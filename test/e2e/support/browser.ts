import axe from "axe-core";
import { chromium } from "playwright-core";
import { onPath } from "./tools.ts";

export const launch = () =>
  chromium.launch({
    executablePath: process.env.CHROMIUM ?? onPath("chromium"),
    args: [
      "--disable-background-networking",
      "--disable-component-update",
      "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ],
  });

/** Serious faults by axe, and sideways scrolling, at desktop and phone width, light and dark. */
export async function faultsOf(page) {
  const faults = [];
  await page.evaluate(axe.source);
  for (const [width, colorScheme] of [
    [375, "dark"],
    [1280, "light"],
  ]) {
    await page.setViewportSize({ width, height: 900 });
    await page.emulateMedia({ colorScheme });
    const { violations } = await page.evaluate("axe.run({ preload: false })");
    for (const { id, impact, nodes } of violations)
      if (impact === "serious" || impact === "critical") faults.push(`${id} at ${width}: ${nodes[0].html}`);
    if (await page.evaluate("document.documentElement.scrollWidth > innerWidth"))
      faults.push(`scrolls sideways at ${width}`);
  }
  return faults;
}
