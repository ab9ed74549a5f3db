import { setTimeout as sleep } from "node:timers/promises";
import { screenOf } from "../cli/output.ts";
import { paint, wrapIndented } from "../shared/report/terminal.ts";
import { messageOf } from "../shared/util/errors.ts";
import { DAY } from "../shared/util/time.ts";
import { startSample } from "./sample.ts";

// The entry point of `npm start`, which runs the whole product against local fakes of Kubernetes and the clouds.

const screen = screenOf(process.stdout);
const prose = (text: string): string => wrapIndented(screen, "", text).join("\n");

console.log(paint(screen, "bold", "pv-auditor, on a SAMPLE estate"));
console.log(
  prose(
    "The clusters and disks below are made up, and run on this machine. No real cluster or cloud account is read or changed. Simulating four weeks of audits…",
  ),
);

const sandbox = await startSample(Number(process.env.PORT) || undefined).catch((error) => {
  console.error(`The sample could not start: ${messageOf(error)}`);
  process.exit(1);
});

/**
 * Prints the alerts as they would appear in an email, but without the Keep and Snooze links. Lines with a link are
 * never wrapped, so that the link can be clicked.
 */
function printAlerts(): void {
  for (const { message, attributes } of sandbox.aws.published.splice(0)) {
    if (attributes.format !== "text") continue;
    const [headline = "", ...lines] = message.split("\n").filter((line) => !/^ {2}(Keep|Snooze): /.test(line));
    console.log(`\n${paint(screen, ["bold", "yellow"], `ALERT  ${headline}`)}`);
    for (const line of lines)
      console.log(
        line.includes("http://")
          ? line.replace(/http:\S+/, (url) => paint(screen, "cyan", url))
          : wrapIndented(screen, line.startsWith(" ") ? "  " : "", line.trim()).join("\n"),
      );
  }
}

printAlerts();
const { tokens } = await sandbox.deployment();
const dashboard = await tokens.sign("dashboard", { name: "the sample's visitor", approver: true }, Date.now() + DAY);
console.log(`
${paint(screen, "bold", "Try it")}
${prose("Open a leak's Review link and approve. After 5 seconds, the disk is snapshotted and deleted. Watch the progress in this terminal or on the page, then restore the disk.")}

${prose("Or answer the question “Do you still need this?” as the storage's owner, with its Keep it or Delete it link.")}

Dashboard: ${paint(screen, "cyan", `${sandbox.web.url}/d/${dashboard}`)}

To audit a real cluster, read-only:  npm run build && node dist/cli/pv-auditor.js audit
Ctrl-C stops the sample.`);

for (const [name, cloud] of Object.entries({ EC2: sandbox.aws.ec2(), Google: sandbox.google, Azure: sandbox.azure }))
  cloud.onChange = (change) => console.log(paint(screen, "dim", `${name}: ${change}`));
const interrupted = new AbortController();
for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => interrupted.abort());
while (!interrupted.signal.aborted) {
  await sandbox.tick();
  printAlerts();
  for (const server of [sandbox.aws, sandbox.google, sandbox.azure]) server.calls = [];
  await sleep(500);
}
await sandbox.stop();
