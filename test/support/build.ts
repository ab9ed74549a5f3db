import { execFileSync } from "node:child_process";

/** Tests run the product as users do: built. */
export default function build({ name }) {
  execFileSync(process.execPath, ["--import", "tsx", "scripts/build.ts", ...(name === "e2e" ? [] : ["--only-cli"])], {
    stdio: "inherit",
  });
}
