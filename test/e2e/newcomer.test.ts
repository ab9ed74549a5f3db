import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import manifest from "../../package.json" with { type: "json" };
import { dumpOf, newScene } from "../support/judge.ts";
import { run } from "../support/run.ts";
import { soon, startServe } from "../support/serve.ts";
import { stackWith } from "../support/stack.ts";
import { launch } from "./support/browser.ts";
import { eventually, tool } from "./support/tools.ts";

test("npm start prints an alert, and approving its link snapshots and deletes a sample disk", async () => {
  const sample = spawn("npm", ["start"], { detached: true, env: { ...process.env, NO_COLOR: "1" } });
  const browser = await launch();
  onTestFinished(async () => {
    process.kill(-sample.pid, "SIGINT");
    await Promise.all([browser.close(), once(sample, "close")]);
  });
  let output = "";
  sample.stdout.on("data", (chunk) => {
    output += chunk;
  });
  await eventually(() => output.includes("Ctrl-C"));
  expect(output).toMatch(
    /SAMPLE estate.*4 storage leaks costing \$338\.00 a month.*Dashboard: http.*To audit a real cluster/s,
  );

  const page = await browser.newPage();
  await page.goto(output.match(/Leaked storage · .*?Review: (\S+)/s)[1]);
  await page.getByRole("button", { name: "Approve: snapshot and delete" }).click();
  await page.getByRole("button", { name: "Approve: restore" }).waitFor();
  await eventually(() => /EC2: snapshot .* started.*EC2: disk .* deleted.*ALERT {2}Deleted/s.test(output));

  await page.goto(output.match(/media\/renders in prod.*?Review: (\S+)/s)[1]);
  await page.getByRole("button", { name: "Approve: quarantine and delete" }).click();
  await page.getByRole("button", { name: "Approve: restore" }).click();
  await eventually(() => /ALERT {2}In quarantine: media.*ALERT {2}Restored media/s.test(output));

  await page.goto(output.match(/Do you still need.*?reports\/backfill.*?Keep it: (\S+)/s)[1]);
  await page.getByRole("button", { name: "Approve: keep" }).click();
  await eventually(() => /ALERT {2}.*[Kk]e(pt|ep).* reports\/backfill/.test(output));

  await page.goto(output.match(/Dashboard: (\S+)/)[1]);
  expect(await page.locator(".trend polyline").getAttribute("points")).toMatch(/^(\S+ ){27,}\S+$/);
});

test("the tarball holds only what users need, and installs into an empty folder as a command and a library", async () => {
  const stack = await stackWith((s) => s.released("shop/live"));
  const { folder, write } = stack.shell();
  // Some versions of npm run `prepare` despite --ignore-scripts, which would rebuild dist/ under other tests.
  const [{ filename, files }] = JSON.parse(
    (await run("npm", ["pack", "--json", "--script-shell=true", "--pack-destination", folder])).stdout,
  );
  expect(
    files
      .map(({ path }) => path)
      .filter((path) => !/^(dist\/(cli|lib)|schemas|docs|examples|infra(?!\/.*\.ts$))\//.test(path))
      .sort(),
  ).toEqual(["CHANGELOG.md", "LICENSE", "README.md", "package.json"]);
  expect(files.map(({ path }) => path)).toEqual(
    expect.arrayContaining(["dist/cli/sbom.cdx.json", "dist/cli/THIRD-PARTY-LICENSES.txt"]),
  );

  const cwd = join(folder, "empty");
  mkdirSync(cwd);
  expect(await run("npm", ["install", "--offline", "--prefix", cwd, join(folder, filename)], { cwd })).toMatchObject({
    status: 0,
  });
  const env = { KUBECONFIG: join(stack.sandbox.folder, "kubeconfig"), XDG_CACHE_HOME: folder };
  const installed = async (...args) =>
    (await run(join(cwd, "node_modules/.bin/pv-auditor"), args, { cwd, env })).stdout;
  const scene = newScene();
  scene.released("shop/dumped");

  expect(await installed("--version")).toBe(`${manifest.version}\n`);
  expect(await installed("audit", "--help")).toContain("Examples:");
  expect(await installed("audit")).toContain("shop/live in prod");
  const asPlugin = { cwd, env: { ...env, PATH: `${cwd}/node_modules/.bin:${process.env.PATH}` } };
  expect((await run(tool("kubectl"), ["pv-auditor", "audit", "-n", "shop", "-o", "csv"], asPlugin)).stdout).toContain(
    "shop/live",
  );
  expect(await installed("what-if", "-n", "web")).toContain("DESTROYED");
  const [, shipped] = (await installed("--help")).match(/and docs\/, are in (.*)/);
  expect(await installed("lint", join(shipped, "infra/kubernetes"))).toContain("No problems");
  const chart = ["template", join(shipped, "infra/helm/pv-auditor"), "--set", "image.repository=a"];
  expect(await run(tool("helm"), chart, { env })).toMatchObject({ status: 0 });
  for (const file of ["infra/aws/reader.json", "infra/member-account.yaml", "examples/safe-upgrade.sh"])
    expect(existsSync(join(shipped, file)), file).toBe(true);
  const served = await startServe(["--port", "0", "--data", "data"], {
    cwd,
    env,
    cli: join(cwd, "node_modules/.bin/pv-auditor"),
  });
  await soon(() => served.audits()[0]?.totals.leak.count).toBe(1);
  await served.stop();
  expect(await installed("audit", "--cluster-file", write("old.json", dumpOf(scene)))).toContain("shop/dumped in old");

  write(
    "empty/use.mts",
    'import { audit, type Report } from "pv-auditor";\nconst report: Report = audit({ clusters: [] }, { asOf: new Date(0) });\nconsole.log(report.asOf);',
  );
  expect(
    await run(resolve("node_modules/.bin/tsc"), ["--strict", "--module", "nodenext", "--target", "es2022", "use.mts"], {
      cwd,
    }),
  ).toMatchObject({ status: 0, stdout: "" });
  expect((await run(process.execPath, ["use.mjs"], { cwd })).stdout).toBe("1970-01-01T00:00:00.000Z\n");
});
