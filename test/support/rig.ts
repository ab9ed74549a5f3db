import { setTimeout as sleep } from "node:timers/promises";
import { kubeconfigFor } from "../../sandbox/environment.ts";
import { Scene } from "../../sandbox/scene.ts";
import { ClusterState } from "../../sandbox/stand-ins/cluster.ts";
import { KubernetesStandIn } from "../../sandbox/stand-ins/kubernetes.ts";
import { hasEnded, restoreOf, soonestDue } from "../../shared/actions/action.ts";
import { runRound } from "../../shared/actions/engine.ts";
import { begin } from "../../shared/actions/lifecycle.ts";
import { liveScopeOf } from "../../shared/actions/live-reads.ts";
import { planOfOverride, subjectOf } from "../../shared/actions/plan.ts";
import { endOfQuarantine } from "../../shared/actions/steps/quarantine.ts";
import { KubernetesApi } from "../../shared/kubernetes/client/api.ts";
import { openContext, parseKubeconfig } from "../../shared/kubernetes/client/kubeconfig.ts";
import { KINDS } from "../../shared/kubernetes/objects/kinds.ts";
import { diskOf } from "../../shared/providers/registry.ts";
import { ConflictError } from "../../shared/util/errors.ts";
import { HOUR } from "../../shared/util/time.ts";
import { CLOUDS } from "./clouds.ts";

/**
 * Starts a test rig that runs the action engine and the real API clients against two fake clusters and a fake cloud.
 * The rig's clock jumps forward instead of waiting.
 */
export async function startRig(cloudName = "AWS") {
  const [cloud, prod, staging] = await Promise.all([
    CLOUDS[cloudName](),
    new KubernetesStandIn().start(),
    new KubernetesStandIn().start(),
  ]);
  const { server, store, provider, site, location } = cloud;
  const kubeconfig = parseKubeconfig(kubeconfigFor({ prod, staging }), "test");
  const clusters = ["prod", "staging"].map((name) => ({
    name,
    api: new KubernetesApi(openContext(kubeconfig, name).access),
  }));
  // StatefulSets are the only workloads that the rig lists, which speeds up tests that run several hundred times.
  const kinds = KINDS.filter(({ list, kind }) => list !== "workloads" || kind === "StatefulSet");
  const connections = {
    clusters,
    kinds,
    providerOf: async () => provider,
    locations: [location],
    unauditedClustersIn: async () => ({ otherClusters: [], unread: [] }),
  };
  const saved = new Map();
  let skipped = 0;
  const now = () => Date.now() + skipped;
  const liveScope = liveScopeOf(connections, {}, now);

  const journal = {
    load: async (id) => saved.has(id) && JSON.parse(saved.get(id)),
    lock: async () => undefined,
    async save(action) {
      await rig.beforeSave?.(action);
      if (JSON.parse(saved.get(action.id) ?? '{"revision":0}').revision !== action.revision) throw new ConflictError();
      saved.set(action.id, JSON.stringify({ ...action, revision: ++action.revision }));
      await rig.afterSave?.(action);
    },
  };

  const rig = {
    cloud,
    store,
    prod,
    staging,
    liveScope,
    journal,
    ...(cloudName === "AWS" && { aws: server, ec2: store }),
    /** The names of the PVs that the fake provisioner has deleted. */
    destroyed: [],

    /** Resets the fake clusters and cloud, loads the objects that `arrange` builds, and returns `arrange`'s result. */
    reset(arrange) {
      Object.assign(rig, {
        beforeSave: undefined,
        afterSave: undefined,
        destroyed: [],
        scene: new Scene("prod", undefined, site),
      });
      store.clear();
      server.keyStates?.clear();
      for (const each of [server, prod, staging]) Object.assign(each, { calls: [], intercept: undefined });
      for (const cluster of [prod, staging]) cluster.state = new ClusterState();
      prod.state.provisioner = ({ metadata, spec }) => {
        rig.destroyed.push(metadata.name);
        store.disks.delete(diskOf(spec)?.id);
      };
      staging.state.load(new Scene("staging", undefined, site).objects);
      rig.scene.mounted("web/uploads");
      const made = arrange(rig.scene);
      prod.state.load(rig.scene.objects.splice(0));
      store.load(rig.scene);
      return made;
    },

    async approvePlan(plan) {
      const action = begin(`${plan.kind}-${saved.size}`, plan, { by: "the test", at: now(), startsAt: now() });
      await journal.save(action);
      return action.id;
    },

    async approve(kind, quarantineMs = undefined) {
      const examined = [...(await liveScope.audit()).findings.values()].find(({ finding }) =>
        finding.actions.includes(kind),
      );
      return rig.approvePlan({ ...subjectOf("scope", examined, quarantineMs), kind });
    },

    async approveOverride(quarantineMs = undefined) {
      const examined = [...(await liveScope.audit()).findings.values()].find(({ finding }) => finding.canOverride);
      const subject = subjectOf("scope", examined, quarantineMs);
      return rig.approvePlan(planOfOverride(subject, examined.overrideReview, "not needed"));
    },

    /** Quarantines the storage, and returns the id of a new action that would end the quarantine by deleting it. */
    async approveEndOfQuarantine(approve = (quarantineMs) => rig.approve("delete", quarantineMs)) {
      const { plan, saved } = endOfQuarantine(await rig.finish(await approve(14 * 24 * HOUR)));
      const id = await rig.approvePlan(plan);
      await journal.save({ ...(await journal.load(id)), saved });
      return id;
    },

    /**
     * Runs an action until it ends, as a series of runner processes would. Set `realTime` when a second runner is
     * active, so that the clock does not jump ahead while that runner has requests in flight.
     */
    async finish(id, { realTime = false } = {}) {
      for (let round = 0; round < 500; round++) {
        const action = await journal.load(id);
        if (hasEnded(action)) return action;
        // The clock jumps further in each round, so that an action with a long wait ends in few rounds.
        if (realTime) await sleep(Math.max(0, action.dueAt - now()));
        else if (action.dueAt > now())
          skipped += Math.min(HOUR, (action.dueAt - now()) * (action.waiting?.failures ? 1 : 1 + round ** 3));
        await runRound([action], { journal, liveScopeOf: async () => liveScope, now, concurrency: 1 });
      }
      throw new Error(`${id} never ended`);
    },

    /** Deletes the storage of every finding. The actions run together in the same engine rounds, as a batch's do. */
    async deleteAll() {
      let actions = [];
      for (const examined of (await liveScope.audit()).findings.values())
        actions.push(await journal.load(await rig.approvePlan({ ...subjectOf("scope", examined), kind: "delete" })));
      while (!actions.every(hasEnded)) {
        skipped += Math.max(0, soonestDue(actions.filter((action) => !hasEnded(action))) - now());
        actions = await runRound(actions, { journal, liveScopeOf: async () => liveScope, now, concurrency: 4 });
      }
      return actions;
    },

    skip(ms) {
      skipped += ms;
    },
    /** Returns the fake cloud's disks and snapshots, as an audit would read them. */
    async listed() {
      server.intercept = undefined;
      return provider.list(location);
    },
    act: async (kind) => rig.finish(await rig.approve(kind)),
    restore: async (action, as = undefined) => rig.finish(await rig.approvePlan(restoreOf(action, as))),
    writes: () => [...server.calls, ...prod.calls, ...staging.calls].filter(({ changes }) => changes),
    stop: () => Promise.all([server, prod, staging].map((each) => each.stop())),
  };
  return rig;
}
