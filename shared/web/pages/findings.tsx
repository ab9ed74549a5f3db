import type { JSX } from "hono/jsx/jsx-runtime";
import type { FindingFilter } from "../../history/list-filter.ts";
import type { OfferOrOverride } from "../../history/offers.ts";
import { isWaste, VERDICTS } from "../../model/report.ts";
import { FACETS, type Facet, NONE, THE_REST } from "../../report/breakdown.ts";
import { Badge, OutlookBadge } from "../../report/parts.tsx";
import { formatDollars, OUTLOOK_LABELS, price, size, titleOf, VERDICT_LABELS } from "../../report/text.ts";
import type { Pause } from "../../store/controls.ts";
import { capitalise, plural } from "../../util/text.ts";
import { formatDay } from "../../util/time.ts";
import type { Visitor } from "../context.ts";
import type { ListedFinding, Matches } from "../listing.ts";
import { findingPath, type PageLinks, withQuery } from "../paths.ts";
import { WORDS } from "./choices.tsx";
import { DECISION_LABELS } from "./decisions.tsx";
import { PauseNotice } from "./history.tsx";
import { Layout, Pager } from "./layout.tsx";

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
    <Filter visitor={visitor} filter={filter} suggestions={suggestions} canBatch={canBatch && rows.length > 0} />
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

const BATCH_LABELS: Record<OfferOrOverride, string> = {
  delete: "Delete (restorable for a time)",
  override: "Delete, even if idle or kept (override)",
  keep: WORDS.keep.verb,
  unkeep: WORDS.unkeep.verb,
  protect: WORDS.protect.verb,
  rebind: WORDS.rebind.verb,
};

const Select = ({
  label,
  name,
  value,
  options,
}: {
  label: string;
  name: string;
  value?: string;
  options: Record<string, string>;
}): JSX.Element => (
  <label>
    {label}
    <select name={name}>
      {Object.entries({ "": "Any", ...options }).map(([option, text]) => (
        <option value={option} selected={option === value}>
          {text}
        </option>
      ))}
    </select>
  </label>
);

/**
 * One HTML form holds both the filter's fields and the button that creates a batch of actions. The batch therefore uses
 * the filter on the screen, even if the user has not applied it yet.
 *
 * Applying the filter is a GET, which would put a hidden CSRF field in the URL. So the CSRF token is the value of the
 * batch button instead, and is sent only when that button is clicked.
 */
const Filter = ({
  visitor,
  filter,
  suggestions,
  canBatch,
}: Pick<Props, "visitor" | "filter" | "suggestions" | "canBatch">): JSX.Element => (
  <form method="get" action="/findings" class="stack" autocomplete="off">
    <search class="card controls">
      <label>
        Search
        <input type="search" name="search" value={filter.search} placeholder="any text" />
      </label>
      <Select
        label="Verdict"
        name="verdict"
        value={filter.verdict}
        options={Object.fromEntries(VERDICTS.map((verdict) => [verdict, VERDICT_LABELS[verdict].one]))}
      />
      <Select label="Outlook" name="outlook" value={filter.outlook} options={OUTLOOK_LABELS} />
      {FACETS.map((facet) => (
        <label>
          {capitalise(facet)}
          <input name={facet} value={filter[facet]} list={`${facet}-names`} />
        </label>
      ))}
      <label class="conditions">
        More conditions, as for --where
        <input
          name="where"
          value={filter.where}
          placeholder="class!=fast label.env=dev size>100Gi cost>20 unused>30d"
        />
      </label>
      <Select label="Decision" name="decision" value={filter.decision} options={DECISION_LABELS} />
      <Select label="Snoozed" name="snoozed" value={filter.snoozed} options={{ yes: "Snoozed", no: "Not snoozed" }} />
      <button type="submit" class="primary">
        Filter
      </button>
      {FACETS.map((facet) => (
        <datalist id={`${facet}-names`}>
          {facet !== "cause" && <option value={NONE}>No {facet}</option>}
          {suggestions[facet].map(({ name }) => name && name !== THE_REST && <option value={name} />)}
        </datalist>
      ))}
    </search>
    {canBatch && (
      <section class="card heading">
        <p>
          <strong>Act on the findings that match the filter above.</strong>{" "}
          <span class="quiet">You tick the ones that you want before you approve.</span>
        </p>
        <div class="controls">
          <select name="kind" aria-label="Action for the batch">
            {Object.entries(BATCH_LABELS).map(([offer, label]) => (
              <option value={offer}>{label}</option>
            ))}
          </select>
          <button type="submit" formmethod="post" formaction="/batches" name="formKey" value={visitor.formKey}>
            Review batch
          </button>
        </div>
      </section>
    )}
  </form>
);
