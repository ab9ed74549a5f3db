import { awsEnvironment, enterEnvironment } from "../../sandbox/environment.ts";

// Until a test starts a stand-in, AWS is at an address that cannot be dialled, and there is no kubeconfig.
enterEnvironment(awsEnvironment("http://127.0.0.1:0"));
