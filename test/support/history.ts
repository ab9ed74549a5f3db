import { SCOPE } from "../../sandbox/sandbox.ts";
import { HOUR } from "../../shared/util/time.ts";
import { ACTIONS_ON, stackWith } from "./stack.ts";

/**
 * Config that sets the minimum age to one hour, so that a test can restore storage and delete it again the same day.
 */
export const SHORT_QUIET = { audit: { minAge: "1h" } };

/**
 * Starts a test stack, runs its first audit and signs in an approver. Returns helpers for what an approver does on the
 * web pages.
 */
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
    /**
     * Simulates one minute of a deployment: advances actions, and then runs any audit that is due. Returns the alerts
     * that were sent.
     */
    async tick() {
      stack.skip(1000);
      await stack.sandbox.tick();
      return stack.alerts();
    },
    /** Presses a button on a web page, lets the resulting action run, and returns the action's page. */
    async press(page, label, fields) {
      const next = await page.submit(label, fields);
      await session.tick();
      return next.reload();
    },
    delete: async (name) => session.press(await session.finding(name), "Approve: snapshot and delete"),
    /** Moves the clock past the minimum age for findings, and then runs an audit. */
    async settle() {
      stack.skip(2 * HOUR);
      return stack.audit();
    },
    diskOf: (claim) =>
      stack.cluster.state.volume(stack.cluster.state.claim(claim).spec.volumeName).spec.csi.volumeHandle,
    /** Approves a delete, cancels it while its snapshot is in progress, and returns the action's page. */
    async deleteHalfWay(name) {
      const page = await (await session.finding(name)).submit("Approve: snapshot and delete");
      await session.untilSnapshot();
      return session.press(page, "Cancel");
    },
  };
  return session;
}

export const buttonsOn = ({ forms }) => forms.map(({ label }) => label).filter((label) => label !== "Sign out");
