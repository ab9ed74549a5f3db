import { expect, test } from "vitest";
import { Backings } from "../../shared/audit/backings.ts";
import { findingsOf, KEEP_LABEL, verdicts } from "../support/judge.ts";

const NFS = { server: "files.example", path: "/export" };
const ON_NFS = { source: { nfs: NFS } };
const many = (count, make) => Array.from({ length: count }, (_, at) => make(at));

test.each([
  [2, 1, ""],
  [11, 10, ""],
  [12, 10, ", 1 more"],
  [30, 10, ", 19 more"],
])("each of %i Delete volumes on one path names the first %i others, and never itself", (count, shown, rest) => {
  const findings = findingsOf((s) => many(count, (at) => s.mounted(`shop/a-${at}`, ON_NFS)));
  const volumes = findings.map(({ volume }) => volume).sort();
  expect(verdicts(findings)).toEqual(many(count, () => "at-risk shared-disk"));
  for (const { volume, evidence } of findings) {
    const others = volumes.filter((it) => it !== volume).map((it) => `PersistentVolume ${it} in cluster prod`);
    expect(evidence).toContain(`It is also named by ${others.slice(0, shown).join(", ")}${rest}.`);
  }
});

test.each([
  ["idle", {}],
  ["kept", { claim: KEEP_LABEL }],
])("Released volumes among live ones on one path are one %s finding, on the first by name", (verdict, mark) => {
  let released;
  const findings = findingsOf((s) => {
    many(20, (at) => s.mounted(`shop/live-${at}`, { ...ON_NFS, policy: "Retain", ...(at === 7 && mark) }));
    released = many(20, (at) => s.released(`shop/old-${at}`, ON_NFS).name);
  });
  expect(findings).toMatchObject([{ verdict, rule: "released-volume", volume: released.sort()[0] }]);
});

test("a sharer that is added after a look-up is found by the next", () => {
  const [index, backing, cluster] = [new Backings(), { type: "nfs", ...NFS }, { name: "prod" }];
  for (const name of ["a", "b"]) index.add(backing, cluster, name);
  expect(index.sharing(backing, cluster)).toEqual(["a", "b"]);
  index.add({ ...backing, server: "10.0.0.1" }, cluster, "perhaps");
  expect(index.sharing(backing, cluster)).toEqual(["a", "b", "perhaps"]);
  expect(index.surelySharing(backing, cluster)).toEqual(["a", "b"]);
});
