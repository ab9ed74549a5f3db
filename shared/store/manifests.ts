import type { Action, Saved } from "../actions/action.ts";
import { digestOf } from "../actions/plan.ts";
import type { Key, Table } from "./table.ts";

// An action saves the manifests of both a PV and its PVC. Each can have 256 KB of annotations, so together they can
// exceed DynamoDB's limit of 400 KB per item. Large manifests are therefore stored in items separate from the action.

const LARGEST_INLINE = 32_000;
/**
 * A large manifest is split into parts of this many characters, and each part is stored in its own DynamoDB item. A
 * character takes at most four bytes when stored as JSON, so a part fits within the item size limit of 400 KB.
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
