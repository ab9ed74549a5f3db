import { EVENT_ID, getScalarValue, parseEvents } from "js-yaml";
import { BETWEEN_JSON, isJson } from "./documents.ts";

export type FieldPath = readonly (string | number)[];

/** Where a key or a list's item starts, and the same for what it holds. */
interface Place {
  offset: number;
  children?: Map<string, Place>;
}

/** Finds fields in a YAML or JSON file's text. It parses again, so make one only for a file that has something to show. */
export class Lines {
  readonly #text: string;
  readonly #starts = [0];
  readonly #documents: Place[] = [];

  constructor(source: string) {
    // JSON is YAML, once its documents are set apart. No line moves.
    this.#text = isJson(source) ? source.replace(BETWEEN_JSON, "$&--- ").replaceAll("\t", " ") : source;
    for (const { index } of this.#text.matchAll(/\r\n?|\n/g)) this.#starts.push(index + 1);

    const open: { place: Place; isMapping?: boolean; key?: Place }[] = [];
    for (const event of parseEvents(this.#text, {})) {
      const parent = open.at(-1);
      if (event.type === EVENT_ID.POP) open.pop();
      else if (event.type === EVENT_ID.DOCUMENT) {
        open.push({ place: { offset: 0, children: new Map() } });
        this.#documents.push(open[0]?.place as Place);
      } else if (parent) {
        const offset = "valueStart" in event ? event.valueStart : "start" in event ? event.start : event.anchorStart;
        const {
          key,
          place: { children },
        } = parent;
        const place = key ?? { offset };
        if (!key)
          children?.set(
            parent.isMapping && event.type === EVENT_ID.SCALAR
              ? getScalarValue(this.#text, event)
              : String(children.size),
            place,
          );
        parent.key = parent.isMapping && !key ? place : undefined;
        if ("start" in event)
          open.push({
            place: Object.assign(place, { children: new Map() }),
            isMapping: event.type === EVENT_ID.MAPPING,
          });
      }
    }
  }

  /** The line of a field or, if it is absent or comes from an alias, of the nearest that holds it. */
  lineOf(document: number, path: FieldPath): number {
    let place = this.#documents[document];
    for (const step of [0, ...path]) {
      const child = place?.children?.get(String(step));
      if (!child) break;
      place = child;
    }
    let [low, high] = [0, this.#starts.length];
    while (high - low > 1) {
      const middle = (low + high) >> 1;
      if ((this.#starts[middle] ?? 0) <= (place?.offset ?? 0)) low = middle;
      else high = middle;
    }
    return low + 1;
  }

  textOf(line: number): string {
    return this.#text.slice(this.#starts[line - 1], this.#starts[line]).replace(/^\n|\s+$/g, "");
  }
}
