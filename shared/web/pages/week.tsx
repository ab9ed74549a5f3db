import type { JSX } from "hono/jsx/jsx-runtime";
import { totalOf, weightOf } from "../../audit/totals.ts";
import type { Change, WeekKind } from "../../history/week.ts";
import { sumOf } from "../../report/breakdown.ts";
import { Badge } from "../../report/parts.tsx";
import { price, sumText } from "../../report/text.ts";
import type { ScopeState } from "../../store/scopes.ts";
import { formatNumber, plural } from "../../util/text.ts";
import { formatDay } from "../../util/time.ts";
import type { Visitor } from "../context.ts";
import { findingPath } from "../paths.ts";
import { Layout, Pager } from "./layout.tsx";

type ScopedChange = Change & { scope: string };

const SHOWN = 5;
const PAGE_SIZE = 100;
const HEADINGS: Record<WeekKind, string> = { new: "New this week", resolved: "Resolved this week" };

export const WeeksChanges = ({ states }: { states: readonly ScopeState[] }): JSX.Element => (
  <div class="grid charts">
    <Changes kind="new" states={states} />
    <Changes kind="resolved" states={states} />
  </div>
);

function Changes({ kind, states }: { kind: WeekKind; states: readonly ScopeState[] }): JSX.Element {
  const { count } = sumOf(states.flatMap(({ week }) => week?.[kind] ?? []));
  const shown = states
    .flatMap(({ scope, week }) => week?.[kind].weightiest.map((change) => ({ ...change, scope })) ?? [])
    .sort((a, b) => weightOf(b) - weightOf(a))
    .slice(0, SHOWN);
  return (
    <section class="card">
      <h2 class="heading">
        {HEADINGS[kind]}
        {count > shown.length && (
          <a class="quiet" href={`/week/${kind}`}>
            See all {formatNumber(count)}
          </a>
        )}
      </h2>
      <ChangeRows changes={shown} />
    </section>
  );
}

const ChangeRows = ({ changes }: { changes: readonly ScopedChange[] }): JSX.Element =>
  changes.length === 0 ? (
    <p class="quiet">None.</p>
  ) : (
    <ul class="rows">
      {changes.map(({ scope, key, title, verdict, monthlyCost, owner, at }) => (
        <li class="row">
          <p>
            <Badge verdict={verdict} />{" "}
            <a class="name" href={findingPath(scope, key)}>
              {title}
            </a>{" "}
            <span class="quiet">{[owner, formatDay(at)].filter(Boolean).join(" · ")}</span>
          </p>
          <p class="number">{price(monthlyCost)}</p>
        </li>
      ))}
    </ul>
  );

interface WeekProps {
  visitor: Visitor;
  kind: WeekKind;
  changes: readonly ScopedChange[];
  page: number;
}

export const WeekPage = ({ visitor, kind, changes, page }: WeekProps): JSX.Element => (
  <Layout title={HEADINGS[kind]} visitor={visitor} section="Overview">
    <h1>{HEADINGS[kind]}</h1>
    <section class="card">
      <h2>
        {plural(changes.length, "finding")} · {sumText(totalOf(changes))} a month
      </h2>
      <ChangeRows changes={changes.slice((page - 1) * PAGE_SIZE, page * PAGE_SIZE)} />
    </section>
    <Pager
      previous={page > 1 ? `/week/${kind}?page=${page - 1}` : undefined}
      next={page * PAGE_SIZE < changes.length ? `/week/${kind}?page=${page + 1}` : undefined}
    />
  </Layout>
);
