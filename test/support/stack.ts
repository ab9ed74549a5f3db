import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { azureEnvironment, kubeconfigFor } from "../../sandbox/environment.ts";
import { PROJECTS, Sandbox, SCOPE, SUBSCRIPTIONS } from "../../sandbox/sandbox.ts";
import { Scene } from "../../sandbox/scene.ts";
import { IN_AZURE, IN_GOOGLE } from "../../sandbox/sites.ts";
import { SUBSCRIPTION } from "../../sandbox/stand-ins/azure.ts";
import { PROJECT } from "../../sandbox/stand-ins/google.ts";
import { HOUR } from "../../shared/util/time.ts";
import { workspace } from "./run.ts";

export const ACTIONS_ON = { access: { mode: "links" }, actions: { enabled: true, gracePeriod: 0, hold: 0 } };
export const actionsOn = (actions) => ({ ...ACTIONS_ON, actions: { ...ACTIONS_ON.actions, ...actions } });

/**
 * Starts a sandbox deployment for one test, with a clock that the test can move forward. `arrange` adds the cluster's
 * objects.
 */
export async function stackWith(arrange, config = {}, site = undefined) {
  const realNow = Date.now;
  let skipped = 0;
  Date.now = () => realNow() + skipped;
  const scene = new Scene("prod", undefined, site);
  scene.mounted("web/uploads");
  const made = arrange(scene);
  const sandbox = await Sandbox.start([scene], config);
  onTestFinished(async () => {
    Date.now = realNow;
    await sandbox.stop();
  });
  const { aws, web } = sandbox;
  const { store, tokens } = await sandbox.deployment();
  const cluster = sandbox.clusters.get("prod");

  const stack = {
    sandbox,
    scene,
    made,
    aws,
    store,
    tokens,
    cluster,
    slack: sandbox.slack,
    ec2: aws.ec2(),
    skip(ms) {
      skipped += ms;
    },
    /** Returns the JSON alerts that have been published to SNS since the previous call. */
    alerts: () =>
      aws.published
        .splice(0)
        .filter(({ attributes }) => attributes.format === "json")
        .map(({ message, topic }) => ({ ...JSON.parse(message), topic })),
    /** Simulates the given number of days with one audit a day, as in the default schedule. Returns all the alerts. */
    async auditDaily(days) {
      const alerts = [];
      for (let day = 0; day < days; day++) {
        stack.skip(24 * 60 * 60 * 1000);
        alerts.push(...(await stack.audit()));
      }
      return alerts;
    },
    async audit() {
      stack.skip(1000);
      await sandbox.audit();
      return stack.alerts();
    },
    async act() {
      await sandbox.invoke("act", {});
      return stack.alerts();
    },
    /** Runs the approved deletes until their snapshots have started, and leaves the snapshots pending. */
    async untilSnapshot() {
      stack.ec2.snapshotMs = HOUR;
      aws.intercept = (call, proceed) => {
        if (call.action === "DescribeSnapshots") stack.skip(10_000);
        return proceed();
      };
      await stack.act();
      stack.ec2.snapshotMs = 0;
      aws.intercept = undefined;
    },
    /** Calls `more` to add objects and disks to the test data, and loads them into the fake servers. */
    async add(more) {
      const added = more(scene);
      await sandbox.show(scene);
      return added;
    },
    records: () => store.findings.inScope(SCOPE),
    changes: () => [...aws.calls, ...cluster.calls].filter(({ changes }) => changes),
    tableWrites: () => aws.calls.filter(({ action }) => /^(Put|Update|Delete|BatchWrite)Item$/.test(action)),
    browser: (cookies = {}) => browserAt(web.url, cookies),
    async signIn(approver = true, name = "a tester") {
      const browser = browserAt(web.url);
      await browser.open(`/d/${await tokens.sign("dashboard", { name, approver }, Date.now() + 1e10)}`);
      return browser;
    },
    /** Opens a link from an alert, presses Approve, and returns the resulting action's page. */
    approve: async (link) => (await stack.browser().open(link)).submit(/^Approve/),
    kubeconfig: () => kubeconfigFor(Object.fromEntries([...sandbox.clusters, ...sandbox.tlsFronts])),
    shell() {
      const KUBECONFIG = join(sandbox.folder, "kubeconfig");
      writeFileSync(KUBECONFIG, stack.kubeconfig());
      return workspace({ KUBECONFIG, ...azureEnvironment(sandbox.azure.url) });
    },
  };
  return stack;
}

const ELSEWHERE = {
  Google: { site: IN_GOOGLE, scopes: { projects: PROJECTS }, scope: `google:${PROJECT}` },
  Azure: { site: IN_AZURE, scopes: { subscriptions: SUBSCRIPTIONS }, scope: `azure:${SUBSCRIPTION}` },
};

/**
 * Starts a sandbox deployment for one test, with the cluster on GKE or AKS. The deployment itself runs in the fake AWS,
 * but audits no AWS account.
 */
export async function stackIn(cloudName, arrange, config = {}) {
  const { site, scopes, scope } = ELSEWHERE[cloudName];
  const whole = { accounts: [], stack: { region: "us-east-1" }, ...scopes, ...config };
  const stack = await stackWith(arrange, whole, site);
  const cloud = stack.sandbox[site.cloud];
  return {
    ...stack,
    cloud,
    scope,
    config: whole,
    records: () => stack.store.findings.inScope(scope),
    changes: () => [...cloud.calls, ...stack.cluster.calls].filter(({ changes }) => changes),
  };
}

const unescaped = (html) =>
  html.replace(/&(amp|lt|gt|quot|#39);/g, (_, name) => ({ amp: "&", lt: "<", gt: ">", quot: '"', "#39": "'" })[name]);

const attributesOf = (tag) =>
  Object.fromEntries([...tag.matchAll(/ ([\w-]+)="(.*?)"/gs)].map(([, name, value]) => [name, unescaped(value)]));

/** The fields that a browser would send for an untouched form. To untick a box, a test sets its field to null. */
function fieldsIn(form) {
  const inputs = [...form.matchAll(/<input .*?>/gs)]
    .map(([tag]) => attributesOf(tag))
    .filter((input) => "value" in input && (input.type !== "checkbox" || "checked" in input));
  const selects = [...form.matchAll(/<select name="(\w+)".*?<\/select>/gs)].map(([select, name]) => {
    const options = [...select.matchAll(/<option .*?>/gs)].map(([tag]) => attributesOf(tag));
    return { name, value: (options.find((option) => "selected" in option) ?? options[0]).value };
  });
  return Object.fromEntries([...inputs, ...selects].map(({ name, value }) => [name, value]));
}

/** One entry for each button that posts a form. */
const formsIn = (html) =>
  [...html.matchAll(/(<form .*?>)(.*?)<\/form>/gs)].flatMap(([, tag, inner]) =>
    [...inner.matchAll(/(<button.*?>)(.*?)<\/button>/gs)].flatMap(([, button, label]) => {
      const { method, action } = attributesOf(tag);
      const { formmethod = method, formaction = action, name, value } = attributesOf(button);
      const fields = { ...fieldsIn(inner), ...(name && { [name]: value }) };
      return formmethod === "post" ? { action: formaction, label, fields } : [];
    }),
  );

/** A minimal browser for tests, which keeps cookies, follows redirects and submits forms. */
export function browserAt(origin, initial = {}) {
  const cookies = new Map(Object.entries(initial));
  async function open(address, { method = "GET", body = undefined, headers = {} } = {}) {
    const url = new URL(address, origin).href;
    const cookie = [...cookies].map((pair) => pair.join("=")).join("; ");
    const response = await fetch(url, { method, body, redirect: "manual", headers: { cookie, ...headers } });
    for (const line of response.headers.getSetCookie()) cookies.set(...line.split(";")[0].split("="));
    if (response.headers.has("location")) return open(response.headers.get("location"));

    const html = await response.text();
    const forms = formsIn(html);
    return {
      url,
      html,
      forms,
      status: response.status,
      headers: response.headers,
      text: unescaped(html.replace(/<p [^>]*hidden="">.*?<\/p>|<[^>]+>/g, " ").replace(/\s+/g, " ")),
      href: (label) => unescaped(html.match(new RegExp(`href="([^"]*)"[^>]*>${label}<`))?.[1] ?? ""),
      reload: () => open(url),
      submit(label, fields = {}, extraHeaders = {}) {
        const form = forms.find((candidate) => candidate.label.match(label));
        if (!form) throw new Error(`no form ${label} among: ${forms.map((it) => it.label)}`);
        return open(form.action, {
          method: "POST",
          body: new URLSearchParams(
            Object.entries({ ...form.fields, ...fields }).filter(([, value]) => value !== null),
          ),
          headers: { origin, referer: url, ...extraHeaders },
        });
      },
    };
  }
  return { open };
}
