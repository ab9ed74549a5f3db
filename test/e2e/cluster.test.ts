import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { loadAll } from "js-yaml";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { awsEnvironment } from "../../sandbox/environment.ts";
import { localPath, Scene } from "../../sandbox/scene.ts";
import { AwsStandIn, awsFailure, HOME_ACCOUNT } from "../../sandbox/stand-ins/aws.ts";
import { AwsError } from "../../sandbox/stand-ins/query.ts";
import { WHOLE_DUMP } from "../../shared/inventory/dumps/dump.ts";
import { eksToken } from "../../shared/providers/aws/eks.ts";
import { HOUR } from "../../shared/util/time.ts";
import { run, workspace } from "../support/run.ts";
import { startControlPlane } from "./support/control-plane.ts";
import { realStatefulSet, startMoto } from "./support/moto.ts";
import { eventually, tool } from "./support/tools.ts";

// The command line against a real control plane and moto. Each test has a namespace of its own.

let plane;
let moto;
let aws;
let account;
const scene = new Scene("lab");

beforeAll(async () => {
  [plane, moto, aws] = await Promise.all([startControlPlane("lab"), startMoto(), new AwsStandIn().start()]);
  for (const service of ["ec2", "kms", "eks"]) aws.upstreams.set(service, moto.endpoint);
  account = await moto.account(HOME_ACCOUNT);
  await play();
});

afterAll(async () => {
  for (const running of [plane, moto, aws]) await running?.stop();
});

const play = () => account.play(scene, plane);
const as = (user) => workspace({ ...awsEnvironment(aws.url), KUBECONFIG: plane.kubeconfig(user) });
const textOf = ({ summary, evidence, remedy, prevention }) => [summary, ...evidence, remedy, prevention].join("\n");
const policyOf = async ({ volume }) => (await plane.get(volume)).spec.persistentVolumeReclaimPolicy;

async function findingsIn(namespace) {
  const { findings } = await as("reader").report("--min-age", "0");
  return Object.fromEntries(
    findings.filter((finding) => finding.namespace === namespace).map((finding) => [finding.rule, finding]),
  );
}

async function release({ claim, volume }) {
  await plane.remove(claim);
  await plane.phaseIs(volume, "Released");
}

const fix = (shell, { id }, action, ...flags) =>
  shell.cli(["fix", id, "--action", action, "--min-age", "0", "--yes", ...flags]);
const pending = ({ claim }) => ({ ...claim, spec: { ...claim.spec, volumeName: undefined } });

describe("the five stories", () => {
  test("a Released bucket with a dead owner is diagnosed, and rebind lets the reinstall bind", async () => {
    const owner = {
      apiVersion: "core.oam.dev/v1alpha2",
      kind: "ApplicationContext",
      name: "media",
      uid: "e84d8e44-97b2-4bed-ad0a-7f0a692c6459",
    };
    const source = { csi: { driver: "gcs.csi.ofek.dev", volumeHandle: "media-bucket" } };
    const bucket = scene.bound("media/bucket", {
      policy: "Retain",
      provisioner: null,
      source,
      volume: { ownerReferences: [owner] },
    });
    await play();
    await release(bucket);
    const before = await findingsIn("media");
    expect(before["released-volume"]).toMatchObject({
      verdict: "leak",
      actions: ["rebind", "keep"],
      monthlyCost: null,
    });
    expect(before["stale-owner"].summary).toMatch(/ApplicationContext media.*reinstall/);

    await plane.create(pending(bucket));
    const waiting = await findingsIn("media");
    expect(waiting["blocked-rebind"].verdict).toBe("broken");
    expect(waiting["released-volume"].verdict).toBe("idle");
    expect(await fix(as("actor"), waiting["blocked-rebind"], "rebind")).toMatchObject({ status: 0 });

    expect(await plane.get(bucket.claim)).toMatchObject({
      spec: { volumeName: bucket.name },
      status: { phase: "Bound" },
    });
    expect((await plane.get(bucket.volume)).metadata.ownerReferences).toBeUndefined();
  });

  test("a retained local path is located, and a delete leaves it to the provisioner, which removes a real directory", async () => {
    const shell = as("admin");
    const directory = join(shell.folder, "store_data-kafka-0");
    mkdirSync(directory);
    writeFileSync(join(directory, "log"), "data");
    const local = scene.bound("store/data-kafka-0", { ...localPath(directory), policy: "Retain" });
    await play();
    await release(local);
    const finding = (await findingsIn("store"))["released-volume"];
    for (const words of [directory, "node-1", "might then never remove the data"])
      expect(textOf(finding)).toContain(words);

    const unanswered = await fix(shell, finding, "delete", "--confirm", local.name, "--deadline", "1s");
    expect(unanswered.status).toBe(1);
    expect(await policyOf(local)).toBe("Retain");

    let deletedAt = "never seen";
    const provisioner = eventually(async () => {
      const { metadata, spec, status } = await plane.get(local.volume);
      if (status.phase !== "Released" || spec.persistentVolumeReclaimPolicy !== "Delete") return false;
      // A provisioner ignores a volume that is already being deleted, and its data would be stranded.
      deletedAt = metadata.deletionTimestamp;
      return plane.remove(local.volume);
    });
    expect(
      await fix(shell, (await findingsIn("store"))["released-volume"], "delete", "--confirm", local.name),
    ).toMatchObject({ status: 0 });
    await provisioner;
    expect(await plane.get(local.volume)).toBeUndefined();
    expect(deletedAt).toBeUndefined();
  });

  test("a deleted ClickHouse installation's PVC is traced to the operator's StatefulSets", async () => {
    const labels = {
      "clickhouse.altinity.com/app": "chop",
      "clickhouse.altinity.com/chi": "events",
      "clickhouse.altinity.com/reclaimPolicy": "Delete",
    };
    scene.bound("olap/data-chi-events-0-0-0", { gib: 50, claim: { labels } });
    const set = realStatefulSet(scene, "olap/chi-events-0-0", 1);
    await play();
    await eventually(async () => Object.keys(await findingsIn("olap")).length === 0);
    await plane.remove(set);

    const finding = await eventually(async () => (await findingsIn("olap"))["abandoned-claim"]);
    expect(finding).toMatchObject({ verdict: "leak", monthlyCost: 4, cause: "Left by ClickHouse operator" });
    expect(finding.summary).toContain("installation events is gone, and its StatefulSets retained their PVCs");
    expect(finding.prevention).toContain("storageManagement.provisioner: Operator");
  });

  test("an NFS PV with Recycle is at risk, whatever its StorageClass says", async () => {
    scene.add("storage.k8s.io/v1", "StorageClass", "nfs", {
      provisioner: "kubernetes.io/no-provisioner",
      reclaimPolicy: "Retain",
    });
    scene.mounted("files/share", {
      policy: "Recycle",
      className: "nfs",
      provisioner: null,
      source: { nfs: { server: "nas.example", path: "/tank/share" } },
    });
    await play();

    const { "recycle-policy": finding, ...others } = await findingsIn("files");
    expect(finding.summary).toBe(
      "Deleting PVC files/share would wipe NFS export nas.example:/tank/share, because the PV's reclaim policy is Recycle. The StorageClass's policy does not override the PV's.",
    );
    expect(others).toEqual({});
  });

  test("a Retain that never reached the PV is found both ways, and protect makes the PV survive its PVC", async () => {
    scene.add("storage.k8s.io/v1", "StorageClass", "persist", {
      provisioner: "k8s.io/minikube-hostpath",
      reclaimPolicy: "Retain",
    });
    const ignored = scene.mounted("policy/db", { className: "persist" });
    scene.bound("policy/data-pg-0");
    const set = realStatefulSet(scene, "policy/pg", 1);
    scene.drop(set);
    await play();
    set.spec.volumeClaimTemplates[0].spec.persistentVolumeReclaimPolicy = "Retain";
    const input = JSON.stringify({ ...set, metadata: { namespace: "policy", name: "pg" } });
    expect(
      await run(
        tool("kubectl"),
        [
          "--kubeconfig",
          plane.kubeconfig("admin"),
          "--cache-dir",
          as("admin").folder,
          "apply",
          "--validate=false",
          "-f",
          "-",
        ],
        { input },
      ),
    ).toMatchObject({ status: 0 });

    const findings = await findingsIn("policy");
    expect(findings["policy-mismatch"]).toMatchObject({ claim: "policy/db", verdict: "at-risk" });
    expect(textOf(findings["misplaced-policy"])).toContain("volumeClaimTemplates of StatefulSet policy/pg");

    expect(await fix(as("actor"), findings["policy-mismatch"], "protect")).toMatchObject({ status: 0 });
    await plane.remove({ apiVersion: "v1", kind: "Pod", metadata: { namespace: "policy", name: "db-pod" } });
    await release(ignored);
    expect(await policyOf(ignored)).toBe("Retain");
  });
});

describe("delete and restore", () => {
  test("a delete is undone under the old name, and under another once that is taken", async () => {
    const shell = as("actor");
    const made = scene.bound("undo/data", { type: "io2", iops: 5000, tags: { team: "undo" } });
    await play();
    expect(await fix(shell, (await findingsIn("undo"))["abandoned-claim"], "delete")).toMatchObject({ status: 0 });
    const [{ file }] = shell.receipts();
    expect(await plane.get(made.claim)).toBeUndefined();
    expect(await account.disk(made.disk.VolumeId)).toBeUndefined();

    expect(await shell.cli(["restore", file, "--yes"])).toMatchObject({ status: 0 });
    expect(await shell.cli(["restore", file, "--yes", "--as", "undo/copy"])).toMatchObject({ status: 0 });

    const disks = new Set();
    for (const name of ["data", "copy"]) {
      const { spec, status } = await plane.get({ ...made.claim, metadata: { namespace: "undo", name } });
      const { volumeHandle } = (await plane.get({ ...made.volume, metadata: { name: spec.volumeName } })).spec.csi;
      expect(status.phase).toBe("Bound");
      expect(await account.disk(volumeHandle)).toMatchObject({ VolumeType: "io2", Iops: 5000, Tags: made.disk.Tags });
      disks.add(volumeHandle);
    }
    expect(disks.size).toBe(2);
  });

  test.each(["CreateSnapshot", "DeleteVolume"])(
    "a delete that is killed at %s restores onto the same disk",
    async (action) => {
      const shell = as("actor");
      const namespace = action.toLowerCase();
      const made = scene.bound(`${namespace}/data`);
      await play();
      const { id } = (await findingsIn(namespace))["abandoned-claim"];
      const onSpawn = (child) => {
        aws.intercept = (call, proceed) =>
          call.changes && call.action === action && child.kill("SIGKILL") ? "reset" : proceed();
      };
      await shell.cli(["fix", id, "--action", "delete", "--min-age", "0", "--yes"], { onSpawn });
      aws.intercept = undefined;
      expect(await plane.get(made.claim)).toBeUndefined();

      expect(await shell.cli(["restore", shell.receipts()[0].file, "--yes"])).toMatchObject({ status: 0 });
      expect((await plane.get(made.claim)).status.phase).toBe("Bound");
      expect((await plane.get(made.volume)).spec.csi.volumeHandle).toBe(made.disk.VolumeId);
    },
  );

  test("a StatefulSet that scales up during the snapshot gets its old data, and the delete stops", async () => {
    const made = scene.bound("race/data-db-1");
    scene.bound("race/data-db-0");
    const set = realStatefulSet(scene, "race/db", 1);
    set.spec.volumeClaimTemplates[0].spec.storageClassName = "gp3";
    await play();
    const finding = (await findingsIn("race"))["scaled-down-claim"];
    aws.intercept = async (call, proceed) => {
      if (call.changes && call.action === "CreateSnapshot") {
        await plane.patch(set, { spec: { replicas: 2 } });
        await plane.phaseIs(made.claim, "Bound");
      }
      return proceed();
    };
    const { status, stderr } = await fix(as("actor"), finding, "delete", "--timeout", "60s");
    aws.intercept = undefined;

    expect(stderr).toContain("A new PVC named race/data-db-1 has appeared");
    expect(status).toBe(1);
    expect((await plane.get(made.claim)).spec.volumeName).toBe(made.name);
    expect(await account.disk(made.disk.VolumeId)).toBeDefined();
  });

  test("a PVC deleted under its pod is protected, and restored once it has gone", async () => {
    const shell = as("actor");
    const made = scene.mounted("oops/orders");
    await play();
    await plane.remove(made.claim);
    expect(await fix(shell, (await findingsIn("oops"))["terminating-in-use"], "protect")).toMatchObject({ status: 0 });
    await plane.remove({ apiVersion: "v1", kind: "Pod", metadata: { namespace: "oops", name: "orders-pod" } });
    await plane.isGone(made.claim);

    expect(await shell.cli(["restore", shell.receipts()[0].file, "--yes"])).toMatchObject({ status: 0 });
    expect(await plane.get(made.claim)).toMatchObject({ spec: { volumeName: made.name }, status: { phase: "Bound" } });
  });
});

describe("the shipped RBAC and admission policy", () => {
  test("the reader's delete stops at its dry run, having changed nothing", async () => {
    const made = scene.bound("rbac/data");
    await play();
    const { status, stderr } = await fix(
      as("reader"),
      (await findingsIn("rbac"))["abandoned-claim"],
      "delete",
      "--deadline",
      "1s",
    );

    expect(status).toBe(1);
    expect(stderr).toMatch(/forbidden.*Nothing was changed/s);
    expect(await policyOf(made)).toBe("Delete");
    expect(await account.snapshotsOf(made.disk.VolumeId)).toEqual([]);
  });

  test("an identity with no rights reads nothing, and is told so", async () => {
    const { status, stderr } = await as("nobody").cli(["audit"]);

    expect(status).toBe(2);
    expect(stderr).toMatch(/nothing could be read.*was forbidden/);
  });

  test("the actor cannot make a host path, delete what is kept, or undo a protection", async () => {
    const keep = { labels: { "pv-auditor/keep": "" } };
    scene.namespace("vault", keep);
    const [kept, , plain] = [
      scene.bound("guard/kept", { claim: keep, policy: "Retain" }),
      scene.bound("vault/data"),
      scene.bound("guard/plain"),
    ];
    await play();
    const call = (...request) =>
      plane
        .as("actor")
        .call(...request)
        .then(
          () => "allowed",
          (error) => error.message,
        );
    const volumes = "/api/v1/persistentvolumes";
    const claims = (namespace) => `/api/v1/namespaces/${namespace}/persistentvolumeclaims`;
    const spec = { capacity: { storage: "1Gi" }, accessModes: ["ReadWriteOnce"], hostPath: { path: "/" } };

    expect(
      await call("POST", volumes, { apiVersion: "v1", kind: "PersistentVolume", metadata: { name: "root" }, spec }),
    ).toContain("only PVs of cloud disks");
    expect(await call("DELETE", `${claims("guard")}/kept`)).toContain("may not delete what is marked");
    expect(await call("DELETE", `${claims("vault")}/data`)).toContain("may not delete what is marked");
    expect(await call("PATCH", `${claims("guard")}/kept`, { metadata: { labels: null } })).toContain(
      "may not remove the mark",
    );
    expect(await call("PATCH", `${claims("guard")}/plain`, { metadata: { finalizers: null } })).toContain(
      "may not change finalizers",
    );
    expect(
      await call("PATCH", `${volumes}/${kept.name}`, { spec: { persistentVolumeReclaimPolicy: "Delete" } }),
    ).toContain("only to Retain");
    expect(await call("DELETE", `${volumes}/${plain.name}`)).toContain("only while its policy is Retain");
    expect(await call("GET", "/api/v1/secrets")).toContain("forbidden");
  });
});

describe("beside kubectl and the AWS CLI", () => {
  test("their JSON and YAML dumps give the same findings as a live audit", async () => {
    const shell = as("admin");
    const env = { ...awsEnvironment(aws.url), KUBECONFIG: plane.kubeconfig("admin"), HOME: shell.folder };
    const flags = ["--all-clusters", "--min-age", "0", "--as-of", new Date(Date.now() + 60_000).toISOString()];
    const live = await shell.report(...flags);
    expect(live.findings.length).toBeGreaterThan(5);

    for (const format of ["json", "yaml"]) {
      const cluster = shell.write(
        `lab.${format}`,
        (await run(tool("kubectl"), WHOLE_DUMP.replace("json", format).split(" ").slice(1), { env })).stdout,
      );
      const volumes = shell.write(
        "volumes",
        (await run(tool("aws"), ["ec2", "describe-volumes", "--output", format], { env })).stdout,
      );
      const { findings } = await shell.report("--cluster-file", cluster, "--volumes-file", volumes, ...flags);
      // Only a dump has to say which operators' objects it does not hold.
      for (const finding of findings)
        finding.evidence = finding.evidence.filter((it) => !it.startsWith("The saved files that were audited"));
      expect(findings).toEqual(live.findings);
    }
  });

  test("an EKS token is signed exactly as the AWS CLI signs one", async () => {
    const { AWS_ENDPOINT_URL: _, ...env } = awsEnvironment("");
    // Signing is local: the CLI makes no request.
    const { stdout } = await run(tool("aws"), ["eks", "get-token", "--cluster-name", "prod"], {
      env: { ...env, AWS_ENDPOINT_URL: undefined },
    });
    const parsed = (token) => new URL(Buffer.from(token.replace("k8s-aws-v1.", ""), "base64url").toString());
    const theirs = parsed(JSON.parse(stdout).status.token);
    const at = new Date(theirs.searchParams.get("X-Amz-Date").replace(/(....)(..)(..)T(..)(..)/, "$1-$2-$3T$4:$5:"));
    const ours = parsed(await eksToken("prod", "us-east-1", {}, at));

    expect(ours.host).toEqual(theirs.host);
    expect(Object.fromEntries(ours.searchParams)).toEqual(Object.fromEntries(theirs.searchParams));
  });
});

test("an unknown operator's suspended database is idle, and a leak once its definition is gone", async () => {
  const definition = {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: "herds.zoo.example" },
    spec: {
      group: "zoo.example",
      scope: "Namespaced",
      names: { kind: "Herd", plural: "herds" },
      versions: [{ name: "v1", served: true, storage: true, schema: { openAPIV3Schema: { type: "object" } } }],
    },
  };
  // The volume waits for the claim that the StatefulSet controller makes.
  const { claim } = scene.bound("zoo/data-main-0");
  scene.drop(claim);
  const set = realStatefulSet(scene, "zoo/main", 1);
  Object.assign(set.spec.volumeClaimTemplates[0].metadata, {
    labels: { "app.kubernetes.io/managed-by": "zoo-operator", "app.kubernetes.io/instance": "main" },
  });
  await plane.create(definition);
  await play();
  await eventually(() =>
    plane
      .create({ apiVersion: "zoo.example/v1", kind: "Herd", metadata: { namespace: "zoo", name: "main" } })
      .then(() => true),
  );
  await plane.phaseIs(claim, "Bound");
  await plane.remove(set);
  await plane.isGone({ apiVersion: "v1", kind: "Pod", metadata: { namespace: "zoo", name: "main-0" } });
  const findingFor = async (user) =>
    (await as(user).report("--min-age", "0")).findings.find(({ namespace }) => namespace === "zoo");

  const asAdmin = await findingFor("admin");
  const asReader = await findingFor("reader");
  expect(asAdmin.verdict).toBe("idle");
  expect(asReader.verdict).toBe("idle");
  expect(textOf(asAdmin)).toContain("Herd zoo/main, which still exists");
  expect(textOf(asReader)).toContain("herds.zoo.example. The PVC may belong");
  expect(await fix(as("admin"), asAdmin, "delete")).toMatchObject({ status: 1 });

  // With the operator still installed, only a reader that may list its kind can tell that the object is gone.
  await plane.remove({ apiVersion: "zoo.example/v1", kind: "Herd", metadata: { namespace: "zoo", name: "main" } });
  expect((await findingFor("admin")).verdict).toBe("leak");
  expect((await findingFor("reader")).verdict).toBe("idle");
  const saveCopy = (saved) => plane.patch(claim, { metadata: { annotations: { saved } } });
  await saveCopy(JSON.stringify({ apiVersion: "zoo.example/v1", kind: "Herd", spec: {} }));
  expect(await findingFor("admin")).toMatchObject({ verdict: "idle", outlook: "unclear" });
  await saveCopy(null);

  await plane.remove(definition);
  await eventually(async () => (await findingFor("reader")).verdict === "leak");
  expect(await fix(as("actor"), await findingFor("reader"), "delete")).toMatchObject({ status: 0 });
});

test("a quarantined PVC is restored with its files, and only with quarantine.yaml may the actor free them", async () => {
  const shell = as("actor");
  const directory = join(shell.folder, "hold_data");
  mkdirSync(directory);
  writeFileSync(join(directory, "log"), "data");
  const made = scene.bound("hold/data", localPath(directory));
  const plain = scene.bound("hold-plain/data", { ...localPath("/plain"), policy: "Retain" });
  await play();
  await release(plain);
  const quarantine = async () =>
    expect(await fix(shell, (await findingsIn("hold"))["abandoned-claim"], "delete")).toMatchObject({ status: 0 });
  const expire = () => shell.cli(["expire", "--older-than", "0", "--yes"]);

  await quarantine();
  const pod = scene.pod("hold/app", ["data"], "Pending");
  await play();
  expect((await findingsIn("hold"))["deleted-but-wanted"]).toMatchObject({ volume: made.name });
  expect(await shell.cli(["restore", made.name, "--yes"])).toMatchObject({ status: 0 });
  expect(await plane.get(made.claim)).toMatchObject({ spec: { volumeName: made.name }, status: { phase: "Bound" } });
  expect(readFileSync(join((await plane.get(made.volume)).spec.hostPath.path, "log"), "utf8")).toBe("data");

  await plane.remove(pod);
  await plane.isGone(pod);
  await quarantine();
  expect((await expire()).stderr.replace(/\s+/g, " ")).toContain("may change a reclaim policy only to Retain");
  expect(await policyOf(made)).toBe("Retain");

  await plane.create(...loadAll(readFileSync("infra/kubernetes/quarantine.yaml", "utf8")));
  const setDelete = ({ name }) =>
    plane.as("actor").call("PATCH", `/api/v1/persistentvolumes/${name}?dryRun=All`, {
      spec: { persistentVolumeReclaimPolicy: "Delete" },
    });
  await eventually(() => setDelete(made));
  await expect(setDelete(plain)).rejects.toThrow("may change a reclaim policy only to Retain");
  const provisioner = eventually(async () => {
    const { spec, status } = await plane.get(made.volume);
    if (status.phase !== "Released" || spec.persistentVolumeReclaimPolicy !== "Delete") return false;
    rmSync(spec.hostPath.path, { recursive: true });
    return plane.remove(made.volume);
  });
  expect(await expire()).toMatchObject({ status: 0 });
  await provisioner;
  expect(existsSync(directory)).toBe(false);
});

test("a replica that was just scaled down is idle, and is dated by its StatefulSet", async () => {
  scene.bound("quiet/data-db-1");
  const set = realStatefulSet(scene, "quiet/db", 2);
  const pod = { apiVersion: "v1", kind: "Pod", metadata: { namespace: "quiet", name: "db-1" } };
  await play();
  await eventually(() => plane.get(pod));
  await plane.patch(set, { spec: { replicas: 1 } });
  await plane.isGone(pod);
  const findingIn = async (hours) => {
    const { findings } = await as("reader").report("--as-of", new Date(Date.now() + hours * HOUR).toISOString());
    return findings.find(({ claim }) => claim === "quiet/data-db-1");
  };

  expect(await findingIn(2)).toMatchObject({
    rule: "scaled-down-claim",
    verdict: "idle",
    unusedSinceSource: "statefulset-status",
    leakOn: expect.any(String),
  });
  expect((await findingIn(15 * 24)).verdict).toBe("leak");
});

test("the actor overrides a StatefulSet at zero, and a finished pod holds a PVC until it is removed", async () => {
  const paused = scene.bound("paused/data-db-0");
  const scratch = scene.bound("paused/scratch");
  const set = realStatefulSet(scene, "paused/db", 0);
  const pod = scene.pod("paused/import", ["scratch"]);
  await play();
  await plane.patch(pod, { status: { phase: "Succeeded" } }, "/status");
  const shell = as("actor");
  const override = (id) => fix(shell, { id }, "delete", "--override", "--reason", "the project has ended");

  const refused = await override("paused/scratch");
  expect(refused.stderr.replace(/\s+/g, " ")).toContain("kubectl delete -n paused pod/import");
  expect(await policyOf(scratch)).toBe("Delete");
  await plane.remove(pod);
  await plane.isGone(pod);
  for (const [id, { claim, disk }] of Object.entries({ "paused/scratch": scratch, "paused/data-db-0": paused })) {
    expect(await override(id)).toMatchObject({ status: 0 });
    expect(await plane.get(claim)).toBeUndefined();
    expect(await account.snapshotsOf(disk.VolumeId)).toHaveLength(1);
  }
  expect(await findingsIn("paused")).toEqual({});

  await plane.patch(set, { spec: { replicas: 1 } });
  await eventually(async () => "deleted-but-wanted" in (await findingsIn("paused")));
});

test("a delete that stops half-way leaves a leak, and the actor may put it back as it was and no further", async () => {
  const made = scene.bound("half/data");
  await play();
  const shell = as("actor");
  aws.intercept = (call, proceed) =>
    call.changes ? awsFailure("ec2", new AwsError("SnapshotLimitExceeded")) : proceed();
  expect(await fix(shell, (await findingsIn("half"))["abandoned-claim"], "delete")).toMatchObject({ status: 1 });
  aws.intercept = undefined;
  await plane.phaseIs(made.volume, "Available");
  expect((await findingsIn("half"))["released-volume"]).toMatchObject({
    verdict: "leak",
    cause: "Delete not finished",
  });
  const patch = (body) => plane.as("actor").call("PATCH", `/api/v1/persistentvolumes/${made.name}`, body);
  const toDelete = { spec: { persistentVolumeReclaimPolicy: "Delete" } };
  await expect(patch(toDelete)).rejects.toThrow("only to Retain");

  expect(await shell.cli(["restore", shell.receipts()[0].file, "--yes"])).toMatchObject({ status: 0 });
  expect(await policyOf(made)).toBe("Delete");
  expect((await plane.get(made.volume)).spec.claimRef.fieldPath).toBeUndefined();

  await plane.patch(made.volume, { spec: { persistentVolumeReclaimPolicy: "Retain" } });
  await expect(patch(toDelete)).rejects.toThrow("only to Retain");
  await expect(patch({ metadata: { annotations: { "pv-auditor/policy-was": "Delete" } } })).rejects.toThrow(
    "may record only",
  );
});

test("the actor may remove the keep marks that it wrote, and none that a person wrote", async () => {
  const made = scene.bound("marks/data");
  await play();
  const shell = as("actor");
  const finding = async () => (await findingsIn("marks"))["abandoned-claim"];
  expect(await fix(shell, await finding(), "keep", "--reason", "audit")).toMatchObject({ status: 0 });
  expect(await fix(shell, await finding(), "unkeep")).toMatchObject({ status: 0 });
  expect((await finding()).verdict).toBe("leak");

  await plane.patch(made.volume, { metadata: { labels: { "pv-auditor/keep": "true" } } });
  expect(await fix(shell, await finding(), "unkeep")).toMatchObject({ status: 1 });
  const note = { metadata: { annotations: { "pv-auditor/keep-note": "mine" } } };
  await expect(plane.as("actor").call("PATCH", `/api/v1/persistentvolumes/${made.name}`, note)).rejects.toThrow(
    "a person wrote",
  );
});

test("a restored PVC still takes its owner's manifest, and stays on the restored disk", async () => {
  const shell = as("admin");
  const { claim, volume, name } = scene.bound("clones/data", { volume: { labels: { tier: "fast" } } });
  scene.drop(claim);
  await play();
  const manifest = shell.write("claim.json", {
    apiVersion: "v1",
    kind: "PersistentVolumeClaim",
    metadata: { namespace: "clones", name: "data" },
    spec: {
      ...pending({ claim }).spec,
      resources: { ...claim.spec.resources, limits: { storage: "200Gi" } },
      selector: { matchLabels: { tier: "fast" } },
      dataSource: { apiGroup: "snapshot.storage.k8s.io", kind: "VolumeSnapshot", name: "last-year" },
    },
  });
  const apply = (...flags) =>
    run(tool("kubectl"), ["apply", "-f", manifest, ...flags], {
      env: { KUBECONFIG: plane.kubeconfig("admin"), HOME: shell.folder },
    });
  expect(await apply()).toMatchObject({ status: 0 });
  await plane.phaseIs(claim, "Bound");
  const before = (await plane.get(claim)).spec;

  expect(await fix(shell, (await findingsIn("clones"))["abandoned-claim"], "delete")).toMatchObject({ status: 0 });
  expect(await plane.get(volume)).toBeUndefined();
  expect(await shell.cli(["restore", shell.receipts()[0].file, "--yes"])).toMatchObject({ status: 0 });

  const restored = await plane.get(claim);
  expect(restored.status.phase).toBe("Bound");
  expect({ ...restored.spec, volumeName: name }).toEqual(before);
  expect(await apply()).toMatchObject({ status: 0 });
  expect(await apply("--server-side")).toMatchObject({ status: 0 });
});
