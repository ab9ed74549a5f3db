import type { Cloud, CloudList } from "../../audit/inventory.ts";
import { messageOf } from "../../errors.ts";
import type { Provider } from "../../providers/provider.ts";
import type { Store } from "../../store/store.ts";

// An EBS disk's id does not say whose it is, so under another account's credentials every disk would look deleted.

/** A provider that reads and writes nothing unless `check` passes. For an audit, a failure is a gap like any other. */
function checked(provider: Provider, check: (area: string) => Promise<void>): Provider {
  let result: Promise<string | undefined> | undefined;
  const failure = (area: string): Promise<string | undefined> => {
    result ??= check(area).then(() => undefined, messageOf);
    return result;
  };
  const unread = async (region: string, ...lists: CloudList[]): Promise<Cloud["unread"] | undefined> => {
    const why = await failure(region);
    return why ? lists.map((list) => ({ list, region, why: "failed", reason: `${region}: ${why}` })) : undefined;
  };
  return {
    ...provider,
    async list(area, onObject) {
      const gaps = await unread(area, "disks", "snapshots");
      return gaps
        ? { regions: [area], disks: [], snapshots: [], otherClusters: [], unread: gaps }
        : provider.list(area, onObject);
    },
    async clusters(area) {
      const gaps = await unread(area, "clusters");
      return gaps ? { found: [], unread: gaps } : provider.clusters(area);
    },
    async disks(area) {
      const why = await failure(area);
      if (why) throw new Error(why);
      return provider.disks(area);
    },
  };
}

export const inAccount = (provider: Provider, wanted: string): Provider =>
  checked(provider, async (area) => {
    const { account } = await provider.identity(area);
    if (account !== wanted)
      throw new Error(`the config names account ${wanted}, but these credentials are for ${account}`);
  });

/** Holds a scope that names no account to the one in which its disks were found. */
export const inSameAccount = (provider: Provider, scope: string, { scopes }: Store): Provider =>
  checked(provider, async (area) => {
    const [earlier, state] = await Promise.all([scopes.account(scope), scopes.get(scope)]);
    const account = await provider.identity(area).then(
      (identity) => identity.account,
      (error) => (earlier ? Promise.reject(error) : undefined),
    );
    if (!account || account === earlier) return;
    const wasWrong = state?.toldGaps?.some(({ code }) => code === "foreign-disk-list");
    if (earlier && !wasWrong)
      throw new Error(
        `its disks were read in account ${earlier}, but these credentials are for ${account}; sign in there, or use another --data`,
      );
    await scopes.setAccount(scope, account);
  });
