import { STYLES } from "../report/styles.ts";

const PAGE_STYLES = `
.bar { background: var(--card); border-bottom: 1px solid var(--line); }
.bar > div { max-width: 1120px; margin: 0 auto; padding: 0 20px; min-height: 54px; display: flex; flex-wrap: wrap; gap: 0 24px; align-items: center; }
.brand { font-weight: 700; letter-spacing: -0.01em; display: flex; gap: 8px; align-items: center; min-height: 46px; }
.live { display: contents; }
.offscreen { position: absolute; width: 1px; height: 1px; overflow: hidden; clip-path: inset(50%); }
.bar nav { display: flex; gap: 20px; align-self: stretch; }
.bar nav a { color: var(--quiet); text-decoration: none; font-weight: 500; display: flex; align-items: center; min-height: 44px; border-bottom: 2px solid transparent; }
.bar nav a[aria-current] { color: var(--ink); border-color: var(--accent); }
.who { margin-left: auto; display: flex; gap: 12px; align-items: center; min-width: 0; }
.who span { max-width: 34ch; overflow: hidden; text-overflow: ellipsis; white-space: nowrap; }
main.narrow { max-width: 560px; padding-top: 64px; }
.heading { display: flex; flex-wrap: wrap; gap: 12px; align-items: center; justify-content: space-between; }
.lead { font-size: 17px; max-width: 80ch; }
.split { display: grid; gap: 16px; grid-template-columns: repeat(2, minmax(0, 1fr)); align-items: start; }
.facts { display: flex; flex-wrap: wrap; gap: 8px 32px; }
.facts dt { color: var(--quiet); font-size: 13px; }
.facts dd { font-weight: 600; font-variant-numeric: tabular-nums; }
button, .button, input, select { font: inherit; color: var(--ink); background: var(--card); border: 1px solid var(--quiet); border-radius: 8px; min-height: 40px; padding: 7px 12px; max-width: 100%; }
button, .button { font-weight: 600; cursor: pointer; padding-inline: 16px; text-decoration: none; display: inline-block; border-color: var(--line); box-shadow: 0 1px 2px #0001; }
button:hover, .button:hover { filter: brightness(0.96); }
button.primary { background: var(--accent); border-color: var(--accent); color: var(--on-accent); }
button.danger { background: var(--red); border-color: var(--red); color: var(--on-accent); }
button.plain { border: 0; box-shadow: none; padding: 0; color: var(--accent); font-size: 13.5px; font-weight: 400; white-space: nowrap; }
.controls { display: flex; flex-wrap: wrap; gap: 10px; align-items: end; }
.controls label { display: grid; gap: 2px; font-size: 13px; color: var(--quiet); flex: 1 1 120px; min-width: 0; }
.controls label.tight { flex: 0 1 auto; }
.controls label:has([type="date"]) { flex-basis: 150px; }
.controls label.tick { display: flex; flex-basis: 100%; align-items: center; gap: 8px; font-size: 14px; color: var(--ink); }
.controls label.tick > input { width: 20px; min-height: 20px; flex: none; }
.controls label.conditions, .controls label.reason { flex: 3 1 280px; }
.ticked { display: flex; align-items: baseline; gap: 10px; cursor: pointer; }
.ticked > input { width: 20px; min-height: 24px; margin: 0; flex: none; align-self: start; }
.overruled { display: grid; gap: 4px; margin-top: 4px; padding: 10px 12px; border-radius: 8px; background: var(--amber-wash); font-size: 14px; }
.overruled ul { padding-left: 18px; }
.controls > .full { flex-basis: 100%; font-size: 14px; }
.controls label > * { font-size: 15px; width: 100%; min-width: 0; }
.stack > h2 > .quiet { display: block; }
.steps { padding-left: 26px; display: grid; gap: 5px; font-size: 14px; }
.steps ::marker { color: var(--quiet); }
.chain { list-style: none; padding: 0; display: grid; grid-auto-flow: column; grid-auto-columns: minmax(0, 1fr); gap: 26px; }
.chain li { position: relative; background: var(--card); border: 1.5px solid var(--quiet); border-radius: 10px; padding: 10px 12px; font-size: 13.5px; }
.chain li + li::before { content: ""; position: absolute; top: 50%; right: calc(100% + 1.5px); width: 26px; border-top: 2px solid var(--quiet); }
.chain .absent { border: 1.5px dashed var(--faint); background: none; color: var(--quiet); }
.chain li.absent::before, .chain .absent + li::before { border-top: 2px dotted var(--faint); }
.chain .absent .name { text-decoration: line-through; }
.chain .name { font-weight: 600; }
.chain .at-fault { border-color: var(--red); background: var(--red-wash); color: var(--ink); }
.chain .flag { color: var(--red); font-weight: 700; }
.progress { list-style: none; padding: 0; display: grid; gap: 9px; font-size: 14px; }
.progress li { display: grid; grid-template-columns: 22px minmax(0, 1fr); gap: 10px; color: var(--quiet); }
.progress .mark { width: 22px; height: 22px; border-radius: 50%; border: 1.5px solid var(--tone, var(--line)); color: var(--tone); background: var(--tint); display: grid; place-items: center; font-size: 12px; font-weight: 700; line-height: 1; }
.progress li[class] { color: var(--ink); }
.progress li.skipped { color: var(--quiet); }
.progress .running, .progress .stopped { font-weight: 600; }
progress { width: 100%; height: 10px; accent-color: var(--accent); }
.log { list-style: none; padding: 0; display: grid; gap: 8px; font-size: 14px; }
.log time { display: block; color: var(--quiet); font-size: 12.5px; font-variant-numeric: tabular-nums; }
.trend { width: 100%; height: 150px; display: block; }
.trend .area { fill: var(--amber-wash); }
.trend .line { fill: none; stroke: var(--bar); stroke-width: 2.5; stroke-linejoin: round; vector-effect: non-scaling-stroke; }
.trend .doubt { fill: var(--blue-wash); }
.trend .line.unsure { stroke: var(--blue); stroke-width: 1.5; stroke-dasharray: 5 4; }
.stale .current { display: none; }
.command code { display: block; padding: 8px 10px; user-select: all; }
.more { margin-top: 12px; }
.ends { display: flex; justify-content: space-between; gap: 12px; margin-top: 6px; }
.card > .rows:first-child > li:first-child { border-top: 0; padding-top: 0; }
.rows a.name { color: inherit; text-decoration-color: var(--line); }
.rows a.name:hover { color: var(--accent); }
@media (max-width: 760px) {
  .bar > div { padding: 0 14px; }
  .bar nav { order: 3; width: 100%; }
  .who span { max-width: 16ch; }
  .split { grid-template-columns: minmax(0, 1fr); gap: 12px; }
  .lead { font-size: 15px; }
  .facts { gap: 8px 22px; }
  .chain { grid-auto-flow: row; gap: 12px; }
  .chain li { display: grid; grid-template-columns: 84px minmax(0, 1fr); padding: 6px 12px; }
  .chain li > :not(.label) { grid-column: 2; }
  .chain li + li::before { top: auto; bottom: calc(100% + 1.5px); right: auto; left: 28px; width: 0; height: 12px; border-top: 0; border-left: 2px solid var(--quiet); }
  .chain li.absent::before, .chain .absent + li::before { border-top: 0; border-left: 2px dotted var(--faint); }
}
`;

/**
 * The browser script that refreshes an action's or a batch's page in place, and shows a warning if refreshing fails.
 * The pages also work without JavaScript.
 */
const LIVE_SCRIPT = `
let failures = 0;
async function refresh() {
  const current = document.querySelector("[data-live]");
  if (!current) return;
  const text = await fetch(location.href, { headers: { "x-refresh": "1" }, signal: AbortSignal.timeout(30000) })
    .then((answer) => (answer.ok ? answer.text() : ""))
    .catch(() => "");
  const fresh = new DOMParser().parseFromString(text, "text/html").getElementById(current.id);
  failures = fresh ? 0 : failures + 1;
  document.getElementById("stale").hidden = failures < 2;
  document.body.classList.toggle("stale", failures >= 2);
  if (fresh && fresh.dataset.live !== current.dataset.live) {
    const focused = document.activeElement.id;
    current.replaceWith(fresh);
    if (focused) document.getElementById(focused)?.focus();
    document.getElementById("announcer").textContent = fresh.dataset.says;
  }
  setTimeout(refresh, Number(current.dataset.every) * Math.min(Math.max(failures, 1), 20));
}
setTimeout(refresh, 1000);

// Reload the page if the Back button restored it from the browser's cache. The cached page may show an old filter, or a
// user who has since signed out.
addEventListener("pageshow", (event) => event.persisted && location.reload());
`;

export const ASSETS: Record<string, { type: string; body: string } | undefined> = {
  "style.css": { type: "text/css", body: STYLES + PAGE_STYLES },
  "live.js": { type: "text/javascript", body: LIVE_SCRIPT },
  "icon.svg": {
    type: "image/svg+xml",
    body: '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24" fill="none" stroke="#4f78e6" stroke-width="2"><ellipse cx="12" cy="6" rx="8" ry="3"/><path d="M4 6v12c0 4 16 4 16 0V6M4 12c0 4 16 4 16 0"/></svg>',
  },
};
