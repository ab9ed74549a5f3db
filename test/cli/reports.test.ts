import { execFileSync } from "node:child_process";
import { expect, test } from "vitest";
import { localPath } from "../../sandbox/scene.ts";
import { command } from "../../shared/util/shell.ts";
import { dumpOf, newScene } from "../support/judge.ts";
import { workspace } from "../support/run.ts";

const HOSTILE = `=cmd|<script>alert(1)</script>\u001b[2J\u009b\u202e\n'$(touch x)'"`;

function shell() {
  const scene = newScene();
  scene.mounted("shop/orders", { policy: "Recycle" });
  scene.released("shop/small", { gib: 10 });
  scene.bound(`shop/${"long-".repeat(40)}name`, { gib: 500 });
  scene.released("shop/local", localPath(`/data/${HOSTILE}`));
  scene.orphan("shop/a", { tags: { "kubernetes.io/created-for/pvc/namespace": HOSTILE } });
  const { cli, write } = workspace();
  const files = [
    "--cluster-file",
    write("prod.json", dumpOf(scene)),
    "--volumes-file",
    write("volumes.json", { Volumes: scene.disks }),
  ];
  return (flags, env = {}) => cli(["audit", ...files, ...flags], { env });
}

test("the table leads with data at risk, then leaks by cost, then totals and gaps, within 100 columns", async () => {
  const audit = shell();
  const { stdout } = await audit([]);

  expect(stdout).toMatch(
    /DATA AT RISK.*LEAKED STORAGE.*\$40\.00.*no price.*\$0\.80.*UNKNOWN.*TOTALS.*\$40\.80 a month.*COVERAGE {2}1 gap.*bundled table.*1 finding has no price/s,
  );
  expect(stdout).not.toContain("Prevention");
  const details = (await audit(["--details"])).stdout;
  expect(details).toContain("Prevention");
  // Only a name that is wider than the screen may pass its edge.
  for (const line of (stdout + details).split("\n"))
    expect(line.replace(/\S{60,}/, "").length).toBeLessThanOrEqual(100);
});

test("colour comes only when asked for or on a terminal, and NO_COLOR wins", async () => {
  const audit = shell();
  const isColoured = async (env) => (await audit([], env)).stdout.includes("\u001b[1m");
  expect(await Promise.all([{}, { FORCE_COLOR: "1" }, { FORCE_COLOR: "1", NO_COLOR: "1" }].map(isColoured))).toEqual([
    false,
    true,
    false,
  ]);
});

test.each(["table", "json", "csv", "html"])(
  "no control character from a name reaches a terminal through %s",
  async (format) => {
    const { stdout } = await shell()(["--format", format, "--details"]);

    expect(stdout).toContain("\\u001b[2J\\u009b\\u202e");
    expect(stdout.replaceAll("\n", "")).not.toMatch(/[\p{Cc}\u202e]/u);
  },
);

test("no CSV cell can start a formula, and the gaps go to stderr", async () => {
  const { stdout, stderr } = await shell()(["--format", "csv"]);

  expect(stdout.trim().split("\n")).toHaveLength(6);
  expect(stdout).toContain(`,"'=cmd|`);
  expect(stderr).toContain("--all-clusters");
});

test("the HTML is one file that loads and runs nothing, with four charts", async () => {
  const { stdout } = await shell()(["--format", "html"]);

  expect(stdout).toContain("&lt;script&gt;");
  expect(stdout).not.toMatch(/<script|<link|src=|url\(/);
  expect(stdout.match(/Leaked storage by \w+/g)).toEqual([
    "Leaked storage by owner",
    "Leaked storage by cluster",
    "Leaked storage by namespace",
    "Leaked storage by cause",
  ]);
});

test.each([HOSTILE, "a b", "`id`", "", "it's"])("a suggested command takes %j as one word", (value) => {
  const suggested = command`printf %s ${value}`.slice(1, -1);

  expect(suggested).not.toContain("`");
  expect(execFileSync("bash", ["-c", suggested], { encoding: "utf8", cwd: workspace().folder })).toBe(value);
});

test.each([
  [["--fail-on", "leak"], 1],
  [["--fail-on", "broken,at-risk"], 1],
  [["--fail-on", "broken"], 0],
  [["--fail-on", "leaks"], 2],
  [["--min-age", "5"], 2],
  [["--as-of", "01/02/2026"], 2],
  [["--as-of", "2026-02-30"], 2],
  [["--format", "xml"], 2],
  [["--context", "prod"], 2],
  [["--nonsense"], 2],
])("%j exits %i", async (flags, status) => {
  const result = await shell()(flags);
  expect(result.status).toEqual(status);
  expect(result.stdout === "").toEqual(status === 2);
});
