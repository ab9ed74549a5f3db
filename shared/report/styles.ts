/** The CSS that the HTML report and the web pages share. */
export const STYLES = `
:root {
  color-scheme: light dark;
  --page: #f6f7f9; --card: #fff; --line: #dde1e7; --faint: #aab2be; --wash: #eef0f4;
  --ink: #171b22; --quiet: #58616e; --accent: #2450c8; --on-accent: #fff;
  --red: #b3261e; --red-wash: #fdeceb; --amber: #8a4d00; --amber-wash: #fff2dc; --bar: #dd8a1b;
  --violet: #6b35b5; --violet-wash: #f2ebfc; --blue: #0b5e85; --blue-wash: #e3f2fa;
  --green: #17693a; --green-wash: #e4f5ea;
}
@media (prefers-color-scheme: dark) {
  :root {
    --page: #101318; --card: #191d24; --line: #313843; --faint: #535d6b; --wash: #242a33;
    --ink: #e9ecf1; --quiet: #a3adba; --accent: #93b0ff; --on-accent: #101318;
    --red: #ff9d94; --red-wash: #3b1c1a; --amber: #f6bf6b; --amber-wash: #372910; --bar: #e39c3a;
    --violet: #cdb0fa; --violet-wash: #2c2142; --blue: #86cdf0; --blue-wash: #122e3d;
    --green: #7fd6a0; --green-wash: #14301f;
  }
}
* { box-sizing: border-box; }
body {
  margin: 0; background: var(--page); color: var(--ink);
  font: 15px/1.5 Inter, system-ui, -apple-system, "Segoe UI", sans-serif; overflow-wrap: anywhere;
}
main { max-width: 1120px; margin: 0 auto; padding: 28px 20px 56px; display: grid; gap: 16px; grid-template-columns: minmax(0, 1fr); }
h1, h2, h3, p, ul, ol, dl, dd { margin: 0; }
h1 { font-size: 26px; line-height: 1.25; letter-spacing: -0.02em; }
h2 { font-size: 15px; margin-bottom: 12px; }
h3 { font-size: 15px; }
a { color: var(--accent); text-underline-offset: 2px; }
:focus-visible { outline: 2px solid var(--accent); outline-offset: 2px; }
code { font: 13px/1.5 ui-monospace, Menlo, Consolas, monospace; background: var(--wash); padding: 1px 5px; border-radius: 4px; }
.quiet { color: var(--quiet); font-size: 13.5px; font-weight: 400; }
.number { font-variant-numeric: tabular-nums; white-space: nowrap; text-align: right; }
.card { background: var(--card); border: 1px solid var(--line); border-radius: 12px; padding: 18px 20px; }
.stack { display: grid; gap: 10px; grid-template-columns: minmax(0, 1fr); align-content: start; }
.stack > h2 { margin: 0; }
.grid { display: grid; gap: 16px; grid-template-columns: repeat(auto-fit, minmax(150px, 1fr)); }
.charts { grid-template-columns: repeat(auto-fit, minmax(min(100%, 400px), 1fr)); }
.label { color: var(--quiet); font-size: 13px; font-weight: 600; }
.figure { font-size: 28px; font-weight: 700; letter-spacing: -0.02em; font-variant-numeric: tabular-nums; white-space: nowrap; }
.at-risk, .stopped { --tone: var(--red); --tint: var(--red-wash); }
.leak, .holding { --tone: var(--amber); --tint: var(--amber-wash); }
.broken { --tone: var(--violet); --tint: var(--violet-wash); }
.unknown, .running { --tone: var(--blue); --tint: var(--blue-wash); }
.kept, .done { --tone: var(--green); --tint: var(--green-wash); }
.idle, .cancelled { --tone: var(--quiet); --tint: var(--wash); }
.tile .figure { color: var(--tone, var(--ink)); }
.badge { color: var(--tone); background: var(--tint); font-size: 12.5px; font-weight: 600; padding: 2px 9px; border-radius: 99px; white-space: nowrap; }
p > .badge { margin-right: 4px; }
.notice { background: var(--tint); border-left: 4px solid var(--tone); border-radius: 8px; padding: 12px 16px; }
.notice ul, .explanation ul { padding-left: 18px; }
.bars { list-style: none; padding: 0; display: grid; gap: 10px; font-size: 14px; }
.bars li { display: grid; grid-template-columns: minmax(0, 1fr) auto; gap: 3px 12px; }
.bars a { color: inherit; text-decoration-color: var(--line); }
.bars svg { grid-column: 1 / -1; fill: var(--bar); }
.bars .track { fill: var(--wash); }
.explanation { display: grid; grid-template-columns: 100px minmax(0, 1fr); gap: 10px 16px; }
.explanation dt { color: var(--quiet); font-size: 13px; font-weight: 600; padding-top: 2px; }
.rows { list-style: none; padding: 0; }
.rows > li { padding: 12px 0; border-top: 1px solid var(--line); }
.rows > li:last-child { padding-bottom: 0; }
.row { display: grid; grid-template-columns: minmax(0, 1fr) auto; gap: 2px 16px; align-items: baseline; }
.row .name { font-weight: 600; }
.row .wide { grid-column: 1 / -1; }
summary { cursor: pointer; color: var(--accent); font-size: 13.5px; width: fit-content; }
details[open] > summary { margin-bottom: 8px; }
@media (max-width: 640px) {
  main { padding: 18px 14px 40px; gap: 12px; }
  h1, .figure { font-size: 22px; }
  .figure.long { font-size: 16px; line-height: 33px; }
  .card { padding: 14px; }
  .grid { gap: 12px; }
  .explanation { grid-template-columns: minmax(0, 1fr); gap: 2px; }
  .explanation dd + dt { margin-top: 10px; }
}
@media print { .card.tile, .rows > li { break-inside: avoid; } }
`;
