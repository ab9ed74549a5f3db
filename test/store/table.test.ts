import { join } from "node:path";
import { MessageChannel } from "node:worker_threads";
import { DynamoDBClient } from "@aws-sdk/client-dynamodb";
import { expose, wrap } from "comlink";
import dynalite from "dynalite";
import { beforeEach, describe, expect, onTestFinished, test } from "vitest";
import { awsEnvironment, enterEnvironment } from "../../sandbox/environment.ts";
import { createTable } from "../../sandbox/sandbox.ts";
import { close, listen } from "../../sandbox/stand-ins/server.ts";
import { DynamoTable } from "../../shared/hosts/lambda/table.ts";
import { openDatabase } from "../../shared/hosts/server/database.ts";
import { RemoteTable, TableCalls } from "../../shared/hosts/server/remote-table.ts";
import { SqliteTable } from "../../shared/hosts/server/table.ts";
import { collect } from "../../shared/store/table.ts";
import { ConflictError } from "../../shared/util/errors.ts";
import { workspace } from "../support/run.ts";

// What any host's table must do. A new host adds one entry to TABLES, which gives an empty one.

const TABLES = {
  async DynamoDB() {
    const server = dynalite({ createTableMs: 0 });
    enterEnvironment(awsEnvironment(await listen(server)));
    onTestFinished(() => close(server));
    await createTable(new DynamoDBClient({}));
    return new DynamoTable("pv-auditor", "us-east-1");
  },
  SQLite() {
    const file = join(workspace().folder, "pv-auditor.db");
    const { database } = openDatabase(file);
    onTestFinished(() => database.close());
    return new SqliteTable(database, file);
  },
  "SQLite, through a message port"() {
    const { port1, port2 } = new MessageChannel();
    onTestFinished(() => port1.close());
    expose(new TableCalls(TABLES.SQLite()), port1);
    return new RemoteTable(wrap(port2));
  },
};

const key = { pk: "things", sk: "a" };
const numbered = (count, entry) => Array.from({ length: count }, (_, at) => entry(String(at).padStart(3, "0"), at));

describe.each(Object.keys(TABLES))("%s", (name) => {
  let table;
  beforeEach(async () => {
    table = await TABLES[name]();
  });

  test("gives back what was put, until it is deleted", async () => {
    const data = { text: "данные\u0000", empty: "", none: null, nested: [{ number: 0.1 }] };
    await table.put({ key, data });
    expect(await table.get(key)).toEqual(data);
    expect(await table.get({ ...key, sk: "b" })).toBeUndefined();
    await table.delete(key);
    expect(await table.get(key)).toBeUndefined();
  });

  test("gives a whole partition in order, however large", async () => {
    const entries = numbered(60, (sk) => ({ key: { pk: "things", sk }, data: sk.padEnd(30_000) }));
    await table.putAll([...entries.toReversed(), { key: { pk: "others", sk: "000" }, data: "" }]);

    expect((await table.all("things")).map((text) => text.trim())).toEqual(numbered(60, (sk) => sk));
  });

  test("lets one of several creators win, and saves only over the revision that was read", async () => {
    const won = await Promise.all([1, 2, 3].map((data) => table.create({ key, data })));
    expect(won.filter(Boolean).length).toBe(1);
    expect(await table.read(key)).toEqual({ data: won.indexOf(true) + 1, revision: 1 });

    await table.replace({ key, data: "second" }, 1);
    await expect(table.replace({ key, data: "stale" }, 1)).rejects.toBeInstanceOf(ConflictError);
    expect(await table.read(key)).toEqual({ data: "second", revision: 2 });
  });

  test("loses none of several changes at once, and writes nothing for no decision", async () => {
    await Promise.all(numbered(5, () => table.change(key, (count = 0) => ({ data: count + 1 }))));

    expect(await table.change(key, () => undefined)).toBeUndefined();
    expect(await table.read(key)).toEqual({ data: 5, revision: 5 });
  });

  test("adds to every counter or to none, and never passes a limit", async () => {
    const add = (gib) => table.addWithin(key, { deletes: { add: 1, limit: 3 }, gib: { add: gib, limit: 10 } }, 4e12);

    expect(await add(6)).toBe(true);
    expect(await add(6)).toBe(false);
    expect((await Promise.all(numbered(5, () => add(1)))).filter(Boolean)).toHaveLength(2);
    expect(await table.counters(key)).toMatchObject({ deletes: 3, gib: 8 });
  });

  test("lists rows by order, prefix and terms, either way from a cursor", async () => {
    await table.putAll(
      numbered(25, (sk, row) => ({
        key: { pk: "things", sk },
        data: {},
        listed: { list: "all", order: sk, row, terms: `${row % 2 ? "odd" : "even"} ${row % 3 ? "" : "triple"}` },
      })),
    );
    const rows = (query, after = undefined) => collect(table.rows({ list: "all", ...query }, after, 2));
    const { cursor } = (await table.rows({ list: "all", prefix: "02" }).next()).value;

    expect(await rows({ terms: ["odd", "triple"] })).toEqual([3, 9, 15, 21]);
    expect(await rows({}, cursor)).toEqual([21, 22, 23, 24]);
    expect(await rows({ descending: true, terms: ["triple", "even"] }, cursor)).toEqual([18, 12, 6, 0]);
    await table.put({ key: { pk: "things", sk: "021" }, data: {} });
    expect(await rows({ prefix: "02" })).toEqual([20, 22, 23, 24]);
  });

  test("gives what is due, soonest first", async () => {
    const queued = (sk, dueAt, queue = "work") => ({ key: { pk: "things", sk }, data: {}, queued: { queue, dueAt } });
    await table.putAll([queued("late", 300), queued("b", 200), queued("z", 30), queued("other", 1, "elsewhere")]);

    expect((await table.due("work", 200)).map(({ sk }) => sk)).toEqual(["z", "b"]);
  });
});
