import type { JSX } from "hono/jsx/jsx-runtime";
import type { Action } from "../../actions/action.ts";
import { describeHalfDelete } from "../../history/storage.ts";
import type { TimelineEntry } from "../../history/timeline.ts";
import { describePause, type Pause } from "../../store/controls.ts";
import { formatTime } from "../../util/time.ts";
import { StateBadge } from "./layout.tsx";

/** Maps an action's id to the URL of its page. It holds only the pages that the current visitor may open. */
export type ActionHrefs = ReadonlyMap<string, string>;

export const hrefsInSession = (actions: readonly Action[]): ActionHrefs =>
  new Map(actions.map(({ id }) => [id, `/actions/${id}`]));

interface HistoryProps {
  timeline: readonly TimelineEntry[];
  hrefs: ActionHrefs;
  /** The action that the current page is about. Its entry in the history is marked "(this page)" and is not a link. */
  current?: Action;
}

export const HistoryCard = ({ timeline, hrefs, current }: HistoryProps): JSX.Element => (
  <section class="card" id="history">
    <h2>History of this storage</h2>
    <ol class="log">
      {timeline.map(({ at, text, action }) => {
        const isCurrent = action !== undefined && action.id === current?.id;
        const href = action && !isCurrent ? hrefs.get(action.id) : undefined;
        return (
          <li>
            <time>{formatTime(at)}</time>
            {action && <StateBadge state={action.state} />} {href ? <a href={href}>{text}</a> : text}
            {isCurrent && <span class="quiet"> (this page)</span>}
          </li>
        );
      })}
    </ol>
  </section>
);

export const HalfDeleteNotice = ({ action, hrefs }: { action?: Action; hrefs: ActionHrefs }): JSX.Element | null =>
  action ? (
    <p class="notice stopped">
      {describeHalfDelete(action)} {hrefs.has(action.id) && <a href={hrefs.get(action.id)}>Open that delete</a>}
    </p>
  ) : null;

export const PauseNotice = ({ pause }: { pause?: Pause }): JSX.Element | null =>
  pause ? <p class="notice holding">{describePause(pause)}</p> : null;
