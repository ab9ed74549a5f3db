import { type Chain, claimPathOf } from "../audit/chain.ts";
import type { ClusterIndex } from "../audit/cluster-index.ts";
import type { DirectUser } from "../audit/direct-users.ts";
import type { Estate } from "../audit/estate.ts";
import { onceEach } from "../audit/once.ts";
import { inOrder, inProse, MOST_LISTED, place, someOfAll, splitPath } from "../audit/words.ts";
import type { Prediction } from "./forecast.ts";
import type { Removal } from "./removal.ts";

/** With no `removal`, all of `own` goes. */
interface Reach {
  own: ClusterIndex;
  removal?: Removal;
}

/** Storage has one fate, however many volumes name it. Each storage is looked at once, so that thousands may share it. */
export function shareFates(predictions: Map<Chain, Prediction>, estate: Estate, reach: Reach, notes: string[]): void {
  const keyOf = ({ volume }: Chain): string => JSON.stringify([volume?.backing, volume?.attributes]);
  const withVolumes = [...predictions].filter(([chain]) => isShared(chain, estate, reach.own));

  const done = new Set<string>();
  const doubted = new Set<readonly Chain[]>();
  for (const fate of ["destroyed", "unknown"] as const)
    for (const [chain, cause] of withVolumes) {
      const { volume } = chain;
      if (!volume || cause.fate !== fate || (volume.policy === "Retain" && reach.removal) || done.has(keyOf(chain)))
        continue;
      done.add(keyOf(chain));
      const same = new Set(estate.sameData(chain));
      const crowds = estate.perhapsSameData(chain).filter((crowd) => !doubted.has(crowd) && doubted.add(crowd));
      for (const other of [...same, ...crowds.flat()]) {
        const now = predictions.get(other)?.fate;
        const next = fate === "destroyed" && same.has(other) ? "destroyed" : "unknown";
        if (now === "destroyed" || now === next) continue;
        const why = `Its data ${same.has(other) ? "is" : "may be"} within ${place(volume.backing)}, which volume ${volume.name} names too. Of that volume: ${cause.why}`;
        predictions.set(other, { fate: next, why, advice: cause.advice });
      }
    }

  const otherUsersOf = otherUsers(predictions, estate, reach);
  const usersByKey = new Map<string, string[]>();
  for (const [chain] of withVolumes) {
    if (predictions.get(chain)?.fate !== "left") continue;
    const users = usersByKey.get(keyOf(chain)) ?? otherUsersOf(chain);
    usersByKey.set(keyOf(chain), users);
    if (users.length > 0)
      notes.push(`The data of ${claimPathOf(chain) ?? chain.volume?.name} stays in use, by ${inProse(users)}.`);
  }
  for (const [chain] of withVolumes)
    if (predictions.get(chain)?.fate === "left" && usersByKey.get(keyOf(chain))?.length) predictions.delete(chain);
}

function isShared(chain: Chain, estate: Estate, own: ClusterIndex): boolean {
  const { volume } = chain;
  if (!volume) return false;
  return (
    estate.sameData(chain).length > 1 ||
    estate.perhapsSameData(chain).length > 0 ||
    estate.directUsers.isNamed(volume.backing, own) ||
    estate.directUsers.mentioning(volume, own).length > 0
  );
}

/** Finds what goes on using a chain's storage by another way than its claim. */
function otherUsers(
  predictions: ReadonlyMap<Chain, Prediction>,
  estate: Estate,
  { own, removal }: Reach,
): (chain: Chain) => string[] {
  const stays = ({ name, cluster }: DirectUser): boolean => {
    const [kind = "", named = ""] = name.split(" ");
    return (
      cluster !== own.name ||
      (removal !== undefined && kind !== "VolumeAttachment" && !removal.going(removal.find(kind, splitPath(named))))
    );
  };
  const staying = onceEach((users: readonly DirectUser[]) => inOrder(users.filter(stays).map(({ name }) => name)));
  return (chain) => {
    const { volume, claim } = chain;
    const claims = estate.sameData(chain).filter((other) => other.claim && !predictions.has(other));
    const mounters = volume
      ? [
          estate.directUsers.surelyMounting(volume.backing, own, claim),
          ...estate.directUsers.perhapsMounting(volume.backing, own),
          ...estate.directUsers.mentioning(volume, own),
        ]
      : [];
    return someOfAll(
      [inOrder(claims.map((other) => `claim ${claimPathOf(other)}`)), ...mounters.map(staying)],
      MOST_LISTED,
    );
  };
}
