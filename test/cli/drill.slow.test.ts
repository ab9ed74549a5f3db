import { expect, test } from "vitest";
import { SCOPE } from "../../sandbox/sandbox.ts";
import { awsFailure } from "../../sandbox/stand-ins/aws.ts";
import { failure } from "../../sandbox/stand-ins/kubernetes.ts";
import { AwsError } from "../../sandbox/stand-ins/query.ts";
import { ACTIONS_ON, stackWith } from "../support/stack.ts";

/** A cluster with leaks of its own, which no drill may touch. */
async function setUp(config = ACTIONS_ON) {
  const stack = await stackWith(
    (s) => [s.bound("shop/a"), s.released("shop/b"), s.orphan("shop/c"), s.snapshot({})],
    config,
  );
  const everything = () =>
    structuredClone([
      [...stack.cluster.state.collections.values()].flatMap((objects) => [...objects.values()]),
      [...stack.ec2.volumes.values()],
      [...stack.ec2.snapshots.values()],
    ]);
  const before = everything();
  const shell = stack.shell();
  async function drill(flags = ["--yes"], options = {}) {
    const result = await shell.cli(["drill", "--config", stack.sandbox.configFile, ...flags], options);
    return { ...result, text: result.stdout.replace(/\n {6,}/g, " ") };
  }
  return { ...stack, drill, everything, before };
}

const denying = (action) => (call, proceed) =>
  call.action === action ? awsFailure("ec2", new AwsError("UnauthorizedOperation", "no", 403)) : proceed();

test.each([[[]], [["--deployed"]]])("a drill %j passes, and leaves everything as it was", async (flags) => {
  const stack = await setUp();
  const { status, text } = await stack.drill(["--yes", "--kms-key", "key-1", ...flags]);

  expect(status).toBe(0);
  expect(stack.everything()).toEqual(stack.before);
  expect(text).toMatch(
    /ok +audit: .* is found as a leak.*ok +delete: Snapshot disk.*ok +restore: Make PVC.*ok +check: .*The drill passed/s,
  );
  expect(
    stack
      .changes()
      .flatMap(({ action }) => action ?? [])
      .join(" "),
  ).toBe("CreateVolume CreateSnapshot CreateVolume DeleteVolume DeleteVolume CreateVolume DeleteVolume DeleteSnapshot");
  expect(stack.aws.calls.filter(({ action }) => action === "Invoke").length).toEqual(2 * flags.length);
  expect(stack.tableWrites()).toEqual([]);
  expect(stack.alerts()).toEqual([]);
});

test("it asks first", async () => {
  const stack = await setUp();
  const results = [await stack.drill([], { input: "n\n" }), await stack.drill([]), await stack.drill(["--dry-run"])];

  expect(results.map(({ status }) => status)).toEqual([1, 1, 0]);
  expect(stack.changes()).toEqual([]);
  expect(results[0].text).toContain("a 1 GiB disk in us-east-1a");
});

test.each([
  ["CreateVolume", /FAIL +make: .*allow ec2:CreateVolume/],
  ["CreateSnapshot", /FAIL +delete: .*allow ec2:CreateSnapshot/],
])("without %s it names the permission, and still cleans up", async (action, line) => {
  const stack = await setUp();
  stack.aws.intercept = denying(action);
  const { status, text } = await stack.drill();

  expect(status).toBe(1);
  expect(text).toMatch(line);
  expect(stack.everything()).toEqual(stack.before);
  expect(text).toContain("The drill failed. Nothing is left behind.");
});

test("a refusal by the cluster is quoted", async () => {
  const stack = await setUp();
  stack.cluster.intercept = (call, proceed) =>
    call.method === "PATCH" ? failure(403, "cannot patch persistentvolumes") : proceed();

  expect((await stack.drill(["--yes", "--deployed"])).text).toMatch(/FAIL +delete: Cannot patch persistentvolumes/);
  expect(stack.everything()).toEqual(stack.before);
});

test("what it cannot remove it names, and a later run removes", async () => {
  const stack = await setUp();
  stack.aws.intercept = denying("DeleteSnapshot");
  const { status, text } = await stack.drill();
  expect(status).toBe(1);
  expect(text).toMatch(/FAIL +clean up: snapshot snap-\w+ could not be deleted.*drill --clean-up/s);

  stack.aws.intercept = undefined;
  stack.aws.roles.set("sandbox", "arn:aws:iam::444455556666:role/other");
  expect(await stack.drill(["--yes", "--clean-up"])).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("account 123456789012"),
  });
  stack.aws.roles.clear();
  expect((await stack.drill(["--yes", "--clean-up"])).status).toBe(0);
  expect(stack.everything()).toEqual(stack.before);
  expect((await stack.drill(["--clean-up"])).stderr).toContain("drill has left anything");
});

test("tags that the account adds, and a clean-up that fails once, do not fail it", async () => {
  const stack = await setUp();
  let failures = 0;
  stack.aws.intercept = (call, proceed) => {
    if (call.action === "CreateSnapshot")
      stack.ec2.volumes.get(call.params.VolumeId).Tags.push({ Key: `by-${call.changes}`, Value: "us" });
    return call.action === "DeleteSnapshot" && failures++ === 0
      ? awsFailure("ec2", new AwsError("IncorrectState"))
      : proceed();
  };

  expect((await stack.drill()).status).toBe(0);
  expect(stack.everything()).toEqual(stack.before);
});

/** Sends the signal as the nth write to EC2 arrives. */
function signalAt(stack, nth, signal) {
  return (child) => {
    let writes = 0;
    stack.aws.intercept = (call, proceed) => {
      if (call.changes && ++writes === nth) child.kill(signal);
      return proceed();
    };
  };
}

test.each([1, 2, 4])("interrupted at write %i, it removes what it made", async (nth) => {
  const stack = await setUp();
  const { status, text } = await stack.drill(["--yes"], { onSpawn: signalAt(stack, nth, "SIGINT") });

  expect(status).toBe(1);
  expect(stack.everything()).toEqual(stack.before);
  expect(text).toContain("The drill was interrupted. Nothing is left behind.");
});

test.each([1, 2, 4])("killed at write %i, it is cleaned up after by the next", async (nth) => {
  const stack = await setUp();
  await stack.drill(["--yes"], { onSpawn: signalAt(stack, nth, "SIGKILL") });
  expect(stack.everything()).not.toEqual(stack.before);

  const { status, text } = await stack.drill(["--yes", ...(nth === 1 ? [] : ["--clean-up"])]);
  expect(status).toBe(0);
  expect(text).toContain("Remove what is left of drill-");
  expect(stack.everything()).toEqual(stack.before);
});

test("the stack cannot be made to drill on a disk that is not a drill's, or while paused or off", async () => {
  const stack = await setUp();
  const id = "drill-0123456789ab";
  const ask = async () =>
    (await stack.sandbox.invoke("act", { drill: { id, scope: SCOPE } })).map(({ ok, detail }) => !ok && detail);
  await stack.add((s) => {
    const { volume, claim } = s.bound(`pv-auditor-${id}/data`);
    claim.spec.volumeName = `pv-auditor-${id}`;
    volume.metadata.name = `pv-auditor-${id}`;
  });

  expect(await ask()).toEqual(["the PVC's disk was not made by this drill"]);
  await stack.store.controls.setPaused(true, "someone");
  expect(await ask()).toEqual(["all actions are paused, by someone"]);
  await stack.sandbox.configure({});
  expect(await ask()).toEqual([expect.stringContaining("actions are off")]);
  expect(stack.changes()).toEqual([]);
});

test.each([
  [["--zone", "us-east-1"], ACTIONS_ON, "us-east-1 is not a zone"],
  [["--deployed"], {}, "has actions off"],
  [["--deployed", "--zone", "eu-west-1a"], ACTIONS_ON, "does not audit 123456789012 in eu-west-1"],
])("%j is refused before anything is made", async (flags, config, message) => {
  const stack = await setUp(config);
  expect(await stack.drill(["--yes", ...flags])).toMatchObject({ status: 2, stderr: expect.stringContaining(message) });
  expect(stack.changes()).toMatchObject([]);
});
