import { describe, expect, test } from "vitest";
import { SCOPE } from "../../sandbox/sandbox.ts";
import { awsFailure, HOME_ACCOUNT } from "../../sandbox/stand-ins/aws.ts";
import { failure } from "../../sandbox/stand-ins/kubernetes.ts";
import { AwsError } from "../../sandbox/stand-ins/query.ts";
import { act } from "../../shared/jobs/act.ts";
import { DAY, HOUR, MINUTE } from "../../shared/util/time.ts";
import { ACTIONS_ON, actionsOn, stackWith } from "../support/stack.ts";

const titles = (alerts) => alerts.map(({ title }) => title);

async function approved(config = ACTIONS_ON, arrange = (s) => s.bound("shop/a")) {
  const stack = await stackWith(arrange, config);
  const [{ findings }] = await stack.audit();
  const { open } = await stack.signIn();
  const page = await stack.approve(findings[0].links.review);
  const [{ id }] = await stack.store.actions.due(Number.MAX_SAFE_INTEGER);
  return {
    ...stack,
    open,
    page,
    id,
    links: findings[0].links,
    action: () => stack.store.actions.load(id),
    finding: async () => open((await open("/findings")).href("shop/a")),
    leaks: async () => (await stack.store.scopes.get(SCOPE)).totals.leak,
  };
}

describe("an approval is void", () => {
  test.each([
    [
      "use",
      async (stack) => {
        const pod = await stack.add((s) => s.pod("shop/app", ["a"]));
        await stack.audit();
        stack.cluster.state.remove(pod);
      },
    ],
    [
      "long blind spell",
      async (stack) => {
        stack.cluster.intercept = () => failure(401, "Unauthorized");
        await stack.audit();
        stack.skip(3 * DAY);
        await stack.audit();
        stack.cluster.intercept = undefined;
      },
    ],
  ])("after any %s while it waits on the daily cap", async (_, meanwhile) => {
    const stack = await approved(actionsOn({ dailyDeletes: 1 }));
    await stack.store.controls.takeAllowance(1, { dailyDeletes: 1, dailyGiB: 1 });
    await stack.act();
    await meanwhile(stack);
    await stack.audit();
    stack.skip(DAY);

    expect(await stack.act()).toMatchObject([{ action: { stop: "approval-void" } }]);
    expect(stack.changes()).toMatchObject([]);
  });

  test("after a use between audits that only Kubernetes saw", async () => {
    const stack = await approved(actionsOn({ hold: "3h" }), (s) =>
      s.bound("shop/data-db-0", { claim: { labels: { app: "db" } } }),
    );
    const conditions = [{ type: "Unused", status: "True", lastTransitionTime: new Date(Date.now() + HOUR) }];
    Object.assign(stack.cluster.state.claim("shop/data-db-0").status, { conditions });
    stack.skip(3 * HOUR);

    expect(await stack.act()).toMatchObject([{ action: { stop: "approval-void" } }]);
    expect(stack.changes()).toMatchObject([]);
  });

  test("after a snooze during the hold, which also reaches a batch that has not begun", async () => {
    const stack = await approved(actionsOn({ hold: "10m" }), (s) => [s.bound("shop/a", { gib: 200 }), s.bound("ci/b")]);
    await (await stack.browser().open(stack.links.snooze)).submit("Snooze");
    const list = await stack.open("/findings?namespace=ci");
    await (await list.submit("Review batch", { kind: "delete" })).submit(/^Approve/);
    await (await stack.open(list.href("ci/b"))).submit("Snooze");
    stack.skip(10 * MINUTE);

    expect(titles(await stack.act()).sort()).toEqual([
      "Batch delete ended: 1 cancelled",
      "Cancelled: delete shop/a in prod",
    ]);
    expect(stack.changes()).toEqual([]);
  });
});

describe("a delete that stops half-way", () => {
  const STOPS = {
    "a cancel during the snapshot": async (stack) => {
      await stack.untilSnapshot();
      await stack.page.submit("Cancel");
    },
    "a pause of three hours": async (stack) => {
      await stack.untilSnapshot();
      await stack.store.controls.setPaused(true, "a tester");
      stack.skip(3 * HOUR);
      await stack.store.controls.setPaused(false, "a tester");
    },
    "a refused snapshot": (stack) => {
      stack.aws.intercept = (call, proceed) =>
        call.changes ? awsFailure("ec2", new AwsError("SnapshotLimitExceeded")) : proceed();
    },
  };

  async function stopped(how, config = ACTIONS_ON, arrange = (s) => s.bound("shop/a")) {
    const stack = await approved(config, arrange);
    await STOPS[how](stack);
    await stack.act();
    stack.aws.intercept = undefined;
    return stack;
  }

  test.each(Object.keys(STOPS))("after %s is still a leak, and can be deleted again", async (how) => {
    const stack = await stopped(how);
    expect(await stack.audit()).toEqual([]);
    expect(await stack.leaks()).toEqual({ count: 1, monthlyCost: 8 });
    stack.skip(DAY);
    expect(await stack.audit()).toEqual([]);

    const page = await stack.finding();
    expect(page.text).toContain("began to delete the storage of PVC");
    await page.submit("Approve: snapshot and delete");
    expect(titles(await stack.act())).toEqual(["Deleted shop/a in prod"]);
    expect(stack.ec2.volumes.has(stack.made.id)).toBe(false);

    await (await stack.open(`/actions/${stack.id}`)).submit("Approve: restore");
    expect(titles(await stack.act())).toEqual(["Restored shop/a in prod"]);
    expect(stack.cluster.state.claim("shop/a").status.phase).toBe("Bound");
  });

  test("is put back as it was, even once its snapshot has expired, and no step that made nothing is ticked", async () => {
    const stack = await stopped("a cancel during the snapshot");
    for (const days of [28, 4]) {
      stack.skip(days * DAY);
      await stack.act();
    }
    const restoring = await (await stack.open(`/actions/${stack.id}`)).submit("Approve: restore");
    await stack.act();

    expect(stack.ec2.snapshots.size).toBe(0);
    expect(stack.cluster.state.volume(stack.made.name)).toMatchObject({
      spec: { persistentVolumeReclaimPolicy: "Delete" },
      status: { phase: "Bound" },
    });
    expect((await restoring.reload()).text).toMatch(/– Make a disk .*\(not needed\).*✓ Make PVC/);
  });

  test("of a Released PV is put back as Released", async () => {
    const stack = await stopped("a refused snapshot", ACTIONS_ON, (s) => s.released("shop/a"));
    await (await stack.open(`/actions/${stack.id}`)).submit("Approve: restore");
    await stack.act();

    expect(stack.cluster.state.volume(stack.made.name)).toMatchObject({
      spec: { claimRef: stack.made.volume.spec.claimRef },
      status: { phase: "Released" },
    });
  });

  test("leaves a reservation that is a person's own once a PVC has come and gone", async () => {
    const stack = await stopped("a refused snapshot");
    const { state } = stack.cluster;
    state.apply({ ...stack.made.claim, metadata: { namespace: "shop", name: "a" }, status: undefined });
    state.remove(state.claim("shop/a"));
    const volume = state.volume(stack.made.name);
    state.apply({ ...volume, spec: { ...volume.spec, claimRef: { ...volume.spec.claimRef, uid: undefined } } });
    stack.skip(2 * HOUR);
    await stack.audit();

    expect(await stack.records()).toMatchObject([{ finding: { verdict: "kept" } }]);
  });
});

test("while a delete runs, its finding says so, stays in the totals, and can be kept", async () => {
  const stack = await approved();
  await stack.untilSnapshot();
  expect(await stack.audit()).toEqual([]);
  expect(await stack.leaks()).toEqual({ count: 1, monthlyCost: 8 });
  expect((await stack.open("/findings")).text).toContain("Delete under way");

  await stack.approve(stack.links.keep);
  stack.skip(HOUR);
  expect(titles(await stack.act()).sort()).toEqual(["Cancelled: delete shop/a in prod", "Kept shop/a in prod"]);
  expect(stack.ec2.volumes.has(stack.made.id)).toBe(true);
  expect(titles(await stack.audit())).toEqual(["Storage news: 1 no longer leaked storage"]);
});

test("an audit in the middle of a delete does not stop it, and its end closes the finding at once", async () => {
  const stack = await approved();
  const stale = await stack.finding();
  await stack.untilSnapshot();
  await stack.audit();
  stack.skip(HOUR);
  expect(titles(await stack.act())).toEqual(["Deleted shop/a in prod"]);

  expect(await stack.leaks()).toEqual({ count: 0, monthlyCost: 0 });
  expect((await stack.open("/findings")).text).toContain("No finding matches");
  const again = await stack.open(stale.url, {
    method: "POST",
    body: new URLSearchParams({ ...stale.forms[0].fields, kind: "delete", once: "again" }),
  });
  expect(again.status).toBeGreaterThan(400);
  expect(titles(await stack.audit())).toEqual(["Storage news: 1 resolved"]);
});

test("a stop because the world changed says how, and asks for an audit", async () => {
  const stack = await approved();
  await stack.add((s) => s.pod("shop/back", ["a"]));

  expect((await stack.act())[0].lines.join(" ")).toContain("Pod shop/back now uses it");
  expect(await stack.store.scopes.dueMarks()).toMatchObject([{ isUrgent: true }]);
});

test("a cancel after the disk went, with no answer, is told as too late", async () => {
  const stack = await approved();
  stack.aws.intercept = async (call, proceed) => {
    if (!call.changes || call.action !== "DeleteVolume") return proceed();
    await proceed();
    await stack.page.submit("Cancel");
    return "reset";
  };
  const alerts = [...(await stack.act()), ...(await stack.act())];

  expect(alerts).toMatchObject([
    { title: "Deleted shop/a in prod", lines: expect.arrayContaining([expect.stringContaining("too late")]) },
  ]);
});

test("a batch that is cancelled half-way says what it changed, and can put that back", async () => {
  const stack = await stackWith((s) => ["a", "b", "c"].map((name) => s.bound(`ci/${name}`)), ACTIONS_ON);
  await stack.audit();
  const draft = await (await (await stack.signIn()).open("/findings")).submit("Review batch", { kind: "delete" });
  expect(draft.text).toContain("Deleting saves $24.00 a month. Keeping the snapshots may cost up to $15.00");
  const running = await draft.submit(/^Approve/);
  stack.ec2.snapshotMs = HOUR;
  stack.aws.intercept = (call, proceed) => {
    if (call.action === "DescribeSnapshots") stack.skip(10_000);
    return proceed();
  };
  await stack.act();
  await running.submit("Cancel the rest");

  expect(await stack.act()).toMatchObject([
    {
      title: "Batch delete ended: 3 cancelled; 3 left half-way",
      urgent: true,
      lines: expect.arrayContaining([expect.stringContaining("3 PVCs deleted")]),
    },
  ]);
  await (await (await running.reload()).submit("Review putting those back")).submit(/^Approve/);
  await stack.act();
  expect(stack.made.map(({ name }) => stack.cluster.state.volume(name))).toMatchObject(
    Array(3).fill({ spec: { persistentVolumeReclaimPolicy: "Delete" }, status: { phase: "Bound" } }),
  );
});

describe("one object does not stop everyone", () => {
  test("a 140 KB keep mark is quoted in brief, and not as a command", async () => {
    const annotations = { "pv-auditor/keep": `\`kubectl delete ns prod\` ${"x".repeat(140_000)}` };
    const stack = await stackWith((s) => [s.bound("shop/a", { claim: { annotations } }), s.bound("shop/b")]);
    expect(titles(await stack.audit())).toEqual(["First storage audit: 1 storage leak costing $8.00 a month"]);

    const { open } = await stack.signIn();
    expect((await open((await open("/findings")).href("shop/a"))).html).not.toContain("<code>kubectl delete");
  });

  test("250 KB annotations are deleted, and restored whole", async () => {
    const annotations = { notes: '"\\漢'.repeat(50_000) };
    const stack = await approved(ACTIONS_ON, (s) =>
      s.bound("shop/a", { claim: { annotations }, volume: { annotations } }),
    );
    expect(titles(await stack.act())).toEqual(["Deleted shop/a in prod"]);

    await (await stack.page.reload()).submit("Approve: restore");
    expect(titles(await stack.act())).toEqual(["Restored shop/a in prod"]);
    expect(stack.cluster.state.claim("shop/a").metadata.annotations).toEqual(annotations);
  });

  test("an action that cannot be saved fails alone, and raises the alarm", async () => {
    const stack = await approved(ACTIONS_ON, (s) => [s.bound("shop/a", { gib: 200 }), s.bound("shop/b")]);
    await (await stack.open((await stack.open("/findings")).href("shop/b"))).submit(/^Approve: snapshot/);
    stack.aws.intercept = (call, proceed) =>
      call.params.Item?.pk.S === `action#${stack.id}`
        ? awsFailure("dynamodb", new AwsError("ValidationException"))
        : proceed();

    expect(await act(await stack.sandbox.deployment(), 900_000)).toMatchObject({ StuckActions: 1 });
    expect(titles(stack.alerts())).toEqual(["Deleted shop/b in prod"]);
  });
});

describe("the way back", () => {
  test("nothing says that an expired snapshot holds the data", async () => {
    const stack = await approved();
    const pages = async () => [(await stack.open(`/actions/${stack.id}`)).text, (await stack.open("/trail")).text];
    await stack.act();
    expect(await pages()).toEqual(Array(2).fill(expect.stringContaining("holds the data")));
    for (const days of [28, 4]) {
      stack.skip(days * DAY);
      await stack.act();
    }
    expect(await pages()).toEqual(Array(2).fill(expect.not.stringContaining("holds the data")));
  });

  test("a mistyped namespace makes no disk, and another name is in the title", async () => {
    const stack = await approved();
    await stack.act();
    const restoreAs = async (as) => {
      await (await stack.open(`/actions/${stack.id}`)).submit("Approve: restore", { as });
      return (await stack.act())[0];
    };

    expect((await restoreAs("wbe/copy")).action.stop).toBe("no-namespace");
    expect(stack.ec2.volumes.size).toBe(1);
    expect((await restoreAs("web/copy")).title).toBe("Restored web/copy (was shop/a in prod)");
  });

  test("a restore does not land on a disk that an approved delete is about to remove", async () => {
    const stack = await approved(ACTIONS_ON, (s) => s.orphan("shop/a"));
    const restore = async () => {
      await (await stack.open(`/actions/${stack.id}`)).submit("Approve: restore");
      return (await stack.act())[0].lines.join().match(/vol-\w+/)[0];
    };
    await stack.act();
    const oldPage = await stack.open(`/actions/${stack.id}`);
    const first = await restore();
    await stack.sandbox.configure({ ...actionsOn({ hold: "10m" }), audit: { minAge: "1h" } });
    stack.skip(2 * HOUR);
    await stack.approve((await stack.audit())[0].findings.find(({ disk }) => disk === first).links.review);

    expect((await stack.open(`/actions/${stack.id}`)).text).toContain("must wait for the delete that is under way");
    expect((await oldPage.submit("Approve: restore")).text).toContain("Another action is under way");
  });

  test("a restore makes the disk even if the cluster is gone", async () => {
    const stack = await approved();
    await stack.act();
    stack.aws.eks.pop();
    await (await stack.open(`/actions/${stack.id}`)).submit("Approve: restore");

    expect((await stack.act())[0].action.stop).toBe("ends-without-cluster");
    expect(stack.ec2.volumes.size).toBe(2);
  });

  test("a restore finds a cluster that was only renamed", async () => {
    const stack = await approved();
    await stack.act();
    stack.aws.eks[0].name = "production";
    await (await stack.open(`/actions/${stack.id}`)).submit("Approve: restore");
    await stack.act();

    expect(stack.cluster.state.claim("shop/a").status.phase).toBe("Bound");
  });

  test.each([
    ["is no longer in the config", { ...ACTIONS_ON, accounts: [{ id: HOME_ACCOUNT, regions: ["us-east-2"] }] }],
    ["actions are off", {}],
  ])("a snapshot that cannot expire is told, once: %s", async (why, config) => {
    const stack = await approved();
    await stack.act();
    await stack.sandbox.configure({ ...config, stack: { region: "us-east-1" } });
    const alerts = [];
    for (const days of [28, 3, 30]) {
      stack.skip(days * DAY);
      alerts.push(...(await stack.act()));
    }

    expect(alerts).toMatchObject([
      { urgent: true, lines: [expect.stringContaining(why), expect.stringContaining(stack.id)] },
    ]);
  });

  test("the weekly savings count a scope whose deletes were all restored", async () => {
    const stack = await approved();
    await stack.act();
    await (await stack.open(`/actions/${stack.id}`)).submit("Approve: restore");
    await stack.act();
    stack.skip(7 * DAY);
    await stack.audit();

    const [saved] = (await stack.open("/")).text.match(/(?<=Saved so far )-\$[\d.]+/);
    expect(JSON.stringify(stack.slack.received)).toContain(`Saved so far: ${saved}`);
  });
});
