import pMap from "p-map";
import { z } from "zod";
import type { Prometheus } from "../../config/options.ts";
import type { Claim, Sighting } from "../../model/inventory.ts";
import { path } from "../../model/names.ts";
import { sendRequest } from "../../util/http.ts";
import { inBatches } from "../../util/lists.ts";
import { excerpt, plural } from "../../util/text.ts";
import { HOUR, SECOND } from "../../util/time.ts";

// Dates a PVC's last use from the series of kube-state-metrics and the kubelet.

export interface UnusedClaim {
  claim: Claim;
  /** Whether a finished pod still names the PVC. kube-state-metrics reports such a pod as it does a running one. */
  hasFinishedPod: boolean;
}

/** Present while a pod names the PVC. */
const NAMED_BY_POD = "kube_pod_spec_volumes_persistentvolumeclaims_info";
/** Present while the PVC is mounted, though not for every driver, so its absence proves nothing. */
const MOUNTED = "kubelet_volume_stats_used_bytes";
/** Present while the PVC exists, which shows that Prometheus would have seen a pod of it. */
const EXISTS = "kube_persistentvolumeclaim_info";

/** A little over the 90 days after which idle storage is likely waste. */
const WINDOW = "100d";
const BATCH_SIZE = 200;
/** An audit does without Prometheus after this long, since it only adds evidence. */
const DEADLINE_MS = 15 * SECOND;
/** Prometheus has watched a PVC if it has data on it for this share of the hours. Restarts leave small holes. */
const LEAST_SHARE_WATCHED = 0.98;

const answer = z.object({
  data: z.object({
    result: z.array(z.object({ metric: z.record(z.string(), z.string()), value: z.tuple([z.number(), z.string()]) })),
  }),
  /** Thanos and Mimir warn when they answer from only some of their stores. */
  warnings: z.array(z.string()).default([]),
});

/** Runs an instant query, and returns its values by `namespace/name`, followed by the PV's name if the series has it. */
type Query = (expression: string) => Promise<Map<string, number>>;

async function openQuery({ url, token }: Prometheus, now: number, outer?: AbortSignal): Promise<Query> {
  const signal = AbortSignal.any([AbortSignal.timeout(DEADLINE_MS), ...(outer ? [outer] : [])]);
  const headers = {
    "content-type": "application/x-www-form-urlencoded",
    authorization: token && `Bearer ${await token()}`,
  };
  return async (query) => {
    const { status, body } = await sendRequest({
      method: "POST",
      url: `${url.replace(/\/+$/, "")}/api/v1/query`,
      headers,
      body: new URLSearchParams({ query, time: String(now / SECOND) }).toString(),
      signal,
    }).catch((error) => {
      throw new Error(
        signal.aborted
          ? "the Prometheus server did not answer in time"
          : `the Prometheus server could not be reached: ${error.code}`,
      );
    });
    if (status === 401 || status === 403)
      throw new Error(`the Prometheus server answered ${status}; check audit.prometheus.token`);
    if (status !== 200) throw new Error(`the Prometheus server answered ${status}`);
    const { data, warnings } = parseAnswer(body);
    // A partial answer could lack the newest sample, and so make a PVC look unused for longer than it is.
    if (warnings.length > 0)
      throw new Error(`the Prometheus server's answer may be incomplete: ${excerpt(warnings.join(" "))}`);
    return new Map(
      data.result.map(({ metric: { namespace, persistentvolumeclaim, volumename }, value }) => [
        [namespace, persistentvolumeclaim, volumename].filter(Boolean).join("/"),
        Number(value[1]),
      ]),
    );
  };
}

function parseAnswer(body: Buffer): z.output<typeof answer> {
  try {
    return answer.parse(JSON.parse(body.toString()));
  } catch {
    throw new Error("the server's answer is not that of a Prometheus API; check the address in audit.prometheus.url");
  }
}

const anyOf = (names: readonly string[]): string =>
  JSON.stringify([...new Set(names)].map((name) => name.replace(/[^\w-]/g, "\\$&")).join("|"));

const matchersOf = ({ matchers }: Prometheus, cluster: string): string[] =>
  Object.entries(matchers?.[cluster] ?? {}).map(([label, value]) => `${label}=${JSON.stringify(value)}`);

const BY_CLAIM = "namespace, persistentvolumeclaim";

/** 1 for each hour in which the series has any sample, so that a pod which ran for a minute counts. */
const hourly = (series: string, by = BY_CLAIM): string => `group by (${by}) (present_over_time(${series}[1h]))`;

/** The time of the series' last sample: exact within the last hour, and before that rounded up to the hour. */
const lastSample = (series: string): string =>
  `max by (${BY_CLAIM}) (timestamp(${series}) or max_over_time(timestamp(${series})[1h:1m])) or ` +
  `max_over_time(timestamp(${hourly(series)})[${WINDOW}:1h])`;

/** The last use of one cluster's unused PVCs, by their uids. Throws, with the reason, unless every query is answered. */
export async function readClaimUse(
  prometheus: Prometheus,
  cluster: string,
  unused: readonly UnusedClaim[],
  { now, signal }: { now: number; signal?: AbortSignal },
): Promise<Map<string, Sighting>> {
  const query = await openQuery(prometheus, now, signal);
  const ofCluster = matchersOf(prometheus, cluster);
  const sightings = new Map<string, Sighting>();
  // An allow-list can drop the series of pods, whose absence would then look like a PVC that nothing uses.
  const reportsPods = (await query(`count(${NAMED_BY_POD}{${ofCluster.join(",")}})`)).size > 0;

  async function readBatch(batch: readonly UnusedClaim[]): Promise<void> {
    const selector = `{${[
      ...ofCluster,
      `namespace=~${anyOf(batch.map(({ claim }) => claim.namespace))}`,
      `persistentvolumeclaim=~${anyOf(batch.map(({ claim }) => claim.name))}`,
    ].join(",")}}`;
    const watched = hourly(EXISTS + selector, `${BY_CLAIM}, volumename`);
    const [named, mounted, firstWatched, hoursWatched] = await Promise.all([
      query(lastSample(NAMED_BY_POD + selector)),
      query(lastSample(MOUNTED + selector)),
      query(`min_over_time(timestamp(${watched})[${WINDOW}:1h]) and ${watched}`),
      query(`count_over_time(${watched}[${WINDOW}:1h])`),
    ]);
    for (const { claim, hasFinishedPod } of batch) {
      const at = SECOND * Math.max(mounted.get(path(claim)) ?? 0, hasFinishedPod ? 0 : (named.get(path(claim)) ?? 0));
      // The PV's name shows that the series is of this very PVC, and not of a namesake in another cluster.
      const key = `${path(claim)}/${claim.volumeName}`;
      const since = SECOND * (firstWatched.get(key) ?? Number.NaN);
      const hasFewHoles = (hoursWatched.get(key) ?? 0) >= (LEAST_SHARE_WATCHED * (now - since)) / HOUR;
      const wasWatched = reportsPods && hasFewHoles && !hasFinishedPod;
      // Prometheus knows a PVC only by name. A sample that is older than this PVC belongs to an earlier PVC of that name.
      if (at > claim.createdAt) {
        const notBefore = at % HOUR === 0 ? at - HOUR : at;
        sightings.set(claim.uid, { source: "prometheus", at, notBefore, isGlimpse: !wasWatched || since > at + HOUR });
      } else if (wasWatched)
        sightings.set(claim.uid, { source: "prometheus", at: Math.max(since, claim.createdAt), sawNoUse: true });
    }
  }

  await pMap(inBatches(unused, BATCH_SIZE), readBatch, { concurrency: 2 });
  return sightings;
}

/** Says what Prometheus knows of a cluster, or throws with why it is of no use. */
export async function probePrometheus(prometheus: Prometheus, cluster: string): Promise<string> {
  const query = await openQuery(prometheus, Date.now());
  const [count] = (await query(`count(${EXISTS}{${matchersOf(prometheus, cluster).join(",")}})`)).values();
  if (!count)
    throw new Error(`Prometheus has no ${EXISTS}; install kube-state-metrics, and check audit.prometheus.matchers`);
  return `has series for ${plural(count, "PVC")}`;
}
