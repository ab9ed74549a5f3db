import { expect, test } from "vitest";
import {
  application,
  argoOptions,
  deploy,
  fatesIn,
  fluxMark,
  HELM_KEEP,
  helmRelease,
  inventoryEntries,
  marked,
  pvc,
  statefulSet,
  TOOLS,
  withoutOwn,
} from "../support/change.ts";
import { forecastOf, ownedBy } from "../support/forecast.ts";

const { argo, flux } = TOOLS;
const target = (kind, namespace, name) => ({ type: "object", kind, namespace, name });
const APPLICATION = target("application", "argocd", "app");
const KUSTOMIZATION = target("kustomization", "flux-system", "apps");
const RELEASE = target("helmrelease", "shop", "app");
const defaults = (...syncOptions) => ({ syncPolicy: { syncOptions } });

test.each([
  ["an Application", APPLICATION, argo(), {}, "destroyed"],
  ["an Application, with Prune=false", APPLICATION, argo(), argoOptions("Prune=false"), "destroyed"],
  ["an Application, with Delete=false", APPLICATION, argo(), argoOptions("Delete=false"), "left"],
  ["an Application, with Helm's keep", APPLICATION, argo(), HELM_KEEP, "left"],
  ["an Application, with Prune=confirm", APPLICATION, argo(), argoOptions("Prune=confirm"), "unknown"],
  ["an Application whose default is Delete=false", APPLICATION, argo(defaults("Delete=false")), {}, "left"],
  ["an Application with no finalizer", APPLICATION, argo({}, { finalizers: [] }), {}, undefined],
  ["an Application for another cluster", APPLICATION, argo({ destination: { name: "other" } }), {}, "unknown"],
  ["a Kustomization", KUSTOMIZATION, flux(), {}, "destroyed"],
  ["a Kustomization, with prune: disabled", KUSTOMIZATION, flux(), fluxMark("prune", "disabled"), "left"],
  ["a Kustomization that does not prune", KUSTOMIZATION, flux({ prune: false }), {}, undefined],
  [
    "a Kustomization whose policy overrides that",
    KUSTOMIZATION,
    flux({ prune: false, deletionPolicy: "Delete" }),
    {},
    "destroyed",
  ],
  ["a Kustomization that orphans", KUSTOMIZATION, flux({ deletionPolicy: "Orphan" }), {}, undefined],
  ["a suspended Kustomization", KUSTOMIZATION, flux({ suspend: true }), {}, undefined],
  ["a HelmRelease, with Flux's mark", RELEASE, TOOLS.helmRelease(), fluxMark("prune", "disabled"), "destroyed"],
  ["a HelmRelease, with a keep that may not be in its manifest", RELEASE, TOOLS.helmRelease(), HELM_KEEP, "unknown"],
  ["a suspended HelmRelease", RELEASE, TOOLS.helmRelease({ suspend: true }), {}, undefined],
])("deleting %s", (_, deleted, tool, annotations, fate) => {
  const forecast = forecastOf(deleted, (s) => [deploy(s, [pvc("a", annotations)], tool), s.bound("shop/unrelated")]);

  expect(fatesIn(forecast)).toEqual(fate ? { a: fate } : {});
  if (!fate) expect(forecast.notes).toEqual([expect.stringContaining("does not delete the objects that it deployed")]);
});

test("the advice for an Application's deletion is Delete=false, and the reason names the mark that does not help", () => {
  const [{ why, advice }] = forecastOf(APPLICATION, (s) =>
    deploy(s, [pvc("a", argoOptions("Prune=false"))], argo()),
  ).outcomes;

  expect(why).toContain("Prune=false does not protect against the deletion of its Argo CD Application");
  expect(advice).toContain("Delete=false");
});

test("a StatefulSet's PVC stays, although it has copies of the tool's marks", () => {
  const copied = marked(statefulSet("db", 1), argo()).metadata.annotations;
  const underArgo = (s) => [
    deploy(s, [statefulSet("db", 1)], argo()),
    s.bound("shop/data-db-1", { claim: { annotations: copied } }),
  ];

  expect(fatesIn(forecastOf(APPLICATION, underArgo))).toEqual({ "data-db-0": "left", "data-db-1": "left" });
  expect(fatesIn(forecastOf(KUSTOMIZATION, (s) => deploy(s, [statefulSet("db", 1)], flux())))).toEqual({
    "data-db-0": "left",
  });
});

test("an ApplicationSet, an app of apps, a Kustomization and a HelmRelease are followed down to the PVC", () => {
  const arrange = (s) => {
    deploy(s, [pvc("a")], withoutOwn(TOOLS.helmRelease()));
    deploy(s, [helmRelease()], withoutOwn(flux()));
    deploy(s, [flux().own([helmRelease()])], withoutOwn(argo()));
    deploy(s, [application("app")], withoutOwn(argo({}, { name: "root" })));
    const set = s.add("argoproj.io/v1alpha1", "ApplicationSet", "argocd/all");
    const root = application("root");
    s.add(root.apiVersion, root.kind, "argocd/root", { metadata: { ...root.metadata, ...ownedBy(set) } });
  };

  expect(fatesIn(forecastOf(target("applicationset", "argocd", "all"), arrange))).toEqual({ a: "destroyed" });
  expect(fatesIn(forecastOf({ type: "namespace", name: "argocd" }, arrange))).toEqual({ a: "destroyed" });
});

test("a HelmRelease that a Kustomization lists, but that was not read, makes its PVCs unknown", () => {
  const forecast = forecastOf(KUSTOMIZATION, (s) => {
    deploy(s, [pvc("a")], withoutOwn(TOOLS.helmRelease()));
    deploy(s, [], { own: () => flux().own([helmRelease()]) });
  });

  expect(fatesIn(forecast)).toEqual({ a: "unknown" });
  expect(forecast.coverage.gaps.join()).toContain("HelmRelease shop/app was not read");
});

test("a HelmRelease's inventory finds a PVC that has lost Helm's annotations", () => {
  const arrange = (s) =>
    deploy(s, [pvc("a")], { marks: () => ({}), own: (all) => ({ ...helmRelease(), status: inventoryEntries(all) }) });
  expect(fatesIn(forecastOf(RELEASE, arrange))).toEqual({ a: "destroyed" });
});

test("a chain of 10,000 owners is followed to its end", () => {
  const forecast = forecastOf(target("widget", "shop", "w0"), (s) => {
    let owner;
    for (let n = 0; n < 10_000; n++)
      owner = s.add("example.com/v1", "Widget", `shop/w${n}`, { metadata: owner && ownedBy(owner) });
    s.bound("shop/a", { claim: ownedBy(owner) });
  });
  expect(fatesIn(forecast)).toEqual({ a: "destroyed" });
});
