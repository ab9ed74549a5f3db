import { afterAll, beforeAll, expect, test } from "vitest";
import { sharedInLargeNamespaces } from "../../shared/actions/namespace-users.ts";
import { startRig } from "../support/rig.ts";

let rig;
beforeAll(async () => {
  rig = await startRig();
});
afterAll(() => rig.stop());

test.each([
  ["waits for a node", undefined],
  ["is on a node, and holds the claim", "node-1"],
])(
  "in a batch, a pod that no list showed before its claim was deleted, and that %s, saves the data",
  async (_, nodeName) => {
    rig.reset((s) => {
      for (let at = 0; at < 14; at++) s.bound(`shop/data-db-${at}`);
      for (let at = 0; at < 14; at++) s.pod(`shop/web-${at}`, []);
    });
    let deletes = 0;
    let wanted;
    rig.prod.pageSize = 4;
    rig.prod.intercept = ({ method, collection, name, changes }, proceed) => {
      if (method === "DELETE" && collection === "/persistentvolumeclaims" && changes && ++deletes === 13) {
        wanted = rig.prod.state.claim(`shop/${name}`);
        const pod = rig.scene.pod("shop/late", [name], "Pending");
        rig.prod.state.apply({ ...pod, spec: { ...pod.spec, nodeName } });
      }
      return proceed();
    };
    const actions = await rig.deleteAll();

    const [stopped, ...others] = actions.filter(({ state }) => state !== "done");
    expect([stopped.plan.target.claimName.name, others]).toEqual([wanted.metadata.name, []]);
    expect(stopped.outcome).toContain("Pod shop/late");
    expect(rig.prod.state.volume(wanted.spec.volumeName).spec.persistentVolumeReclaimPolicy).toBe("Retain");
    expect(rig.store.disks.has(stopped.plan.target.disk.id)).toBe(true);
    expect(rig.destroyed).toEqual([]);
  },
);

/** The pages that are read for five checks of each claim, where a list has `pages` of them. */
async function pagesRead(claims, pages, { msApart = 0, namespaceOf = (_at) => "shop" } = {}) {
  let [read, now] = [0, 0];
  const list = async () => {
    read += pages;
    return { furtherPages: pages - 1 };
  };
  const [users, cluster] = [sharedInLargeNamespaces(list, () => now), {}];
  for (let at = 0; at < 5 * claims; at++, now += msApart)
    await users(cluster, { namespace: namespaceOf(at), name: `claim-${at % claims}` });
  return read;
}

test("beyond the first few claims, a check costs a page, however large the namespace", async () => {
  for (const size of [100, 400, 1600]) expect(await pagesRead(size, size / 10)).toBeLessThanOrEqual(6.1 * size);
});

test.each([
  ["a few claims", 10, 40, {}],
  ["a list of one page", 100, 1, {}],
  ["checks that are far apart", 100, 40, { msApart: 11_000 }],
  ["claims in other namespaces", 100, 40, { namespaceOf: (at) => `team-${at}` }],
])("for %s, every check has its own list", async (_, claims, pages, options) => {
  expect(await pagesRead(claims, pages, options)).toBe(5 * claims * pages);
});

test("a list that failed is not shared", async () => {
  let fails = false;
  const list = async () => (fails ? Promise.reject(new Error("down")) : { furtherPages: 1 });
  const [users, cluster] = [sharedInLargeNamespaces(list, Date.now), {}];
  const check = (at) => users(cluster, { namespace: "shop", name: `claim-${at}` });
  for (let at = 0; at < 11; at++) await check(at);

  fails = true;
  await expect(check(11)).rejects.toThrow("down");
  fails = false;
  await expect(check(12)).resolves.toEqual({ furtherPages: 1 });
});
