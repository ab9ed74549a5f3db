import { EC2Client, paginateDescribeSnapshots, paginateDescribeVolumes } from "@aws-sdk/client-ec2";
import type { Cloud, CloudList, Disk, Snapshot } from "../../model/inventory.ts";
import { toDisk, toSnapshot } from "./ebs.ts";
import { type AwsSession, clientConfig, lacksCredentials, whyAwsFailed } from "./session.ts";

const PERMISSIONS: Record<CloudList, string> = {
  disks: "ec2:DescribeVolumes",
  snapshots: "ec2:DescribeSnapshots",
  clusters: "eks:ListClusters and eks:DescribeCluster",
};

export function failedRead(list: CloudList, region: string, error: unknown): Cloud["unread"][number] {
  const why = whyAwsFailed(error, PERMISSIONS[list]);
  // Without valid credentials, every AWS list call fails in the same way. The message omits the list's name so that the
  // identical failures are shown only once.
  const what = lacksCredentials(error)
    ? "AWS could not be read"
    : `listing ${list === "clusters" ? "EKS clusters" : list} failed`;
  return { list, location: region, why: "failed", reason: `${region}: ${what} (${why})` };
}

/**
 * Reads an AWS region's EBS disks and snapshots. It never throws: if listing either kind fails part-way, the partial
 * results are discarded and the failure is returned in `unread`.
 */
export async function readRegion(region: string, session: AwsSession, onObject?: () => void): Promise<Cloud> {
  const client = new EC2Client(clientConfig(region, session));
  const call = { abortSignal: session.signal };
  const unread: Cloud["unread"] = [];

  async function collect<Page, Item>(
    list: CloudList,
    pages: AsyncIterable<Page>,
    itemsOf: (page: Page) => Item[],
  ): Promise<Item[]> {
    const items: Item[] = [];
    try {
      for await (const page of pages)
        for (const item of itemsOf(page)) {
          items.push(item);
          onObject?.();
        }
      return items;
    } catch (error) {
      unread.push(failedRead(list, region, error));
      return [];
    }
  }

  const [disks, snapshots] = await Promise.all([
    collect(
      "disks",
      paginateDescribeVolumes({ client, pageSize: 500 }, { IncludeManagedResources: true }, call),
      (page): Disk[] => {
        if (!page.Volumes) throw new Error("the answer is not a list of disks");
        return page.Volumes.map((volume) => toDisk(volume, region));
      },
    ),
    collect(
      "snapshots",
      paginateDescribeSnapshots({ client, pageSize: 1000 }, { OwnerIds: ["self"] }, call),
      (page): Snapshot[] => (page.Snapshots ?? []).map((snapshot) => toSnapshot(snapshot, region)),
    ),
  ]);
  client.destroy();
  return { locations: [region], disks: uniqueById(disks), snapshots: uniqueById(snapshots), otherClusters: [], unread };
}

/** Drops repeats. EC2's list can change between pages, so one item may come twice. */
const uniqueById = <Item extends { id: string }>(items: Item[]): Item[] => [
  ...new Map(items.map((item) => [item.id, item])).values(),
];
