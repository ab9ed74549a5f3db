import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { mixedEstate } from "../support/mixed.ts";
import { run } from "../support/run.ts";
import { EAGER, estateWith, soon } from "../support/serve.ts";
import { daemon, freePort, tool } from "./support/tools.ts";

const TOKEN = "a-token-that-only-reads";
const RULES = resolve("infra/prometheus/rules.yaml");
const ACCEPTED = { status: 0, stderr: "" };

test("promtool accepts the metrics and the rules, and a real Prometheus scrapes serve and answers the dashboard", async () => {
  const estate = await estateWith(mixedEstate);
  const served = await estate.serve({ ...EAGER, readToken: "env:TOKEN" }, [], { env: { TOKEN } });
  await soon(served.audits).not.toEqual([]);
  const scraped = await (
    await fetch(`${served.origin}/metrics`, { headers: { authorization: `Bearer ${TOKEN}` } })
  ).text();
  for (const input of [scraped, (await estate.cli(["audit", "-o", "prometheus"])).stdout])
    expect(await run(tool("promtool"), ["check", "metrics"], { input })).toMatchObject(ACCEPTED);
  expect(await run(tool("promtool"), ["check", "rules", "--lint-fatal", RULES])).toMatchObject(ACCEPTED);

  const job = {
    job_name: "pv-auditor",
    authorization: { credentials: TOKEN },
    static_configs: [{ targets: [new URL(served.origin).host] }],
  };
  const config = estate.write("prometheus.yaml", {
    global: { scrape_interval: "1s", evaluation_interval: "1s" },
    rule_files: [RULES],
    scrape_configs: [job],
  });
  const address = `127.0.0.1:${await freePort()}`;
  onTestFinished(
    daemon(estate.folder, "prometheus", [
      `--config.file=${config}`,
      `--web.listen-address=${address}`,
      `--storage.tsdb.path=${estate.folder}/tsdb`,
    ]),
  );
  const ask = async (query) =>
    (await (await fetch(`http://${address}/api/v1/query?${new URLSearchParams({ query })}`)).json()).data.result;
  await soon(async () => (await ask("ALERTS")).map(({ metric }) => metric.alertname)).toEqual(
    expect.arrayContaining(["StorageDataAtRisk", "StorageLeaking"]),
  );

  const { panels } = JSON.parse(readFileSync("infra/prometheus/grafana-dashboard.json", "utf8"));
  const answers = {};
  for (const { title, targets } of panels)
    answers[title] = (await ask(targets[0].expr.replace(/\$(cluster|owner)/g, ".*"))).map(({ value }) =>
      Number(value[1]),
    );
  const { leak, "at-risk": atRisk } = served.audits()[0].totals;
  const sum = (title) => answers[title].reduce((a, b) => a + b);
  expect(Object.keys(answers).filter((title) => answers[title].length === 0)).toEqual([]);
  for (const title of [
    "Leaked storage a month",
    "Leaked storage by owner",
    "Leaked storage by rule",
    "Leaked storage over time",
  ])
    expect(sum(title), title).toBeCloseTo(leak.monthlyCost);
  expect(sum("Data at risk")).toEqual(atRisk.count);
  expect(sum("Findings over time")).toBe(60);
  // A query of a metric that does not exist would answer "or vector(0)" too.
  const named = (readFileSync(RULES, "utf8") + JSON.stringify(panels)).match(/pv_auditor_\w+/g);
  expect(named.filter((name) => !scraped.includes(`# TYPE ${name} `))).toEqual([]);
});
