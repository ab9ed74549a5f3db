import { readFile } from "node:fs/promises";
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { fileIn, type Secrets } from "../../config/secrets.ts";
import { InputError, messageOf } from "../../errors.ts";

/** Reads `file:PATH` and `env:NAME`. A file is read at each use, so a rotated secret needs no restart. */
export const localSecrets: Secrets = {
  async read(reference) {
    const fail = (why: string): never => {
      throw new InputError(`the secret ${reference} could not be read: ${why}`);
    };
    const file = fileIn(reference);
    const value = file
      ? legacyHookDecode(await readFile(file).catch((error) => fail(messageOf(error))), "utf-8")
      : (process.env[reference.slice("env:".length)] ?? fail("that variable is not set"));
    return value.trim() || fail("it holds no text");
  },
};
