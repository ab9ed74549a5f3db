import type { Child } from "hono/jsx";
import type { JSX } from "hono/jsx/jsx-runtime";
import type { Finding, Signal, Verdict } from "../model/report.ts";
import { type Breakdown, FACETS, type Facet, type Slice, sumOf, THE_REST } from "./breakdown.ts";
import {
  factsBesideSignals,
  formatDollars,
  OUTLOOK_LABELS,
  SIGNAL_HEADINGS,
  splitAtCommands,
  VERDICT_LABELS,
} from "./text.ts";

// JSX components that are shared by the HTML report and the dashboard's pages.

export const Badge = ({ verdict }: { verdict: Verdict }): JSX.Element => (
  <span class={`badge ${verdict}`}>{VERDICT_LABELS[verdict].one}</span>
);

export const Prose = ({ text }: { text: string }): JSX.Element => (
  <p>{splitAtCommands(text).map((part, index) => (index % 2 === 1 ? <code>{part}</code> : part))}</p>
);

export const Tile = (props: { label: string; value: string; tone?: string; children?: Child }): JSX.Element => (
  <div class={`card tile ${props.tone ?? ""}`}>
    <p class="label">{props.label}</p>
    <p class={props.value.length > 9 ? "figure long" : "figure"}>{props.value}</p>
    <p class="quiet">{props.children}</p>
  </div>
);

export const OutlookBadge = ({ outlook }: Pick<Finding, "outlook">): JSX.Element | null =>
  outlook && <span class={`badge ${outlook === "likely-waste" ? "leak" : "idle"}`}>{OUTLOOK_LABELS[outlook]}</span>;

function Signals({ signals, toward }: Pick<Finding, "signals"> & Pick<Signal, "toward">): JSX.Element | null {
  if (signals.length === 0) return null;
  const own = signals.filter((signal) => signal.toward === toward);
  return (
    <>
      <dt>{SIGNAL_HEADINGS[toward]}</dt>
      <dd>
        {own.length === 0 ? (
          <p class="quiet">None.</p>
        ) : (
          <ul>
            {own.map(({ text }) => (
              <li>{text}</li>
            ))}
          </ul>
        )}
      </dd>
    </>
  );
}

export const Explanation = ({ finding }: { finding: Finding }): JSX.Element => (
  <dl class="explanation">
    {(["waste", "wanted"] as const).map((toward) => (
      <Signals signals={finding.signals} toward={toward} />
    ))}
    <dt>Evidence</dt>
    <dd>
      <ul>
        {factsBesideSignals(finding).map((fact) => (
          <li>{fact}</li>
        ))}
      </ul>
    </dd>
    <dt>Remedy</dt>
    <dd>
      <Prose text={finding.remedy} />
    </dd>
    {finding.prevention && (
      <>
        <dt>Prevention</dt>
        <dd>
          <Prose text={finding.prevention} />
        </dd>
      </>
    )}
  </dl>
);

const BARS_SHOWN = 6;

type LinkTo = (facet: Facet, name: string) => string;

export const Charts = ({ breakdown, linkTo }: { breakdown: Breakdown; linkTo?: LinkTo }): JSX.Element => (
  <div class="grid charts">
    {FACETS.map((facet) => (
      <section class="card">
        <h2>Leaked storage by {facet}</h2>
        <Bars facet={facet} slices={breakdown[facet]} linkTo={linkTo} />
      </section>
    ))}
  </div>
);

/** A horizontal bar. `share` runs from 0 to 1. */
export const Bar = ({ share }: { share: number }): JSX.Element => (
  <svg height="6" width="100%" aria-hidden="true">
    <rect class="track" height="6" rx="3" width="100%" />
    <rect height="6" rx="3" width={`${(100 * share).toFixed(1)}%`} />
  </svg>
);

function Bars({ facet, slices, linkTo }: { facet: Facet; slices: Slice[]; linkTo?: LinkTo }): JSX.Element {
  if (slices.length === 0) return <p class="quiet">None found.</p>;
  const shown = slices.filter(({ name }) => name !== THE_REST).slice(0, BARS_SHOWN);
  const rest = slices.filter((slice) => !shown.includes(slice));
  const bars = shown.map((slice) => ({
    ...slice,
    label: slice.name || `No ${facet}`,
    href: linkTo?.(facet, slice.name),
  }));
  if (rest.length > 0) bars.push({ ...sumOf(rest), name: "", label: "All others", href: undefined });
  const most = Math.max(...bars.map(({ monthlyCost }) => monthlyCost), 0.01);
  return (
    <ul class="bars">
      {bars.map(({ label, href, monthlyCost, count }) => (
        <li>
          <span>
            {href ? <a href={href}>{label}</a> : label} <span class="quiet">({count})</span>
          </span>
          <span class="number">{monthlyCost > 0 ? formatDollars(monthlyCost) : "no price"}</span>
          <Bar share={monthlyCost / most} />
        </li>
      ))}
    </ul>
  );
}
