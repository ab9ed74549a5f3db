import fc from "fast-check";
import { expect, test } from "vitest";
import { Backings } from "../../shared/audit/join/backings.ts";
import { CLOUDS } from "../../shared/providers/registry.ts";
import { toSortedSet, truncateSorted, truncateSortedSets } from "../../shared/util/lists.ts";
import { findingsOf, KEEP_LABEL, verdicts } from "../support/judge.ts";

const NFS = { server: "files.example", path: "/export" };
const ON_NFS = { source: { nfs: NFS } };
const many = (count, make) => Array.from({ length: count }, (_, at) => make(at));

test.each([
  [2, 1, ""],
  [11, 10, ""],
  [12, 10, ", 1 more"],
  [30, 10, ", 19 more"],
])("each of %i Delete PVs on one path names the first %i others, and never itself", (count, shown, rest) => {
  const findings = findingsOf((s) => many(count, (at) => s.mounted(`shop/a-${at}`, ON_NFS)));
  const volumes = findings.map(({ volume }) => volume).sort();
  expect(verdicts(findings)).toEqual(many(count, () => "at-risk shared-disk"));
  for (const { volume, evidence } of findings) {
    const others = volumes.filter((it) => it !== volume).map((it) => `PersistentVolume ${it} in cluster prod`);
    expect(evidence).toContain(`The same storage is also named by ${others.slice(0, shown).join(", ")}${rest}.`);
  }
});

test.each([
  ["idle", {}],
  ["kept", { claim: KEEP_LABEL }],
])("Released PVs among live ones on one path are one %s finding, on the first by name", (verdict, mark) => {
  let released;
  const findings = findingsOf((s) => {
    many(20, (at) => s.mounted(`shop/live-${at}`, { ...ON_NFS, policy: "Retain", ...(at === 7 && mark) }));
    released = many(20, (at) => s.released(`shop/old-${at}`, ON_NFS).name);
  });
  expect(findings).toMatchObject([{ verdict, rule: "released-volume", volume: released.sort()[0] }]);
});

test("a sharer that is added after a look-up is found by the next", () => {
  const index = new Backings(CLOUDS);
  const backing = { type: "nfs", ...NFS };
  const cluster = { name: "prod" };
  for (const name of ["a", "b"]) index.add(backing, cluster, name);
  expect(index.sharing(backing, cluster)).toEqual(["a", "b"]);
  index.add({ ...backing, server: "10.0.0.1" }, cluster, "perhaps");
  expect(index.sharing(backing, cluster)).toEqual(["a", "b", "perhaps"]);
  expect(index.surelySharing(backing, cluster)).toEqual(["a", "b"]);
});

const onEfs = (within) => ({ source: { csi: { driver: "efs.csi.aws.com", volumeHandle: `fs-0123abcd${within}` } } });

test("each unused access point names the first 50 folders that it may lead to, and counts the rest", () => {
  let folders;
  const findings = findingsOf((s) => {
    folders = many(60, (at) => s.mounted(`shop/live-${at}`, onEfs(`:/${at}`)).name).sort();
    many(3, (at) => s.released(`shop/old-${at}`, onEfs(`::fsap-${at}`)));
  });
  const clauses = folders.map((name) => `PersistentVolume ${name} in cluster prod may name the same storage`);
  expect(verdicts(findings)).toEqual(many(3, () => "idle released-volume"));
  for (const { summary, evidence } of findings) {
    expect(summary).toContain(clauses[0]);
    expect(evidence.filter((fact) => /same storage|more\.$/.test(fact))).toEqual(
      [...clauses.slice(0, 50), "10 more"].map((fact) => `${fact}.`),
    );
  }
});

test("a keep mark on any of those folders keeps every access point", () => {
  const findings = findingsOf((s) => {
    many(60, (at) => s.mounted(`shop/live-${at}`, { ...onEfs(`:/${at}`), ...(at === 59 && { claim: KEEP_LABEL }) }));
    many(3, (at) => s.released(`shop/old-${at}`, onEfs(`::fsap-${at}`)));
  });
  expect(verdicts(findings)).toEqual(many(3, () => "kept released-volume"));
});

test.each([
  ["nfs.a.svc", ["nfs.a.svc"], ["10.0.0.1", "10.0.0.2", "nfs", "nfs.a.svc.cluster.local"]],
  ["nfs", ["nfs"], ["10.0.0.1", "10.0.0.2", "nfs.a.svc", "nfs.a.svc.cluster.local", "nfs.b.svc"]],
  ["10.0.0.1", ["10.0.0.1"], ["nfs", "nfs.a.svc", "nfs.a.svc.cluster.local", "nfs.b.svc", "nfsd"]],
])("one path on %s is surely %j, and perhaps %j", (server, surely, perhaps) => {
  const index = new Backings(CLOUDS);
  const cluster = { name: "prod" };
  const on = (host) => ({ type: "nfs", server: host, path: "/export" });
  for (const host of ["nfs", "nfsd", "nfs.a.svc", "nfs.b.svc", "nfs.a.svc.cluster.local", "10.0.0.1", "10.0.0.2"])
    index.add(on(host), cluster, host);
  expect(index.surelySharing(on(server), cluster)).toEqual(surely);
  expect(index.perhapsSharing(on(server), cluster).flat().sort()).toEqual(perhaps);
});

test("the first of several sets are those of the sets put together", () => {
  const lists = fc.array(fc.array(fc.string({ unit: fc.constantFrom("a", "b", "c"), maxLength: 2 })));
  fc.assert(
    fc.property(lists, fc.integer({ min: 1, max: 8 }), (all, most) => {
      expect(truncateSortedSets(all.map(toSortedSet), most)).toEqual(truncateSorted(all.flat(), most));
    }),
    { seed: 20 },
  );
});
