import { localPath } from "../../sandbox/scene.ts";
import { awsFailure } from "../../sandbox/stand-ins/aws.ts";
import { AwsError } from "../../sandbox/stand-ins/query.ts";
import { withLinks } from "../../shared/alerts/linked.ts";
import { rowOf } from "../../shared/history/record.ts";
import { HOUR, MINUTE } from "../../shared/util/time.ts";
import { actionsOn, stackWith } from "./stack.ts";

export const CONFIG = actionsOn({ hold: "10m", gracePeriod: "1d" });

const BY_LINK = ["done", "restored", "unrestored", "stopped", "half", "cancelled", "running", "holding"];

/**
 * Builds a test deployment with findings, actions and batches in every state, and returns the URL path of each one's
 * web page.
 */
export async function everyState() {
  const stack = await stackWith((s) => {
    for (const name of [...BY_LINK, "kept", "snoozed", "open"]) s.bound(`shop/${name}`);
    for (const name of ["done/a", "done/b", "cancelled/a", "running/a", "stale/a"]) s.orphan(`batch-${name}`);
    s.released("shop/local", localPath("/a"));
    s.bound("shop/idle", { claim: { labels: { "zebra.io/id": "1" } } });
    for (const name of ["risky", "protected"]) s.mounted(`shop/${name}`, { policy: "Recycle" });
  }, CONFIG);
  await stack.audit();
  await stack.auditDaily(7);
  await stack.add((s) => s.bound("shop/young"));
  await stack.audit();
  const { open } = await stack.signIn();
  const links = await linksOf(stack);
  const pages = {};
  const run = async (ms = 10 * MINUTE) => {
    await stack.act();
    stack.skip(ms);
    await stack.act();
  };
  const approve = async (name, kind = "review") => {
    pages[`action ${name}`] = await stack.approve(links[`shop/${name}`][kind]);
    return pages[`action ${name}`];
  };
  const draft = async (name, kind = "delete") => {
    pages[`batch ${name}`] = await (await open(`/findings?search=${name}`)).submit("Review batch", { kind });
    return pages[`batch ${name}`];
  };

  for (const name of ["done", "restored", "unrestored", "stopped", "protected"]) await approve(name);
  await approve("kept", "keep");
  await (await approve("cancelled")).submit("Cancel");
  await stack.add((s) => s.pod("shop/back", ["stopped"]));
  await (await draft("batch-done")).submit(/^Approve/);
  await (await (await draft("batch-cancelled")).submit(/^Approve/)).submit("Cancel the rest");
  await run();
  for (const name of ["restored", "unrestored"])
    pages[`restore ${name}`] = await (await pages[`action ${name}`].reload()).submit("Approve: restore");
  await pages["restore unrestored"].submit("Cancel");
  await approve("half");
  stack.aws.intercept = (call, proceed) =>
    call.action === "CreateSnapshot" && call.changes
      ? awsFailure("ec2", new AwsError("UnauthorizedOperation", "no", 403))
      : proceed();
  await run();
  stack.aws.intercept = (call, proceed) => {
    if (call.action === "DescribeSnapshots") stack.skip(10_000);
    return proceed();
  };
  stack.ec2.snapshotMs = HOUR;
  await approve("running");
  await run();
  stack.aws.intercept = undefined;
  await stack.audit();

  await approve("holding");
  await (await draft("batch-running")).submit(/^Approve/);
  await draft("batch-stale");
  await (await open((await open("/findings?search=batch-stale")).href("vol-\\w+"))).submit("Snooze");
  await (await stack.browser().open(links["shop/snoozed"].snooze)).submit("Snooze");
  await Promise.all([draft("shop/open"), draft("shop/idle", "keep"), draft("shop/young")]);
  const pathOf = (url) => url.slice(stack.sandbox.web.url.length);
  const paths = Object.fromEntries(Object.entries(pages).map(([name, { url }]) => [name, pathOf(url)]));
  for (const [claim, own] of Object.entries(links))
    for (const [kind, url] of Object.entries(own)) if (url) paths[`${kind} ${claim}`] = pathOf(url);
  return { ...stack, paths };
}

/**
 * Returns the signed links that an alert would contain for each PVC's finding. The links are built directly, because a
 * real digest lists only some of the findings.
 */
async function linksOf(stack) {
  const items = (await stack.records()).filter(({ finding }) => finding.claim).map((it) => ({ row: rowOf(it) }));
  const linked = await withLinks({ id: "all", type: "weekly", items }, await stack.sandbox.deployment());
  return Object.fromEntries(linked.items.map(({ row, links }) => [row.claim, links]));
}
