import { raw } from "hono/html";
import type { JSX } from "hono/jsx/jsx-runtime";
import { isWaste, VERDICTS, type Verdict } from "../model/report.ts";
import { plural, printable } from "../util/text.ts";
import { formatDay, formatTime } from "../util/time.ts";
import { leaksBy, sumOf } from "./breakdown.ts";
import { Badge, Charts, Explanation, OutlookBadge, Tile } from "./parts.tsx";
import { STYLES } from "./styles.ts";
import {
  describeUnused,
  formatDollars,
  hiddenNote,
  notJudgedNote,
  price,
  pricingNote,
  size,
  sumText,
  titleWithCluster,
  VERDICT_LABELS,
} from "./text.ts";
import { groupName, unpricedGiB, type View } from "./view.ts";
import { changesNote, costChangeNote, goneLists, goneText, likelyWasteNote, totalsText } from "./words.ts";

/** Renders the report as one self-contained HTML file, with no scripts or external resources. */
export function toHtml(view: View): string {
  const report = JSON.parse(JSON.stringify(view), (_, value) => (typeof value === "string" ? printable(value) : value));
  return `<!doctype html>${<Page report={report} />}\n`;
}

function Page({ report }: { report: View }): JSX.Element {
  const { totals, coverage } = report;
  const unsure = sumOf([totals.unknown, totals.idle, totals.kept]);
  const unpriced = unpricedGiB(report.findings.filter(({ verdict }) => verdict === "leak"));
  const fresh = new Set(report.changes?.new);
  const { groups, groupBy } = report;
  return (
    <html lang="en">
      <head>
        <meta charset="utf-8" />
        <meta name="viewport" content="width=device-width, initial-scale=1" />
        <meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'" />
        <title>Storage audit, {formatDay(report.asOf)}</title>
        <style>{raw(STYLES)}</style>
      </head>
      <body>
        <main>
          <header>
            <h1>Kubernetes storage audit</h1>
            <p class="quiet">
              {formatTime(report.asOf)}. {pricingNote(report.pricing)} {hiddenNote(report)} {changesNote(report)}{" "}
              {costChangeNote(report)} {!report.where && notJudgedNote(report.notJudged, report.overdueSnapshots)}
              {report.where && `Only ${report.where.join(" ")}.`}
            </p>
          </header>
          <div class="grid">
            <Tile label="Leaked storage a month" value={sumText(totals.leak)} tone="leak">
              {plural(totals.leak.count, "leak")}
              {totals.leak.monthlyCost > 0 && `, ${formatDollars(12 * totals.leak.monthlyCost)} a year`}
              {unpriced > 0 && `, and ${size(unpriced)} with no price`}
            </Tile>
            <Tile
              label="Data at risk"
              value={String(totals["at-risk"].count)}
              tone={totals["at-risk"].count > 0 ? "at-risk" : ""}
            >
              a routine step, such as deleting a PVC, would destroy the data
            </Tile>
            <Tile label="Broken" value={String(totals.broken.count)}>
              will not fix itself
            </Tile>
            <Tile label="Unused, but not a leak" value={sumText(unsure)}>
              a month. Idle, kept or unknown findings: {unsure.count}. {likelyWasteNote(report.likelyWaste)}
            </Tile>
          </div>
          {!coverage.complete && (
            <section class="notice unknown">
              <h2>Not everything could be read</h2>
              <ul>
                {coverage.gaps.map((gap) => (
                  <li>{gap}</li>
                ))}
              </ul>
            </section>
          )}
          {report.unseen.length > 0 && <List heading="Not seen" items={report.unseen} />}
          <Charts breakdown={leaksBy(report.findings)} />
          {groups && groupBy && (
            <List
              heading={`By ${groupBy}`}
              items={groups.map(({ name, totals }) => `${groupName(name, groupBy)}: ${totalsText(totals)}`)}
            />
          )}
          {VERDICTS.map(
            (verdict) => totals[verdict].count > 0 && <Section report={report} verdict={verdict} fresh={fresh} />,
          )}
          {goneLists(report).map(({ heading, items }) => (
            <List heading={heading} items={items.map(goneText)} />
          ))}
        </main>
      </body>
    </html>
  );
}

const List = ({ heading, items }: { heading: string; items: string[] }): JSX.Element => (
  <section class="card">
    <h2>{heading}</h2>
    <ul class="rows">
      {items.map((item) => (
        <li>{item}</li>
      ))}
    </ul>
  </section>
);

const Section = ({
  report,
  verdict,
  fresh,
}: {
  report: View;
  verdict: Verdict;
  fresh: ReadonlySet<string>;
}): JSX.Element => (
  <section class="card">
    <h2>
      {VERDICT_LABELS[verdict].heading} <span class="quiet">{VERDICT_LABELS[verdict].meaning}</span>
    </h2>
    <ul class="rows">
      {report.findings
        .filter((finding) => finding.verdict === verdict)
        .map((finding) => (
          <li class="row">
            <p>
              <Badge verdict={verdict} /> <OutlookBadge outlook={finding.outlook} />{" "}
              {fresh.has(finding.id) && <span class="badge unknown">New</span>}{" "}
              <span class="name">{titleWithCluster(finding)}</span>{" "}
              <span class="quiet">
                {[
                  size(finding.sizeGiB),
                  finding.owner,
                  isWaste(verdict) && describeUnused(finding, Date.parse(report.asOf)),
                ]
                  .filter(Boolean)
                  .join(" · ")}
              </span>
            </p>
            <p class="number">{price(finding.monthlyCost)}</p>
            <p class="wide">{finding.summary}</p>
            <details class="wide">
              <summary>Evidence and remedy</summary>
              <Explanation finding={finding} />
            </details>
          </li>
        ))}
    </ul>
  </section>
);
