import type { JSX } from "hono/jsx/jsx-runtime";
import type { FindingFilter } from "../../history/filter.ts";
import { isWaste, OFFERS, VERDICTS } from "../../model/report.ts";
import { FACETS, type Facet, NONE, THE_REST } from "../../report/breakdown.ts";
import { Badge, OutlookBadge } from "../../report/parts.tsx";
import { formatDollars, price, size, titleOf, VERDICT_LABELS } from "../../report/text.ts";
import type { Pause } from "../../store/controls.ts";
import { capitalise, plural } from "../../util/text.ts";
import { formatDay } from "../../util/time.ts";
import type { Visitor } from "../context.ts";
import { describeFilter, type ListedFinding, type Matches } from "../listing.ts";
import { findingPath, type PageLinks, withQuery } from "../paths.ts";
import { WORDS } from "./choices.tsx";
import { PauseNotice } from "./history.tsx";
import { Form, Layout, Pager } from "./layout.tsx";

function describeLastUse({ verdict, unusedSince, unusedAtLeast }: ListedFinding): string | undefined {
  if (!isWaste(verdict)) return undefined;
  return unusedSince
    ? `unused since ${unusedAtLeast ? "at least " : ""}${formatDay(unusedSince)}`
    : "last use not known";
}

export const FindingRows = ({ rows, brief }: { rows: readonly ListedFinding[]; brief?: boolean }): JSX.Element => (
  <ul class="rows">
    {rows.map((row) => (
      <li class="row">
        <p>
          {!brief && <Badge verdict={row.verdict} />} {!brief && <OutlookBadge outlook={row.outlook} />}{" "}
          <a class="name" href={findingPath(row.subject.scope, row.key)}>
            {titleOf(row)}
          </a>{" "}
          {row.underWay && <span class="badge running">{capitalise(row.underWay.plan.kind)} under way</span>}
          {row.snoozedUntil && <span class="badge idle">Snoozed until {formatDay(row.snoozedUntil)}</span>}
        </p>
        <p class="number">{price(row.monthlyCost)}</p>
        <p class="quiet wide">
          {[row.cause, row.owner, row.cluster ?? row.region, size(row.sizeGiB), describeLastUse(row)]
            .filter(Boolean)
            .join(" · ")}
        </p>
        {!brief && <p class="wide">{row.summary}</p>}
      </li>
    ))}
  </ul>
);

interface Props {
  visitor: Visitor;
  filter: FindingFilter;
  rows: ListedFinding[];
  matches: Matches;
  links: PageLinks;
  isAudited: boolean;
  suggestions: Record<Facet, { name: string }[]>;
  canBatch: boolean;
  pause?: Pause;
}

function describeMatches({ count, waste, isCut }: Matches): string {
  const cost = waste.monthlyCost > 0 ? `${formatDollars(waste.monthlyCost)} a month` : "with no price";
  const atLeast = isCut ? "at least " : "";
  return capitalise(
    `${atLeast}${plural(count, "finding")}${waste.count > 0 ? ` · unused storage ${atLeast}${cost}` : ""}`,
  );
}

export const FindingsPage = ({
  visitor,
  filter,
  rows,
  matches,
  links,
  isAudited,
  suggestions,
  canBatch,
  pause,
}: Props): JSX.Element => (
  <Layout title="Findings" visitor={visitor} section="Findings">
    <header class="heading">
      <h1>Findings</h1>
      <a class="button" href={withQuery("/findings.csv", filter)}>
        Export CSV
      </a>
    </header>
    <PauseNotice pause={pause} />
    <search class="card">
      <form method="get" action="/findings" class="controls" autocomplete="off">
        <label>
          Search
          <input type="search" name="search" value={filter.search} placeholder="any text" />
        </label>
        <label>
          Verdict
          <select name="verdict">
            <option value="">Any</option>
            {VERDICTS.map((verdict) => (
              <option value={verdict} selected={verdict === filter.verdict}>
                {VERDICT_LABELS[verdict].one}
              </option>
            ))}
          </select>
        </label>
        {FACETS.map((facet) => (
          <label>
            {capitalise(facet)}
            <input name={facet} value={filter[facet]} list={`${facet}-names`} />
          </label>
        ))}
        <label>
          Snoozed
          <select name="snoozed">
            {Object.entries({ "": "Any", yes: "Snoozed", no: "Not snoozed" }).map(([value, label]) => (
              <option value={value} selected={value === filter.snoozed}>
                {label}
              </option>
            ))}
          </select>
        </label>
        <button type="submit" class="primary">
          Filter
        </button>
        {FACETS.map((facet) => (
          <datalist id={`${facet}-names`}>
            {facet !== "cause" && <option value={NONE}>No {facet}</option>}
            {suggestions[facet].map(({ name }) => name && name !== THE_REST && <option value={name} />)}
          </datalist>
        ))}
      </form>
    </search>
    {canBatch && rows.length > 0 && (
      <section class="card heading">
        <p>
          <strong>Act on {describeFilter(filter)}.</strong>{" "}
          <span class="quiet">You see the list before you approve.</span>
        </p>
        <Form action="/batches" visitor={visitor} fields={filter}>
          <select name="kind" aria-label="Action for the batch">
            {OFFERS.map((offer) => (
              <option value={offer}>{offer === "delete" ? "Delete (restorable for a time)" : WORDS[offer].verb}</option>
            ))}
          </select>
          <button type="submit">Review batch</button>
        </Form>
      </section>
    )}
    <section class="card" aria-label="Results">
      {rows.length > 0 && <h2>{describeMatches(matches)}</h2>}
      <FindingRows rows={rows} />
      {rows.length === 0 && (
        <p class="quiet">
          {isAudited ? "No finding matches." : "No audit has finished yet."}{" "}
          {Object.values(filter).some(Boolean) && <a href="/findings">Show all findings</a>}
        </p>
      )}
    </section>
    <Pager {...links} />
  </Layout>
);
