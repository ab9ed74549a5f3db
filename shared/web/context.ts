import type { Context } from "hono";
import type { ContentfulStatusCode } from "hono/utils/http-status";
import type { Deployment } from "../deployment.ts";

/** Someone signed in, or holding a dashboard link. */
export interface Visitor {
  name: string;
  approver: boolean;
  /** Goes into their forms; a page on another site cannot know it. */
  formKey: string;
}

export interface Env {
  Variables: { deployment: Deployment; visitor: Visitor };
}

export type Web = Context<Env>;

/** Ends a request with a plain page that says why. Nothing has been changed. */
export class Refusal extends Error {
  override name = "Refusal";
  readonly status: ContentfulStatusCode;
  readonly title: string;
  readonly next?: { label: string; href: string };

  constructor(status: ContentfulStatusCode, title: string, explanation: string, next?: Refusal["next"]) {
    super(explanation);
    this.status = status;
    this.title = title;
    this.next = next;
  }
}

export const notFound = (what: string): Refusal => new Refusal(404, "Not found", `There is no such ${what}.`);

export async function formOf(c: Web): Promise<Record<string, string | undefined>> {
  const fields = Object.entries(await c.req.parseBody());
  return Object.fromEntries(fields.filter((field): field is [string, string] => typeof field[1] === "string"));
}
