import { createServer } from "node:http";
import { expect, onTestFinished, test, vi } from "vitest";
import { close, listen } from "../../sandbox/stand-ins/server.ts";
import { SLACK } from "../../shared/alerts/channels/slack.ts";
import { testNotice } from "../../shared/alerts/notices.ts";
import { probeClient } from "../../shared/web/auth/oidc.ts";

/** A proxy that notes each tunnel that it is asked for, and opens none. */
async function refusingProxy() {
  const tunnels = [];
  const proxy = createServer().on("connect", ({ url }, socket) => {
    tunnels.push(url);
    socket.end("HTTP/1.1 502 Bad Gateway\r\ncontent-length: 0\r\n\r\n");
  });
  vi.stubEnv("HTTPS_PROXY", await listen(proxy));
  vi.stubEnv("NO_PROXY", "none.invalid");
  onTestFinished(() => {
    vi.unstubAllEnvs();
    return close(proxy);
  });
  return tunnels;
}

const secrets = { read: async () => "https://slack.invalid/services/secret" };

test.each([
  [
    "an alert to Slack",
    "slack.invalid:443",
    () => SLACK.send({ message: testNotice("a", "b", 0), items: [] }, "env:A", { secrets }),
  ],
  ["doctor's check of Slack", "slack.invalid:443", () => SLACK.check.probe("env:A", { secrets })],
  [
    "doctor's check of sign-in",
    "login.invalid:443",
    () => probeClient({ issuer: "https://login.invalid", clientId: "a" }, "b"),
  ],
])("%s goes through HTTPS_PROXY", async (_, host, call) => {
  const tunnels = await refusingProxy();

  await expect(call()).rejects.toThrow();
  expect(tunnels).toEqual([host]);
});
