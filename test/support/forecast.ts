import { Scene } from "../../sandbox/scene.ts";
import { Dump } from "../../shared/inventory/dumps/dump.ts";
import { KINDS } from "../../shared/kubernetes/objects/kinds.ts";
import { whatIf } from "../../shared/what-if/what-if.ts";
import { AS_OF, dumpOf, inventoryOf, LONG_AGO } from "./judge.ts";

export const OF_RELEASE = {
  annotations: { "meta.helm.sh/release-name": "app", "meta.helm.sh/release-namespace": "shop" },
};
export const RELEASE = { type: "release", namespace: "shop", name: "app" };

export const ownedBy = (...owners) => ({
  ownerReferences: owners.map(({ apiVersion, kind, metadata: { name, uid } }) => ({
    apiVersion,
    kind,
    name,
    uid,
    controller: true,
  })),
});

export function forecastOf(target, arrange, site = undefined) {
  const scene = new Scene("prod", LONG_AGO, site);
  arrange(scene);
  const dump = new Dump("prod", KINDS, true);
  dump.add("dump", dumpOf(scene));
  return whatIf({ clusters: [dump.finish()], cloud: site ? undefined : inventoryOf(scene).cloud }, target, {
    asOf: AS_OF,
  });
}
