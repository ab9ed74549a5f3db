import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { run } from "../../support/run.ts";
import { daemon, eventually, freePort, tool } from "./tools.ts";

/** Starts a real Prometheus in a folder, with a history of `samples`, which are lines in the OpenMetrics format. */
export async function startPrometheus(folder, samples) {
  const [history, config, tsdb] = ["history.txt", "prometheus.yaml", "tsdb"].map((name) => join(folder, name));
  writeFileSync(history, `${samples.join("\n")}\n# EOF\n`);
  writeFileSync(config, "{}");
  const loaded = await run(tool("promtool"), [
    "tsdb",
    "create-blocks-from",
    "openmetrics",
    "--max-block-duration=500h",
    history,
    tsdb,
  ]);
  if (loaded.status !== 0) throw new Error(loaded.stderr);
  const address = `127.0.0.1:${await freePort()}`;
  const stop = daemon(folder, "prometheus", [
    `--config.file=${config}`,
    `--web.listen-address=${address}`,
    `--storage.tsdb.path=${tsdb}`,
    "--storage.tsdb.retention.time=100d",
  ]);
  await eventually(async () => (await fetch(`http://${address}/-/ready`)).ok);
  return { url: `http://${address}`, stop };
}
