import { setTimeout as sleep } from "node:timers/promises";
import { type Channel, failedAs } from "../alerts/channels/channel.ts";
import { CHANNELS } from "../alerts/channels/index.ts";
import { withLinks } from "../alerts/linked.ts";
import type { Message, OutboxEntry } from "../alerts/message.ts";
import { messageOf } from "../util/errors.ts";
import { Multimap } from "../util/multimap.ts";
import { DAY, MINUTE, SECOND } from "../util/time.ts";
import type { ChannelAccess, Deployment, Services } from "./deployment.ts";

export interface Destination {
  channel: Channel;
  address: string;
}

export function destinationsOf(
  route: string,
  { config: { alerts }, topicArn }: Pick<ChannelAccess, "config" | "topicArn">,
): Destination[] {
  const settings = alerts.routes.find(({ name }) => name === route) ?? { ...alerts, sns: alerts.sns ?? topicArn };
  return CHANNELS.flatMap((channel) => {
    const address = channel.addressIn(settings);
    return address ? { channel, address } : [];
  });
}

export async function post(message: Message, deployment: Services & ChannelAccess): Promise<void> {
  for (const { name } of destinationsOf(message.route, deployment).map(({ channel }) => channel))
    await deployment.store.outbox.post({ id: `${message.id}-${name}`, channel: name, message });
}

async function send(
  { message, unanswered }: Pick<OutboxEntry, "message" | "unanswered">,
  { channel, address }: Destination,
  deployment: Deployment,
): Promise<void> {
  const context = { secrets: deployment.secrets, mayRepeat: unanswered };
  await channel.send(await withLinks(message, deployment), address, context);
}

/**
 * Returns the channel and address for a queued alert, or undefined if that channel has been removed from the config.
 */
const destinationOf = (entry: OutboxEntry, deployment: Services): Destination | undefined =>
  destinationsOf(entry.message.route, deployment).find(({ channel }) => channel.name === entry.channel);

/**
 * If a channel such as Slack rejects an alert, the alert stays in the outbox for this long before it is dropped. That
 * gives someone time to notice the alarm for undelivered alerts.
 */
const REJECTED_KEPT_FOR_MS = DAY;
const LEASE_MS = 2 * MINUTE;
/**
 * How long a job may keep sending alerts to one channel. The limit is well below the lifetime of the job's lock on the
 * channel, so that even a slow last request finishes before the lock expires.
 */
const SEND_FOR_MS = 45 * SECOND;
/** How long to wait after an alert channel reports a rate limit. Slack accepts about one message a second. */
const RATE_LIMIT_PAUSE_MS = SECOND;

/** Sends the alerts that are queued in the outbox, in order within each channel. Returns how many could not be sent. */
export async function deliver(deployment: Deployment): Promise<number> {
  const { store, now, log } = deployment;
  const waiting = await store.outbox.waiting();
  // After pv-auditor is rolled back, the outbox may hold alerts for a type of channel that only a later release
  // supports. Those alerts are kept until that release is deployed again.
  const known = waiting.filter(({ channel }) => CHANNELS.some(({ name }) => name === channel));
  const unknown = waiting.length - known.length;
  if (unknown > 0) log.warn("alerts are waiting for a channel that this release does not have", { count: unknown });
  const byAddress = Multimap.of(known, (entry) => destinationOf(entry, deployment)?.address ?? "");
  // Wait for every alert channel to finish before throwing an error. An alert that was still being sent could otherwise
  // be cut off, or sent twice.
  const results = await Promise.allSettled(
    [...byAddress.entries()].map(([address, entries]) =>
      store.controls.withLease(`channel#${address}`, now() + LEASE_MS, () => drain(entries, deployment)),
    ),
  );
  return results.reduce((sum, result) => {
    if (result.status === "rejected") throw result.reason;
    return sum + (result.value === "busy" ? 0 : result.value);
  }, unknown);
}

async function drain(entries: readonly OutboxEntry[], deployment: Deployment): Promise<number> {
  const { store, now, log } = deployment;
  const stopAt = now() + SEND_FOR_MS;
  let failed = 0;
  for (const [index, entry] of entries.entries()) {
    if (now() > stopAt) break;
    try {
      const to = destinationOf(entry, deployment);
      if (to && !(await store.outbox.wasSent(entry))) await sendWithRetry(entry, to, deployment);
      await store.outbox.markSent(entry, now());
    } catch (error) {
      if (failedAs(error, "rejected") && now() > entry.message.at + REJECTED_KEPT_FOR_MS) {
        log.error("alert given up, since its channel has refused it for a day", {
          id: entry.id,
          reason: messageOf(error),
        });
        await store.controls.noteLostAlert(entry.id, messageOf(error));
        await store.outbox.markSent(entry, now());
        continue;
      }
      if (entry.failure !== messageOf(error)) await store.outbox.update({ ...entry, failure: messageOf(error) });
      log.warn("alert not delivered; it will be tried again", {
        channel: entry.channel,
        route: entry.message.route,
        reason: messageOf(error),
      });
      // If the channel rejected only this message, go on to the next. If the channel is down, stop, so that its
      // messages stay in order.
      if (!failedAs(error, "rejected")) return failed + entries.length - index;
      failed++;
    }
  }
  return failed;
}

async function sendWithRetry(entry: OutboxEntry, to: Destination, deployment: Deployment): Promise<void> {
  try {
    await send(entry, to, deployment).catch(async (error) => {
      if (!failedAs(error, "rate-limited")) throw error;
      await sleep(RATE_LIMIT_PAUSE_MS);
      await send(entry, to, deployment);
    });
  } catch (error) {
    if (!failedAs(error, "unanswered")) throw error;
    // The webhook did not answer, so the alert may or may not have arrived. Each retry could post a duplicate,
    // which a webhook cannot detect, so the alert is retried only once.
    if (entry.unanswered)
      return deployment.log.error(
        "alert sent twice with no answer from its channel; it may not have arrived, and will not be sent again",
        { id: entry.id },
      );
    entry.unanswered = true;
    await deployment.store.outbox.update(entry);
    throw error;
  }
}
