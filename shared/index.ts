// The entry point of the pv-auditor library. It exports the audit as a pure function, for callers that collect the
// Kubernetes objects and cloud disks themselves.
import type * as Model from "./model/inventory.ts";
import type { AuditOptions } from "./model/options.ts";
import type { Report } from "./model/report.ts";
import { audit as auditInAnyCloud } from "./providers/registry.ts";

export type { Gap } from "./model/gaps.ts";
export type * from "./model/inventory.ts";
export type { AuditOptions } from "./model/options.ts";
export type { Prices, Rates } from "./model/prices.ts";
export type {
  Finding,
  Offer,
  Outlook,
  ProviderName,
  Report,
  RuleName,
  Signal,
  Total,
  Verdict,
} from "./model/report.ts";
export { RULES, VERDICTS } from "./model/report.ts";
export type { Withheld } from "./model/withheld.ts";

/**
 * The disks, snapshots and managed clusters that were read from the cloud providers. Despite their names, the fields
 * `region` and `regions` hold Google projects and Azure subscriptions as well as AWS regions.
 */
export interface Cloud extends Omit<Model.Cloud, "locations" | "otherClusters" | "unread"> {
  regions: string[];
  otherClusters: { name: string; region: string }[];
  unread: (Model.Unread<Model.CloudList> & { region?: string })[];
}

export interface Node extends Omit<Model.Node, "location"> {
  /** The node's Google project or Azure subscription. */
  area?: string;
}

export interface Cluster extends Omit<Model.Cluster, "nodes"> {
  nodes: Node[];
}

export interface Inventory extends Omit<Model.Inventory, "clusters" | "cloud"> {
  clusters: Cluster[];
  cloud?: Cloud;
}

const toModel = ({ clusters, cloud, memory, monitoring }: Inventory): Model.Inventory => ({
  memory,
  monitoring,
  clusters: clusters.map((cluster) => ({
    ...cluster,
    nodes: cluster.nodes.map((node) => ({ ...node, location: node.area })),
  })),
  cloud: cloud && {
    ...cloud,
    locations: cloud.regions,
    otherClusters: cloud.otherClusters.map(({ name, region }) => ({ name, location: region })),
    unread: cloud.unread.map((unread) => ({ ...unread, location: unread.region })),
  },
});

/** Audits the given Kubernetes objects and cloud disks, and returns a report. It reads no clock, file or network. */
export const audit = (inventory: Inventory, options: AuditOptions): Report =>
  auditInAnyCloud(toModel(inventory), options);
