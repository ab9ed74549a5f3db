import { execFileSync } from "node:child_process";
import { copyFileSync, rmSync } from "node:fs";
import { dirname } from "node:path";
import { type BuildOptions, build, type Plugin } from "esbuild";
import { FUNCTIONS } from "../infra/roles.ts";
import { writeNotices } from "./notices.ts";

// `npm run build`: the command line, the library and each function, into dist/.

/**
 * KubeConfig imports every generated API, and node-fetch, for methods that we never call. Leaving them out
 * drops about 0.7 MB from each bundle, and a deprecation warning from the logs on Node 24.
 */
const withoutGeneratedClients: Plugin = {
  name: "without-generated-clients",
  setup(bundler) {
    bundler.onResolve({ filter: /^(\.\/gen\/index\.js|node-fetch)$/ }, ({ importer, path }) =>
      /client-node[\\/]dist[\\/]config\.js$/.test(importer) ? { path, namespace: "unused" } : undefined,
    );
    bundler.onLoad({ filter: /./, namespace: "unused" }, () => ({
      contents: "export let Headers, createConfiguration, ServerConfiguration;",
    }));
  },
};

/** The functions that connect to clouds. The others leave out every cloud's client, and so start faster. */
const READ_SCOPES = ["audit", "act"];

const withoutCloudClients: Plugin = {
  name: "without-cloud-clients",
  setup(bundler) {
    bundler.onResolve({ filter: /^\.\/connect\.ts$/ }, ({ importer, path }) =>
      /providers[\\/]\w+[\\/]index\.ts$/.test(importer) ? { path, external: true } : undefined,
    );
  },
};

const common: BuildOptions = {
  plugins: [withoutGeneratedClients],
  // proxy-agent loads this JavaScript engine only for a proxy auto-config file, which kubectl does not take either.
  external: ["pac-proxy-agent"],
  // write-file-atomic mixes this into its temporary names.
  // SQLite looks for its WebAssembly in __dirname.
  define: { __filename: "import.meta.url", __dirname: "__bundleFolder" },
  bundle: true,
  platform: "node",
  format: "esm",
  target: "node20.19",
  // The AWS SDK's ES modules shake down to the few commands that are used.
  mainFields: ["module", "main"],
  // Names stay, because errors are told apart by them and stack traces are read by people.
  minifyWhitespace: true,
  minifySyntax: true,
  legalComments: "none",
  logLevel: "warning",
  banner: {
    js: "import { createRequire as __createRequire } from 'node:module'; const require = __createRequire(import.meta.url); const __bundleFolder = require('node:url').fileURLToPath(new URL('.', import.meta.url));",
  },
};

// The quick tests need only the command line.
const onlyCli = process.argv.includes("--only-cli");

rmSync(onlyCli ? "dist/cli" : "dist", { recursive: true, force: true });
await Promise.all([buildCli(), ...(onlyCli ? [] : [buildLibrary(), buildFunctions()])]);

async function buildCli(): Promise<void> {
  const { metafile } = await build({
    ...common,
    entryPoints: { "pv-auditor": "cli/main.ts" },
    outdir: "dist/cli",
    splitting: true,
    // Injecting these two files puts their code in one shared chunk. An audit of a small file would otherwise load
    // forty chunks.
    inject: ["cli/commands/audit.ts", "shared/report/table.ts"],
    metafile: true,
  });
  writeNotices(
    Object.values(metafile.outputs).flatMap(({ inputs }) => Object.keys(inputs)),
    "dist/cli",
  );
  copyFileSync("node_modules/node-sqlite3-wasm/dist/node-sqlite3-wasm.wasm", "dist/cli/node-sqlite3-wasm.wasm");
}

async function buildLibrary(): Promise<void> {
  await build({
    bundle: true,
    platform: "node",
    format: "esm",
    entryPoints: ["shared/index.ts"],
    outfile: "dist/lib/index.js",
  });
  execFileSync(process.execPath, ["node_modules/typescript/bin/tsc", "-p", "tsconfig.lib.json"], { stdio: "inherit" });
}

async function buildFunctions(): Promise<void> {
  await Promise.all(FUNCTIONS.map(buildFunction));
}

async function buildFunction(name: string): Promise<void> {
  const outfile = `dist/functions/${name}/index.mjs`;
  const plugins = [withoutGeneratedClients, ...(READ_SCOPES.includes(name) ? [] : [withoutCloudClients])];
  const { metafile } = await build({
    ...common,
    plugins,
    entryPoints: [`functions/${name}.ts`],
    outfile,
    metafile: true,
  });
  writeNotices(
    Object.values(metafile.outputs).flatMap(({ inputs }) => Object.keys(inputs)),
    dirname(outfile),
  );
}
