import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { text } from "node:stream/consumers";
import { onTestFinished } from "vitest";

export const CLI = resolve("dist/cli/pv-auditor.js");

/**
 * Runs a program and collects its output. The call is asynchronous because the fake servers that the program calls may
 * be running in the test's own process.
 */
export async function run(program, args, { input = "", env = {}, cwd = undefined, onSpawn = (_child) => {} } = {}) {
  const child = spawn(program, args, { cwd, env: { ...process.env, NO_COLOR: "", FORCE_COLOR: "", ...env } });
  child.stdin.on("error", () => {}).end(input);
  onSpawn(child);
  const [stdout, stderr, [status]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "close")]);
  return { status, stdout, stderr };
}

/**
 * Creates a temporary folder for one test, with helpers that run the CLI with that folder as its working directory and
 * HOME.
 */
export function workspace(env = {}) {
  const folder = mkdtempSync(join(tmpdir(), "pv-auditor-test-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  const runHere = (program, args, options = {}) =>
    run(program, args, {
      cwd: folder,
      ...options,
      env: { HOME: folder, XDG_CACHE_HOME: folder, ...env, ...options.env },
    });
  const cli = (args, options = {}) => runHere(process.execPath, [CLI, ...args], options);
  return {
    folder,
    cli,
    /** Runs the CLI through `sh`, so that the arguments can include pipes and redirections. */
    inShell: (rest) => runHere("sh", ["-c", `"$0" "$1" ${rest}`, process.execPath, CLI]),
    write(name, content) {
      writeFileSync(
        join(folder, name),
        typeof content === "string" || Buffer.isBuffer(content) ? content : JSON.stringify(content, null, 2),
      );
      return join(folder, name);
    },
    async report(...flags) {
      const result = await cli(["audit", "--format", "json", ...flags]);
      if (!result.stdout) throw new Error(result.stderr);
      return { ...result, ...JSON.parse(result.stdout) };
    },
    receipts: (name = "pv-auditor-receipts") =>
      readdirSync(join(folder, name))
        .filter((file) => file.endsWith(".json"))
        .map((file) => ({
          file: join(folder, name, file),
          ...JSON.parse(readFileSync(join(folder, name, file), "utf8")),
        })),
  };
}
