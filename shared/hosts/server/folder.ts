import { once } from "node:events";
import { mkdirSync, rmSync } from "node:fs";
import type { Server } from "node:http";
import { connect, type Socket } from "node:net";
import { join } from "node:path";
import { lock } from "proper-lockfile";
import { InputError, messageOf } from "../../util/errors.ts";
import { SECOND } from "../../util/time.ts";

// Two writers would corrupt the database, so a second `serve` is detected in two ways. The socket in the data folder
// accepts connections as long as its process lives, even if suspended, but only on the same machine. The lock is
// visible from any machine, but expires if its process stops renewing it.

const SOCKET = "control.sock";
const STALE_MS = 4 * SECOND;

/**
 * Runs `work` with the folder as the working directory, so that the socket can have a short relative path: the limit is
 * about 100 bytes. `work` must not be async.
 */
function inside<Result>(folder: string, work: () => Result): Result {
  const was = process.cwd();
  process.chdir(folder);
  try {
    return work();
  } finally {
    process.chdir(was);
  }
}

/**
 * Connects to the `serve` process that is using the data folder. Undefined if no process on this machine is using it.
 */
export async function dial(folder: string): Promise<Socket | undefined> {
  try {
    const socket = inside(folder, () => connect(SOCKET));
    await once(socket, "connect");
    return socket;
  } catch (error) {
    if (["ENOENT", "ECONNREFUSED"].includes((error as NodeJS.ErrnoException).code ?? "")) return undefined;
    throw new InputError(`${folder} cannot be used: ${messageOf(error)}.`);
  }
}

/** Locks the data folder, and has `control` listen on its socket. Returns a function that releases the folder. */
export async function hold(
  folder: string,
  control: Server,
  onLost: (error: Error) => void,
): Promise<() => Promise<void>> {
  const inUse = new InputError(`another pv-auditor serve is using ${folder}. Stop it, or give --data another folder.`);
  const refuseIfAnswered = async (): Promise<void> => {
    if ((await dial(folder))?.destroy()) throw inUse;
  };
  let unlock = async (): Promise<void> => {};
  try {
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    await refuseIfAnswered();
    unlock = await lock(folder, {
      lockfilePath: join(folder, "serve.lock"),
      stale: STALE_MS,
      retries: { retries: 24, factor: 1, minTimeout: STALE_MS / 16 },
      onCompromised: () => onLost(new InputError(`the lock on ${folder} was removed or taken, so this process stops.`)),
    });
    await refuseIfAnswered();
    rmSync(join(folder, SOCKET), { force: true });
    await once(
      inside(folder, () => control.listen(SOCKET)),
      "listening",
    );
  } catch (error) {
    await unlock();
    const { code } = error as NodeJS.ErrnoException;
    if (error === inUse || code === "ELOCKED") throw inUse;
    throw new InputError(
      `data cannot be kept in ${folder}: ${code === "ENOSPC" ? "its disk is full" : messageOf(error)}.`,
    );
  }
  return async () => {
    inside(folder, () => control.close());
    await unlock();
  };
}
