import type { Context } from "hono";
import type { ContentfulStatusCode } from "hono/utils/http-status";
import type { Deployment } from "../jobs/deployment.ts";

/** Someone signed in, or holding a dashboard link. */
export interface Visitor {
  name: string;
  /** Whether they may approve what the page shows. */
  approver: boolean;
  /** For someone who is not an approver of everything: the routes whose findings they may approve. */
  routes?: readonly string[];
  /** A CSRF token for the visitor's forms, which a page on another site cannot know. */
  formKey: string;
}

/**
 * Returns the visitor, with `approver` set to true if they are an approver for every one of these alert routes. An
 * undefined route matches none of the visitor's routes.
 */
export function restrictToRoutes(visitor: Visitor, routes: readonly (string | undefined)[] = [undefined]): Visitor {
  const isTheirs = Boolean(visitor.routes?.length) && routes.every((route) => visitor.routes?.includes(route ?? ""));
  return isTheirs ? { ...visitor, approver: true } : visitor;
}

export interface Env {
  Variables: { deployment: Deployment; visitor: Visitor };
}

export type Web = Context<Env>;

export interface NextStep {
  label: string;
  href: string;
}

/** Ends a request with a plain page that says why, and what to do. Nothing has been changed. */
export class Refusal extends Error {
  override name = "Refusal";
  readonly status: ContentfulStatusCode;
  readonly title: string;
  readonly next: readonly NextStep[];

  constructor(status: ContentfulStatusCode, title: string, explanation: string, ...next: NextStep[]) {
    super(explanation);
    this.status = status;
    this.title = title;
    this.next = next;
  }
}

/** What to tell someone who has no session, in a deployment without sign-in. */
export const ASK_FOR_DASHBOARD =
  "For the dashboard, which has every finding and action, ask whoever runs pv-auditor for a link from `pv-auditor link`.";

export const notFound = (what: string): Refusal => new Refusal(404, "Not found", `There is no such ${what}.`);

export async function formOf(c: Web): Promise<Record<string, string | undefined>> {
  const fields = Object.entries(await c.req.parseBody());
  return Object.fromEntries(fields.filter((field): field is [string, string] => typeof field[1] === "string"));
}
