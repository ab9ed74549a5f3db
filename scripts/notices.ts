import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import satisfies from "spdx-satisfies";

// pv-auditor ships only as bundles, so licence and vulnerability scanners cannot see its dependencies. Each bundle
// therefore comes with its own list of them.

/**
 * The licences that a bundled dependency may have. None of them requires more than keeping its notice. Any other
 * licence fails the build.
 */
const ALLOWED = ["0BSD", "Apache-2.0", "BlueOak-1.0.0", "BSD-2-Clause", "BSD-3-Clause", "ISC", "MIT", "MIT-0"];

interface Manifest {
  name: string;
  version: string;
  license?: unknown;
}

const manifestIn = (folder: string): Manifest => JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));

function isAllowed(license: unknown): boolean {
  try {
    return satisfies(String(license), ALLOWED);
  } catch {
    // A licence that is not an SPDX expression cannot be checked, so it is refused.
    return false;
  }
}

function componentOf({ name, version, license }: Manifest): object {
  const purl = `pkg:npm/${name.replace("@", "%40")}@${version}`;
  return { type: "library", "bom-ref": purl, name, version, purl, licenses: [{ expression: license }] };
}

/**
 * Writes the third-party licence notices and a CycloneDX SBOM into `outdir`. Both cover every npm package that
 * contributed one of the bundler's input files.
 */
export function writeNotices(inputs: readonly string[], outdir: string): void {
  const folders = new Set(inputs.flatMap((file) => file.match(/^.*node_modules\/(?:@[^/]+\/)?[^/]+/) ?? []));
  const packages = new Map<string, Manifest>();
  const namesByText = new Map<string, string[]>();
  for (const folder of [...folders].sort()) {
    const manifest = manifestIn(folder);
    const title = `${manifest.name} ${manifest.version}`;
    if (!isAllowed(manifest.license))
      throw new Error(`${title} would be bundled, but its licence (${manifest.license}) is not in scripts/notices.ts`);
    if (packages.has(title)) continue;
    packages.set(title, manifest);
    const files = readdirSync(folder).filter((name) => /^(licen[cs]e|notice)/i.test(name));
    const text = files.map((name) => readFileSync(join(folder, name), "utf8")).join("\n") || `${manifest.license}\n`;
    namesByText.set(text, [...(namesByText.get(text) ?? []), title]);
  }

  const notices = [...namesByText].map(([text, names]) => `${names.join("\n")}\n\n${text}`);
  writeFileSync(join(outdir, "THIRD-PARTY-LICENSES.txt"), notices.join(`\n${"-".repeat(80)}\n`));
  const sbom = {
    bomFormat: "CycloneDX",
    specVersion: "1.5",
    version: 1,
    metadata: { component: { ...componentOf(manifestIn(".")), type: "application" } },
    components: [...packages.values()].map(componentOf),
  };
  writeFileSync(join(outdir, "sbom.cdx.json"), `${JSON.stringify(sbom, null, 2)}\n`);
}
