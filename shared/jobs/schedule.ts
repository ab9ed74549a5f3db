import { SendMessageBatchCommand, SQSClient } from "@aws-sdk/client-sqs";
import { clientConfig } from "../aws/session.ts";
import { HOUR } from "../config/duration.ts";
import { scopesOf } from "../config/scopes.ts";
import type { Deployment } from "../deployment.ts";
import { sumOf } from "../report/breakdown.ts";
import type { DueMark } from "../store/scopes.ts";
import type { AuditRequest } from "./request.ts";

const SQS_BATCH = 10;

async function enqueue(scopes: readonly string[], { region, queueUrl, now }: Deployment): Promise<void> {
  const sqs = new SQSClient(clientConfig(region));
  const failed: string[] = [];
  for (let from = 0; from < scopes.length; from += SQS_BATCH) {
    const Entries = scopes.slice(from, from + SQS_BATCH).map((scope, index) => ({
      Id: String(from + index),
      MessageBody: JSON.stringify({ scope, requestedAt: now() } satisfies AuditRequest),
    }));
    const { Failed = [] } = await sqs.send(new SendMessageBatchCommand({ QueueUrl: queueUrl, Entries }));
    failed.push(...Failed.map(({ Id }) => scopes[Number(Id)] ?? ""));
  }
  if (failed.length > 0) throw new Error(`SQS did not take the audits of ${failed.join(", ")}`);
}

export async function requestAllAudits(deployment: Deployment): Promise<string[]> {
  const scopes = scopesOf(deployment.config).map(({ id }) => id);
  await enqueue(scopes, deployment);
  return scopes;
}

/** The scopes that events have marked, at most once an interval, and any scope that is new to the config. */
export async function requestDueAudits(deployment: Deployment): Promise<string[]> {
  const { config, store } = deployment;
  const now = deployment.now();
  const marks = new Map((await store.scopes.dueMarks()).map((mark) => [mark.scope, mark]));
  const isDue = ({ first, servedAt }: Partial<DueMark> = {}): boolean =>
    servedAt === undefined || (first !== undefined && first <= now && servedAt + config.events.interval <= now);
  const scopes = scopesOf(config)
    .map(({ id }) => id)
    .filter((id) => isDue(marks.get(id)));

  // Queued before the mark is cleared: a repeat is harmless, and a lost audit is not.
  await enqueue(scopes, deployment);
  for (const scope of scopes)
    await store.scopes.changeDueMark(scope, ({ last = 0 }) => ({
      scope,
      servedAt: now,
      ...(last > now && { first: last, last }),
    }));
  return scopes;
}

export interface Measures {
  LeakedMonthlyCost: number;
  Findings: number;
  DataAtRisk: number;
  CoverageGaps: number;
  /** Of the scope that has waited longest. */
  AuditAgeHours: number;
}

/** For the whole fleet: a metric for each scope would cost more than the rest of the stack. */
export async function measure({ config, store, now }: Deployment): Promise<Measures> {
  const ids = scopesOf(config).map(({ id }) => id);
  const states = (await store.scopes.all()).filter(({ scope }) => ids.includes(scope));
  const asked = new Map((await store.scopes.dueMarks()).map(({ scope, servedAt }) => [scope, servedAt]));
  const audited = new Map(states.map(({ scope, auditedAt }) => [scope, auditedAt]));
  return {
    LeakedMonthlyCost: sumOf(states.map(({ totals }) => totals.leak)).monthlyCost,
    Findings: sumOf(states.flatMap(({ totals }) => Object.values(totals))).count,
    DataAtRisk: sumOf(states.map(({ totals }) => totals["at-risk"])).count,
    CoverageGaps: states.flatMap(({ gaps }) => gaps).length,
    AuditAgeHours: Math.max(...ids.map((id) => now() - (audited.get(id) ?? asked.get(id) ?? now()))) / HOUR,
  };
}
