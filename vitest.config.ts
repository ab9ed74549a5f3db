import { defineConfig } from "vitest/config";

const setupFiles = ["test/support/isolate.ts"];
const globalSetup = ["test/support/build.ts"];
const patient = { testTimeout: 600_000, hookTimeout: 180_000 };

export default defineConfig({
  test: {
    maxWorkers: "100%",
    projects: [
      {
        test: {
          name: "unit",
          include: ["test/**/*.test.ts"],
          exclude: ["test/{e2e,exhaustive}/**"],
          setupFiles,
          globalSetup,
          isolate: false,
          testTimeout: 60_000,
        },
      },
      { test: { name: "exhaustive", include: ["test/exhaustive/*.test.ts"], setupFiles, testTimeout: 1_800_000 } },
      { test: { name: "e2e", include: ["test/e2e/*.test.ts"], setupFiles, globalSetup, ...patient } },
    ],
  },
});
