import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";

const filesIn = (folder, pattern) =>
  readdirSync(folder, { recursive: true })
    .filter((name) => pattern.test(name))
    .map((name) => join(folder, name));

const read = (file) => readFileSync(file, "utf8");
const manual = filesIn("docs", /\.md$/);
const pages = [...manual, "README.md", "CHANGELOG.md", "CONTRIBUTING.md", "SECURITY.md"];

/** The anchors that GitHub makes from a page's headings. */
const anchorsOf = (page) =>
  [...read(page).matchAll(/^#+ (.*)/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );

const isBroken = ({ file, anchor }) => !existsSync(file) || (anchor !== undefined && !anchorsOf(file).includes(anchor));

const linksIn = (page) =>
  [...read(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)].map(([, target, anchor]) => ({
    page,
    file: target ? join(dirname(page), target) : page,
    anchor,
  }));

test("every link in the docs leads to a file, and to a heading in it", () => {
  const links = pages.flatMap(linksIn);

  expect(links.length).toBeGreaterThan(100);
  expect(links.filter(isBroken)).toEqual([]);
});

test("the README links to every page of the manual", () => {
  const linked = linksIn("README.md").map(({ file }) => file);

  expect(manual.filter((page) => !linked.includes(page))).toEqual([]);
});

test("every page that a message, a comment or an example names exists", () => {
  const sources = ["shared", "cli", "infra", "examples", "scripts"].flatMap((folder) =>
    filesIn(folder, /\.(tsx?|yaml|sh|txt)$/),
  );
  const named = sources.flatMap((source) =>
    [...read(source).matchAll(/(docs\/[\w-]+\.md)(?:#([\w-]+))?/g)].map(([, file, anchor]) => ({
      source,
      file,
      anchor,
    })),
  );

  expect(named).not.toEqual([]);
  expect(named.filter(isBroken)).toEqual([]);
});
