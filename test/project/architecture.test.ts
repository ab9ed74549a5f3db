import { readdirSync, readFileSync } from "node:fs";
import { dirname, join, sep } from "node:path";
import { expect, test } from "vitest";

/** Each part may import only from those on earlier lines. Biome checks for cycles between files. */
const LAYERS = [
  ["shared/audit", "shared/errors.ts", "shared/calls.ts", "shared/network.ts", "shared/yaml.ts"],
  ["shared/check.ts", "shared/suggest.ts"],
  ["shared/providers"],
  ["shared/kubernetes", "shared/report", "shared/index.ts"],
  ["shared/files"],
  ["shared/config"],
  ["shared/actions", "shared/what-if", "shared/lint"],
  ["shared/scope", "shared/history", "shared/access", "shared/drill"],
  ["shared/alerts"],
  ["shared/store"],
  ["shared/deployment.ts"],
  ["shared/jobs", "shared/hosts"],
  ["shared/web"],
  ["shared/serve"],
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

function reachableFrom(entry, seen = new Set([entry])) {
  for (const { file, target, isType } of imports)
    if (file === entry && !isType && !seen.has(target)) reachableFrom(target, seen.add(target));
  return [...seen];
}

test("every file is in a layer, and imports go one way", () => {
  const upwards = imports.filter(
    ({ file, target }) => partOf(target) && partOf(target) !== partOf(file) && layerOf(target) >= layerOf(file),
  );

  expect(files.filter((file) => !partOf(file))).toEqual([]);
  expect(upwards.map(({ file, target }) => `${file} → ${target}`)).toEqual([]);
});

test("the core imports nothing but a hash, and reads no clock", () => {
  const core = files.filter((file) => partOf(file) === "shared/audit");

  expect(
    imports
      .filter(({ file, target }) => core.includes(file) && partOf(target) !== "shared/audit")
      .map(({ target }) => target),
  ).toEqual(["node:crypto"]);
  expect(
    core.filter((file) => /Date\.now|new Date\(\)|Math\.random|process\./.test(readFileSync(file, "utf8"))),
  ).toEqual([]);
});

test("only a provider knows its cloud's states, tags, prices and commands", () => {
  const neutral = files.filter((file) => /^shared\/(audit|actions|history|store|web|report|jobs)\//.test(file));
  const cloudWords =
    /\b(EC2|EBS)\b|aws ec2|ebs\.csi|CSIVolume|created-for|pv-auditor\/(action|disk)|\b(gp[23]|io[12])\b|"(available|in-use|completed|pending)"|providers\/aws|@aws-sdk|hosts\//;
  // That table lists the domains of every storage driver's annotations on claims.
  const offenders = neutral
    .filter((file) => file !== "shared/audit/knowledge/bystanders.ts")
    .flatMap((file) =>
      readFileSync(file, "utf8")
        .split("\n")
        .filter((line) => cloudWords.test(line))
        .map((line) => `${file}: ${line}`),
    );

  expect(offenders).toEqual([]);
  expect(files.filter((file) => cloudWords.test(readFileSync(file, "utf8")))).toContain("shared/providers/aws/tags.ts");
});

test("web loads neither the Kubernetes client nor EC2, as act does", () => {
  const heavy = (name) =>
    reachableFrom(`functions/${name}.ts`).filter((target) => /^@kubernetes|client-ec2/.test(target));
  expect([heavy("web"), heavy("act")]).toEqual([
    [],
    expect.arrayContaining(["@aws-sdk/client-ec2", expect.stringContaining("@kubernetes")]),
  ]);
});

test("Google's and Azure's clients are loaded only on demand, and never by web", () => {
  const isClient = (target) =>
    /^(google-auth-library|@azure\/)|providers\/(google|azure)\/(provider|api|disks)\.ts/.test(target);
  const outsiders = imports.filter(
    ({ file, target }) => isClient(target) && !/^(shared\/providers|scripts|infra)\//.test(file),
  );

  expect(outsiders.map(({ isDynamic }) => isDynamic)).toEqual([true, true, true, true]);
  expect(reachableFrom("functions/web.ts").filter(isClient)).toEqual([]);
});

test("every source file is reached from an entry point, and every dependency is used", () => {
  const entries = files.filter(
    (file) => !/^(shared|cli)\//.test(file) || ["cli/main.ts", "shared/index.ts"].includes(file),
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
