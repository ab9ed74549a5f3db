import protobuf, { type Reader } from "protobufjs/minimal.js";

// Decodes Kubernetes' protobuf into the shape of its JSON, so that one set of reducers serves both.

/** The protobuf response cannot be decoded with certainty, so it must be requested again as JSON. */
export class UndecodableError extends Error {
  override name = "UndecodableError";
}

type Decoded = Record<string, unknown>;

/** Reads one field into the object that it belongs to. */
type Field = (reader: Reader, into: Decoded) => void;

/** Reads one value. Undefined where JSON would leave the field out. */
export type Type = (reader: Reader) => unknown;

/** A message's fields by their numbers. One that is not listed is skipped. */
export type Fields = Readonly<Record<number, Field>>;

function readFields(reader: Reader, end: number, fields: Fields, into: Decoded, isClosed = false): Decoded {
  while (reader.pos < end) {
    const tag = reader.uint32();
    const read = fields[tag >>> 3];
    if (read) read(reader, into);
    // No field is numbered 0, so a run of zeros is damage and not a list of unknown fields.
    else if (isClosed || tag < 8) throw new UndecodableError(`field ${tag >>> 3} is not known`);
    else reader.skipType(tag & 7);
  }
  if (reader.pos !== end) throw new UndecodableError("a field runs past its message");
  return into;
}

const endOfMessage = (reader: Reader): number => reader.uint32() + reader.pos;

export const field =
  (name: string, type: Type): Field =>
  (reader, into) => {
    const value = type(reader);
    if (value !== undefined) into[name] = value;
  };

export const repeated =
  (name: string, type: Type): Field =>
  (reader, into) => {
    into[name] ??= [];
    (into[name] as unknown[]).push(type(reader));
  };

export function map(name: string, type: Type): Field {
  const entry = message({ 1: field("key", exactText), 2: field("value", type) });
  return (reader, into) => {
    const { key, value } = entry(reader);
    into[name] ??= {};
    (into[name] as Decoded)[key as string] = value;
  };
}

/**
 * A protobuf choice whose fields JSON puts in the parent. An unknown field is an error, because skipping it would look
 * like no choice at all.
 */
export const oneOf =
  (fields: Fields): Field =>
  (reader, into) =>
    void readFields(reader, endOfMessage(reader), fields, into, true);

export const message =
  (fields: Fields) =>
  (reader: Reader): Decoded =>
    readFields(reader, endOfMessage(reader), fields, {});

/** A message that JSON shows as the value of its first field. */
function wrapMessage(type: Type): Type {
  const read = message({ 1: field("value", type) });
  return (reader) => read(reader).value;
}

/** Protobuf sends every string, empty or not, and JSON leaves the empty ones out. */
export const text: Type = (reader) => reader.string() || undefined;
/** A string that is sent only if it is set, so that an empty one means something. */
export const exactText: Type = (reader) => reader.string();
export const bytes: Type = (reader) => reader.bytes();
export const boolean: Type = (reader) => reader.bool();
export const integer: Type = (reader) => reader.int32();
export const quantity = wrapMessage(text);
export const time = wrapMessage((reader) => new Date(protobuf.util.LongBits.from(reader.int64()).toNumber() * 1000));

const MOST_PARSED = 500;
const parsed = new Map<string, unknown>();

/**
 * Field managers' JSON is nearly the same on every object, so equal texts share one value, which must not be changed.
 */
export const json = wrapMessage((reader) => {
  const source = reader.string();
  if (parsed.size > MOST_PARSED) parsed.clear();
  if (!parsed.has(source)) parsed.set(source, JSON.parse(source));
  return parsed.get(source);
});

const PREFIX = Buffer.from("k8s\0");

export const isProtobuf = (body: Buffer): boolean => body.subarray(0, PREFIX.length).equals(PREFIX);

export function decode<Result>(encoded: Uint8Array, fields: Fields): Result {
  try {
    return readFields(protobuf.Reader.create(encoded), encoded.length, fields, {}) as Result;
  } catch (cause) {
    throw new UndecodableError("the answer cannot be decoded", { cause });
  }
}

const ENVELOPE = { 1: field("type", message({ 2: field("kind", text) })), 2: field("object", bytes) };

/** Decodes an answer, which is a prefix and then an envelope that holds the object's kind and the object. */
export function decodeAnswer<Result>(body: Buffer, kind: string, fields: Fields): Result {
  const { type, object } = decode<{ type?: { kind?: string }; object?: Buffer }>(
    body.subarray(PREFIX.length),
    ENVELOPE,
  );
  if (type?.kind !== kind || !object) throw new UndecodableError(`the answer is not a ${kind}`);
  return decode(object, fields);
}
