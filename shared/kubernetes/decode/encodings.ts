import { decode, decodeAnswer, type Fields, isProtobuf, UndecodableError } from "./protobuf.ts";
import { ITEMS, LIST, STATUS } from "./protobuf-fields.ts";

/** A response format: the Accept header that requests it from the API server, and the function that parses it. */
export interface Form {
  accept: string;
  read(body: Buffer): unknown;
  /** The format to request instead if the API server refuses this format, or if the response cannot be decoded. */
  fallback?: Form;
}

const parse = (body: Buffer): unknown => JSON.parse(String(body));

export const WHOLE: Form = { accept: "application/json", read: parse };

export const METADATA_ONLY: Form = {
  accept: "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1",
  read: parse,
};

/**
 * Chooses the fastest response format for listing a kind: protobuf where it is supported, and otherwise JSON. Objects
 * that are decoded from protobuf have only the fields that an audit reads.
 */
export function forReducer(apiVersion: string, kind: string): Form {
  const item = ITEMS[`${apiVersion}/${kind}`];
  if (!item) return WHOLE;
  return {
    accept: "application/vnd.kubernetes.protobuf, application/json",
    fallback: WHOLE,
    read(body) {
      // The format is detected from the body, because the relay (the Lambda function that forwards requests to a
      // private cluster) does not pass on the Content-Type header.
      if (!isProtobuf(body)) return parse(body);
      const { metadata, items = [] } = decodeAnswer<{ metadata?: object; items?: Buffer[] }>(body, `${kind}List`, LIST);
      if (!metadata) throw new UndecodableError("the answer is not a Kubernetes list");
      return { metadata, items: yieldEach(items, item) };
    },
  };
}

/**
 * Decodes a list's items one at a time. Each item can then be garbage-collected before the next is decoded, which is
 * much cheaper than collecting a whole decoded page.
 */
function* yieldEach(items: readonly Buffer[], fields: Fields): Generator<unknown> {
  for (const item of items) yield decode(item, fields);
}

/**
 * Extracts the error message from the body of a failed response. The body may be a Kubernetes Status, in protobuf or
 * JSON, or a gateway's JSON with a `message` field at any depth.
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
