import { execFileSync } from "node:child_process";

/** Builds pv-auditor before the tests start, so that they run the same bundles that users run. */
export default function build({ name }) {
  execFileSync(process.execPath, ["--import", "tsx", "scripts/build.ts", ...(name === "e2e" ? [] : ["--only-cli"])], {
    stdio: "inherit",
  });
}
