import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { estateWith, soon, textOf } from "../../support/serve.ts";

test("with no config it audits the current context and its disks, only reports, and shows data only for its link", async () => {
  const estate = await estateWith((s) => [s.released("shop/old"), s.orphan("shop/gone")]);
  const served = await estate.serve();
  const dashboard = await served.browser.open(served.link);

  expect(served.stdout).toMatch(/^Auditing prod\. pv-auditor only reports.*Dashboard: http:\/\/127\.0\.0\.1:\d+\/d\//s);
  await soon(() => textOf(dashboard)).toMatch(/Report only.*\$16\.00 2 leaks.*Complete prod/);
  const finding = await served.browser.open((await dashboard.reload()).href("shop/old"));
  expect(finding.forms.map(({ label }) => label).join()).not.toContain("Approve");
  for (const path of ["/", "/findings", "/findings.csv", "/trail", new URL(finding.url).pathname]) {
    const answer = await fetch(served.origin + path);
    expect(answer.status, path).toBe(401);
    expect(await answer.text(), path).not.toContain("shop");
  }
  expect(await (await fetch(`${served.origin}/healthz`)).text()).toBe("ok\n");
  expect((await fetch(`${served.origin}/events`, { method: "POST", body: "x".repeat(2 ** 20 + 1) })).status).toBe(413);

  const folder = served.stdout.match(/Data is kept in (.*)/)[1];
  expect(folder).toContain(join(estate.folder, ".local/state/pv-auditor/prod-"));
  expect(statSync(join(folder, "pv-auditor.db")).mode & 0o077).toBe(0);
  expect(await served.stop()).toBe(0);
  expect(estate.changes()).toEqual([]);
  expect(readdirSync(folder)).toEqual(["pv-auditor.db"]);
});
