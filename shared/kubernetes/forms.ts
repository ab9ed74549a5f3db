import { decode, isProtobuf } from "./protobuf.ts";
import { ITEMS, listOf, STATUS } from "./protobuf-fields.ts";

/** The form in which an answer is asked for, and how to read it. */
export interface Form {
  accept: string;
  read(body: Buffer): unknown;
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
  const fields = listOf(item);
  return {
    accept: "application/vnd.kubernetes.protobuf, application/json",
    // The body says which was chosen, since a relay passes on no headers.
    read: (body) => (isProtobuf(body) ? { items: [], ...decode<object>(body, `${kind}List`, fields) } : parse(body)),
  };
}

/** The message of the Status that comes with a refusal, in either wire format. A proxy's refusal has none. */
export function messageIn(body: Buffer): string | undefined {
  try {
    const { message } = (isProtobuf(body) ? decode(body, "Status", STATUS) : parse(body)) as { message?: unknown };
    return typeof message === "string" ? message : undefined;
  } catch {
    return undefined;
  }
}
