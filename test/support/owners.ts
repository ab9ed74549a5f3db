import { expect } from "vitest";

/** How each kind of owner in the fleet simulation treats the question "Do you still need this?". */
export const HABITS = ["answers", "answers late", "never answers"];

/** A late owner comes back after the first question's links have expired. */
const DAYS_LATE = 9;

/**
 * Plays the owners of the simulation's items. `open` opens a link, `press` presses a button on a page, and `count`
 * records an outcome.
 */
export function startOwners({ items, open, press, count }) {
  const inbox = new Map();
  let answers = 0;

  async function answer({ links }) {
    const choice = answers++ % 3 === 1 ? "keep" : "delete";
    const page = await open(links[choice]);
    if (!page.forms.some(({ label }) => label.startsWith("Approve"))) return page.status;
    const { status, text } = await press(page, "^Approve");
    expect(status, text).toBe(200);
    count(`owner answered ${choice}`);
    return status;
  }

  return {
    receive(alerts, day) {
      for (const question of alerts.flatMap(({ questions = [] }) => questions)) {
        const item = items.find(({ path, habit }) => habit && question.title.startsWith(`${path} `));
        if (item) inbox.set(item, [...(inbox.get(item) ?? []), { ...question, day }]);
      }
    },

    async read(day) {
      for (const [item, questions] of inbox) {
        if (item.habit === "never answers") {
          if (questions.length > 1) count("silent owner asked again");
          continue;
        }
        if (item.habit === "answers late") {
          if (day < questions[0].day + DAYS_LATE) continue;
          expect((await open(questions[0].links.delete)).status, "a link that has expired").toBe(410);
          count("owner came late");
        }
        inbox.delete(item);
        await answer(questions.at(-1));
      }
    },
  };
}
