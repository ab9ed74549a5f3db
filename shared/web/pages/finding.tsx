import type { JSX } from "hono/jsx/jsx-runtime";
import { hasEnded } from "../../actions/action.ts";
import { capitalised, day, sentence } from "../../audit/words.ts";
import type { Link } from "../../history/links.ts";
import { costSoFar, rowOf } from "../../history/record.ts";
import { Badge, Explanation } from "../../report/parts.tsx";
import { dollars, price, size, titleOf } from "../../report/text.ts";
import { isDeletedBy } from "../approve.ts";
import { type ChoiceProps, Choices, DashboardHint } from "./choices.tsx";
import { Buttons, Facts, Layout, STATE_LABELS } from "./layout.tsx";

export function FindingPage(props: ChoiceProps): JSX.Element {
  const { record, visitor, latest, silence, now } = props;
  const { finding, firstSeenAt, subject } = record;
  const resolvedAt = record.resolvedAt ?? (isDeletedBy(latest) ? latest?.endedAt : undefined);
  const spent = finding.verdict === "at-risk" ? null : costSoFar(rowOf(record), resolvedAt ?? now);
  const busy = latest && !hasEnded(latest);
  return (
    <Layout title={titleOf(finding)} visitor={visitor} section="Findings">
      <header class="stack">
        <p class="quiet">
          <Badge verdict={finding.verdict} />{" "}
          {[finding.rule, finding.cluster, subject.scope].filter(Boolean).join(" · ")}
        </p>
        <h1>{titleOf(finding)}</h1>
        <p class="lead">{finding.summary}</p>
        <Facts
          facts={{
            Owner: finding.owner,
            "A month": price(finding.monthlyCost),
            Size: size(finding.sizeGiB),
            "Unused since": finding.unusedSince && day(finding.unusedSince),
            "First seen": day(firstSeenAt),
            "Cost so far": spent !== null && dollars(spent),
          }}
        />
      </header>
      {resolvedAt && (
        <p class="notice done">
          {record.unreported ? "No longer reported, since" : "Resolved on"} {day(resolvedAt)}. This is how it last
          stood.
        </p>
      )}
      {silence && (silence.until ?? Number.POSITIVE_INFINITY) > now && (
        <p class="notice idle">
          {silence.until ? `Snoozed until ${day(silence.until)} by ${silence.by}.` : `Dismissed by ${silence.by}.`}
        </p>
      )}
      {latest && (
        <p class={`notice ${latest.state}`}>
          {sentence(
            `${latest.plan.kind} approved by ${latest.approval.by} on ${day(latest.approval.at)}: ${STATE_LABELS[latest.state].toLowerCase()}`,
          )}{" "}
          {visitor && <a href={`/actions/${latest.id}`}>Open the action</a>}
        </p>
      )}
      <ChainDrawing links={record.chain} />
      <div class={resolvedAt ? "stack" : "split"}>
        {!resolvedAt && <Choices {...props} busy={busy} />}
        <section class="card">
          <h2>Why</h2>
          <Explanation finding={finding} />
        </section>
      </div>
      {visitor ? <Buttons steps={[{ label: "Go to the findings", href: "/findings" }]} /> : <DashboardHint />}
    </Layout>
  );
}

const ChainDrawing = ({ links }: { links: readonly Link[] }): JSX.Element => (
  <ol class="chain" aria-label="The chain, from workload to disk">
    {links.map(({ part, name, note, exists, atFault }) => (
      <li class={[!exists && "absent", atFault && "at-fault"].filter(Boolean).join(" ")}>
        <p class="label">{capitalised(part)}</p>
        {name && <p class="name">{name}</p>}
        <p>{note}</p>
        {atFault && <p class="flag">{exists ? "The fault is here" : "The chain breaks here"}</p>}
      </li>
    ))}
  </ol>
);
