import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { connect } from "node:net";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { kubeconfigFor } from "../../sandbox/environment.ts";
import { failure } from "../../sandbox/stand-ins/kubernetes.ts";
import { close, listen } from "../../sandbox/stand-ins/server.ts";
import { openSecretContext } from "../../shared/kubernetes/client/kubeconfig.ts";
import { proxyFor } from "../../shared/util/proxy.ts";
import { stackWith } from "../support/stack.ts";
import { behindTls } from "../support/tls.ts";

/** A cluster with one leak that admits only the token "right", and a way to audit it with an edited kubeconfig. */
async function setUp() {
  const stack = await stackWith((s) => s.released("shop/a"));
  stack.cluster.intercept = (call, proceed) =>
    call.headers.authorization === "Bearer right" ? proceed() : failure(401, "Unauthorized");
  const shell = stack.shell();
  async function audit(edit, { encode = (text) => text, ...options } = {}) {
    const config = JSON.parse(kubeconfigFor({ prod: stack.cluster }, "right"));
    edit(config);
    const KUBECONFIG = shell.write("config", encode(JSON.stringify(config)));
    const result = await shell.cli(["audit", "--no-cloud", "--format=json"], {
      ...options,
      cwd: "/",
      env: { KUBECONFIG, FORCE_COLOR: undefined },
    });
    return { ...result, leaks: result.stdout && JSON.parse(result.stdout).totals.leak.count };
  }
  const withPlugin =
    (script, exec = {}) =>
    (config) => {
      const args = [shell.write("plugin.cjs", script)];
      config.users[0].user = {
        exec: { apiVersion: "client.authentication.k8s.io/v1", command: process.execPath, args, ...exec },
      };
    };
  return { stack, shell, audit, withPlugin };
}

const printing = (token) => `console.log(JSON.stringify({ status: { token: ${token} } }));`;

test("a token file is read from beside the kubeconfig, with its newline", async () => {
  const { shell, audit } = await setUp();
  shell.write("token", "right\n");

  expect(await audit((config) => Object.assign(config.users[0], { user: { tokenFile: "token" } }))).toMatchObject({
    leaks: 1,
  });
});

test("entries that are broken matter only when they are used", async () => {
  const { audit } = await setUp();
  const broken = (config) => {
    config.contexts.push({ name: "old", context: { cluster: "", user: "" } }, { name: "bare" });
    config.clusters.push({ name: "old", cluster: {} });
    config.users.push(
      { name: "old", user: { tokenFile: "/absent", "token-file": "/absent" } },
      { name: "none", user: null },
    );
  };

  expect(await audit(broken)).toMatchObject({ leaks: 1, stderr: "" });
  expect(await audit((config) => broken(Object.assign(config, { "current-context": "old" })))).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("no usable context named old. Its contexts are: prod."),
  });
});

test("a kubeconfig that PowerShell saved, as UTF-16, is read", async () => {
  const { audit } = await setUp();
  expect(await audit(() => {}, { encode: (text) => Buffer.from(`\ufeff${text}`, "utf16le") })).toMatchObject({
    leaks: 1,
  });
});

test("a plugin is told of its cluster in KUBERNETES_EXEC_INFO, and runs once", async () => {
  const { stack, shell, audit, withPlugin } = await setUp();
  const log = join(shell.folder, "log");
  const script = `require("fs").appendFileSync(${JSON.stringify(log)}, process.env.KUBERNETES_EXEC_INFO); ${printing("process.env.WORD")}`;

  expect(
    await audit(withPlugin(script, { provideClusterInfo: true, env: [{ name: "WORD", value: "right" }] })),
  ).toMatchObject({ leaks: 1 });
  expect(JSON.parse(readFileSync(log, "utf8"))).toMatchObject({
    apiVersion: "client.authentication.k8s.io/v1",
    kind: "ExecCredential",
    spec: { interactive: false, cluster: { server: stack.cluster.url } },
  });
});

test("a plugin's prompt is shown while it waits", async () => {
  const { shell, audit, withPlugin } = await setUp();
  const entered = JSON.stringify(join(shell.folder, "entered"));
  const script = `console.error("Enter code ABCD"); const wait = setInterval(() => { if (require("fs").existsSync(${entered})) { clearInterval(wait); ${printing('"right"')} } }, 20);`;
  const onSpawn = (child) => child.stderr.once("readable", () => shell.write("entered", ""));

  expect(await audit(withPlugin(script), { onSpawn })).toMatchObject({ leaks: 1, stderr: "Enter code ABCD\n" });
});

test("a plugin runs again when its token is refused", async () => {
  const { shell, audit, withPlugin } = await setUp();
  const ran = JSON.stringify(join(shell.folder, "ran"));
  const script = `const fs = require("fs"); ${printing(`fs.existsSync(${ran}) ? "right" : "stale"`)} fs.appendFileSync(${ran}, "x");`;

  expect(await audit(withPlugin(script))).toMatchObject({ leaks: 1 });
  expect(readFileSync(JSON.parse(ran), "utf8")).toBe("xx");
});

test.each([
  ["process.exit(3)", {}, "failed, with status 3"],
  ['console.log("token hunter2")', {}, "printed no credential"],
  ["", { interactiveMode: "Always" }, "needs a terminal"],
  [
    "",
    { command: "no-such-plugin", installHint: "Get it\nfrom us." },
    "no-such-plugin is not installed. Get it from us.",
  ],
])("a plugin that fails (%s %j) is named in one line", async (script, exec, message) => {
  const { audit, withPlugin } = await setUp();
  const { status, stderr } = await audit(withPlugin(script, exec));

  expect(status).toBe(2);
  expect(stderr.trim().split("\n")).toEqual([expect.stringContaining(message)]);
  expect(stderr).not.toContain("hunter2");
});

test.each([
  { tokenFile: "/etc/hostname" },
  { "client-key": "/etc/hostname" },
  { "client-certificate": "/etc/hostname" },
])("a secret's kubeconfig may not use %j", (user) => {
  const config = JSON.parse(kubeconfigFor({ prod: { url: "https://127.0.0.1:0" } }));
  config.users[0].user = user;
  expect(() => openSecretContext(JSON.stringify(config), "ssm:/a", {})).toThrow("would read a local file");
});

test("HTTPS_PROXY carries the calls to the cluster and to AWS, under names that only the proxy knows", async () => {
  const stack = await stackWith((s) => s.released("shop/a"));
  const hosts = {
    "cluster.invalid": await behindTls(stack.cluster, "cluster.invalid"),
    "aws.invalid": await behindTls(stack.aws, "aws.invalid"),
  };
  const sockets = [];
  const asked = new Set();
  const proxy = createServer().on("connect", ({ url }, socket) => {
    asked.add(url);
    const upstream = connect(hosts[url.split(":")[0]].port, "127.0.0.1", () => socket.write("HTTP/1.1 200 OK\r\n\r\n"));
    sockets.push(
      socket.on("error", () => {}),
      upstream.on("error", () => {}),
    );
    socket.pipe(upstream).pipe(socket);
  });
  onTestFinished(() => Promise.all([close(proxy), ...sockets.map((socket) => socket.destroy())]));
  const shell = stack.shell();
  const env = {
    HTTPS_PROXY: await listen(proxy),
    NO_PROXY: "",
    no_proxy: "",
    AWS_ENDPOINT_URL: "https://aws.invalid",
    NODE_EXTRA_CA_CERTS: shell.write("aws.pem", hosts["aws.invalid"].pem),
    KUBECONFIG: shell.write(
      "config",
      kubeconfigFor({ prod: { url: "https://cluster.invalid", ca: hosts["cluster.invalid"].ca } }),
    ),
  };
  const { status, stdout, stderr } = await shell.cli(["audit", "--all-clusters", "--format=json"], { env });

  expect(status).toBe(0);
  expect(stderr).toBe("");
  expect(JSON.parse(stdout).findings[0].monthlyCost).toBe(8);
  expect([...asked].sort()).toEqual(["aws.invalid:443", "cluster.invalid:443"]);
});

test.each([
  ["https://api.example.com", "", true],
  ["https://127.0.0.1:6443", "", false],
  ["https://api.example.com", "*", false],
  ["https://api.example.com", "other.org, Example.com", false],
  ["https://api.example.com", ".example.com", false],
  ["https://notexample.com", "example.com", true],
  ["https://api.example.com", "api.example.com:443", false],
  ["https://api.example.com", "api.example.com:8443", true],
  ["https://10.1.2.3:6443", "10.0.0.0/8", false],
  ["https://11.1.2.3:6443", "10.0.0.0/8,nonsense/99", true],
  ["https://[fd00::1]", "fd00::/8", false],
  ["http://api.example.com", "", false],
])("%s, with NO_PROXY=%s, is proxied: %s", (address, exemptions, isProxied) => {
  onTestFinished(() => void vi.unstubAllEnvs());
  for (const [name, value] of Object.entries({ HTTPS_PROXY: "proxy.invalid:3128", NO_PROXY: exemptions }))
    vi.stubEnv(name, value);
  expect(proxyFor(address)).toBe(isProxied ? "http://proxy.invalid:3128" : undefined);
});
