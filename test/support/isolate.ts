import { enterEnvironment } from "../../sandbox/environment.ts";

// Tests start with no kubeconfig and with every cloud endpoint unreachable, until a test starts a fake server.
enterEnvironment();
