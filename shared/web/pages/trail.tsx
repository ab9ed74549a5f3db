import type { JSX } from "hono/jsx/jsx-runtime";
import { batchTitle, describeTally } from "../../actions/batch.ts";
import { monthly, size } from "../../report/text.ts";
import type { TrailRow } from "../../store/trail.ts";
import { joinWithAnd } from "../../util/lists.ts";
import { capitalise, formatNumber } from "../../util/text.ts";
import { formatTime } from "../../util/time.ts";
import type { Visitor } from "../context.ts";
import { actionOrBatchPath, type PageLinks } from "../paths.ts";
import type { FoundRow, Item } from "../trail.ts";
import { BatchBadge } from "./batch.tsx";
import { Layout, Pager, StateBadge } from "./layout.tsx";

const ITEMS_SHOWN = 5;

interface Props {
  visitor: Visitor;
  search?: string;
  rows: FoundRow[];
  links: PageLinks;
  now: number;
}

export const TrailPage = ({ visitor, search, rows, links, now }: Props): JSX.Element => (
  <Layout title="Trail" visitor={visitor} section="Trail">
    <h1>Trail</h1>
    <search class="card">
      <form method="get" action="/trail" class="controls" autocomplete="off">
        <label>
          Search
          <input type="search" name="search" value={search} placeholder="a name, owner, date or state" />
        </label>
        <button type="submit" class="primary">
          Search
        </button>
      </form>
    </search>
    <section class="card" aria-label="Who did what, newest first">
      {rows.length === 0 && (
        <p class="quiet">
          {search ? "Nothing matches. " : "Nothing has been approved or snoozed yet. "}
          {search ? <a href="/trail">Show the whole trail</a> : <a href="/findings">Go to the findings</a>}
        </p>
      )}
      <ul class="rows">
        {rows.map((row) => {
          const { title, id, badge, by, at, detail } = entryOf(row, now);
          return (
            <li class="row">
              {id ? (
                <a class="name" href={actionOrBatchPath(id)}>
                  {title}
                </a>
              ) : (
                <p class="name">{title}</p>
              )}
              {badge}
              <p class="quiet wide">
                {by} · {formatTime(at)}
              </p>
              {detail && <p class="wide">{detail}</p>}
              {row.items && <Items items={row.items} />}
            </li>
          );
        })}
      </ul>
    </section>
    <Pager {...links} />
  </Layout>
);

const Items = ({ items }: { items: readonly Item[] }): JSX.Element => (
  <p class="wide">
    Items that match:{" "}
    {items.slice(0, ITEMS_SHOWN).map(({ id, plan }, at) => (
      <>
        {at > 0 && ", "}
        {id ? <a href={`/actions/${id}`}>{plan.title}</a> : plan.title}
      </>
    ))}
    {items.length > ITEMS_SHOWN && ` and ${formatNumber(items.length - ITEMS_SHOWN)} more`}
  </p>
);

interface Entry {
  title: string;
  by: string;
  at: number;
  /** The id of the action or batch that the entry links to. */
  id?: string;
  badge?: JSX.Element;
  detail?: string;
}

function entryOf(row: TrailRow, now: number): Entry {
  if (row.type === "note") return { ...row, title: row.text, id: row.about };
  if (row.type === "action")
    return {
      ...row,
      title: `${capitalise(row.plan.kind)} ${row.plan.title}`,
      badge: <StateBadge state={row.state} />,
      detail: [row.plan.override && `An override: “${row.plan.override.reason}”.`, row.outcome]
        .filter(Boolean)
        .join(" "),
    };
  const { batch } = row;
  const { by = "", at = 0 } = batch.approval ?? {};
  const { examples = [], count } = batch;
  const others = count - examples.length;
  const details = [
    examples.length > 0 && joinWithAnd([...examples, ...(others > 0 ? [`${formatNumber(others)} more`] : [])]),
    `${capitalise(batch.about)}: ${size(batch.sizeGiB)}${batch.monthlyCost > 0 ? `, ${monthly(batch.monthlyCost)}` : ""}`,
    batch.result && describeTally(batch.result),
    batch.cancelledBy && `${batch.cancelledBy} asked to cancel`,
  ];
  const detail = details.filter(Boolean).join(" · ");
  return { title: batchTitle(batch), id: batch.id, badge: <BatchBadge batch={batch} now={now} />, by, at, detail };
}
