import type { Action, Saved } from "../actions/action.ts";
import { digestOf } from "../actions/plan.ts";
import type { Key, Table } from "./table.ts";

// A PV or a PVC may have 256 KB of annotations, and a DynamoDB item holds only 400 KB. So the large manifests that an
// action saves are stored, complete, in items separate from the action.

const LARGEST_INLINE = 32_000;
/**
 * How many characters of a large manifest go in one item. A character takes at most four bytes when the part is stored
 * as JSON, so a part fits in 400 KB.
 */
const PART_LENGTH = 80_000;

export type StoredAction = Action & { manifests?: { digest: string; parts: number } };

const keyOf = (id: string, digest: string, part: number): Key => ({
  pk: `action#${id}`,
  sk: `manifests#${digest}#${part}`,
});

/**
 * Moves an action's large PV and PVC manifests into database items of their own. Those items are written before the
 * action is, so that a saved action never refers to a missing item.
 */
export async function withoutLargeManifests(action: StoredAction, table: Table): Promise<StoredAction> {
  const { volume, claim, ...rest } = action.saved;
  const text = JSON.stringify({ volume, claim });
  if (text.length <= LARGEST_INLINE) return { ...action, manifests: undefined };
  const digest = digestOf(text);
  const parts = Math.ceil(text.length / PART_LENGTH);
  for (let part = 0; part < parts && action.manifests?.digest !== digest; part++)
    await table.put({
      key: keyOf(action.id, digest, part),
      data: text.slice(part * PART_LENGTH, (part + 1) * PART_LENGTH),
    });
  action.manifests = { digest, parts };
  return { ...action, saved: rest };
}

export async function withManifests(stored: StoredAction, table: Table): Promise<Action> {
  if (!stored.manifests) return stored;
  const { digest, parts } = stored.manifests;
  const texts = await Promise.all(
    Array.from({ length: parts }, (_, part) => table.get<string>(keyOf(stored.id, digest, part))),
  );
  const manifests: Pick<Saved, "volume" | "claim"> = JSON.parse(texts.join(""));
  return { ...stored, saved: { ...stored.saved, ...manifests } };
}
