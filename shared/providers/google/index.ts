import { shortName } from "../../model/names.ts";
import { REMOTE_CLUSTER_FIXES } from "../clusters.ts";
import type { CloudDescriptor } from "../descriptor.ts";
import { GOOGLE_RULES } from "./rules.ts";

const PROJECT_ID = {
  pattern: /^([a-z0-9.-]+:)?[a-z][a-z0-9-]{2,28}[a-z0-9]$/,
  hint: "expected a project's id, such as shop-prod, and not its number",
};

export const GOOGLE = {
  ...GOOGLE_RULES,
  title: "Google",
  hasDryRun: false,
  config: {
    key: "projects",
    accountId: PROJECT_ID,
    settings: {
      identityProvider: {
        pattern: /^projects\/\d+\/locations\/global\/workloadIdentityPools\/[\w-]+\/providers\/[\w-]+$/,
        hint: "expected projects/NUMBER/locations/global/workloadIdentityPools/POOL/providers/NAME",
        description:
          "The workload identity provider that lets pv-auditor's AWS roles sign in to Google Cloud. " +
          "Required when pv-auditor runs on AWS Lambda.",
        stackOnly: { required: "always", expected: "expected the identity provider that trusts pv-auditor's roles" },
      },
    },
    location: {
      ...PROJECT_ID,
      flag: "project",
      key: "projects",
      flagHelp: "a Google project whose disks to read",
      fromName: (id) => `projects/${id}`,
      toName: shortName,
    },
    clusterFixes: () => REMOTE_CLUSTER_FIXES,
  },
  connect: async (options) => (await import("./connect.ts")).connectToGoogle(options),
} as const satisfies CloudDescriptor;
