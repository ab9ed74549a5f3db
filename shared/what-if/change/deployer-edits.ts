import { releaseInSpec, toDeployer } from "../../kubernetes/objects/deployers.ts";
import type { Member } from "../../model/inventory.ts";
import { valueAt } from "../../util/fields.ts";
import { effectsOfUninstall } from "../cascade.ts";
import type { Deployers } from "../deployers.ts";
import { nameOf, type Selection } from "../selection.ts";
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
  const source = referredBy(release, side).find(({ kind }) => kind === "OCIRepository" || kind === "HelmChart");
  const address = source && (fieldOf(source, "url") ?? fieldOf(source, "chart"));
  const chart = address ?? fieldOf(release, "chart.spec.chart") ?? fieldOf(release, "chartRef.name");
  return String(chart).replace(/\/+$/, "").split("/").at(-1);
}

/** The manifests from which a HelmRelease takes its chart and its values. */
function referredBy(release: SideObject, side: Side): SideObject[] {
  const find = (group: string, reference: unknown): SideObject[] => {
    const [kind, name, namespace] = ["kind", "name", "namespace"].map((field) => valueAt(reference, [field]));
    const found = side.find({
      group,
      kind: String(kind),
      name: String(name),
      namespace: String(namespace ?? release.namespace),
    });
    return found ? [found] : [];
  };
  return [
    ...find("source.toolkit.fluxcd.io", fieldOf(release, "chartRef")),
    ...[fieldOf(release, "valuesFrom") ?? []].flat().flatMap((reference) => find("", reference)),
  ];
}

/** The fields that decide what is rendered. `moves` are those that put every object under a new name or namespace. */
const FIELDS: Record<string, { renders: string[]; moves?: string[]; how: string }> = {
  HelmRelease: {
    renders: ["chart", "chartRef", "values", "valuesFrom", "postRenderers"],
    how: "its chart with helm template, at the old and at the new version and values",
  },
  Application: {
    renders: ["source", "sources", "sourceHydrator"],
    moves: [
      "destination.namespace",
      "source.helm.releaseName",
      "source.kustomize.namePrefix",
      "source.kustomize.nameSuffix",
    ],
    how: "its source before and after the change, with helm template or kubectl kustomize",
  },
  Kustomization: {
    renders: ["path", "sourceRef", "patches", "components", "postBuild"],
    moves: ["targetNamespace", "namePrefix", "nameSuffix"],
    how: "its path before and after the change, with flux build kustomization",
  },
};

/** Adds what the edit deletes to the selection, or a note on what to render. Returns whether the edit could matter. */
export function selectForEdit(owner: Member, old: SideObject, next: SideObject, context: EditContext): boolean {
  const { before, after, rendered, deployers, appliers, selection } = context;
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

  const { renders, moves, how } = FIELDS[next.kind] ?? {};
  const inputsOf = (object: SideObject, side: Side): unknown[] =>
    isRelease ? referredBy(object, side).map(({ body: { spec, data, stringData } }) => [spec, data, stringData]) : [];
  const moved = firstEdited(old, next, moves);
  const edited =
    moved ??
    firstEdited(old, next, renders) ??
    (differs(inputsOf(old, before), inputsOf(next, after)) && "chart or values");
  if (!edited) return Boolean(uninstall);
  const objects = isRelease
    ? objectsOfRelease(owner, deployers)
    : deployers.objectsOf(owner).map(({ member }) => member);
  if (objects.some((member) => rendered.has(member))) return true;
  const doubt = `the change alters the ${moved} of ${nameOf(next)}, which may give it a new name or namespace`;
  for (const member of moved ? objects.filter(({ namespace }) => namespace !== "") : [])
    selection.add(member, appliers.prune(member, undefined, doubt));
  selection.notes.add(
    `The change alters the ${edited} of ${nameOf(next)}, and what that does to its PVCs was not checked. ` +
      `Render ${how}, and give the two results to what-if.`,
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

function objectsOfRelease(owner: Member, deployers: Deployers): readonly Member[] {
  const release = owner.deployer?.release;
  return release ? deployers.helm.markedFor(release) : deployers.labelledBy(owner);
}
