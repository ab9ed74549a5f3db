import { load } from "js-yaml";
import { shortName } from "../../model/names.ts";
import { InputError, messageOf } from "../../util/errors.ts";
import { disambiguateNames } from "../clusters.ts";
import type { Provider } from "../provider.ts";
import { failedRead, type RestSession, readLocation, whyFailed } from "../rest.ts";
import { Manager } from "./api.ts";
import { AzureDisks } from "./disks.ts";
import { livePrices } from "./pricing.ts";
import { type AzureResource, type Lock, toDisk, toSnapshot } from "./resources.ts";
import { groupIn, normalised } from "./volumes.ts";

interface AksCluster {
  id: string;
  name: string;
  properties: {
    fqdn?: string;
    privateFQDN?: string;
    provisioningState?: string;
    powerState?: { code?: string };
    aadProfile?: object;
  };
}

/** The id of the Entra ID application that is the token audience for every AKS API server. */
const AKS_SERVER = "6dae42f8-4368-4678-94ff-3960e28e3630";
const CLUSTERS = "Microsoft.ContainerService/managedClusters";

/** The Azure permissions that pv-auditor needs. The role definitions in infra/azure/ are generated from them. */
export const TO_READ = [
  "Microsoft.Compute/disks/read",
  "Microsoft.Compute/snapshots/read",
  "Microsoft.Authorization/locks/read",
  "Microsoft.Authorization/permissions/read",
  `${CLUSTERS}/read`,
];
/**
 * The Azure permission to fetch an AKS cluster's kubeconfig. On a cluster without Entra ID, that kubeconfig holds
 * administrator credentials, so the permission is granted per cluster and not on the whole subscription.
 */
export const TO_CONNECT = [`${CLUSTERS}/listClusterUserCredential/action`];
export const TO_ACT = [
  "disks/write",
  "disks/delete",
  "disks/beginGetAccess/action",
  "snapshots/write",
  "snapshots/delete",
  "snapshots/beginGetAccess/action",
  "diskEncryptionSets/read",
  "locations/operations/read",
  "locations/diskOperations/read",
]
  .map((action) => `Microsoft.Compute/${action}`)
  .concat("Microsoft.Resources/tags/write", "Microsoft.Resources/subscriptions/resourceGroups/read");

/**
 * Fetches an AKS cluster's CA certificate. Azure provides the certificate only inside the cluster's kubeconfig, and
 * nothing else in that kubeconfig is used.
 */
async function authorityOf({ id, properties }: AksCluster, api: Manager): Promise<string | undefined> {
  if (properties.powerState?.code === "Stopped")
    throw new Error("the AKS cluster is stopped, so its PVs cannot be read; start it for an audit");
  // Do not fetch the kubeconfig of an AKS cluster without Entra ID, because it would hold an administrator's key.
  if (!properties.aadProfile)
    throw new Error(
      "the AKS cluster does not use Entra ID; list it under clusters in pv-auditor's config, with a kubeconfig",
    );
  const { kubeconfigs } = await api
    .call<{ kubeconfigs?: { value: string }[] }>("POST", `${id}/listClusterUserCredential`)
    .catch((cause) => {
      throw new Error(
        whyFailed(cause, `${TO_CONNECT} on this cluster, with the role in infra/azure/cluster-user.json`),
        { cause },
      );
    });
  const kubeconfig = load(Buffer.from(kubeconfigs?.[0]?.value ?? "e30=", "base64").toString()) as {
    clusters?: { cluster?: Record<string, string> }[];
  };
  return kubeconfig.clusters?.[0]?.cluster?.["certificate-authority-data"];
}

async function listClusters(
  subscription: string,
  api: Manager,
  session: RestSession,
): ReturnType<Provider["clusters"]> {
  const found = (await api.list<AksCluster>(`${subscription}/providers/${CLUSTERS}`)).map((cluster) => {
    const { fqdn, privateFQDN, provisioningState = "", powerState } = cluster.properties;
    const addresses = [fqdn, privateFQDN].flatMap((host) => (host ? `https://${host}` : []));
    const [endpoint] = addresses;
    return {
      name: cluster.name,
      place: shortName(groupIn(normalised(cluster.id))),
      endpoint,
      addresses,
      neverStarted: !endpoint && powerState?.code !== "Stopped" && ["Creating", "Failed"].includes(provisioningState),
      authority: () => authorityOf(cluster, api),
      token: () => session.token(AKS_SERVER),
    };
  });
  return { found: disambiguateNames(found), unread: [] };
}

/** Creates the client for Azure. `snapshotGroup` is the resource group in which safety snapshots are created. */
export function azureProvider(session: RestSession, snapshotGroup: string): Provider {
  const api = new Manager(session);
  return {
    list(subscription, onObject) {
      const all = (type: string): Promise<AzureResource[]> =>
        api.list(`${subscription}/providers/Microsoft.Compute/${type}`, onObject);
      // An Azure lock can protect a disk or a snapshot from deletion. Without the list of locks, the audit cannot tell
      // which are protected. So if listing the locks fails, the disks and snapshots are treated as unread too.
      const locks = api.locks(subscription);
      const listOf = <Item>(type: string, reduce: (raw: AzureResource, locks: Lock[]) => Item) => ({
        permission: `Microsoft.Compute/${type}/read and Microsoft.Authorization/locks/read`,
        read: (): Promise<Item[]> =>
          Promise.all([all(type), locks]).then(([raws, found]) => raws.map((raw) => reduce(raw, found))),
      });
      return readLocation(subscription, { disks: listOf("disks", toDisk), snapshots: listOf("snapshots", toSnapshot) });
    },
    clusters: (subscription) =>
      // Check that the caller may read every cluster in the subscription. Azure's list silently omits the clusters that
      // the caller may not read, and an omitted cluster's disks would look orphaned.
      Promise.all([
        listClusters(subscription, api, session),
        api.requirePermissions(subscription, [`${CLUSTERS}/read`]),
      ]).then(
        ([clusters]) => clusters,
        (error) => ({
          found: [],
          unread: [failedRead("clusters", subscription, error.cause ?? error, `${CLUSTERS}/read`)],
        }),
      ),
    prices: livePrices,
    disks: async (subscription) => new AzureDisks(subscription, snapshotGroup, api),
    async identity(subscription) {
      await session.token().catch((cause) => Promise.reject(new InputError(messageOf(cause), { cause })));
      return { name: session.name, account: shortName(subscription) };
    },
    async probe(subscription, withWrites) {
      await api.requirePermissions(subscription, [...TO_READ, ...(withWrites ? TO_ACT : [])]);
      if (!withWrites) return "may list disks, snapshots, locks and clusters";
      await new AzureDisks(subscription, snapshotGroup, api).requireSnapshotGroup();
      return `may list disks, snapshots, locks and clusters, and delete, restore and tag, with snapshots in ${snapshotGroup}`;
    },
  };
}
