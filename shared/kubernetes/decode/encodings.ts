import { decode, decodeAnswer, type Fields, isProtobuf, UndecodableError } from "./protobuf.ts";
import { ITEMS, LIST, STATUS } from "./protobuf-fields.ts";

/** The form in which an answer is asked for, and how to read it. */
export interface Form {
  accept: string;
  read(body: Buffer): unknown;
  /** What to ask for if the server refuses this form, or its answer cannot be decoded. */
  fallback?: Form;
}

const parse = (body: Buffer): unknown => JSON.parse(String(body));

export const WHOLE: Form = { accept: "application/json", read: parse };

export const METADATA_ONLY: Form = {
  accept: "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1",
  read: parse,
};

/** The quickest form of a list that has every field that its reducer reads. Other fields may be missing. */
export function forReducer(apiVersion: string, kind: string): Form {
  const item = ITEMS[`${apiVersion}/${kind}`];
  if (!item) return WHOLE;
  return {
    accept: "application/vnd.kubernetes.protobuf, application/json",
    fallback: WHOLE,
    read(body) {
      // The format is detected from the body, since a relay does not pass on the Content-Type header.
      if (!isProtobuf(body)) return parse(body);
      const { metadata, items = [] } = decodeAnswer<{ metadata?: object; items?: Buffer[] }>(body, `${kind}List`, LIST);
      if (!metadata) throw new UndecodableError("the answer is not a Kubernetes list");
      return { metadata, items: yieldEach(items, item) };
    },
  };
}

/**
 * Decodes items one at a time. Each is garbage before the next is decoded, which is much cheaper to collect than a
 * whole page.
 */
function* yieldEach(items: readonly Buffer[], fields: Fields): Generator<unknown> {
  for (const item of items) yield decode(item, fields);
}

/**
 * The message that comes with a refusal: a Status's, in either wire format, or one at any depth in a gateway's JSON.
 */
export function messageIn(body: Buffer): string | undefined {
  try {
    if (isProtobuf(body)) return decodeAnswer<{ message?: string }>(body, "Status", STATUS).message;
    const [, quoted] = String(body).match(/"message":\s*("(?:[^"\\]|\\.)*")/) ?? [];
    return quoted && JSON.parse(quoted);
  } catch {
    return undefined;
  }
}
