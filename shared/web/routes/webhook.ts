import { Hono } from "hono";
import * as z from "zod";
import type { Deployment } from "../../jobs/deployment.ts";
import { markScopesDue } from "../../jobs/events.ts";
import { SIGNATURE_GOOD_FOR_MS, SIGNATURE_HEADER, verifiedSignature } from "../auth/webhook-signature.ts";

const eventSource = z.object({
  account: z.string().optional(),
  region: z.string().optional(),
  cluster: z.string().optional(),
});

/**
 * The POST /events webhook, which requests an audit. It is called by programs, so it answers in JSON and checks an HMAC
 * signature instead of a session.
 */
export const webhook = (deployment: Deployment): Hono =>
  new Hono().post("/events", async (c) => {
    const { config, secrets, store, now } = deployment;
    if (!config.events.webhookSecret) return c.json({ error: "no events.webhookSecret is configured" }, 404);

    const body = Buffer.from(await c.req.arrayBuffer());
    const secret = await secrets.read(config.events.webhookSecret);
    const signature = verifiedSignature(c.req.header(SIGNATURE_HEADER), body, secret, now());
    if (!signature)
      return c.json({ error: `${SIGNATURE_HEADER} is missing, wrong, or more than five minutes off` }, 401);
    if (await store.controls.isSpent(signature))
      return c.json({ error: "this request has been received already" }, 409);

    const source = await Promise.resolve(body.toString() || "{}")
      .then(JSON.parse)
      .then(eventSource.parse)
      .catch(() => undefined);
    if (!source)
      return c.json({ error: "expected JSON with an optional account, region and cluster, each as text" }, 400);
    const due = await markScopesDue(source, deployment);
    if (due.length === 0)
      return c.json({ error: "no audited scope matches the request's account, region and cluster" }, 404);
    // The webhook's signature is marked as used only after all else has succeeded, so that a caller may retry a request
    // that failed.
    await store.controls.spend(signature, now() + 2 * SIGNATURE_GOOD_FOR_MS);
    return c.json({ due }, 202);
  });
