import { workerData } from "node:worker_threads";
import { expose, wrap } from "comlink";
import { serverAccess } from "../shared/hosts/server/credentials.ts";
import { localDeployment } from "../shared/hosts/server/deployment.ts";
import type { JobHost } from "../shared/hosts/server/job-host.ts";
import { endpointOf, type JobThreadData } from "../shared/hosts/server/job-thread.ts";
import { Loops } from "../shared/hosts/server/loops.ts";
import { RemoteTable } from "../shared/hosts/server/remote-table.ts";
import type { Log } from "../shared/jobs/deployment.ts";

// The entry point of the thread in which `pv-auditor serve` runs its audits and actions.

const { settings, hostPort, loopsPort } = workerData as JobThreadData;
const host = wrap<JobHost>(endpointOf(hostPort));
const logAt =
  (level: keyof Log): Log["info"] =>
  (message, details) =>
    void host.log(level, message, details);

const tables = { table: new RemoteTable(host.table), leases: new RemoteTable(host.leases) };
const local = localDeployment(settings, tables, { info: logAt("info"), warn: logAt("warn"), error: logAt("error") });
const deployment = {
  ...local,
  ...serverAccess(local, settings.timeoutMs),
  deletedClaims: new Map(),
  findUnsavedCancel: (id: string) => host.findUnsavedCancel(id),
};
expose(new Loops(deployment, host), endpointOf(loopsPort));
