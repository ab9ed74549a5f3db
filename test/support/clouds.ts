import { awsEnvironment, azureEnvironment, enterEnvironment, googleEnvironment } from "../../sandbox/environment.ts";
import { IN_AZURE, IN_GOOGLE, inAws } from "../../sandbox/sites.ts";
import { AwsStandIn, awsFailure, HOME_ACCOUNT } from "../../sandbox/stand-ins/aws.ts";
import { AzureStandIn, SUBSCRIPTION } from "../../sandbox/stand-ins/azure.ts";
import { GoogleStandIn, PROJECT } from "../../sandbox/stand-ins/google.ts";
import { AwsError } from "../../sandbox/stand-ins/query.ts";
import { Refusal, TOKEN_PREFIX } from "../../sandbox/stand-ins/rest.ts";
import { awsProvider } from "../../shared/providers/aws/provider.ts";
import { azureProvider } from "../../shared/providers/azure/provider.ts";
import { DEFAULT_SNAPSHOT_GROUP } from "../../shared/providers/azure/rules.ts";
import { googleProvider } from "../../shared/providers/google/provider.ts";

// Test fixtures that give each cloud's fake server and real provider a common interface. A fixture's `store` holds the
// fake disks and snapshots.

const session = { name: "the test", token: async () => TOKEN_PREFIX };

const restCloud = (server, refusal, throttling) => ({
  server,
  store: server,
  addCluster: (name) => server.addCluster(name, "127.0.0.1:1", ""),
  refused: () => server.failure(new Refusal(...refusal)),
  busy: () => server.failure(new Refusal(...throttling)),
  throttled: () => server.failure(new Refusal(...throttling)),
  diskDeletedBy: ({ method, path }) => (method === "DELETE" && path.includes("/disks/") ? path : undefined),
});

export const CLOUDS = {
  async AWS() {
    const server = await new AwsStandIn().start();
    enterEnvironment(awsEnvironment(server.url));
    const failure = (code, status) => () => awsFailure("ec2", new AwsError(code, code, status));
    return {
      server,
      store: server.ec2(),
      provider: awsProvider({}),
      site: inAws(),
      location: "us-east-1",
      addCluster: (name) =>
        server.eks.push({ scope: `${HOME_ACCOUNT}:us-east-1`, name, endpoint: "http://127.0.0.1:1" }),
      refused: failure("UnauthorizedOperation", 403),
      busy: failure("ConcurrentSnapshotLimitExceeded", 400),
      throttled: failure("RequestLimitExceeded", 503),
      diskDeletedBy: ({ action, changes, params }) =>
        changes && action === "DeleteVolume" ? params.VolumeId : undefined,
    };
  },
  async Google() {
    const server = await new GoogleStandIn().start();
    enterEnvironment(googleEnvironment(server.url));
    return {
      ...restCloud(server, [403, "forbidden"], [403, "rateLimitExceeded"]),
      provider: googleProvider(session),
      site: IN_GOOGLE,
      location: `projects/${PROJECT}`,
    };
  },
  async Azure() {
    const server = await new AzureStandIn().start();
    enterEnvironment(azureEnvironment(server.url));
    return {
      ...restCloud(server, [403, "AuthorizationFailed"], [429, "TooManyRequests"]),
      provider: azureProvider(session, DEFAULT_SNAPSHOT_GROUP),
      site: IN_AZURE,
      location: `/subscriptions/${SUBSCRIPTION}`,
    };
  },
};
