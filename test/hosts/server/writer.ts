import { writeSync } from "node:fs";
import { openDatabase } from "../../../shared/hosts/server/database.ts";
import { SqliteTable } from "../../../shared/hosts/server/table.ts";

// Saves numbered rounds of items, and says each number once it is saved, until it is killed or a write fails.

const [file] = process.argv.slice(2);
const table = new SqliteTable(openDatabase(file).database, file);
for (let round = ((await table.get({ pk: "items", sk: "0" }))?.round ?? 0) + 1; ; round++) {
  // Each round is more than SQLite's cache holds, so part of it reaches the disk before it is committed.
  const data = { round, filler: "x".repeat(30_000 + round * 100) };
  await table.putAll(Array.from({ length: 100 }, (_, sk) => ({ key: { pk: "items", sk: String(sk) }, data })));
  writeSync(1, `${round}\n`);
}
