import { SCOPE } from "../../sandbox/sandbox.ts";
import { HOUR } from "../../shared/util/time.ts";
import { ACTIONS_ON, stackWith } from "./stack.ts";

/** A quiet period of an hour, so that storage which a test has restored can be deleted again that day. */
export const SHORT_QUIET = { audit: { minAge: "1h" } };

/** A stack after its first audit, with a signed-in approver and the things that such a person does. */
export async function auditedStack(arrange, config = ACTIONS_ON) {
  const stack = await stackWith(arrange, { ...SHORT_QUIET, ...config });
  const [firstAlert] = await stack.audit();
  const { open } = await stack.signIn();
  const session = {
    ...stack,
    open,
    firstAlert,
    finding: async (name = "shop/a") => open((await open("/findings")).href(name)),
    scope: () => stack.store.scopes.get(SCOPE),
    /** One minute of a deployment: actions, and then whichever audit is due. Gives its alerts. */
    async tick() {
      stack.skip(1000);
      await stack.sandbox.tick();
      return stack.alerts();
    },
    /** Presses a button, lets the action run, and gives its page. */
    async press(page, label, fields) {
      const next = await page.submit(label, fields);
      await session.tick();
      return next.reload();
    },
    delete: async (name) => session.press(await session.finding(name), "Approve: snapshot and delete"),
    /** Waits out the minimum age. */
    async settle() {
      stack.skip(2 * HOUR);
      return stack.audit();
    },
    diskOf: (claim) =>
      stack.cluster.state.volume(stack.cluster.state.claim(claim).spec.volumeName).spec.csi.volumeHandle,
    /** Gives the page of a delete that was cancelled during its snapshot. */
    async deleteHalfWay(name) {
      const page = await (await session.finding(name)).submit("Approve: snapshot and delete");
      await session.untilSnapshot();
      return session.press(page, "Cancel");
    },
  };
  return session;
}

export const buttonsOn = ({ forms }) => forms.map(({ label }) => label).filter((label) => label !== "Sign out");
