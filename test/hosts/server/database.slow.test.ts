import { copyFileSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, utimesSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import sqlite from "node-sqlite3-wasm";
import { expect, onTestFinished, test } from "vitest";
import { openDatabase } from "../../../shared/hosts/server/database.ts";
import { hold } from "../../../shared/hosts/server/folder.ts";
import { SqliteTable } from "../../../shared/hosts/server/table.ts";
import { run, workspace } from "../../support/run.ts";
import { EAGER, estateWith, soon } from "../../support/serve.ts";

const SAMPLE = "test/stored/serve-1/pv-auditor.db";
const WRITER = ["--import", "tsx", "test/hosts/server/writer.ts"];

async function roundsIn(file) {
  const { database } = openDatabase(file);
  const items = await new SqliteTable(database, file).all("items");
  database.close();
  return { count: items.length, rounds: [...new Set(items.map(({ round }) => round))] };
}

test("whenever a writer is killed, all that it reported is there, and nothing is there by half", async () => {
  const file = join(workspace().folder, "pv-auditor.db");
  for (const delayMs of [0, 9, 23, 41, 67, 110]) {
    const onSpawn = (child) => child.stdout.once("readable", () => setTimeout(() => child.kill("SIGKILL"), delayMs));
    const reported = Number((await run(process.execPath, [...WRITER, file], { onSpawn })).stdout.match(/(\d+)\n$/)[1]);

    expect(await roundsIn(file)).toEqual({ count: 100, rounds: [expect.toBeOneOf([reported, reported + 1])] });
  }
});

test("when its file can grow no more it says so, is unhealthy, and loses nothing", async () => {
  const estate = await estateWith((s) => s.released("shop/old"));
  const first = await estate.serve(EAGER);
  await soon(estate.told).toHaveLength(1);
  await first.stop();

  const cramped = await estate.serve(EAGER, [], { wrap: ["sh", "-c", 'ulimit -f 4 && exec "$@"', "sh"] });
  await soon(() => cramped.stderr).toMatch(/pv-auditor\.db cannot be used: .*The data already in that file is safe/);
  await soon(async () => (await fetch(`${cramped.origin}/healthz`)).status).toBe(503);
  await cramped.stop();

  const third = await estate.serve(EAGER);
  await soon(() => third.audits()[0]?.totals.leak.count).toBe(1);
  expect(estate.told()).toHaveLength(1);
});

const withSql = (sql) => (_, file) => {
  const database = new sqlite.Database(file);
  database.exec(`PRAGMA locking_mode = EXCLUSIVE; ${sql}`);
  database.close();
  return readFileSync(file);
};

test.each([
  ["emptied", () => Buffer.alloc(0), "is damaged"],
  ["cut short", (bytes) => bytes.subarray(0, bytes.length / 2), "is damaged"],
  ["overwritten in the middle", (bytes) => bytes.fill(7, 4096, 20_000), "is damaged"],
  ["of text", () => "not a database, but long enough to have been one\n".repeat(20), "is damaged"],
  ["with a broken item", withSql("UPDATE items SET data = substr(data, 2) WHERE pk = 'scopes'"), "is damaged"],
  ["of another program's", withSql("PRAGMA application_id = 1"), "is not pv-auditor's"],
  ["from a later release", withSql("PRAGMA user_version = 2"), "written by a newer pv-auditor, in format 2"],
])("a file %s is refused, and left as it is", (_, spoil, why) => {
  const { folder, write } = workspace();
  const file = join(folder, "pv-auditor.db");
  copyFileSync(SAMPLE, file);
  const before = readFileSync(write("pv-auditor.db", spoil(readFileSync(file), file)));

  expect(() => openDatabase(file)).toThrow(why);
  expect(readFileSync(file).equals(before)).toBe(true);
});

test("a log whose database is gone is not written over", () => {
  const { folder, write } = workspace();
  write("pv-auditor.db-wal", "changes");

  expect(() => openDatabase(join(folder, "pv-auditor.db"))).toThrow("only its log is left");
  expect(readdirSync(folder)).toEqual(["pv-auditor.db-wal"]);
});

test("what has expired is removed, and nothing else", async () => {
  const file = join(workspace().folder, "pv-auditor.db");
  const { database } = openDatabase(file);
  onTestFinished(() => database.close());
  const table = new SqliteTable(database, file);
  await table.putAll(
    [100, 101, undefined].map((expiresAt) => ({
      key: { pk: "a", sk: `${expiresAt}` },
      data: `${expiresAt}`,
      expiresAt,
    })),
  );
  table.removeExpired(100);

  expect(await table.all("a")).toEqual(["101", "undefined"]);
});

test("a folder that a process on another machine holds is refused, however long its path", async () => {
  const folder = join(workspace().folder, "deep".repeat(40));
  const lock = join(folder, "serve.lock");
  mkdirSync(lock, { recursive: true });
  utimesSync(lock, new Date(4e12), new Date(4e12));
  await expect(hold(folder, createServer(), () => {})).rejects.toThrow("another pv-auditor serve");

  rmSync(lock, { recursive: true });
  const release = await hold(folder, createServer(), () => {});
  expect(statSync(join(folder, "control.sock")).isSocket()).toBe(true);
  await release();
  expect(readdirSync(folder)).toEqual([]);
});

// Never regenerate this sample: a new format gets a new folder, and this one must go on opening.
test("format 1 opens, and the delete in it is restored", async () => {
  const stored = JSON.parse(readFileSync("test/stored/serve-1/estate.json", "utf8"));
  const estate = await estateWith((s) => Object.assign(s, stored));
  mkdirSync(estate.data);
  copyFileSync(SAMPLE, join(estate.data, "pv-auditor.db"));
  const { browser } = await estate.serve(EAGER);
  await browser.open((await estate.cli(["link", "--data", estate.data])).stdout);

  await (await browser.open((await browser.open("/trail")).href("Delete shop/deleted in prod"))).submit(
    "Approve: restore",
  );
  await soon(() => estate.cluster.state.claim("shop/deleted")?.status.phase).toBe("Bound");
  expect((await browser.open((await browser.open("/findings")).href("shop/standing"))).text).toContain("2026-12-26");
});
