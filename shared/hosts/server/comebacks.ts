import type { Deployment } from "../../jobs/deployment.ts";
import type { KubernetesApi } from "../../kubernetes/client/api.ts";
import { toPod } from "../../kubernetes/objects/workloads.ts";
import type { Named } from "../../model/inventory.ts";
import { path } from "../../model/names.ts";
import { SECOND } from "../../util/time.ts";

/**
 * How often to list pods, to find any that need a PVC that pv-auditor deleted and can still restore. Pods are polled
 * because pv-auditor's RBAC role is not allowed to watch them.
 */
export const COMEBACK_POLL_MS = 15 * SECOND;

/** Requests an early audit when a pod mounts a PVC that pv-auditor deleted, or a new PVC is created with its name. */
export class Comebacks {
  readonly #deployment: Deployment;
  /** The Pending pods that have already triggered an early audit. They are remembered so that no pod triggers two. */
  #noticed = new Set<string>();

  constructor(deployment: Deployment) {
    this.#deployment = deployment;
  }

  async onClaim(scope: string, cluster: string, claim: Named): Promise<void> {
    if (this.#wasDeleted(scope, cluster, claim)) await this.#deployment.store.scopes.markUrgent(scope);
  }

  /**
   * Looks for pods that mount a PVC that pv-auditor deleted. A pod whose PVC does not exist stays Pending, so only
   * Pending pods are listed.
   */
  async lookAtPods(clusters: readonly { scope: string; cluster: string; api: KubernetesApi }[]): Promise<void> {
    const { deletedClaims, store } = this.#deployment;
    const noticed = new Set<string>();
    for (const { scope, cluster, api } of clusters.filter(({ scope }) => deletedClaims?.get(scope)?.size)) {
      // A failure to list pods is ignored, because the regular audits already report an unreachable cluster.
      const pods = await api.list("/api/v1/pods", toPod, { fieldSelector: "status.phase=Pending" }).catch(() => []);
      for (const { namespace, name, claims, createdAt } of pods) {
        if (!claims.some((claim) => this.#wasDeleted(scope, cluster, { namespace, name: claim }))) continue;
        const key = `${scope} ${cluster} ${namespace}/${name} ${createdAt}`;
        if (!this.#noticed.has(key)) await store.scopes.markUrgent(scope);
        noticed.add(key);
      }
    }
    this.#noticed = noticed;
  }

  #wasDeleted(scope: string, cluster: string, claim: Named): boolean {
    return this.#deployment.deletedClaims?.get(scope)?.has(`${cluster} ${path(claim)}`) ?? false;
  }
}
