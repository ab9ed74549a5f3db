import { localPath, Scene } from "../../sandbox/scene.ts";
import { DAY } from "../../shared/util/time.ts";
import { AS_OF } from "./judge.ts";

/**
 * Builds a test cluster with sixty findings of many kinds. Some belong to one of three teams, and some have no owner.
 */
export function mixedEstate(scene = new Scene("prod", new Date(AS_OF.getTime() - 90 * DAY))) {
  const many = (count, make) => Array.from({ length: count }, (_, at) => make(at));
  for (const [namespace, team] of Object.entries({ shop: "payments", events: "data", search: "data", ci: "platform" }))
    scene.namespace(namespace, { labels: { "example.com/team": team } });
  const ofApp = (app) => ({ claim: { labels: { "app.kubernetes.io/instance": app } } });
  many(12, (at) => scene.bound(`events/data-kafka-${at}`, { gib: 500, ...ofApp("kafka") }));
  many(8, (at) => scene.released(`ci/cache-pr-${1400 + at}`, { gib: 8 }));
  many(6, (at) => scene.orphan(`search/data-elastic-${at}`, { gib: 200 }));
  many(3, (at) => scene.released(`media/archive-${at}`, { gib: 3500, ...localPath(`/opt/${at}`) }));
  many(4, (at) => scene.bound(`shop/data-redis-${at + 1}`, { gib: 20 }));
  scene.statefulSet("shop/redis", 1);
  for (const name of "ledger invoices exports reports sessions uploads thumbnails".split(" "))
    scene.released(`shop/${name}`, { gib: 10 * name.length });
  for (const name of "wiki grafana jenkins-home registry-storage-for-the-old-internal-image-mirror sonar".split(" "))
    scene.bound(`tools/${name}`, { gib: 30 });
  for (const name of ["orders", "customers", "catalogue"]) scene.mounted(`shop/${name}`, { policy: "Recycle" });
  for (const name of ["backup", "audit-log", "legal-hold"])
    scene.bound(`shop/${name}`, { claim: { labels: { "pv-auditor/keep": "" } } });
  for (const name of ["nightly", "weekly", "reindex", "rollup"]) {
    scene.bound(`search/${name}`);
    scene.workload("CronJob", `search/${name}`, [name]);
  }
  for (const name of ["alpha", "beta", "gamma", "delta", "omega"]) scene.orphan(`old/${name}`, { gib: 50 });
  return scene;
}
