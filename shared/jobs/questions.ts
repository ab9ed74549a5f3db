import { digestOf } from "../actions/plan.ts";
import { questionNotice, questionOf } from "../alerts/questions.ts";
import { isAskedIn, type QuestionGroup } from "../history/questions.ts";
import type { Multimap } from "../util/multimap.ts";
import { DAY } from "../util/time.ts";
import { post } from "./deliver.ts";
import type { Deployment } from "./deployment.ts";

/** A question outlasts its links by this long, because a link is signed only when its message is delivered. */
const KEPT_PAST_LINKS_MS = 30 * DAY;

/** Saves the questions that this audit asks, and then posts one message to each route that has any. */
export async function postQuestions(
  openByRoute: Multimap<QuestionGroup>,
  { scope, audit, now }: { scope: string; audit: number; now: number },
  deployment: Deployment,
): Promise<void> {
  const { config, store } = deployment;
  for (const [route, groups] of openByRoute.entries()) {
    for (const group of groups.filter((it) => isAskedIn(audit, it))) {
      const { id, title, why } = questionOf(group, scope, audit);
      const members = group.map(({ key, subject }) => ({ key, target: digestOf(subject.target) }));
      await store.questions.save(
        { id, scope, title, why, members },
        now + config.alerts.linkExpiry + KEPT_PAST_LINKS_MS,
      );
    }
    const notice = questionNotice(groups, { scope, route, audit, now });
    if (notice) await post(notice, deployment);
  }
}
