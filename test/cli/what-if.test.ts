import { mkdirSync } from "node:fs";
import { expect, test } from "vitest";
import { failure } from "../../sandbox/stand-ins/kubernetes.ts";
import { deploy, deployment, pvc, TOOLS } from "../support/change.ts";
import { workspace } from "../support/run.ts";
import { stackWith } from "../support/stack.ts";

const app = (claim) => [deployment("web", claim), pvc(claim)];
const GATE = ["--fail-on", "destroyed,unknown"];

function changeIn({ cli, write }) {
  const sides = (to) => ["--from", write("old.json", app("a")), "--to", write("new.json", to)];
  return (to, ...flags) => cli(["what-if", ...sides(to), ...flags]);
}

test("the comment leads with what is destroyed, its commands carry the context, and nothing is changed", async () => {
  const stack = await stackWith((s) => deploy(s, app("a"), TOOLS.helm()));
  const change = changeIn(stack.shell());
  const { status, stdout } = await change(app("b"), "--context", "prod", "-o", "markdown", ...GATE);

  expect(status).toBe(1);
  expect(stdout.split("\n")[0]).toBe("## 1 PV destroyed (100 GiB)");
  expect(stdout).toMatch(
    /^\| \*\*shop\/a\*\*, replaced by the empty shop\/b \| 100 GiB \| NO SNAPSHOT \| .*keep --context prod`/m,
  );
  expect(await change(app("a"), "-o", "markdown", ...GATE)).toMatchObject({
    status: 0,
    stdout: "This change does not remove or replace any storage.\n",
  });
  expect(stack.changes()).toEqual([]);

  stack.cluster.intercept = () => failure(401, "Unauthorized");
  expect(await change(app("b"), "--no-cloud")).toMatchObject({
    status: 3,
    stdout: expect.stringMatching(/manifests alone.*UNKNOWN.*shop\/a/s),
    stderr: expect.stringContaining("refused access"),
  });
});

test("with no kubeconfig, every gate fails a change that touches storage, and passes one that does not", async () => {
  const change = changeIn(workspace());

  expect(await change(app("b"), "--fail-on", "destroyed")).toMatchObject({
    status: 1,
    stdout: expect.stringContaining("shop/a"),
  });
  expect(await change(app("a"), ...GATE)).toMatchObject({
    status: 0,
    stdout: expect.stringContaining("manifests alone"),
  });
  expect((await change(app("b"), "--context", "prod")).status).toBe(2);
});

test("a side that is empty, cut off, unrendered or ambiguous is refused", async () => {
  const { cli, write, folder } = workspace();
  const good = write("good.json", app("a"));
  mkdirSync(`${folder}/overlay`);
  write("overlay/kustomization.yaml", "resources: []");
  write("overlay/pvc.json", pvc("a"));
  const bad = {
    "holds no Kubernetes objects. Did": write("empty.yaml", "---\n# Source: chart/templates/pvc.yaml\n"),
    "needs an apiVersion": write("error.yaml", "Error: chart not found"),
    "has not been rendered": write(
      "template.yaml",
      "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Release.Name }}-x",
    ),
    "kubectl kustomize": `${folder}/overlay`,
    "the two definitions differ": write("twice.json", [pvc("a"), pvc("a", {}, { storageClassName: "fast" })]),
    "cut.json": write("cut.json", JSON.stringify(app("a")).slice(0, -20)),
  };

  for (const [why, file] of Object.entries(bad)) {
    const both = await Promise.all([
      cli(["what-if", "--from", file, "--to", good]),
      cli(["what-if", "--from", good, "--to", file]),
    ]);
    for (const result of both)
      expect(result).toMatchObject({ status: 2, stdout: "", stderr: expect.stringContaining(why) });
  }
});

test.each([
  [["--from", "-", "--to", "-"], "standard input can be read only once"],
  [["--to", "a"], "--to needs --from"],
  [["--from", "a", "-n", "shop"], "--from needs --to"],
  [["--from", "a", "--to", "b", "--release", "shop/app"], "cannot go with --release"],
  [["-n", "shop", "--via", "helm"], "are for a change"],
])("%j is refused", async (flags, why) => {
  expect(await workspace().cli(["what-if", ...flags])).toMatchObject({
    status: 2,
    stderr: expect.stringContaining(why),
  });
});
