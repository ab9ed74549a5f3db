import { readdirSync, readFileSync } from "node:fs";
import { dirname, join, sep } from "node:path";
import { expect, test } from "vitest";

/** Each folder may import only from those on earlier lines. Biome checks for cycles between files. */
const LAYERS = [
  ["shared/util"],
  ["shared/model"],
  ["shared/audit"],
  ["shared/providers"],
  ["shared/kubernetes", "shared/report", "shared/index.ts"],
  ["shared/config"],
  ["shared/inventory"],
  ["shared/actions", "shared/what-if", "shared/lint"],
  ["shared/history", "shared/drill"],
  ["shared/alerts"],
  ["shared/store"],
  ["shared/jobs"],
  ["shared/web"],
  ["shared/hosts"],
  ["functions", "cli", "infra"],
  ["sandbox", "scripts"],
];

const partOf = (file) => LAYERS.flat().find((part) => file === part || file.startsWith(`${part}/`));
const layerOf = (file) => LAYERS.findIndex((parts) => parts.includes(partOf(file)));
const posix = (path) => path.replaceAll(sep, "/");

const files = ["shared", "functions", "cli", "infra", "sandbox", "scripts"].flatMap((folder) =>
  readdirSync(folder, { recursive: true })
    .filter((name) => /\.tsx?$/.test(name))
    .map((name) => posix(join(folder, name))),
);

const imports = files.flatMap((file) =>
  [...readFileSync(file, "utf8").matchAll(/(?:^(?:import|export)( type)? [^;]*?from |import\()"([^"]+)"/gm)].map(
    ([statement, type, target]) => ({
      file,
      isDynamic: statement.startsWith("import("),
      isType: Boolean(type),
      target: target.startsWith(".") ? posix(join(dirname(file), target)) : target,
    }),
  ),
);

/** A cloud's `connect.ts` is loaded on demand, and the build leaves it out of the functions that read no scope. */
function reachableFrom(entry, seen = new Set([entry])) {
  for (const { file, target, isType, isDynamic } of imports)
    if (file === entry && !isType && !seen.has(target) && !(isDynamic && /providers\/\w+\/connect\.ts$/.test(target)))
      reachableFrom(target, seen.add(target));
  return [...seen];
}

const linesMatching = (pattern, some) =>
  some.flatMap((file) =>
    readFileSync(file, "utf8")
      .split("\n")
      .filter((line) => pattern.test(line))
      .map((line) => `${file}: ${line.trim()}`),
  );

test("every file is in a layer, and imports go one way", () => {
  const upwards = imports.filter(
    ({ file, target }) => partOf(target) && partOf(target) !== partOf(file) && layerOf(target) >= layerOf(file),
  );

  expect(files.filter((file) => !partOf(file))).toEqual([]);
  expect(upwards.map(({ file, target }) => `${file} → ${target}`)).toEqual([]);
});

test("test/ mirrors the source", () => {
  const foldersIn = (folder) => readdirSync(folder).filter((name) => !name.includes("."));
  const ofTheirOwn = ["cli", "e2e", "events", "exhaustive", "project", "stored", "support"];

  expect([...foldersIn("shared"), ...ofTheirOwn]).toEqual(expect.arrayContaining(foldersIn("test")));
});

test("the core imports no package but a hash, and reads no clock", () => {
  const core = reachableFrom("shared/audit/audit.ts");
  const ownFiles = core.filter(partOf);

  expect(core.filter((target) => !partOf(target))).toEqual(["node:crypto"]);
  expect(linesMatching(/Date\.now|new Date\(\)|Math\.random|process\./, ownFiles)).toEqual([]);
});

const CLOUD_WORDS = {
  aws: /\b(EC2|EBS|EKS|eks|gp[23]|io[12])\b|aws ec2|ebs\.csi|CSIVolume|pv-auditor\/(action|disk)|"(aws|available|in-use|completed|pending)"/,
  google: /\b(GKE|[Gg]oogle|gcloud|UNSPECIFIED)\b|multi-zone|projects\/|pd\.csi|\bpd-(ssd|standard|balanced)/,
  azure: /\b(AKS|[Aa]zure)\b|\/subscriptions\/|resource ?groups?|snapshotGroup|Microsoft\./i,
};

test.each(Object.entries(CLOUD_WORDS))(
  "only its own folder knows %s's ids, states, tags and commands",
  (cloud, words) => {
    const neutral = files.filter(
      (file) =>
        /^shared\/(model|audit|inventory|actions|history|store|report|jobs|what-if|drill|web\/(pages|routes))\//.test(
          file,
        ) &&
        // These tables describe storage drivers, and migrations describe what earlier releases stored.
        !/^shared\/(audit\/knowledge\/|store\/migrate\.ts)/.test(file),
    );
    const inCode = (lines) => lines.filter((line) => !/^\S+ (\/\/|\/?\*)/.test(line));

    expect(inCode(linesMatching(words, neutral))).toEqual([]);
    expect(inCode(linesMatching(words, [`shared/providers/${cloud}/rules.ts`]))).not.toEqual([]);
  },
);

test("Google and Azure are reached only through the registry", () => {
  const outsiders = imports.filter(({ file, target }) => {
    const folder = target.match(/^shared\/providers\/(google|azure)\//)?.[0];
    return folder && /^(shared|cli|functions)\//.test(file) && !file.startsWith(folder);
  });

  expect([...new Set(outsiders.map(({ file }) => file))]).toEqual(["shared/providers/registry.ts"]);
});

test("web loads no client of Kubernetes or of a cloud's disks, and act does", () => {
  const clientsOf = (name) =>
    reachableFrom(`functions/${name}.ts`).filter((target) =>
      /^(@kubernetes|@azure|google-auth)|client-ec2/.test(target),
    );

  expect(clientsOf("web")).toEqual([]);
  expect(clientsOf("act")).toContainEqual(expect.stringContaining("@kubernetes"));
  expect(clientsOf("act")).toContain("@aws-sdk/client-ec2");
});

test("only one file uses the HTTP library", () => {
  expect(imports.filter(({ target }) => target === "got").map(({ file }) => file)).toEqual(["shared/util/http.ts"]);
});

test("every source file is reached from an entry point, and every dependency is used", () => {
  const entries = files.filter(
    (file) => !/^(shared|cli)\//.test(file) || ["cli/main.ts", "cli/serve-jobs.ts", "shared/index.ts"].includes(file),
  );
  const reached = new Set([...entries, ...imports.map(({ target }) => target)]);
  expect(files.filter((file) => !reached.has(file))).toEqual([]);

  const tests = readdirSync("test", { recursive: true })
    .filter((name) => name.endsWith(".ts"))
    .map((name) => join("test", name));
  const text = [...files, ...tests, "biome.json"].map((file) => readFileSync(file, "utf8")).join();
  const { devDependencies } = JSON.parse(readFileSync("package.json", "utf8"));
  expect(
    Object.keys(devDependencies).filter(
      (name) => !name.startsWith("@types/") && !new RegExp(`["/]${name}["/]`).test(text),
    ),
  ).toEqual([]);
});
