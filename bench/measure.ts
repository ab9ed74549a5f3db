import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, openSync, readFileSync } from "node:fs";
import { devNull } from "node:os";

export const median = (values) => values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];

export async function seconds(work) {
  const started = performance.now();
  await work();
  return (performance.now() - started) / 1000;
}

/** Returns a process's peak resident memory in MiB, as the kernel reports it, or 0 if the process has gone. */
export function peakMiB(pid) {
  try {
    return Number(readFileSync(`/proc/${pid}/status`, "utf8").match(/VmHWM:\s+(\d+)/)?.[1] ?? 0) / 1024;
  } catch {
    return 0;
  }
}

export async function timeProcess(program, args, { env = {}, output = devNull } = {}) {
  const out = openSync(output, "w");
  let mib = 0;
  const time = await seconds(async () => {
    const child = spawn(program, args, { env: { ...process.env, ...env }, stdio: ["ignore", out, "inherit"] });
    const watcher = setInterval(() => {
      mib = Math.max(mib, peakMiB(child.pid));
    }, 20);
    const [status] = await once(child, "exit");
    clearInterval(watcher);
    if (status !== 0) throw new Error(`${program} exited with ${status}`);
  });
  closeSync(out);
  return { time, mib };
}

/**
 * Runs the programs one after another, `rounds` times over, so that background load affects them all equally. Returns
 * each program's median time and highest memory use.
 */
export async function inTurns(rounds, contenders) {
  const results = contenders.map(() => []);
  for (let round = 0; round < rounds; round++)
    for (const [at, run] of contenders.entries()) results[at].push(await run());
  return results.map((runs) => ({
    time: median(runs.map(({ time }) => time)),
    mib: Math.max(...runs.map(({ mib }) => mib)),
  }));
}

/**
 * Prints one result, and fails the benchmark if the result misses its target. A few targets have not been reached yet.
 * For those, `isNoWorse` says whether the result is within the limit that docs/performance.md gives. Such a result is
 * printed as SHORT, and does not fail the benchmark.
 */
export function report(measure, figure, isMet = true, isNoWorse = false) {
  console.log(`${isMet ? "ok    " : isNoWorse ? "SHORT " : "MISSED"}  ${measure}: ${figure}`);
  if (!isMet && !isNoWorse) process.exitCode = 1;
}

/**
 * Returns an interceptor that makes a fake server cache its responses. Unlike a real service, the fake server shares
 * this machine's CPU with the program being measured. Building every response afresh would therefore skew the timings.
 */
export function renderOnce(keyOf) {
  const pages = new Map();
  return (call, proceed) => {
    const key = keyOf(call);
    if (key && !pages.has(key)) pages.set(key, proceed());
    return pages.get(key) ?? proceed();
  };
}
