import { execFileSync } from "node:child_process";

/** Tests run the command line as users do: built. */
export default function build() {
  execFileSync(process.execPath, ["--import", "tsx", "scripts/build.ts"], { stdio: "inherit" });
}
