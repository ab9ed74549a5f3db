import type { Provider } from "../provider.ts";
import type { AwsSession } from "./session.ts";

/** Each SDK client is loaded only when it is first needed, so that a command which reads no cloud starts quickly. */
export const awsProvider = (session: AwsSession): Provider => ({
  list: async (region, onObject) => (await import("./read.ts")).readRegion(region, session, onObject),
  async clusters(region) {
    const [{ listEksClusters }, { failedRead }] = await Promise.all([import("./eks.ts"), import("./read.ts")]);
    return listEksClusters(region, session).then(
      (found) => ({ found, unread: [] }),
      (error) => ({ found: [], unread: [failedRead("clusters", region, error)] }),
    );
  },
  prices: async (regions, cache) => (await import("./pricing.ts")).livePrices(regions, session, cache),
  diskMetrics: {
    lastUse: async (region, ids, now) => (await import("./cloudwatch.ts")).readLastUse(region, ids, now, session),
    probe: async (region) => (await import("./cloudwatch.ts")).probeCloudWatch(region, session),
  },
  disks: async (region) => new (await import("./disks.ts")).EbsDisks(region, session),
  async identity(region) {
    const { arn, account } = await (await import("./sts.ts")).callerIdentity(region, session);
    return { name: arn, account };
  },
  probe: async (region, withWrites) => (await import("./probe.ts")).probeEc2(region, session, withWrites),
});
