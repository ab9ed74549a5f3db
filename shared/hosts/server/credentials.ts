import { hostname } from "node:os";
import { readSettingsOf } from "../../config/options.ts";
import { localSecrets } from "../../config/secrets.ts";
import { connect } from "../../inventory/connect.ts";
import { localCredentials } from "../../inventory/credentials.ts";
import type { ScopeAccess, Services } from "../../jobs/deployment.ts";
import type { Provider } from "../../providers/provider.ts";
import { cloudOf } from "../../providers/registry.ts";
import { restrictToAccount, restrictToSameAccount } from "./account.ts";

/** Connects to clusters and clouds with the credentials of the machine or pod that `pv-auditor serve` runs on. */
export const serverAccess = (
  { config, store }: Pick<Services, "config" | "store">,
  timeoutMs?: number,
): ScopeAccess => ({
  async connectTo(scope, role, given) {
    const timeouts = { timeoutMs, ...given };
    const local = localCredentials(scope, role, timeouts);
    async function providerFor(location: string): Promise<Provider> {
      const provider = await local.providerFor(location);
      // Only AWS credentials must be checked for the right account, because Google and Azure requests name their
      // project or subscription.
      if (!cloudOf(location).locationsAreRegions) return provider;
      return scope.account
        ? restrictToAccount(provider, scope.account.id)
        : restrictToSameAccount(provider, scope.id, store);
    }
    const connections = await connect(
      scope,
      { ...local, providerFor },
      { ...readSettingsOf(config.audit, localSecrets), ...timeouts },
    );
    // Keep listing disks in every region, project or subscription that an earlier audit found, even after its last node
    // and PV are gone, because that is when disks get left behind.
    const earlier = (await store.scopes.get(scope.id))?.areas ?? [];
    const remembered = earlier.filter((location) => connections.findsLocationsIn.includes(cloudOf(location)));
    return { ...connections, locations: [...scope.locations, ...remembered] };
  },
  identity: async () => hostname(),
});
