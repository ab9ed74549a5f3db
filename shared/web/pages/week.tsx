import type { JSX } from "hono/jsx/jsx-runtime";
import { weightOf } from "../../audit/audit.ts";
import { day, grouped } from "../../audit/words.ts";
import type { Week } from "../../history/week.ts";
import { sumOf } from "../../report/breakdown.ts";
import { Badge } from "../../report/parts.tsx";
import { price } from "../../report/text.ts";
import type { ScopeState } from "../../store/scopes.ts";
import { findingPath } from "../paths.ts";

const SHOWN = 5;
const HEADINGS: Record<keyof Week, string> = { new: "New this week", resolved: "Resolved this week" };

export const WeeksChanges = ({ states }: { states: readonly ScopeState[] }): JSX.Element => (
  <div class="grid charts">
    <Changes kind="new" states={states} />
    <Changes kind="resolved" states={states} />
  </div>
);

function Changes({ kind, states }: { kind: keyof Week; states: readonly ScopeState[] }): JSX.Element {
  const { count } = sumOf(states.flatMap(({ week }) => week?.[kind] ?? []));
  const shown = states
    .flatMap(({ scope, week }) => week?.[kind].weightiest.map((change) => ({ ...change, scope })) ?? [])
    .sort((a, b) => weightOf(b) - weightOf(a))
    .slice(0, SHOWN);
  return (
    <section class="card">
      <h2 class="heading">
        {HEADINGS[kind]}
        {count > shown.length && <span class="quiet">The largest of {grouped(count)}</span>}
      </h2>
      {count === 0 && <p class="quiet">None.</p>}
      <ul class="rows">
        {shown.map(({ scope, key, title, verdict, monthlyCost, owner, at }) => (
          <li class="row">
            <p>
              <Badge verdict={verdict} />{" "}
              <a class="name" href={findingPath(scope, key)}>
                {title}
              </a>{" "}
              <span class="quiet">{[owner, day(at)].filter(Boolean).join(" · ")}</span>
            </p>
            <p class="number">{price(monthlyCost)}</p>
          </li>
        ))}
      </ul>
    </section>
  );
}
