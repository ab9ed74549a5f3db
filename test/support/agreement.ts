import { expect } from "vitest";
import { json } from "../../sandbox/stand-ins/server.ts";

// Test helpers that check that the web pages' Approve buttons work, and that the dashboard, findings list, metrics and
// alerts all report the same costs.

const cents = (dollars) => Math.round(100 * dollars);
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
const dollarsIn = (text, pattern) => cents(Number(text.match(pattern)?.[1].replaceAll(",", "") ?? 0));

/**
 * Presses each Approve button on a page, and expects it to be accepted. DynamoDB writes are discarded meanwhile, so no
 * action starts.
 */
export async function expectButtonsAccepted(page, aws) {
  aws.intercept = (call, proceed) => (/^(Put|BatchWrite)Item$/.test(call.action) ? json(200, {}) : proceed());
  for (const { label } of page.forms.filter(({ label }) => label.startsWith("Approve"))) {
    const { url, status, text } = await page.submit(`^${label}$`, { older: "yes", reason: "a test" });
    // An accepted approval redirects to the new action's page. That page is a 404, because the write was discarded.
    expect(`${status} ${new URL(url).pathname}`, `${label} on ${page.url}: ${text}`).toMatch(/^404 \/actions\/[\w-]+$/);
  }
  aws.intercept = undefined;
}

/**
 * Expects the dashboard, the findings list, the metrics and the latest audit's alerts to agree on the cost of leaks.
 */
export async function expectFiguresAgree(open, alerts, store) {
  const [dashboard, list, metrics] = await Promise.all(
    ["/", "/findings.json?verdict=leak", "/metrics"].map((it) => open(it)),
  );
  const listed = cents(sum(JSON.parse(list.html).findings.map(({ monthlyCost }) => monthlyCost)));
  const measured = [...metrics.html.matchAll(/^pv_auditor_\w*dollars\w*\{.*verdict="leak".*\} (\S+)$/gm)];

  expect(dollarsIn(dashboard.text, /Leaked storage a month(?:, at least)? \$([\d.,]+)/), "the dashboard").toBe(listed);
  expect(cents(sum(measured.map(([, value]) => Number(value)))), "the metrics").toBe(listed);
  for (const { scope, totals } of alerts.filter(({ totals }) => totals))
    expect(totals.leak, `the alert for ${scope}`).toEqual((await store.scopes.get(scope)).totals.leak);
}

/** The monthly list price of a 100 GiB gp3 disk, in US dollars, by AWS region. */
const DISK_DOLLARS = { "us-east-1": 8, "eu-west-1": 8.8 };
const SNAPSHOT_DOLLARS = 5;

/**
 * Expects the reported waste and savings to match the disks and snapshots in the fake EC2. The check is valid only
 * after a complete audit, with no action in progress.
 */
export async function expectStandInsAgree(items, store) {
  const states = await store.scopes.all();
  const held = items.map(({ ec2, holders, scope }) => ({
    rate: DISK_DOLLARS[scope.split(":")[1]],
    disks: [...holders].flatMap((id) => ec2.volumes.get(id) ?? []),
    snapshots: [...holders].filter((id) => ec2.snapshots.has(id)).length,
  }));
  const waste = sum(held.map(({ rate, disks }) => rate * disks.filter(({ State }) => State === "available").length));
  const saved = sum(
    held.map(({ rate, disks, snapshots }) => (disks.length === 0 ? rate : 0) - SNAPSHOT_DOLLARS * snapshots),
  );
  const reported = sum(
    states.flatMap(({ totals }) => ["leak", "idle", "kept", "unknown"].map((it) => totals[it].monthlyCost)),
  );

  expect(cents(reported), "the waste").toBe(cents(waste));
  expect(cents(sum(states.map(({ savings }) => savings.monthly))), "the savings").toBe(cents(saved));
}
