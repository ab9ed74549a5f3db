import { digestOf } from "../actions/plan.ts";
import { questionNotice, questionOf } from "../alerts/questions.ts";
import { isAskedIn, type QuestionGroup } from "../history/questions.ts";
import type { Multimap } from "../util/multimap.ts";
import { DAY } from "../util/time.ts";
import { post } from "./deliver.ts";
import type { Deployment } from "./deployment.ts";

/**
 * How long a "Do you still need this?" question stays stored beyond the lifetime of the links for answering it. The
 * margin is needed because a link's lifetime starts only when its message is delivered.
 */
const KEPT_PAST_LINKS_MS = 30 * DAY;

/**
 * Saves the "Do you still need this?" questions that this audit asks storage owners, and then posts one message to each
 * alert route that has any.
 */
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
