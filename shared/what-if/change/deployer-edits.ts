import { REMOVALS } from "../../audit/knowledge/deploy-tools.ts";
import { isDeployerKind, releaseInSpec, toDeployer } from "../../kubernetes/objects/deployers.ts";
import type { Member } from "../../model/inventory.ts";
import { valueAt } from "../../util/fields.ts";
import { effectsOfUninstall } from "../cascade.ts";
import type { Deployers } from "../deployers.ts";
import { nameOf, type Selection } from "../selection.ts";
import { judgeRemoval } from "../tool-rules.ts";
import { findDroppedApplications, isApplicationSet, mayDropApplications } from "./application-sets.ts";
import type { Appliers } from "./appliers.ts";
import { differs } from "./immutable.ts";
import { type Side, type SideObject, specOf } from "./side.ts";

// Works out what follows when a change edits an Argo CD Application, a Flux Kustomization or a HelmRelease.

export interface EditContext {
  before: Side;
  after: Side;
  /** The live objects that the old manifests name. */
  rendered: ReadonlySet<Member>;
  deployers: Deployers;
  appliers: Appliers;
  selection: Selection;
}

const fieldOf = (object: SideObject, field: string): unknown => valueAt(specOf(object), field.split("."));

const firstEdited = (old: SideObject, next: SideObject, fields: readonly string[] = []): string | undefined =>
  fields.find((field) => differs(fieldOf(old, field), fieldOf(next, field)));

/** Says why Flux uninstalls a HelmRelease's release before it installs the new one, as its `ReleaseTargetChanged` does. */
function whyUninstalled(old: SideObject, next: SideObject): { why: string; doubt?: string } | undefined {
  const altered = (what: string): string => `the change alters the ${what} of ${nameOf(next)}`;
  const [was, is] = [releaseInSpec(old.body), releaseInSpec(next.body)];
  const storageOf = (object: SideObject): unknown => fieldOf(object, "storageNamespace") || object.namespace;
  if (was.namespace !== is.namespace) return { why: altered("target namespace") };
  if (was.name !== is.name) return { why: altered("release name") };
  if (storageOf(old) !== storageOf(next)) return { why: altered("storage namespace") };

  if (fieldOf(next, "upgrade.chartNameChangeStrategy") === "InPlaceUpdate") return undefined;
  const charts = [old, next].map((object) => fieldOf(object, "chart.spec.chart"));
  if (charts.every((chart) => typeof chart === "string" && !chart.includes("/")))
    return charts[0] === charts[1] ? undefined : { why: altered("chart name") };
  return undefined;
}

/** Where a HelmRelease gets its chart, apart from the version. The chart's own name is not in the manifests. */
function chartSourceOf(release: SideObject, side: Side): unknown {
  const source = findReferred(release, side, "source.toolkit.fluxcd.io", fieldOf(release, "chartRef"));
  const address = source && (fieldOf(source, "url") ?? fieldOf(source, "chart"));
  const chart = address ?? fieldOf(release, "chart.spec.chart") ?? fieldOf(release, "chartRef.name");
  return String(chart).replace(/\/+$/, "").split("/").at(-1);
}

/** Finds the manifest that one of a HelmRelease's references names. */
function findReferred(release: SideObject, side: Side, group: string, reference: unknown): SideObject | undefined {
  const [kind, name, namespace] = ["kind", "name", "namespace"].map((field) => valueAt(reference, [field]));
  return side.find({
    group,
    kind: String(kind),
    name: String(name),
    namespace: String(namespace ?? release.namespace),
  });
}

/** The ConfigMaps and Secrets among the manifests from which a HelmRelease takes its values. */
const valuesOf = (release: SideObject, side: Side): SideObject[] =>
  [fieldOf(release, "valuesFrom") ?? []]
    .flat()
    .flatMap((reference) => findReferred(release, side, "", reference) ?? []);

const STORAGE = /^(PersistentVolumeClaim|StatefulSet)$/;

const SOURCE = {
  fields: ["url", "ref", "chart", "version", "include", "ignore"],
  how: "what Flux applies from it, before and after the change",
};

/** For each kind, the fields that decide what it applies, and how to render that. Any other kind is a Flux source. */
const RENDERING: Record<string, { fields: string[]; how: string }> = {
  HelmRelease: {
    fields: ["chart", "chartRef", "values", "valuesFrom", "postRenderers"],
    how: "its chart with helm template, at the old and at the new version and values",
  },
  Application: {
    fields: ["source", "sources", "sourceHydrator", "syncPolicy.syncOptions"],
    how: "its source before and after the change, with helm template or kubectl kustomize",
  },
  ApplicationSet: {
    fields: ["template.spec", "templatePatch"],
    how: "each of its Applications before and after the change",
  },
  Kustomization: {
    fields: ["path", "sourceRef", "patches", "components", "postBuild", "force"],
    how: "its path before and after the change, with flux build kustomization",
  },
};

/** Names a setting whose change may put every object of an Application or Kustomization under a new name or namespace. */
function findMove(old: SideObject, next: SideObject): string | undefined {
  if (next.kind === "Kustomization") return firstEdited(old, next, ["targetNamespace", "namePrefix", "nameSuffix"]);
  if (next.kind !== "Application") return undefined;
  const inSources = (object: SideObject, field: string): unknown[] =>
    [fieldOf(object, "sources") ?? fieldOf(object, "source")]
      .flat()
      .flatMap((source) => valueAt(source, field.split(".")) ?? []);
  return (
    firstEdited(old, next, ["destination.namespace"]) ??
    ["helm.releaseName", "kustomize.namePrefix", "kustomize.nameSuffix", "kustomize.namespace"].find((field) =>
      differs(inSources(old, field), inSources(next, field)),
    )
  );
}

/** Adds what the edit deletes to the selection, or a note on what to render. Returns whether the edit could matter. */
export function selectForEdit(owner: Member, old: SideObject, next: SideObject, context: EditContext): boolean {
  const { before, after, rendered, deployers, selection } = context;
  const isRelease = next.kind === "HelmRelease";
  const uninstall = isRelease && (whyUninstalled(old, next) ?? whyChartMayDiffer(old, next, context));
  if (uninstall) {
    const suspended =
      fieldOf(next, "suspend") === true ? `${uninstall.why}, which takes effect once it is resumed` : undefined;
    const cause = { why: uninstall.why, doubt: uninstall.doubt ?? suspended };
    const installed = { ...owner, deployer: owner.deployer ?? toDeployer(old.body, old) };
    for (const [member, effect] of effectsOfUninstall(installed, cause, selection, deployers))
      selection.add(member, effect);
    if (!cause.doubt) return true;
  }
  const moved = findMove(old, next);
  const deletes = [
    selectMoved(owner, moved, context),
    selectOverdue(owner, old, next, context),
    selectDropped(owner, old, next, context),
  ];

  const { fields, how } = RENDERING[next.kind] ?? SOURCE;
  const inputsOf = (object: SideObject, side: Side): unknown[] =>
    isRelease ? valuesOf(object, side).map(({ body: { data, stringData } }) => [data, stringData]) : [];
  const edited =
    moved ?? firstEdited(old, next, fields) ?? (differs(inputsOf(old, before), inputsOf(next, after)) && "values");
  if (!edited) return Boolean(uninstall) || deletes.includes(true);
  const objects = objectsOf(owner, deployers).filter((member) => member.namespace !== "" && !member.isUnread);
  const isRendered =
    objects.some((it) => rendered.has(it)) && objects.every((it) => rendered.has(it) || !STORAGE.test(it.kind));
  if (!isRendered)
    selection.notes.add(
      `The change alters the ${edited} of ${nameOf(next)}, and what that does to PVCs was not checked. ` +
        `Render ${how}, and give the two results to what-if.`,
    );
  return true;
}

/** Argo CD and Flux apply such a setting after rendering, so an object that is in both sets of manifests may move too. */
function selectMoved(
  owner: Member,
  setting: string | undefined,
  { deployers, appliers, selection }: EditContext,
): boolean {
  if (!setting) return false;
  const doubt = `the change alters the ${setting} of ${nameOf(owner)}, which may give it a new name or namespace`;
  for (const { member } of deployers.objectsOf(owner))
    if (member.namespace !== "") selection.add(member, appliers.prune(member, undefined, doubt));
  return true;
}

/** An Application that begins to prune also deletes the objects that left its source while it did not. */
function selectOverdue(
  owner: Member,
  old: SideObject,
  next: SideObject,
  { deployers, selection }: EditContext,
): boolean {
  const deployer = toDeployer(next.body, next);
  if (deployer?.kind !== "Application" || !deployer.prunes || toDeployer(old.body, old)?.prunes) return false;
  if (!owner.deployer?.objects || owner.deployer.isRemote)
    selection.gaps.add(
      `the change turns on pruning for ${nameOf(next)}, and it is not known which objects await a prune`,
    );
  else
    for (const member of owner.deployer.objects.flatMap((it) => (it.requiresPruning && deployers.live.find(it)) || []))
      selection.add(
        member,
        judgeRemoval(REMOVALS.argoPrune, member, {
          cause: ", which left its source earlier, once the change turns on pruning",
          deployer,
        }),
      );
  return true;
}

function selectDropped(
  owner: Member,
  old: SideObject,
  next: SideObject,
  { deployers, selection }: EditContext,
): boolean {
  if (!isApplicationSet(next) || !mayDropApplications(old, next)) return false;
  const applications = deployers.all.filter(
    ({ namespace, owners }) =>
      namespace === owner.namespace && owners.some(({ kind, name }) => kind === owner.kind && name === owner.name),
  );
  for (const [application, going] of findDroppedApplications(next, applications)) selection.add(application, going);
  if (applications.length === 0)
    selection.gaps.add(
      `the change may make ${nameOf(next)} delete Applications, and none of its Applications was read`,
    );
  return true;
}

function whyChartMayDiffer(
  old: SideObject,
  next: SideObject,
  { before, after }: EditContext,
): { why: string; doubt: string } | undefined {
  const isInPlace = fieldOf(next, "upgrade.chartNameChangeStrategy") === "InPlaceUpdate";
  if (isInPlace || chartSourceOf(old, before) === chartSourceOf(next, after)) return undefined;
  const why = `the change takes the chart of ${nameOf(next)} from another place, and the chart there may have another name`;
  return { why, doubt: why };
}

function objectsOf(owner: Member, deployers: Deployers): readonly Member[] {
  if (!isDeployerKind(owner)) return [];
  if (owner.kind !== "HelmRelease")
    return deployers
      .objectsOf(owner)
      .flatMap(({ member, doubt }) => (doubt && member.kind === "PersistentVolumeClaim" ? [] : member));
  const release = owner.deployer?.release;
  return release ? deployers.helm.markedFor(release) : deployers.labelledBy(owner);
}
