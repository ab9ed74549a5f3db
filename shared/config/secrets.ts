import { readFile } from "node:fs/promises";
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { InputError, messageOf } from "../util/errors.ts";

/** Reads the secrets that the config refers to. The Lambda stack and `serve` each have their own implementation. */
export interface Secrets {
  /** Returns a secret's text. Throws if it is missing or empty, with an error that names only the reference. */
  read(reference: string): Promise<string>;
}

/** Returns the path in a secret reference of the form `file:PATH`, or undefined for any other reference. */
export const fileIn = (reference: string): string | undefined => reference.match(/^file:(.+)/)?.[1];

/**
 * Reads secrets that are referred to as `file:PATH` or `env:NAME`. A file is read again at each use, so a rotated
 * secret needs no restart.
 */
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
