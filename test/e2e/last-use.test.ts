import { expect, onTestFinished, test } from "vitest";
import { Scene } from "../../sandbox/scene.ts";
import { DAY, HOUR, MINUTE } from "../../shared/util/time.ts";
import { dumpOf } from "../support/judge.ts";
import { workspace } from "../support/run.ts";
import { startPrometheus } from "./support/prometheus.ts";

// The audit's queries, on a real Prometheus that has been given 20 days of history.

const NOW = Date.now() - (Date.now() % MINUTE);
const WATCHED_SINCE = NOW - 20 * DAY;
const NAMED_BY_POD = "kube_pod_spec_volumes_persistentvolumeclaims_info";

const scene = new Scene("prod", new Date(NOW - 60 * DAY));
const samples = new Map();

/** Adds a sample every so often. `labels` may replace the cluster. */
function record(metric, name, from, to, { every = 20 * MINUTE, ...labels } = {}) {
  const all = { cluster: "prod", namespace: "shop", persistentvolumeclaim: name, ...labels };
  const series = `${metric}{${Object.entries(all).map(([key, value]) => `${key}="${value}"`)}}`;
  if (!samples.has(metric)) samples.set(metric, []);
  for (let at = from; at <= to; at += every) samples.get(metric).push(`${series} 1 ${at / 1000}`);
}

function claim(name, watchedSince = WATCHED_SINCE) {
  const made = scene.bound(`shop/${name}`);
  if (watchedSince) record("kube_persistentvolumeclaim_info", name, watchedSince, NOW, { volumename: made.name });
  return made;
}

scene.mounted("shop/busy");
record(NAMED_BY_POD, "busy", NOW - HOUR, NOW, { every: MINUTE });
claim("never.mounted");
claim("brief");
record(NAMED_BY_POD, "brief", NOW - 3 * DAY, NOW - 3 * DAY);
claim("just-now");
record(NAMED_BY_POD, "just-now", NOW - 12 * MINUTE, NOW - 12 * MINUTE);
claim("long-ago");
record("kubelet_volume_stats_used_bytes", "long-ago", WATCHED_SINCE, NOW - 17 * DAY);
claim("used-elsewhere");
record(NAMED_BY_POD, "used-elsewhere", NOW - DAY, NOW, { cluster: "staging" });
claim("unwatched", null);
const { name: volumename } = claim("blind-spell", NOW - 5 * DAY);
record("kube_persistentvolumeclaim_info", "blind-spell", WATCHED_SINCE, NOW - 10 * DAY, {
  volumename,
  instance: "old",
});
claim("finished");
scene.pod("shop/job", ["finished"], "Succeeded");
record(NAMED_BY_POD, "finished", WATCHED_SINCE, NOW);
scene.at = new Date(NOW - 15 * DAY);
claim("made-again", NOW - 15 * DAY);
record(NAMED_BY_POD, "made-again", WATCHED_SINCE, NOW - 16 * DAY);

test("Prometheus dates PVCs that were never mounted, mounted briefly, or made again under the same name", async () => {
  const { folder, write, cli } = workspace();
  const { url, stop } = await startPrometheus(folder, [...samples.values()].flat());
  onTestFinished(stop);

  const prometheus = { url, matchers: { prod: { cluster: "prod" } } };
  const files = [
    "--cluster-file",
    write("prod.json", dumpOf(scene)),
    "--config",
    write("config.json", { audit: { prometheus } }),
  ];
  const audit = (...more) => cli(["audit", ...files, "--as-of", new Date(NOW).toISOString(), ...more]);
  const { findings, unseen } = JSON.parse((await audit("-o", "json")).stdout);
  const summarise = ({ claim, verdict, unusedSince, unusedAtLeast }) => {
    const days = unusedSince && Math.round((NOW - Date.parse(unusedSince)) / DAY);
    return [
      claim.replace("shop/", ""),
      `${verdict}, ${days === null ? "not known" : `${days}d${unusedAtLeast ? "+" : ""}`}`,
    ];
  };

  expect(unseen.join()).not.toContain("Prometheus");
  expect(Object.fromEntries(findings.map(summarise))).toEqual({
    "never.mounted": "leak, 20d+",
    brief: "idle, 3d",
    "just-now": "idle, 0d",
    "long-ago": "leak, 17d",
    "used-elsewhere": "leak, 20d+",
    unwatched: "leak, not known",
    "blind-spell": "leak, not known",
    finished: "idle, 60d",
    "made-again": "leak, 15d+",
  });
  expect(findings.find(({ claim }) => claim === "shop/just-now").unusedSince).toBe(
    new Date(NOW - 12 * MINUTE).toISOString(),
  );
  expect((await audit("-o", "html")).stdout).toMatch(/unused for at least (19|20) days/);
});
