import type { JSX } from "hono/jsx/jsx-runtime";
import type { ActionState } from "../../actions/action.ts";
import { batchState, batchTitle, describeTally } from "../../actions/batch.ts";
import { capitalised } from "../../audit/words.ts";
import { moment } from "../../report/text.ts";
import type { Page } from "../../store/table.ts";
import type { TrailRow } from "../../store/trail.ts";
import type { Visitor } from "../context.ts";
import { toAfter, withQuery } from "../paths.ts";
import { Pager } from "./findings.tsx";
import { Layout, StateBadge } from "./layout.tsx";

export const TrailPage = ({ visitor, page }: { visitor: Visitor; page: Page<TrailRow> }): JSX.Element => (
  <Layout title="Trail" visitor={visitor} section="Trail">
    <h1>Trail</h1>
    <section class="card" aria-label="Who did what, newest first">
      {page.rows.length === 0 && <p class="quiet">Nobody has approved anything yet.</p>}
      <ul class="rows">
        {page.rows.map((row) => {
          const { title, href, state, by, at, detail } = entryOf(row);
          return (
            <li class="row">
              {href ? (
                <a class="name" href={href}>
                  {title}
                </a>
              ) : (
                <p class="name">{title}</p>
              )}
              {state && <StateBadge state={state} />}
              <p class="quiet wide">
                {by} · {moment(at)}
              </p>
              {detail && <p class="wide">{detail}</p>}
            </li>
          );
        })}
      </ul>
    </section>
    <Pager next={page.next && withQuery("/trail", { after: toAfter(page.next) })} />
  </Layout>
);

interface Entry {
  title: string;
  by: string;
  at: number;
  href?: string;
  state?: ActionState;
  detail?: string;
}

function entryOf(row: TrailRow): Entry {
  if (row.type === "note") return { ...row, title: row.text };
  if (row.type === "action")
    return {
      ...row,
      title: `${capitalised(row.plan.kind)} ${row.plan.title}`,
      href: `/actions/${row.id}`,
      detail: row.outcome,
    };
  const { batch } = row;
  const { by = "", at = 0 } = batch.approval ?? {};
  return {
    title: batchTitle(batch),
    href: `/batches/${batch.id}`,
    state: batchState(batch.result),
    by,
    at,
    detail: batch.result && describeTally(batch.result),
  };
}
