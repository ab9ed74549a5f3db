import { readManifests, type Written } from "../shared/lint/manifests.ts";
import type { Tool } from "../shared/model/deployers.ts";
import type { Named } from "../shared/model/inventory.ts";
import { badFile } from "../shared/util/documents.ts";
import { InputError } from "../shared/util/errors.ts";
import type { Target } from "../shared/what-if/forecast.ts";
import type { FileFlags } from "./files.ts";

// Turns the flags of `pv-auditor what-if` into the event to forecast: either a removal, such as deleting a namespace,
// or a change to manifests.

export interface TargetFlags {
  namespace?: string;
  release?: Named;
  object?: Named & { kind: string };
  scale?: Named & { replicas: number };
  /** True for --cluster, and false for --no-cluster. */
  cluster?: boolean;
  from?: string;
  to?: string;
  via?: Tool;
}

type Flags = TargetFlags & FileFlags & { context?: string[] };

export async function targetOf(flags: Flags): Promise<Target> {
  const { from, to, via, namespace, clusterFile = [], volumesFile = [], snapshotsFile = [] } = flags;
  const dumps = [...clusterFile, ...volumesFile, ...snapshotsFile];
  if ([from, to].filter((file) => file === "-").length + dumps.filter((file) => /(^|=)-$/.test(file)).length > 1)
    throw new InputError("standard input can be read only once. Save the other inputs to files.");
  if (to !== undefined) {
    if (from === undefined)
      throw new InputError("--to needs --from. Use --from to give the manifests as they were before the change.");
    if (flags.release || flags.object || flags.scale || flags.cluster)
      throw new InputError(
        "--to forecasts a change to manifests, so it cannot go with --release, --object, --scale or --cluster.",
      );
    if (flags.cluster === false && (flags.context || dumps.length > 0))
      throw new InputError(
        "--no-cluster cannot be used with --context, --cluster-file, --volumes-file or --snapshots-file.",
      );
    return { type: "change", from: await readRendered(from), to: await readRendered(to), namespace, via };
  }
  if (via || flags.cluster === false)
    throw new InputError("--via and --no-cluster are for a change to manifests, so they need both --from and --to.");
  if (from !== undefined && !flags.release)
    throw new InputError(
      "--from needs --to or --release. Add --to to forecast a change to the manifests, or add --release to forecast " +
        "uninstalling the Helm release that the manifests belong to.",
    );
  const target = removalOf(flags);
  if (from === undefined || target.type !== "release") return target;
  const manifest = (await readRendered(from)).map((object) => ({ ...object, annotations: object.documentAnnotations }));
  return { ...target, manifest };
}

/**
 * Reads the manifests that `what-if` compares. Throws if the input is empty, or is Helm or Kustomize source that has
 * not been rendered. Objects would be absent from such input, and `what-if` would wrongly forecast their deletion.
 */
async function readRendered(source: string): Promise<Written[]> {
  const { objects, skipped, kustomization } = await readManifests(source);
  if (skipped[0]) throw badFile(skipped[0].file, skipped[0].reason);
  const overlay = kustomization ?? objects.find(({ group }) => group === "kustomize.config.k8s.io")?.file;
  if (overlay)
    throw badFile(
      overlay,
      "it is a Kustomize file, which has not been rendered. Pass the output of: kubectl kustomize FOLDER",
    );
  if (objects.length === 0) throw badFile(source, "it holds no Kubernetes objects. Did the command that made it fail?");
  return objects;
}

function removalOf({ namespace, release, object, scale, cluster }: TargetFlags): Target {
  const given: (Target | undefined | false)[] = [
    release && { type: "release", ...release },
    object && { type: "object", ...object },
    scale && { type: "scale", ...scale },
    cluster && { type: "cluster" },
  ];
  const [target, another] = given.filter((it) => it !== undefined && it !== false);
  if (!target && namespace) return { type: "namespace", name: namespace };
  // When -n is given alone, it names the namespace whose deletion is forecast. With --release, --object or --scale, -n
  // says which namespace that release or object is in, as in kubectl.
  const isNamed = target && target.type !== "change" && "namespace" in target;
  if (!target || another || (namespace && (!isNamed || target.namespace)))
    throw new InputError(
      "say what to forecast. For a removal, give one of --namespace, --release, --object, --scale and --cluster. " +
        "For a change to manifests, give both --from and --to.",
    );
  if (!isNamed) return target;
  if (target.type !== "object" && !target.namespace && !namespace)
    throw new InputError(`give the namespace too, as NAMESPACE/${target.name} or with -n.`);
  return { ...target, namespace: namespace ?? target.namespace };
}
