import { shortName } from "../../model/names.ts";
import { InputError, messageOf } from "../../util/errors.ts";
import { formatList } from "../../util/lists.ts";
import { disambiguateNames } from "../clusters.ts";
import type { Provider } from "../provider.ts";
import { failedRead, type RestSession, readLocation, request } from "../rest.ts";
import { Compute, endpointOf } from "./api.ts";
import { GoogleDisks } from "./disks.ts";
import { livePrices } from "./pricing.ts";
import { type GoogleDisk, type GoogleSnapshot, toDisk, toSnapshot } from "./resources.ts";

interface GkeCluster {
  name: string;
  location: string;
  status?: string;
  endpoint?: string;
  masterAuth?: { clusterCaCertificate?: string };
  privateClusterConfig?: { privateEndpoint?: string };
  controlPlaneEndpointsConfig?: { dnsEndpointConfig?: { endpoint?: string; allowExternalTraffic?: boolean } };
}

/**
 * The Google IAM permissions that an audit needs. The roles in infra/google/ are generated from this list and TO_ACT.
 * Calling a GKE cluster's API server requires container.clusters.get or container.clusters.connect.
 */
export const TO_READ = [
  "compute.disks.list",
  "compute.snapshots.list",
  ...["list", "get", "connect"].map((verb) => `container.clusters.${verb}`),
];
export const TO_ACT = [
  ...["get", "create", "delete", "setLabels", "createSnapshot"].map((verb) => `compute.disks.${verb}`),
  ...["get", "create", "delete", "setLabels", "useReadOnly"].map((verb) => `compute.snapshots.${verb}`),
  ...["zone", "region", "global"].map((scope) => `compute.${scope}Operations.get`),
];

async function listClusters(project: string, session: RestSession): ReturnType<Provider["clusters"]> {
  const url = `${endpointOf("container")}v1/${project}/locations/-/clusters`;
  const { body } = await request<{ clusters?: GkeCluster[]; missingZones?: string[] }>(session, "GET", url);
  const found = (body.clusters ?? []).map(({ name, location, status = "", endpoint, masterAuth, ...more }) => {
    const dns = more.controlPlaneEndpointsConfig?.dnsEndpointConfig;
    // GKE's DNS endpoint is preferred, because it is reachable even for a private cluster and has a publicly signed
    // certificate.
    const byDns = dns?.allowExternalTraffic ? dns.endpoint : undefined;
    const addresses = [byDns, endpoint, dns?.endpoint, more.privateClusterConfig?.privateEndpoint].flatMap((host) =>
      host ? `https://${host}` : [],
    );
    return {
      name,
      place: location,
      endpoint: addresses[0],
      addresses,
      fullName: `gke_${shortName(project)}_${location}_${name}`,
      neverStarted: addresses.length === 0 && ["PROVISIONING", "ERROR"].includes(status),
      authority: async () => (byDns ? undefined : masterAuth?.clusterCaCertificate),
      token: () => session.token(),
    };
  });
  const missing = body.missingZones?.length && new Error(`${formatList(body.missingZones)} could not be reached`);
  return { found: disambiguateNames(found), unread: missing ? [failedRead("clusters", project, missing, "")] : [] };
}

export function googleProvider(session: RestSession): Provider {
  const api = new Compute(session);
  return {
    list: (project, onObject) =>
      readLocation(project, {
        disks: {
          permission: "compute.disks.list",
          read: async () =>
            (await api.list<GoogleDisk>(`${project}/aggregated/disks`, undefined, onObject)).map(toDisk),
        },
        snapshots: {
          permission: "compute.snapshots.list",
          read: async () =>
            (await api.list<GoogleSnapshot>(`${project}/global/snapshots`, undefined, onObject)).map(toSnapshot),
        },
      }),
    clusters: (project) =>
      listClusters(project, session).catch((error) => ({
        found: [],
        unread: [failedRead("clusters", project, error, "container.clusters.list")],
      })),
    prices: (regions, cache) => livePrices(regions, session, cache),
    disks: async (project) => new GoogleDisks(project, api),
    async identity(project) {
      await session.token().catch((cause) => Promise.reject(new InputError(messageOf(cause), { cause })));
      return { name: session.name, account: shortName(project) };
    },
    async probe(project, withWrites) {
      await api.requirePermissions(project, [...TO_READ, ...(withWrites ? TO_ACT : [])]);
      // Google reports a permission as granted even if the API that it belongs to is disabled. So this check also makes
      // real calls to list the disks and snapshots.
      const { unread } = await this.list(project);
      if (unread[0]) throw new Error(unread[0].reason);
      return `may list disks, snapshots and clusters${withWrites ? ", and snapshot, delete, restore and label" : ""}`;
    },
  };
}
