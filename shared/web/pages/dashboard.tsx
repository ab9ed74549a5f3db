import type { JSX } from "hono/jsx/jsx-runtime";
import type { Host } from "../../config/hosts.ts";
import { describeScope } from "../../config/scopes.ts";
import { allSavings } from "../../history/savings.ts";
import type { Verdict } from "../../model/report.ts";
import { type Breakdown, NONE, sumOf } from "../../report/breakdown.ts";
import { Charts, Prose, Tile } from "../../report/parts.tsx";
import { formatDollars, notJudgedNote, pricingNote, sumText } from "../../report/text.ts";
import { likelyWasteNote } from "../../report/words.ts";
import type { Pause } from "../../store/controls.ts";
import type { ScopeState } from "../../store/scopes.ts";
import { formatNumber, plural } from "../../util/text.ts";
import { formatTime } from "../../util/time.ts";
import type { Visitor } from "../context.ts";
import type { ListedFinding } from "../listing.ts";
import { withQuery } from "../paths.ts";
import type { ScopeView } from "../views.ts";
import { Decisions } from "./decisions.tsx";
import { FindingRows } from "./findings.tsx";
import { PauseNotice } from "./history.tsx";
import { Form, Layout, Live } from "./layout.tsx";
import { Trend } from "./trend.tsx";
import { WeeksChanges } from "./week.tsx";

const SCOPES_SHOWN = 3;

interface Props {
  host: Host;
  visitor: Visitor;
  scopes: ScopeView[];
  pause?: Pause;
  actionsOn: boolean;
  atRisk: ListedFinding[];
  leaks: ListedFinding[];
  breakdown: Breakdown;
  troubles: string[];
  now: number;
}

export function DashboardPage(props: Props): JSX.Element {
  const { host, visitor, scopes, pause, troubles, actionsOn } = props;
  const isAudited = scopes.some(({ state }) => state);
  return (
    <Layout title="Overview" visitor={visitor} section="Overview">
      <header class="heading">
        <h1>Overview</h1>
        {!actionsOn && <p class="quiet">Report only: actions are off.</p>}
        {actionsOn && visitor.approver && (
          <Form action="/pause" visitor={visitor} fields={{ paused: String(!pause) }}>
            <button type="submit">{pause ? "Resume actions" : "Pause all actions"}</button>
          </Form>
        )}
      </header>
      {troubles.map((trouble) => (
        <section class="notice stopped">
          <Prose text={trouble} />
        </section>
      ))}
      <PauseNotice pause={pause} />
      <Live
        version={isAudited || host === "stack" ? undefined : JSON.stringify(scopes)}
        says={isAudited ? "The first audit has finished" : "No audit has finished yet"}
        everyMs={1000}
      >
        {isAudited ? <Figures {...props} /> : <NotAudited {...props} />}
      </Live>
    </Layout>
  );
}

const FIRST_AUDIT: Record<Host, string> = {
  stack: "The first audit runs at the next scheduled time. To check the setup, run `pv-auditor doctor --deployed`.",
  serve: "This page will update when the first audit finishes.",
};

const NotAudited = ({ host, scopes }: Props): JSX.Element => (
  <>
    <section class="notice unknown">
      <Prose text={`No audit has finished yet, so nothing is known about leaked storage. ${FIRST_AUDIT[host]}`} />
    </section>
    <Coverage scopes={scopes} />
  </>
);

/**
 * Works out where the prices came from, for the note at the foot of the dashboard. If any audited account or region
 * used a price table bundled with pv-auditor, returns the oldest of those tables. Otherwise all prices were looked up
 * live, and the oldest lookup is returned.
 */
function pricingOf(states: readonly ScopeState[]): ScopeState["pricing"] {
  const all = states.map(({ pricing }) => pricing);
  const bundled = all.filter(({ source }) => source === "bundled");
  const [earliest] = (bundled.length > 0 ? bundled : all).toSorted((a, b) => a.asOf.localeCompare(b.asOf));
  return {
    ...(earliest as ScopeState["pricing"]),
    providers: [...new Set(all.flatMap(({ providers }) => providers ?? []))],
  };
}

const isComplete = ({ state, failure, isOverdue }: ScopeView): boolean =>
  state?.gaps.length === 0 && !failure && !isOverdue;

function statusOf({ state, failure, isOverdue }: ScopeView): string {
  if (failure) return "Failing";
  if (!state) return "Not audited yet";
  if (isOverdue) return "Overdue";
  return state.gaps.length === 0 ? "Complete" : plural(state.gaps.length, "gap");
}

function Figures({ scopes, atRisk, leaks, breakdown, now }: Props): JSX.Element {
  const states = scopes.flatMap(({ state }) => state ?? []);
  const total = (verdict: Verdict) => sumOf(states.map(({ totals }) => totals[verdict]));
  const savings = allSavings(states.map((state) => state.savings));
  const complete = scopes.filter(isComplete).length;
  const unpriced = states.reduce((sum, { pricing }) => sum + pricing.unpriced, 0);
  const unpricedLeaks = states.reduce((sum, state) => sum + (state.unpricedLeaks ?? 0), 0);
  const unknown = total("unknown");
  const likelyWaste = sumOf(states.flatMap((state) => state.likelyWaste ?? []));
  const isPartial = scopes.some(({ state, failure }) => state?.gaps.length !== 0 || failure) || unknown.count > 0;
  const tooYoung = states.reduce((sum, state) => sum + (state.tooYoung ?? 0), 0);
  const overdue = scopes.flatMap(({ state, isOverdue }) => (state && isOverdue ? state.auditedAt : []));
  return (
    <>
      {overdue.length > 0 && (
        <p class="notice stopped">
          Scheduled audits have not run for {plural(overdue.length, "scope")}, so these figures may be out of date. The
          oldest is from {formatTime(Math.min(...overdue))}.
        </p>
      )}
      {isPartial && (
        <p class="notice unknown">
          Not everything was read, so these figures may be too low.{" "}
          {unknown.count > 0 && (
            <a href={withQuery("/findings", { verdict: "unknown" })}>
              {plural(unknown.count, "finding")} could not be judged
              {unknown.monthlyCost > 0 && `, at ${formatDollars(unknown.monthlyCost)} a month`}.
            </a>
          )}
        </p>
      )}
      <div class="grid">
        <Tile
          label={isPartial ? "Leaked storage a month, at least" : "Leaked storage a month"}
          value={sumText(total("leak"))}
          tone="leak"
        >
          {plural(total("leak").count, "leak")}
          {tooYoung > 0 && `, and ${formatNumber(tooYoung)} too new to judge`}
          {unpricedLeaks > 0 && `, ${formatNumber(unpricedLeaks)} with no price`}
          {unknown.monthlyCost > 0 && `, and ${formatDollars(unknown.monthlyCost)} unknown`}
        </Tile>
        <Tile label="Saved so far" value={formatDollars(savings.soFar)} tone={savings.soFar > 0 ? "done" : ""}>
          {formatDollars(savings.monthly)} a month, after snapshot costs
        </Tile>
        <Tile
          label="Data at risk"
          value={String(total("at-risk").count)}
          tone={total("at-risk").count > 0 ? "at-risk" : ""}
        >
          and <a href={withQuery("/findings", { verdict: "broken" })}>{total("broken").count} broken</a>
        </Tile>
        <Tile
          label="Fully audited"
          value={`${complete} of ${scopes.length}`}
          tone={complete < scopes.length ? "unknown" : ""}
        >
          <a href={withQuery("/findings", { verdict: "unknown" })}>{total("unknown").count} unknown</a>
        </Tile>
      </div>
      {likelyWaste.count > 0 && (
        <p class="notice idle">
          {likelyWasteNote(likelyWaste)} <a href={withQuery("/findings", { outlook: "likely-waste" })}>See them</a>
        </p>
      )}
      <div class="split">
        <Decisions states={states} now={now} />
        <Trend states={states} />
      </div>
      <div class="split">
        <div class="stack">
          <Top title="Data at risk" verdict="at-risk" rows={atRisk} count={total("at-risk").count} />
          <Coverage scopes={scopes} />
        </div>
        <Top
          title="Most expensive leaked storage"
          verdict="leak"
          rows={leaks}
          count={total("leak").count}
          ifNone={
            tooYoung > 0 ? `None yet. ${plural(tooYoung, "possible leak")} changed too recently to judge.` : undefined
          }
        />
      </div>
      <WeeksChanges states={states} />
      <Charts
        breakdown={breakdown}
        linkTo={(facet, name) => withQuery("/findings", { verdict: "leak", [facet]: name || NONE })}
      />
      {states[0] && <p class="quiet">{pricingNote({ ...pricingOf(states), unpriced })}</p>}
    </>
  );
}

const Top = ({
  title,
  verdict,
  rows,
  count,
  ifNone = "None found.",
}: {
  title: string;
  verdict: Verdict;
  rows: ListedFinding[];
  count: number;
  ifNone?: string;
}): JSX.Element => (
  <section class="card">
    <h2 class="heading">
      {title}
      {count > 0 && (
        <a class="quiet" href={withQuery("/findings", { verdict })}>
          See all {formatNumber(count)}
        </a>
      )}
    </h2>
    {rows.length > 0 ? <FindingRows rows={rows} brief /> : <p class="quiet">{ifNone}</p>}
  </section>
);

/**
 * Lists each audited account, region or group of clusters. Those whose audit failed, is overdue or could not read
 * everything come first. The end of a long list is collapsed.
 */
function Coverage({ scopes }: { scopes: ScopeView[] }): JSX.Element {
  const trouble = ({ state, failure, isOverdue }: ScopeView): number =>
    state && !failure && !isOverdue ? state.gaps.length : 1;
  const sorted = scopes.toSorted((a, b) => trouble(b) - trouble(a));
  const rest = sorted.slice(SCOPES_SHOWN);
  return (
    <section class="card">
      <h2>Coverage</h2>
      <ScopeRows scopes={sorted.slice(0, SCOPES_SHOWN)} />
      {rest.length > 0 && (
        <details class="more">
          <summary>{plural(rest.length, "more account or region")}</summary>
          <ScopeRows scopes={rest} />
        </details>
      )}
    </section>
  );
}

const ScopeRows = ({ scopes }: { scopes: ScopeView[] }): JSX.Element => (
  <ul class="rows">
    {scopes.map((scope) => (
      <li class="row">
        <p class="name">{describeScope(scope.id)}</p>
        <span class={`badge ${isComplete(scope) ? "done" : "unknown"}`}>{statusOf(scope)}</span>
        {scope.state && (
          <p class="quiet wide">
            {scope.state.clusters.join(", ") || "No clusters"} · audited {formatTime(scope.state.auditedAt)}
          </p>
        )}
        {scope.failure && <p class="wide">The last audit failed: {scope.failure}</p>}
        {scope.state?.gaps.map((gap) => (
          <p class="wide">{gap}</p>
        ))}
        {[...(scope.state?.unseen ?? []), scope.state?.notJudged && notJudgedNote(scope.state.notJudged)].map(
          (note) => note && <p class="quiet wide">{note}</p>,
        )}
      </li>
    ))}
  </ul>
);
