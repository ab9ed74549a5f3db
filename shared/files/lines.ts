import { EVENT_ID, type Event, getScalarValue, parseEvents } from "js-yaml";
import { onceEach } from "../audit/once.ts";
import { BETWEEN_JSON, type Source } from "./documents.ts";

export type FieldPath = readonly (string | number)[];

/** Where a key or a list's item starts, and the same for what it holds. */
interface Place {
  offset: number;
  children?: Map<string, Place>;
}

/** Finds fields in a YAML or JSON file's text. JSON is parsed again, so make one only for a file that has something to show. */
export class Lines {
  readonly #text: string;
  readonly #starts = [0];
  readonly #documents: Event[][] = [];
  readonly #rootOf = onceEach((events: Event[]) => this.#placesIn(events));

  constructor({ text, events }: Source) {
    // JSON is YAML, once its documents are set apart. No line moves.
    this.#text = events ? text : text.replace(BETWEEN_JSON, "$&--- ").replaceAll("\t", " ");
    for (const { index } of this.#text.matchAll(/\r\n?|\n/g)) this.#starts.push(index + 1);
    for (const event of events ?? parseEvents(this.#text, {}))
      if (event.type === EVENT_ID.DOCUMENT) this.#documents.push([]);
      else this.#documents.at(-1)?.push(event);
  }

  #placesIn(events: readonly Event[]): Place {
    const root = { offset: 0, children: new Map() };
    const open: { place: Place; isMapping?: boolean; key?: Place }[] = [{ place: root }];
    for (const event of events) {
      const parent = open.at(-1);
      if (event.type === EVENT_ID.POP) open.pop();
      else if (parent && event.type !== EVENT_ID.DOCUMENT) {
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
    return root;
  }

  /** The line of a field or, if it is absent or comes from an alias, of the nearest that holds it. */
  lineOf(document: number, path: FieldPath): number {
    let place = this.#rootOf(this.#documents[document] ?? []);
    for (const step of [0, ...path]) {
      const child = place.children?.get(String(step));
      if (!child) break;
      place = child;
    }
    let [low, high] = [0, this.#starts.length];
    while (high - low > 1) {
      const middle = (low + high) >> 1;
      if ((this.#starts[middle] ?? 0) <= place.offset) low = middle;
      else high = middle;
    }
    return low + 1;
  }

  textOf(line: number): string {
    return this.#text.slice(this.#starts[line - 1], this.#starts[line]).replace(/^\n|\s+$/g, "");
  }
}
