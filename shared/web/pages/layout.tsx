import { randomUUID } from "node:crypto";
import { html } from "hono/html";
import type { Child } from "hono/jsx";
import type { JSX } from "hono/jsx/jsx-runtime";
import type { ContentfulStatusCode } from "hono/utils/http-status";
import type { ActionState } from "../../actions/action.ts";
import { Prose } from "../../report/parts.tsx";
import { formatList } from "../../util/lists.ts";
import type { NextStep, Visitor, Web } from "../context.ts";
import type { PageLinks } from "../paths.ts";

export const render = (c: Web, page: JSX.Element, status: ContentfulStatusCode = 200): Response | Promise<Response> =>
  c.html(html`<!doctype html>${page}`, status);

const SECTIONS = { Overview: "/", Findings: "/findings", Trail: "/trail" };

interface LayoutProps {
  title: string;
  /** The signed-in visitor. Absent on a page that an alert's link opens, which has no menu. */
  visitor?: Visitor;
  section?: keyof typeof SECTIONS;
  narrow?: boolean;
  children: Child;
}

function nameAndRole({ name, approver, routes }: Visitor): string {
  if (routes) return `Approver for ${formatList(routes)}: ${name}`;
  return approver ? name : `Viewer: ${name}`;
}

export const Layout = ({ title, visitor, section, narrow, children }: LayoutProps): JSX.Element => (
  <html lang="en">
    <head>
      <meta charset="utf-8" />
      <meta name="viewport" content="width=device-width, initial-scale=1" />
      <title>{title} · pv-auditor</title>
      <link rel="icon" href="/assets/icon.svg" />
      <link rel="stylesheet" href="/assets/style.css" />
      <script defer src="/assets/live.js" />
    </head>
    <body>
      <header class="bar">
        <div>
          <span class="brand">
            <img src="/assets/icon.svg" alt="" width="22" height="22" />
            pv-auditor
          </span>
          {visitor && (
            <>
              <nav aria-label="Sections">
                {Object.entries(SECTIONS).map(([name, href]) => (
                  <a href={href} aria-current={name === section ? "page" : undefined}>
                    {name}
                  </a>
                ))}
              </nav>
              <Form action="/auth/sign-out" visitor={visitor} class="who">
                <span class="quiet">{nameAndRole(visitor)}</span>
                <button type="submit" class="plain">
                  Sign out
                </button>
              </Form>
            </>
          )}
        </div>
      </header>
      <main class={narrow ? "narrow" : undefined}>{children}</main>
    </body>
  </html>
);

interface FormProps {
  action: string;
  visitor?: Visitor;
  fields?: object;
  class?: string;
  children: Child;
}

/**
 * A form with a CSRF token. It also has a random `once` field, so that submitting the same form twice is recognised as
 * a repeat and does not approve a second action.
 */
export const Form = ({ action, visitor, fields, children, ...rest }: FormProps): JSX.Element => (
  <form method="post" action={action} class={rest.class ?? "controls"}>
    {Object.entries({ ...fields, formKey: visitor?.formKey, once: randomUUID() }).map(
      ([name, value]) => value && <input type="hidden" name={name} value={value} />,
    )}
    {children}
  </form>
);

interface PlainProps {
  title: string;
  text: string;
  next?: readonly NextStep[];
  visitor?: Visitor;
}

export const PlainPage = ({ title, text, next = [], visitor }: PlainProps): JSX.Element => (
  <Layout title={title} visitor={visitor} narrow>
    <section class="card stack">
      <h1>{title}</h1>
      <Prose text={text} />
      {next.length > 0 && <Buttons steps={next} />}
    </section>
  </Layout>
);

export const Buttons = ({ steps }: { steps: readonly NextStep[] }): JSX.Element => (
  <p class="controls">
    {steps.map(({ label, href }) => (
      <a class="button" href={href}>
        {label}
      </a>
    ))}
  </p>
);

export function Pager({ first, previous, next }: PageLinks): JSX.Element | null {
  const steps = Object.entries({ "First page": first, "Previous page": previous, "Next page": next }).flatMap(
    ([label, href]) => (href ? { label, href } : []),
  );
  return steps.length === 0 ? null : (
    <nav aria-label="Pages">
      <Buttons steps={steps} />
    </nav>
  );
}

export const STATE_LABELS: Record<ActionState, string> = {
  holding: "On hold",
  running: "Running",
  done: "Done",
  stopped: "Needs a person",
  cancelled: "Cancelled",
};

export const StateBadge = ({ state }: { state: ActionState }): JSX.Element => (
  <span class={`badge ${state}`}>{STATE_LABELS[state]}</span>
);

export const Facts = ({ facts }: { facts: Record<string, string | null | undefined | false> }): JSX.Element => (
  <dl class="facts">
    {Object.entries(facts).map(
      ([name, value]) =>
        value && (
          <div>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ),
    )}
  </dl>
);

interface LiveProps {
  /**
   * A value that changes whenever the content of this part of the page changes. It is undefined once the content is
   * final, which stops the browser from refreshing it.
   */
  version?: string;
  /** What a screen reader announces when the content changes. */
  says: string;
  everyMs: number;
  children: Child;
}

export const Live = ({ version, says, everyMs, children }: LiveProps): JSX.Element => (
  <>
    {version && (
      <p id="stale" class="notice stopped" role="alert" hidden>
        This page can no longer be refreshed, so what it shows may be out of date. <a href="?">Load it again</a>
      </p>
    )}
    <div id="live" class="live" data-live={version} data-says={says} data-every={everyMs}>
      {children}
    </div>
    <p id="announcer" class="offscreen" role="status" />
  </>
);
